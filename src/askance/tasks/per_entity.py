"""The task of scoring each entity once, from all its events."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from askance.basics.columns import Column, Text, is_missing, take_or_missing
from askance.basics.errors import AskanceError, Finding, counted
from askance.basics.names import require_column
from askance.events.batch import Batch
from askance.events.entities import Activity, Roster, agreed, read_roster, rename_clashes
from askance.events.history import History
from askance.events.labels.tables import LabelCount
from askance.events.log import Events
from askance.events.merging import Merge
from askance.expressions.table import Table
from askance.schema.column_types import read_named
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.sources.table import RawTable
from askance.spec import ColumnType, Feature, Schema
from askance.tasks.data import Selection, TrainingData
from askance.tasks.entity_data import (
    read_entity_data,
    read_entity_file,
    read_entity_labels,
    read_exposure,
    read_labels_of_entities,
)
from askance.tasks.unit import Truth, Unit

_EVENTS = Feature("count", series="events")
_TRANSFERS = [Feature("count", series=f"{way}_transfer") for way in ("sent", "received")]


class PerEntity(Unit):
    noun = "entity"
    key_role = "links"
    kept_apart = "each entity"

    def nouns(self, schema: Schema) -> tuple[str, str]:
        rows = "drivers" if schema.trips and schema.trips.readings() else "entities"
        return rows, f"bad {rows}"

    def bad_event(self, schema: Schema, positive: str) -> str:
        return f"bad {schema.event_noun}"

    def read(self, inputs: Inputs, stated: Schema) -> TrainingData:
        return read_entity_data(inputs, stated)

    def moments(self, data: TrainingData) -> np.ndarray | None:
        """Entities that all have one `as_of` have no order in time."""
        cuts = cast(Activity, data.events).cuts[: data.table.rows]
        return cuts if len(np.unique(cuts[~np.isnan(data.outcomes)])) > 1 else None

    def groupings(self, data: TrainingData) -> Iterable[np.ndarray]:
        return [np.arange(data.table.rows)]

    def event_inputs(self, inputs: Inputs, names: list[str]) -> tuple[list[str], Sequence[Source]]:
        return [], ()  # Its features read the logged columns and the list of entities, and its labels name entities.

    def select(self, inputs: Inputs, batch: Batch, history: History, merge: Merge, names: list[str]) -> Selection:
        schema = batch.schema
        known = history.roster or Roster.bare([])
        counts: list[LabelCount] = []
        if inputs.labels:
            labelled, counts = read_entity_labels(read_entity_file(inputs.labels, batch, known.names), schema)
            updated = labelled.extended(known)
            as_of = np.maximum(updated.as_of, take_or_missing(known.as_of, known.places(updated.names)))
            known = replace(updated, as_of=as_of)
        listed, rows, spelled = _chosen_entities(inputs.entities, batch, known)
        _require_attributes(names, listed, known, schema)
        selection = select_entities(merge.events, listed, known, rows, schema)
        return replace(selection, ids={str(schema.entity): spelled}, roster=known.extended(listed), label_counts=counts)

    def extra_features(self, schema: Schema) -> Mapping[str, Feature]:
        return {f"(events {number})": each for number, each in enumerate([_EVENTS, *_TRANSFERS * bool(schema.parties)])}

    def findings_in(self, columns: Mapping[Feature, np.ndarray]) -> list[Finding]:
        idle = int(np.all([columns[each] == 0 for each in (_EVENTS, *_TRANSFERS) if each in columns], 0).sum())
        listed = counted(len(columns[_EVENTS]), "listed row")
        message = f"{idle:,} of {listed} have no events, and are scored on an empty profile."
        if idle >= 20 and idle > 0.95 * len(columns[_EVENTS]):
            return [Finding("unknown-entities", f"{message} Check that both files spell the entities alike.")]
        return [Finding("no-events", message)] if idle else []

    def for_evaluation(self, inputs: Inputs) -> Inputs:
        return replace(inputs, labels=(), entities=inputs.entities or inputs.labels)  # Links must not see test labels.

    def truth(self, batch: Batch, scored: Table, labels: Sequence[Source], findings: list[Finding]) -> Truth:
        schema = batch.schema
        tables = _labelled_tables(batch, labels)
        entities = scored.text((str(schema.entity),))
        roster = Roster.bare(entities.values)
        for _, named in tables:
            roster = roster.extended(Roster.bare(named.values))
        if schema.exposure:
            columns = [name for raw, _ in tables for name in raw.columns]
            require_column(schema.exposure, columns, tables[-1][0].name, "the exposure")
        _, values, counts = read_labels_of_entities(tables, roster, schema)
        exposure = read_exposure(tables, roster, schema, np.ones(batch.raw.rows, bool))
        return Truth(
            values[entities.codes].astype(np.float64), exposure[entities.codes], counts, np.ones(len(entities), bool)
        )

    def column(
        self, batch: Batch, scored: Table, labels: Sequence[Source], name: str, kind: ColumnType | None
    ) -> Column:
        if name in scored.columns:
            return scored[name]
        tables = _labelled_tables(batch, labels)
        entities = scored.text((str(batch.schema.entity),))
        raw, named = next(((raw, named) for raw, named in tables if name in raw.columns), tables[-1])
        own = batch.events.table.columns.get(name)
        raw, named = (raw, named) if own is None else tables[0]
        values = agreed(raw, name, read_named(raw, name, kind, batch.schema) if own is None else own, named)
        return take_or_missing(values, Roster.bare(named.values).places(entities.values)[entities.codes])

    def stored_places(self, selection: Selection, history: History, schema: Schema) -> np.ndarray:
        named = selection.own.table.text((str(schema.entity),))
        return named.spread((history.roster or Roster.bare([])).places(named.values), -1, np.int64)


def select_entities(events: Events, listed: Roster, known: Roster, rows: np.ndarray, schema: Schema) -> Selection:
    """Select some `rows` of the `listed` entities. What the list does not say of them comes from the `known` ones."""
    activity = Activity.of_roster(events.table, events.times, listed.extended(known), schema)
    labelled_at = take_or_missing(known.as_of, known.places(activity.roster.names))
    table = activity.roster.table(schema).take(rows)
    table.columns[str(schema.entity)] = Text(rows.astype(np.int32), listed.names)
    return Selection({}, Events(table, np.zeros(len(rows), np.int64)), replace(activity, labelled_at=labelled_at), rows)


def _chosen_entities(sources: Sequence[Source], batch: Batch, known: Roster) -> tuple[Roster, np.ndarray, pl.Series]:
    """Return the listed entities, or else those of the events; each answer's place among them; and its spelling."""
    schema = batch.schema
    entity = str(schema.entity)
    if not sources:
        listed = read_roster(batch.raw, schema, [], batch.events.table.text((entity,)))[0]
        listed = listed.with_partners(batch.events.table, schema)
        spelled = pl.Series(listed.names, dtype=pl.String)
        is_numbered = batch.entity_type and batch.entity_type.is_integer()
        numbers = spelled.cast(batch.entity_type, strict=False) if is_numbered else spelled
        return listed, np.arange(len(spelled)), spelled if numbers.has_nulls() else numbers
    listing = read_entity_file(sources, batch, known.names)
    rename_clashes(listing, set(schema.types) - set(schema.attributes), schema)
    listed, named = read_roster(listing, schema, [name for name in schema.attributes if name in listing.columns])
    rows = named.codes.astype(np.int64)
    spelled = listing.columns[entity]
    if len(blank := np.flatnonzero(rows < 0)):
        raise AskanceError(f"{listing.where(blank[0])} names no '{entity}'. Fill it in, or remove the row.")
    batch.raw.findings += listing.findings
    return listed, rows, spelled.cast(pl.String) if isinstance(spelled.dtype, pl.Categorical) else spelled


def _require_attributes(inputs: list[str], listed: Roster, known: Roster, schema: Schema) -> None:
    absent = [name for name in schema.stored(inputs) if name in schema.attributes and name not in listed.attributes]
    places = known.places(listed.names)
    is_blank = [is_missing(take_or_missing(column, places)) for column in known.attributes.values()]
    if absent and np.all(is_blank, 0).any():
        problem = f"The model needs each entity's '{absent[0]}', which training took from the label file."
        raise AskanceError(f"{problem} List the entities with that column in a file, and pass it with --entities.")


def _labelled_tables(batch: Batch, sources: Sequence[Source]) -> list[tuple[RawTable, Text]]:
    """List the events and any list of entities, each with the entity that its rows are about."""
    tables = [(batch.raw, batch.events.table.text((str(batch.schema.entity),)))]
    if sources:
        listing = read_entity_file(sources, batch)
        tables.append((listing, read_roster(listing, batch.schema, [])[1]))
    return tables
