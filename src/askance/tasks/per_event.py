"""The task of scoring each event."""

from collections.abc import Iterable, Sequence

import numpy as np

from askance.basics.columns import NO_TIME, codes_of, time_order
from askance.basics.errors import AskanceError, Finding
from askance.events.batch import Batch, training_batch
from askance.events.history import History
from askance.events.joins import read_joined
from askance.events.labels import tables
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.labels.losses import read_amounts, settle_target, without_exposure
from askance.events.labels.maturity import find_immature, labels_as_of
from askance.events.labels.words import label_words, positive_among
from askance.events.merging import Merge
from askance.expressions.table import Table
from askance.metrics.groups import groupings
from askance.schema.column_types import read_column
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.spec import Schema
from askance.tasks.data import Selection, TrainingData
from askance.tasks.unit import Truth, Unit


class PerEvent(Unit):
    noun = "event"
    key_role = "keys"
    kept_apart = "keys and duplicates"

    def nouns(self, schema: Schema) -> tuple[str, str]:
        return "rows", "frauds"

    def read(self, inputs: Inputs, stated: Schema) -> TrainingData:
        raw = read_joined(inputs, stated)
        batch = training_batch(raw, tables.with_usual_label(stated, raw) if inputs.labels else stated)
        events = batch.events
        findings: list[Finding] = []
        schema, log, outcomes, losses, as_of = _read_labels(batch, batch.schema, inputs.labels, findings)
        exposure = None
        if losses is not None:
            exposure = read_amounts(raw, schema.exposure, schema) if schema.exposure else np.ones(raw.rows)
            outcomes[without_exposure(exposure, outcomes, findings)] = np.nan
        untimed = raw.finding("no-time", np.flatnonzero(events.times == NO_TIME), "without a time, left out")
        findings = [*raw.findings, *findings, *untimed]
        rows = _blank_unknown(outcomes, batch, schema, as_of, findings)
        own = events.table, events.ids, events.times, np.arange(raw.rows)
        return TrainingData(schema, *own, outcomes, findings, raw.coverage, log, losses, exposure).reordered(rows)

    def groupings(self, data: TrainingData) -> Iterable[np.ndarray]:
        schema, table = data.schema, data.table
        keys = [codes_of([table[part] for part in key]) for key in schema.key_columns()]
        inputs = map(table.__getitem__, schema.without_roles(table.columns))
        return groupings(keys, inputs, table.rows)

    def event_inputs(self, inputs: Inputs, names: list[str]) -> tuple[list[str], Sequence[Source]]:
        if inputs.entities:
            raise AskanceError("This model scores events, not entities. Leave out --entities, or train with --entity.")
        return names, inputs.labels

    def select(self, inputs: Inputs, batch: Batch, history: History, merge: Merge, names: list[str]) -> Selection:
        ids = {batch.schema.id: batch.raw.columns[batch.schema.id]} if batch.schema.id else {}
        return Selection(ids, batch.events, merge.events, merge.places)

    def truth(self, batch: Batch, scored: Table, labels: Sequence[Source], findings: list[Finding]) -> Truth:
        raw = batch.raw
        label, positive = batch.schema.label, batch.schema.positive
        if label in raw.columns and batch.schema.target == "fraud":
            positive = positive_among(label_words(raw.columns[label]), positive)
        schema = batch.schema.settled(positive=positive, labels_as_of=None)  # That was the date of training's export.
        schema, _, outcomes, losses, as_of = _read_labels(batch, schema, labels, [])
        _blank_unknown(outcomes, batch, schema, as_of, findings)
        exposure = np.ones(raw.rows)
        if schema.exposure:
            exposure = read_amounts(raw, raw.require(schema.exposure, "the exposure"), schema)
        return outcomes * (1.0 if losses is None else losses), exposure

    def numbers(self, batch: Batch, scored: Table, labels: Sequence[Source], name: str) -> np.ndarray:
        if name in batch.events.table.columns:
            return batch.events.table.numbers(name)
        return np.asarray(read_column(batch.raw, batch.raw.require(name, "the baseline"), "number", batch.schema))

    def stored_places(self, selection: Selection, history: History, schema: Schema) -> np.ndarray:
        return selection.places


def _blank_unknown(
    outcomes: np.ndarray, batch: Batch, schema: Schema, as_of: int | None, findings: list[Finding]
) -> np.ndarray:
    """Blank the outcomes that cannot be known or would count twice. Return the rows that are events, in time order."""
    times = batch.events.times
    is_event = batch.is_first & (times != NO_TIME)
    outcomes[~is_event] = np.nan
    if schema.unobserved:
        outcomes[batch.events.table.holds(schema.unobserved)] = np.nan
    rows = np.flatnonzero(is_event)[time_order(times[is_event])]
    if schema.time:
        immature, notes = find_immature(times[rows], outcomes[rows], schema, as_of)
        outcomes[rows[immature]] = np.nan
        findings += notes
    return rows


def _read_labels(
    batch: Batch, schema: Schema, sources: Sequence[Source], findings: list[Finding]
) -> tuple[Schema, LabelLog, np.ndarray, np.ndarray | None, int | None]:
    """Return the settled schema, the label records, each event's outcome and loss, and when labels were gathered."""
    raw, ids, times = batch.raw, batch.events.ids, batch.events.times
    if schema.is_unlabelled:
        return schema.settled(target="fraud"), NO_LABELS, np.zeros(raw.rows, np.float32), None, None
    listing = tables.read_label_file(sources, schema) if sources else None
    schema = settle_target(schema, [raw, *filter(None, [listing])])
    column = tables.label_column(raw, schema, batch.first)
    file = None
    if listing is not None:
        assert ids is not None  # read_label_file insists on an id.
        if schema.label_time is None and schema.time and (name := tables.guess_label_time(listing, schema, ids, times)):
            schema = schema.settled(label_time=name)
        file = tables.label_file(listing, schema, ids, findings)
        raw.note_coverage(f"labels in {listing.name} that have an event", int((file.events >= 0).sum()), listing.rows)
        if (file.events < 0).all():
            raise AskanceError(f"No id in {listing.name} is in {raw.name}. Check that both spell '{schema.id}' alike.")
    parts = [part for part in (column, file) if part is not None]
    schema = tables.settle_label_settings(schema, parts, times, raw)
    log = tables.combined_labels([part.log(schema, schema.positive, times, findings) for part in parts])
    outcomes = log.outcomes(raw.rows)
    if column is not None and file is not None:  # The file has the last word, whatever its times.
        listed = file.log(schema, schema.positive, times, []).outcomes(raw.rows)
        outcomes = np.where(np.isnan(listed), outcomes, listed)
    if file is not None and tables.lists_frauds_only(file, schema):
        is_silent = np.isnan(outcomes) & raw.lacking.get(schema.label_name, column is None)  # A blank cell is unknown.
        is_silent[file.events[file.events >= 0]] = False
        outcomes[is_silent] = 0
    losses = None
    if schema.target == "loss":  # A file may list several claims for one event; they add up.
        losses = np.zeros(raw.rows) if column is None or column.losses is None else column.losses
        losses = np.where(raw.lacking.get(schema.label_name, False), 0, losses)
        if file is not None and file.losses is not None:
            stated_rows = (file.events >= 0) & ~np.isnan(file.losses)
            totals = np.bincount(file.events[stated_rows], file.losses[stated_rows], raw.rows)
            losses = np.where(np.isin(np.arange(raw.rows), file.events[stated_rows]), totals, losses)
        outcomes = np.where(np.isnan(outcomes) | np.isnan(losses), np.nan, losses > 0).astype(np.float32)
    as_of = labels_as_of(schema)
    stated = [part.stated_times for part in parts if part.stated_times is not None]
    if as_of is None and stated:
        as_of = max(int(part.max()) for part in (times, *stated))
    return schema, log, outcomes, losses, as_of
