"""From events and entities' labels to one training row per entity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text, concatenate, is_missing, take_or_missing
from askance.basics.errors import AskanceError, Finding, counted, suggestion
from askance.basics.names import find_column, header_form, require_column
from askance.events.batch import training_batch
from askance.events.entities import (
    Activity,
    Roster,
    agreed,
    disagreements,
    filled_rows,
    read_entity_file,
    read_roster,
    rename_clashes,
)
from askance.events.joins import read_joined
from askance.events.labels.losses import outcomes_of, read_amounts, settle_target, without_exposure
from askance.events.labels.tables import refuse_unnamed_label, with_usual_label
from askance.events.labels.words import label_words, positive_among, read_outcomes, settle_positive
from askance.events.log import Events
from askance.schema.column_types import guess_type, read_column
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.sources.table import RawTable
from askance.spec.schema import Schema
from askance.tasks.data import TrainingData
from askance.tasks.entity_roles import settle_entity_roles


def read_entity_data(inputs: Inputs, schema: Schema) -> TrainingData:
    if schema.label_delay or schema.label_time or schema.labels_as_of or schema.unobserved:
        raise AskanceError(
            "Label delays, label times and `unobserved` are for events. With --entity, leave unknown labels blank, "
            "and cut each entity's events with --as-of COL."
        )
    raw = read_joined(inputs, schema)
    schema = schema.settled(entity=require_column(str(schema.entity), raw.columns, raw.name, "the entity"))
    listing = read_entity_file(inputs.labels, schema) if inputs.labels else None
    carried = {}  # An export's events hold what the service was told of their entities.
    if listing:
        schema = with_usual_label(with_usual_label(schema, raw), listing)
        carried = {name: raw.columns.pop(name) for name in schema.attributes if name in raw.columns}
    schema = _with_listed_columns(schema, raw, listing)
    batch = training_batch(raw, schema)
    schema, events = batch.schema, batch.events
    if listing:
        guessed = {name: guess_type(name, listing.columns[name], schema.sentinels(name)) for name in schema.attributes}
        schema = schema.settled(types=guessed | schema.types)
    schema = settle_target(schema, [raw, *filter(None, [listing])])

    named = events.table.text((str(schema.entity),))
    roster, rows = Roster.bare(named.values), [(raw, named)]
    if schema.as_of in raw.columns:
        roster = read_roster(raw, schema, [], named)[0]
    if listing:
        listed, listed_rows = read_roster(listing, schema, schema.attributes)
        active = int((roster.places(listed.names) >= 0).sum())
        raw.note_coverage(f"entities of {listing.name} that have events", active, len(listed.names))
        raw.note_coverage(f"entities with events that {listing.name} lists", active, len(roster.names))
        if not active:
            raise AskanceError(
                f"No entity of {listing.name} is in {raw.name}. Check that both spell '{schema.entity}' alike."
            )
        if schema.as_of not in listing.columns:
            listed = replace(listed, as_of=take_or_missing(roster.as_of, roster.places(listed.names)))
        roster, rows = listed.extended(roster), [*rows, (listing, listed_rows)]
        _fill_attributes(roster, replace(raw, columns=carried), named, schema)
    findings = [*raw.findings, *(listing.findings if listing else [])]
    schema, losses = read_labels_of_entities(rows, roster, schema)
    outcomes = outcomes_of(losses)
    exposure = read_exposure(rows, roster, schema, batch.is_first)
    outcomes[without_exposure(exposure, outcomes, findings)] = np.nan

    if not batch.is_first.all():
        kept = np.flatnonzero(batch.is_first)
        events = Events(
            events.table.take(kept), events.times[kept], ids=None if events.ids is None else events.ids[kept]
        )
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


def _fill_attributes(roster: Roster, carried: RawTable, named: Text, schema: Schema) -> None:
    """Where the list has no value, an entity's latest event gives it."""
    places, count = Roster.bare(named.values).places(roster.names), len(roster.names)
    for name in carried.columns.keys() & roster.attributes.keys():
        column, own = read_column(carried, name, schema.types[name], schema), roster.attributes[name]
        latest = take_or_missing(column, np.append(filled_rows(column, named), -1)[places])
        roster.attributes[name] = concatenate(own, latest)[np.arange(count) + count * is_missing(own)]


def read_entity_labels(sources: Sequence[Source], schema: Schema) -> Roster:
    """Labels that have come since training."""
    listing = read_entity_file(sources, schema)
    schema = with_usual_label(schema, listing)
    roster, named = read_roster(listing, schema, [])
    if schema.label not in listing.columns:
        refuse_unnamed_label(listing, schema, schema.entity)
        return replace(roster, outcomes=np.ones(len(roster.names), np.float32))
    schema = schema.settled(positive=positive_among(label_words(listing.columns[schema.label]), schema.positive))
    values = _label_values(listing, named, schema)
    return replace(roster, outcomes=outcomes_of(values))


def _with_listed_columns(schema: Schema, raw: RawTable, listing: RawTable | None) -> Schema:
    """Settle the label, `as_of` and exposure, which either table may hold. The list's other columns are attributes."""
    for table in filter(None, [raw, listing]):
        table.respell([*filter(None, [schema.label, schema.as_of, schema.exposure])])
    columns = [*raw.columns, *(listing.columns if listing else [])]
    if schema.as_of is None:
        schema = schema.settled(as_of=next((name for name in columns if header_form(name) == "asof"), None))
    for name, purpose in ((schema.as_of, "as_of"), (schema.exposure, "the exposure")):
        if name:
            require_column(name, columns, (listing or raw).name, purpose)
    if schema.id and find_column(schema.id, [str(schema.entity)]):
        schema = schema.settled(id="")
    if listing is None:
        return schema.settled(attributes=[])
    rename_clashes(listing, set(raw.columns), schema)
    roles = (schema.entity, schema.label, schema.as_of, schema.exposure)
    return schema.settled(attributes=[name for name in listing.columns if name not in roles])


def read_labels_of_entities(
    rows: list[tuple[RawTable, Text]], roster: Roster, schema: Schema
) -> tuple[Schema, np.ndarray]:
    """Each entity's loss, or 1 and 0. The list has the last word; in a list of frauds only, absence means no."""
    if schema.is_unlabelled:
        return schema, np.zeros(len(roster.names))
    holders = [(raw, named) for raw, named in rows if schema.label in raw.columns]
    if not holders and len(rows) == 1:
        hint = suggestion(schema.label or "label", [*rows[0][0].columns, *schema.types])
        raise AskanceError(
            f"{rows[0][0].name} has no column '{schema.label or 'label'}'. {hint} Or give --labels FILE."
        )
    if holders and schema.target == "fraud":
        words = [
            word
            for raw, _ in holders
            for word in label_words(raw.columns[str(schema.label)], schema.missing.get(str(schema.label), [])).values
        ]
        words += [schema.positive or "1"] * (schema.label in rows[0][0].lacking and len(holders) < len(rows))
        schema = schema.settled(positive=settle_positive(words, str(schema.label), schema.positive))
    values = np.full(len(roster.names), np.nan)
    for raw, named in holders:
        given, places = _label_values(raw, named, schema), roster.places(named.values)
        values[places] = np.where(np.isnan(given), values[places], given)
    if len(rows) > 1 and (schema.label not in rows[0][0].columns or schema.label in rows[0][0].lacking):
        _read_as_list_of_frauds(values, rows, roster, schema)
    return schema, values


def _read_as_list_of_frauds(
    values: np.ndarray, rows: list[tuple[RawTable, Text]], roster: Roster, schema: Schema
) -> None:
    """If it is one. It says nothing of entities whose events all come with a label column, as an export's do."""
    (events, owners), (listing, named) = rows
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
    label = str(schema.label)
    if schema.target == "loss":
        return np.asarray(agreed(raw, label, read_amounts(raw, label, schema), named))
    words = label_words(raw.columns[label], schema.missing.get(label, []))
    return np.asarray(agreed(raw, label, read_outcomes(words, schema.positive or "1"), named))


def read_exposure(
    rows: list[tuple[RawTable, Text]], roster: Roster, schema: Schema, is_first: np.ndarray
) -> np.ndarray:
    """An entity's one value or, where its events differ, their sum."""
    if not schema.exposure:
        return np.ones(len(roster.names))
    raw, named = next((raw, named) for raw, named in reversed(rows) if schema.exposure in raw.columns)
    amounts, exposure = read_amounts(raw, schema.exposure, schema), np.full(len(roster.names), np.nan)
    if raw is rows[0][0] and len(disagreements(amounts, named)):
        own = np.bincount(named.codes + 1, np.nan_to_num(amounts) * is_first)[1:]
    else:
        own = np.asarray(agreed(raw, schema.exposure, amounts, named))
    exposure[roster.places(named.values)] = own
    return exposure
