"""The task of scoring each event."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column, codes_of, time_order
from askance.basics.durations import ALL_TIME
from askance.basics.errors import AskanceError, Finding
from askance.basics.names import find_column
from askance.basics.text import canonical_series
from askance.events.batch import Batch, training_batch
from askance.events.decided import weighing_in
from askance.events.history import History
from askance.events.joins import read_joined
from askance.events.labels import tables
from askance.events.labels.files import LISTED, read_label_file, require_known, with_label_id, with_usual_label
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.labels.losses import read_amounts, settle_target, without_exposure
from askance.events.labels.maturity import find_immature, labels_as_of
from askance.events.merging import Merge
from askance.events.strays import Span, usual_span, within, without_strays
from askance.expressions.table import Table
from askance.metrics.groups import groupings
from askance.schema.column_types import read_column, read_named
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.sources.table import RawTable
from askance.spec import ColumnType, Schema
from askance.tasks.data import Selection, TrainingData
from askance.tasks.unit import Truth, Unit


@dataclass(frozen=True)
class _Labelled:
    schema: Schema  # With the labels' settings decided.
    outcomes: np.ndarray
    log: LabelLog = NO_LABELS
    losses: np.ndarray | None = None
    as_of: int | None = None  # When the labels were gathered.
    counts: list[tables.LabelCount] = field(default_factory=list)


class PerEvent(Unit):
    noun = "event"
    key_role = "keys"
    can_let_through = True
    kept_apart = "keys and duplicates"

    def nouns(self, schema: Schema) -> tuple[str, str]:
        return "rows" if schema.event_noun == "event" else f"{schema.event_noun}s", "frauds"

    def read(self, inputs: Inputs, stated: Schema) -> TrainingData:
        if inputs.tables or stated.tables:
            raise AskanceError("Several tables of events need --entity, to say whose events they are.")
        raw = read_joined(inputs, stated)
        batch = training_batch(raw, _beside_label_files(stated, raw) if inputs.labels else stated)
        events = batch.events
        _require_time_unit(batch, stated)
        findings: list[Finding] = []
        labelled = _read_labels(batch, batch.schema, inputs.labels, findings, needs_frauds=True)
        schema, outcomes = labelled.schema, labelled.outcomes
        exposure = None
        if labelled.losses is not None:
            exposure = read_amounts(raw, schema.exposure, schema) if schema.exposure else np.ones(raw.rows)
            outcomes[without_exposure(exposure, outcomes, findings)] = np.nan
        untimed = raw.finding("no-time", np.flatnonzero(events.times == NO_TIME), "without a time, left out")
        findings = [*raw.findings, *findings, *untimed]
        weights, is_unfit = weighing_in(raw, schema)
        outcomes[is_unfit] = np.nan
        importance = _read_weights(raw, schema, outcomes) if schema.weight else None
        rows, span = _blank_unknown(labelled, batch, findings)
        own = events.table, events.ids, events.times, np.arange(raw.rows)
        data = TrainingData(schema, *own, outcomes, findings, raw.coverage, labelled.log, labelled.losses, exposure)
        return replace(data, label_counts=labelled.counts, span=span, weights=weights, importance=importance).reordered(
            rows
        )

    def moments(self, data: TrainingData) -> np.ndarray | None:
        return data.times if data.schema.time else None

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
        return Selection(ids, batch.events, merge.events, merge.places, label_counts=merge.label_counts)

    def truth(self, batch: Batch, scored: Table, labels: Sequence[Source], findings: list[Finding]) -> Truth:
        raw = batch.raw
        raw.respell([batch.schema.label_name])
        labelled = _read_labels(batch, with_usual_label(batch.schema, raw), labels, [], needs_frauds=False)
        schema = labelled.schema
        weights, is_unfit = weighing_in(raw, schema)
        labelled.outcomes[is_unfit] = np.nan
        # An evaluation must show a fall in fraud, so only as much is put down to late labels as their delay explains.
        is_final = schema.delay is None and schema.label in raw.columns and not labels
        _blank_unknown(labelled, batch, findings, 0 if is_final else schema.delay or ALL_TIME)
        exposure = np.ones(raw.rows)
        if schema.exposure:
            exposure = read_amounts(raw, raw.require(schema.exposure, "the exposure"), schema)
        values = labelled.outcomes * (1.0 if labelled.losses is None else labelled.losses)
        return Truth(values, exposure, labelled.counts, batch.is_first, weights)

    def column(
        self, batch: Batch, scored: Table, labels: Sequence[Source], name: str, kind: ColumnType | None
    ) -> Column:
        table = batch.events.table
        if own := find_column(name, [*table.columns, *filter(table.has, table.derived)]):
            return table.numbers(own) if kind == "number" else table[own]
        return read_named(batch.raw, name, kind, batch.schema)

    def stored_places(self, selection: Selection, history: History, schema: Schema) -> np.ndarray:
        return selection.places


def _read_weights(raw: RawTable, schema: Schema, outcomes: np.ndarray) -> np.ndarray:
    """Scale the user's weights to a mean of 1, since only their ratios count. A row of weight 0 is only history."""
    weights = np.asarray(read_column(raw, str(schema.weight), "number", schema), np.float64)
    if len(odd := np.flatnonzero(~(weights >= 0) & ~np.isnan(outcomes))):
        raise AskanceError(f"{raw.where(int(odd[0]))}: the weight '{schema.weight}' is blank or below 0. Correct it.")
    outcomes[weights == 0] = np.nan
    if np.isnan(outcomes).all():
        raise AskanceError(f"Every labelled row has a weight of zero in '{schema.weight}'. Give some a weight above 0.")
    return np.where(weights > 0, weights / weights[~np.isnan(outcomes)].mean(), 1)


def _beside_label_files(schema: Schema, raw: RawTable) -> Schema:
    """A label time that every event has too, such as `date`, is the label file's column of that name."""
    own = schema.label_time and find_column(schema.label_time, raw.columns)
    if own and schema.label_name not in raw.columns and not raw.columns[own].has_nulls():
        schema = schema.settled(label_time=own + LISTED)
    return with_usual_label(schema, raw)


def _require_time_unit(batch: Batch, stated: Schema) -> None:
    """A plain number is taken for seconds. If the label delay then outlasts the log, it counts something else."""
    schema, times = batch.schema, batch.events.times[batch.events.times != NO_TIME]
    if stated.time_unit is None and schema.time_unit == "s" and (schema.delay or 0) > np.ptp(times):
        problem = f"Read as seconds, '{schema.time}' spans less than the label delay of {schema.label_delay}."
        raise AskanceError(f"{problem} Say what it counts with --time-unit minutes, hours, days or s.")


def _blank_unknown(
    labelled: _Labelled, batch: Batch, findings: list[Finding], longest_wait: int = ALL_TIME
) -> tuple[np.ndarray, Span]:
    """Blank the outcomes that cannot be known or would count twice. Return the events' rows in time order, and span."""
    schema, outcomes, times = labelled.schema, labelled.outcomes, batch.events.times
    span = usual_span(times)
    strays = np.flatnonzero(~within(times, span) & (times != NO_TIME))
    findings += batch.raw.finding("stray-times", strays, f"with a '{schema.time}' far from all others, left out")
    is_event = batch.is_first & within(times, span)
    outcomes[~is_event] = np.nan
    if schema.unobserved:
        outcomes[batch.events.table.holds(schema.unobserved)] = np.nan
    rows = np.flatnonzero(is_event)[time_order(times[is_event])]
    if schema.time:
        immature, notes = find_immature(times[rows], outcomes[rows], schema, labelled.as_of, longest_wait)
        outcomes[rows[immature]] = np.nan
        findings += notes
    return rows, span


def _label_file(
    batch: Batch, schema: Schema, listing: RawTable, findings: list[Finding]
) -> tuple[Schema, tables.LabelRows]:
    raw, ids, times = batch.raw, cast(pl.Series, batch.events.ids), batch.events.times
    schema = with_label_id(schema, listing)
    if schema.label_time is None and schema.time and (name := tables.guess_label_time(listing, schema, ids, times)):
        schema = schema.settled(label_time=name)
    file = tables.label_file(listing, schema, ids, findings)
    raw.note_coverage(f"labels in {listing.name} that have an event", int((file.events >= 0).sum()), listing.rows)
    return schema, file


def _read_labels(
    batch: Batch, schema: Schema, sources: Sequence[Source], findings: list[Finding], needs_frauds: bool
) -> _Labelled:
    raw, times = batch.raw, batch.events.times
    ids = cast(pl.Series, batch.events.ids)  # A label file is refused without them.
    if schema.is_unlabelled:
        return _Labelled(schema.settled(target="fraud"), np.zeros(raw.rows, np.float32))
    listing = read_label_file(sources, schema, raw, lambda: ids) if sources else None
    schema = settle_target(schema, [raw, *filter(None, [listing])])
    column = tables.label_column(raw, schema, batch.first)
    file = None
    if listing is not None:
        schema, file = _label_file(batch, schema, listing, findings)
        judged = schema if needs_frauds else schema.settled(trust_input=True)  # Older labels may come along later.
        require_known(listing, canonical_series(listing.columns[str(schema.id)]), file.events >= 0, ids, judged)
    parts = [part for part in (column, file) if part is not None]
    schema = tables.settle_label_settings(schema, parts, times, raw, needs_frauds)
    log = tables.combined_labels([part.log(schema, times, findings) for part in parts])
    outcomes = log.outcomes(raw.rows)
    counts = [count for part in parts for count in part.counts(schema)]
    if column is not None and file is not None:  # The file has the last word, whatever its times.
        listed = file.log(schema, times, []).outcomes(raw.rows)
        outcomes = np.where(np.isnan(listed), outcomes, listed)
    if file is not None:
        is_silent = np.isnan(outcomes) & raw.lacking.get(schema.label_name, column is None)  # A blank cell is unknown.
        is_silent[file.events[file.events >= 0]] = False
        unlisted = int((is_silent & batch.is_first).sum())
        are_good = file.leaves_rest_good(unlisted, schema)
        outcomes[is_silent] = 0 if are_good else np.nan
        counts += tables.unlisted_count(unlisted, are_good)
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
        as_of = max(int(without_strays(part).max(initial=NO_TIME)) for part in (times, *stated))
    return _Labelled(schema, outcomes, log, losses, as_of, counts)
