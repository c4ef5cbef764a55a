"""The labels of rows that were just scored, read by training's rules."""

from collections.abc import Sequence

import numpy as np

from askance.basics.columns import NO_TIME, Text, take_or_missing
from askance.basics.errors import Finding
from askance.basics.names import require_column
from askance.events.batch import Batch
from askance.events.entities import Roster, agreed, read_entity_file, read_roster
from askance.events.identity import first_copies
from askance.events.labels.losses import read_amounts
from askance.events.labels.maturity import find_immature
from askance.events.labels.words import label_words, positive_among
from askance.schema.column_types import read_column
from askance.sources.source import Source
from askance.sources.table import RawTable
from askance.spec.spec import Spec
from askance.tasks.data import Truth
from askance.tasks.entity_data import read_exposure, read_labels_of_entities
from askance.tasks.per_event import read_labels


def event_truth(batch: Batch, sources: Sequence[Source], spec: Spec, findings: list[Finding]) -> Truth:
    raw, rows = batch.raw, np.arange(batch.table.rows)
    first = rows if batch.ids is None else first_copies(batch.ids, batch.table, spec, raw.where)
    if spec.label in raw.columns and spec.target == "fraud":
        spec = spec.replace(positive=positive_among(label_words(raw.columns[spec.label]), spec.positive))
    spec = spec.replace(labels_as_of=None)  # That was the date of training's export.
    spec, _, outcomes, losses, as_of = read_labels(raw, sources, spec, batch.ids, batch.times, first, [])
    outcomes[(first != rows) | (batch.times == NO_TIME)] = np.nan
    if spec.unobserved:
        outcomes[batch.table.holds(spec.unobserved)] = np.nan
    if spec.time:
        order = np.argsort(batch.times, kind="stable")
        immature, notes = find_immature(batch.times[order], outcomes[order], spec, as_of)
        outcomes[order[immature]] = np.nan
        findings += notes
    exposure = np.ones(len(rows))
    if spec.exposure:
        exposure = read_amounts(raw, require_column(spec.exposure, raw.columns, raw.name, "the exposure"), spec)
    return Truth.of(outcomes * (1.0 if losses is None else losses), exposure)


def entity_truth(batch: Batch, scored: Text, sources: Sequence[Source], spec: Spec) -> Truth:
    tables, roster = _entity_tables(batch, sources, spec), Roster.bare(scored.values)
    for _, named in tables:
        roster = roster.extended(Roster.bare(named.values))
    if spec.exposure:
        require_column(
            spec.exposure, [name for raw, _ in tables for name in raw.columns], tables[-1][0].name, "the exposure"
        )
    values = read_labels_of_entities(tables, roster, spec)[1]
    exposure = read_exposure(tables, roster, spec, np.ones(batch.table.rows, bool))
    return Truth.of(values[scored.codes].astype(np.float64), exposure[scored.codes])


def entity_values(batch: Batch, scored: Text, sources: Sequence[Source], spec: Spec, name: str) -> np.ndarray:
    """A number that the list of entities, or else their events, give for each."""
    tables = _entity_tables(batch, sources, spec)
    raw, named = next(((raw, named) for raw, named in tables if name in raw.columns), tables[-1])
    name = require_column(name, raw.columns, raw.name, "the baseline")
    values = np.asarray(agreed(raw, name, read_column(raw, name, "number", spec), named))
    return take_or_missing(values, Roster.bare(named.values).places(scored.values)[scored.codes])


def _entity_tables(batch: Batch, sources: Sequence[Source], spec: Spec) -> list[tuple[RawTable, Text]]:
    tables = [(batch.raw, batch.table.text((str(spec.entity),)))]
    if sources:
        listing = read_entity_file(sources, spec)
        tables.append((listing, read_roster(listing, spec, [])[1]))
    return tables
