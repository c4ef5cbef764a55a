"""The training data of entities: one row for each, built from their events and labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text, in_new_order, take_or_missing, time_order
from askance.basics.errors import AskanceError, Finding, counted, suggestion
from askance.basics.names import find_column, header_form, require_column
from askance.events.batch import Batch, training_batch
from askance.events.entities import Activity, Roster, agreed, conflicts, read_roster, rename_clashes
from askance.events.labels.files import (
    LISTED,
    are_unlisted_good,
    read_listing,
    refuse_unnamed_label,
    require_known,
    with_label_id,
    with_usual_label,
)
from askance.events.labels.losses import outcomes_of, read_amounts, settle_target, without_exposure
from askance.events.labels.tables import LabelCount, LabelRows, unlisted_count, with_words_of
from askance.events.linking import link_values
from askance.events.log import Events
from askance.events.tables import read_for_training
from askance.expressions.table import Table
from askance.schema.column_types import guess_type
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.sources.table import RawTable
from askance.spec import Schema
from askance.tasks.data import TrainingData
from askance.tasks.entity_roles import settle_entity_roles

EntityTables = list[tuple[RawTable, Text]]  # The events and then any list of entities, each with its rows' entities.


def read_entity_data(inputs: Inputs, schema: Schema) -> TrainingData:
    if schema.weight:
        raise AskanceError(
            "Weights are for events. For losses of entities, --exposure weighs each. Leave out --weight."
        )
    if schema.label_delay or schema.label_time or schema.labels_as_of or schema.unobserved:
        remedy = "With --entity, leave unknown labels blank, and cut each entity's events with --as-of COL."
        raise AskanceError(f"Label delays, label times and `unobserved` are for events. {remedy}")
    raw, schema = read_for_training(inputs, schema)
    schema = schema.settled(entity=raw.require(str(schema.entity), "the entity"))
    listing = (
        read_listing(inputs.labels, schema, raw, lambda: link_values(raw.columns[str(schema.entity)].unique()))
        if inputs.labels
        else None
    )
    carried = {}  # An export's events hold what the service was told of their entities.
    if listing:
        schema = with_label_id(with_usual_label(with_usual_label(schema, raw), listing), listing)
        carried = {name: raw.columns.pop(name) for name in schema.attributes if name in raw.columns}
    batch = training_batch(raw, _with_listed_columns(schema, raw, listing))
    schema, events = batch.schema, batch.events
    if listing:
        guessed = {name: guess_type(name, listing.columns[name], schema) for name in schema.attributes}
        schema = schema.settled(types=guessed | schema.types)
    schema = settle_target(schema, [raw, *filter(None, [listing])])

    named = events.table.text((str(schema.entity),))
    roster = read_roster(raw, schema, [], named)[0].with_partners(events.table, schema)
    tables = [(raw, named)]
    if listing:
        listed, listed_rows = read_roster(listing, schema, schema.attributes)
        active = int((roster.places(listed.names) >= 0).sum())
        raw.note_coverage(f"entities of {listing.name} that have events", active, len(listed.names))
        raw.note_coverage(f"entities with events that {listing.name} lists", active, len(roster.names))
        names = (pl.Series(each.names, dtype=pl.String) for each in (listed, roster))
        require_known(listing, next(names), roster.places(listed.names) >= 0, next(names), schema)
        if schema.as_of not in listing.columns:
            listed = replace(listed, as_of=take_or_missing(roster.as_of, roster.places(listed.names)))
        tables.append((listing, listed_rows))
        roster = listed.extended(roster)
        roster.fill_attributes(replace(raw, columns=carried), named, schema)
    findings = [*raw.findings, *(listing.findings if listing else [])]
    arrival = pl.Series(roster.names, dtype=pl.String).arg_sort().to_numpy().astype(np.int64)
    roster = roster.take(arrival)  # Neither file's order of rows may change the model.
    roster.attributes.update(
        {n: in_new_order(column, np.arange(len(arrival))) for n, column in roster.attributes.items()}
    )
    schema, losses, counts = read_labels_of_entities(tables, roster, schema, needs_frauds=True)
    outcomes = outcomes_of(losses)
    exposure = read_exposure(tables, roster, schema, batch.is_first)
    outcomes[without_exposure(exposure, outcomes, findings)] = np.nan

    events = _in_time_order(events, np.flatnonzero(batch.is_first))
    if nobody := int((named.codes < 0).sum()):
        findings.append(Finding("no-entity", f"{counted(nobody, 'event')} without a '{schema.entity}', in no profile."))
    if untimed := int((events.times == NO_TIME).sum()):
        findings.append(Finding("no-time", f"{counted(untimed, 'event')} without a time, left out of gaps and trips."))
    activity = Activity.of_roster(events.table, events.times, replace(roster, outcomes=outcomes), schema)
    schema = settle_entity_roles(activity, schema)
    own = roster.table(schema), pl.Series(roster.names, dtype=pl.String), np.zeros_like(arrival), arrival
    data = TrainingData(schema, *own, outcomes, findings, raw.coverage, activity=replace(activity, ids=events.ids))
    data = replace(data, label_counts=counts)
    return replace(data, losses=losses, exposure=exposure) if schema.target == "loss" else data


def _in_time_order(events: Events, rows: np.ndarray) -> Events:
    """Take some rows in time order. Columns move one at a time to spare memory, which uses the events up."""
    rows = rows[time_order(events.times[rows])]
    if len(rows) == len(events.times) and (np.diff(rows) > 0).all():
        return events
    old = events.table
    table = Table(
        {name: in_new_order(old.columns.pop(name), rows) for name in list(old.columns)},
        len(rows),
        old.derived,
        old.timezone,
    )
    return Events(table, events.times[rows], ids=None if events.ids is None else events.ids.gather(rows))


def read_entity_file(sources: Sequence[Source], batch: Batch, known: Sequence[str] = ()) -> RawTable:
    """Read a list of entities or their labels, for a trained model."""

    def names() -> pl.Series:
        table = batch.events.table
        own = Roster.bare(table.text((str(batch.schema.entity),)).values).with_partners(table, batch.schema)
        return pl.Series([*known, *own.names], dtype=pl.String)

    return read_listing(sources, batch.schema, batch.raw, names)


def read_entity_labels(listing: RawTable, schema: Schema) -> tuple[Roster, list[LabelCount]]:
    """Read the labels of entities that have arrived since training."""
    roster, named = read_roster(listing, schema, [])
    rows = LabelRows(listing, named.codes, schema)
    if schema.label_name not in listing.columns:
        refuse_unnamed_label(listing, schema)
    schema = with_words_of([rows], schema)
    return replace(roster, outcomes=outcomes_of(_label_values(rows, named, schema))), rows.counts(schema)


def _with_listed_columns(schema: Schema, raw: RawTable, listing: RawTable | None) -> Schema:
    """Settle the label, `as_of` and exposure, which either table may hold. The list's other columns are attributes."""
    for table in filter(None, [raw, listing]):
        table.respell([*filter(None, [schema.label, schema.as_of, schema.exposure])])
    as_of = schema.as_of
    if listing and as_of and as_of in listing.columns.keys() & raw.columns.keys() and header_form(as_of) != "asof":
        listing.rename({as_of: as_of + LISTED})  # The events' column of that name is their own time.
        as_of += LISTED
    columns = [*raw.columns, *(listing.columns if listing else [])]
    if as_of is None:
        as_of = next((name for name in columns if header_form(name) == "asof"), None)
    for name, purpose in ((as_of, "as_of"), (schema.exposure, "the exposure")):
        if name:
            require_column(name, columns, (listing or raw).name, purpose)
    is_id_the_entity = schema.id and find_column(schema.id, [str(schema.entity)])
    schema = schema.settled(as_of=as_of, id="" if is_id_the_entity else schema.id)
    if listing is None:
        return schema.settled(attributes=[])
    rename_clashes(listing, set(raw.columns), schema)
    roles = (schema.entity, schema.label, as_of, schema.exposure)
    return schema.settled(attributes=[name for name in listing.columns if name not in roles])


def read_labels_of_entities(
    tables: EntityTables, roster: Roster, schema: Schema, needs_frauds: bool = False
) -> tuple[Schema, np.ndarray, list[LabelCount]]:
    """Read each entity's loss, or 1 and 0. The list overrides the events. In a list of frauds, absence means no."""
    if schema.is_unlabelled:
        return schema, np.zeros(len(roster.names)), []
    events = tables[0][0]
    holders = [(LabelRows(raw, named.codes, schema), named) for raw, named in tables if schema.label in raw.columns]
    if not holders and len(tables) == 1:
        hint = suggestion(schema.label or "label", [*events.columns, *schema.types])
        raise AskanceError(f"{events.name} has no column '{schema.label or 'label'}'. {hint} Or give --labels FILE.")
    has_list = schema.label in events.lacking and len(holders) < len(tables)
    schema = with_words_of((rows for rows, _ in holders), schema, needs_frauds and not has_list)
    values = np.full(len(roster.names), np.nan)
    for rows, named in holders:
        given = _label_values(rows, named, schema)
        places = roster.places(named.values)
        values[places] = np.where(np.isnan(given), values[places], given)
    counts = [count for rows, _ in holders for count in rows.counts(schema)]
    if len(tables) > 1 and (schema.label not in events.columns or schema.label in events.lacking):
        counts += _fill_from_list(values, tables, roster, schema)
    return schema, values, counts


def _fill_from_list(values: np.ndarray, tables: EntityTables, roster: Roster, schema: Schema) -> list[LabelCount]:
    """Fill in what being listed or not says. Entities whose events all have a label column keep theirs."""
    (events, owners), (listing, named) = tables
    is_listed = np.isin(np.arange(len(values)), roster.places(named.values))
    is_silent = np.isnan(values) & ~is_listed
    if (lacking := events.lacking.get(schema.label_name)) is not None:
        is_silent &= np.isin(np.arange(len(values)), owners[lacking].spread(roster.places(owners.values), -1, int))
    counts = []
    are_good = schema.unlisted != "unknown"
    if schema.label not in listing.columns:
        if 2 * (values[is_listed] == 0).sum() > (values == 0).sum():  # It only gives attributes.
            return []
        refuse_unnamed_label(listing, schema)
        counts = [LabelCount(value="(listed)", rows=int((is_listed & np.isnan(values)).sum()), meaning="fraud")]
        values[is_listed & np.isnan(values)] = 1
    elif schema.label not in listing.lacking and (values[is_listed] == 0).any():
        are_good = are_unlisted_good(listing, values[is_listed], int(is_silent.sum()), schema)
    values[is_silent] = 0 if are_good else np.nan
    return [*counts, *unlisted_count(int(is_silent.sum()), are_good)]


def _label_values(rows: LabelRows, named: Text, schema: Schema) -> np.ndarray:
    values = rows.outcomes(schema) if rows.losses is None else rows.losses
    return np.asarray(agreed(rows.raw, schema.label_name, values, named))


def read_exposure(tables: EntityTables, roster: Roster, schema: Schema, is_first: np.ndarray) -> np.ndarray:
    """Return each entity's one exposure or, where its events differ, their sum."""
    if not schema.exposure:
        return np.ones(len(roster.names))
    raw, named = next((raw, named) for raw, named in reversed(tables) if schema.exposure in raw.columns)
    amounts = read_amounts(raw, schema.exposure, schema)
    if raw is tables[0][0] and len(conflicts(amounts, named)):
        own = np.bincount(named.codes + 1, np.nan_to_num(amounts) * is_first)[1:]
    else:
        own = np.asarray(agreed(raw, schema.exposure, amounts, named))
    exposure = np.full(len(roster.names), np.nan)
    exposure[roster.places(named.values)] = own
    return exposure
