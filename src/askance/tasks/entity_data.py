"""The training data of entities: one row for each, built from their events and labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text, take_or_missing
from askance.basics.errors import AskanceError, Finding, counted, suggestion
from askance.basics.names import find_column, header_form, require_column
from askance.events.batch import training_batch
from askance.events.entities import Activity, Roster, agreed, conflicts, read_entity_file, read_roster, rename_clashes
from askance.events.joins import read_joined
from askance.events.labels.losses import outcomes_of, read_amounts, settle_target, without_exposure
from askance.events.labels.tables import LabelRows, refuse_unnamed_label, with_usual_label
from askance.events.labels.words import label_words, positive_among, settle_positive
from askance.events.log import Events
from askance.schema.column_types import guess_type
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.sources.table import RawTable
from askance.spec import Schema
from askance.tasks.data import TrainingData
from askance.tasks.entity_roles import settle_entity_roles

EntityTables = list[tuple[RawTable, Text]]  # The events and then any list of entities, each with its rows' entities.


def read_entity_data(inputs: Inputs, schema: Schema) -> TrainingData:
    if schema.label_delay or schema.label_time or schema.labels_as_of or schema.unobserved:
        remedy = "With --entity, leave unknown labels blank, and cut each entity's events with --as-of COL."
        raise AskanceError(f"Label delays, label times and `unobserved` are for events. {remedy}")
    raw = read_joined(inputs, schema)
    schema = schema.settled(entity=raw.require(str(schema.entity), "the entity"))
    listing = read_entity_file(inputs.labels, schema) if inputs.labels else None
    carried = {}  # An export's events hold what the service was told of their entities.
    if listing:
        schema = with_usual_label(with_usual_label(schema, raw), listing)
        carried = {name: raw.columns.pop(name) for name in schema.attributes if name in raw.columns}
    batch = training_batch(raw, _with_listed_columns(schema, raw, listing))
    schema, events = batch.schema, batch.events
    if listing:
        guessed = {name: guess_type(name, listing.columns[name], schema.sentinels(name)) for name in schema.attributes}
        schema = schema.settled(types=guessed | schema.types)
    schema = settle_target(schema, [raw, *filter(None, [listing])])

    named = events.table.text((str(schema.entity),))
    roster = read_roster(raw, schema, [], named)[0]
    tables = [(raw, named)]
    if listing:
        listed, listed_rows = read_roster(listing, schema, schema.attributes)
        active = int((roster.places(listed.names) >= 0).sum())
        raw.note_coverage(f"entities of {listing.name} that have events", active, len(listed.names))
        raw.note_coverage(f"entities with events that {listing.name} lists", active, len(roster.names))
        if not active:
            remedy = f"Check that both spell '{schema.entity}' alike."
            raise AskanceError(f"No entity of {listing.name} is in {raw.name}. {remedy}")
        if schema.as_of not in listing.columns:
            listed = replace(listed, as_of=take_or_missing(roster.as_of, roster.places(listed.names)))
        tables.append((listing, listed_rows))
        roster = listed.extended(roster)
        roster.fill_attributes(replace(raw, columns=carried), named, schema)
    findings = [*raw.findings, *(listing.findings if listing else [])]
    schema, losses = read_labels_of_entities(tables, roster, schema)
    outcomes = outcomes_of(losses)
    exposure = read_exposure(tables, roster, schema, batch.is_first)
    outcomes[without_exposure(exposure, outcomes, findings)] = np.nan

    if not batch.is_first.all():
        kept = np.flatnonzero(batch.is_first)
        ids = None if events.ids is None else events.ids[kept]
        events = Events(events.table.take(kept), events.times[kept], ids=ids)
    if nobody := int((named.codes < 0).sum()):
        findings.append(Finding("no-entity", f"{counted(nobody, 'event')} without a '{schema.entity}', in no profile."))
    if untimed := int((events.times == NO_TIME).sum()):
        findings.append(Finding("no-time", f"{counted(untimed, 'event')} without a time, left out of gaps and trips."))
    activity = Activity.of_roster(events.table, events.times, replace(roster, outcomes=outcomes), schema)
    schema = settle_entity_roles(activity, schema)
    places = np.arange(len(roster.names))
    own = roster.table(schema), pl.Series(roster.names, dtype=pl.String), np.zeros_like(places), places
    data = TrainingData(schema, *own, outcomes, findings, raw.coverage, activity=replace(activity, ids=events.ids))
    return replace(data, losses=losses, exposure=exposure) if schema.target == "loss" else data


def read_entity_labels(sources: Sequence[Source], schema: Schema) -> Roster:
    """Read the labels of entities that have arrived since training."""
    listing = read_entity_file(sources, schema)
    schema = with_usual_label(schema, listing)
    roster, named = read_roster(listing, schema, [])
    if schema.label not in listing.columns:
        refuse_unnamed_label(listing, schema, schema.entity)
        return replace(roster, outcomes=np.ones(len(roster.names), np.float32))
    schema = schema.settled(positive=positive_among(label_words(listing.columns[schema.label]), schema.positive))
    return replace(roster, outcomes=outcomes_of(_label_values(listing, named, schema)))


def _with_listed_columns(schema: Schema, raw: RawTable, listing: RawTable | None) -> Schema:
    """Settle the label, `as_of` and exposure, which either table may hold. The list's other columns are attributes."""
    for table in filter(None, [raw, listing]):
        table.respell([*filter(None, [schema.label, schema.as_of, schema.exposure])])
    columns = [*raw.columns, *(listing.columns if listing else [])]
    as_of = schema.as_of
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


def read_labels_of_entities(tables: EntityTables, roster: Roster, schema: Schema) -> tuple[Schema, np.ndarray]:
    """Read each entity's loss, or 1 and 0. The list overrides the events. In a list of frauds, absence means no."""
    if schema.is_unlabelled:
        return schema, np.zeros(len(roster.names))
    events = tables[0][0]
    holders = [(raw, named) for raw, named in tables if schema.label in raw.columns]
    if not holders and len(tables) == 1:
        hint = suggestion(schema.label or "label", [*events.columns, *schema.types])
        raise AskanceError(f"{events.name} has no column '{schema.label or 'label'}'. {hint} Or give --labels FILE.")
    if holders and schema.target == "fraud":
        label = str(schema.label)
        sentinels = schema.missing.get(label, [])
        words = [word for raw, _ in holders for word in label_words(raw.columns[label], sentinels).values]
        words += [schema.positive or "1"] * (label in events.lacking and len(holders) < len(tables))
        schema = schema.settled(positive=settle_positive(words, label, schema.positive))
    values = np.full(len(roster.names), np.nan)
    for raw, named in holders:
        given = _label_values(raw, named, schema)
        places = roster.places(named.values)
        values[places] = np.where(np.isnan(given), values[places], given)
    if len(tables) > 1 and (schema.label not in events.columns or schema.label in events.lacking):
        _read_as_list_of_frauds(values, tables, roster, schema)
    return schema, values


def _read_as_list_of_frauds(values: np.ndarray, tables: EntityTables, roster: Roster, schema: Schema) -> None:
    """Fill in `values` if the list holds only frauds. Entities whose events all have a label column keep theirs."""
    (events, owners), (listing, named) = tables
    is_listed = np.isin(np.arange(len(values)), roster.places(named.values))
    if schema.label not in listing.columns:
        if 2 * (values[is_listed] == 0).sum() > (values == 0).sum():  # It only gives attributes.
            return
        refuse_unnamed_label(listing, schema, schema.entity)
        values[is_listed & np.isnan(values)] = 1
    elif schema.label not in listing.lacking and (values[is_listed] == 0).any():
        return
    is_silent = np.isnan(values) & ~is_listed
    if (lacking := events.lacking.get(schema.label_name)) is not None:
        is_silent &= np.isin(np.arange(len(values)), owners[lacking].spread(roster.places(owners.values), -1, int))
    values[is_silent] = 0


def _label_values(raw: RawTable, named: Text, schema: Schema) -> np.ndarray:
    rows = LabelRows(raw, named.codes, schema)
    values = rows.outcomes(schema.positive) if rows.losses is None else rows.losses
    return np.asarray(agreed(raw, schema.label_name, values, named))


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
