"""From events and entities' labels to one training row per entity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text, concatenate, is_missing, take_or_missing
from askance.basics.errors import AskanceError, Finding, counted, suggestion
from askance.basics.names import find_column, header_form, require_column
from askance.events.batch import type_events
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
from askance.events.labels.log import LabelLog
from askance.events.labels.losses import outcomes_of, read_amounts, settle_target, without_exposure
from askance.events.labels.tables import refuse_unnamed_label, with_usual_label
from askance.events.labels.words import label_words, positive_among, read_outcomes, settle_positive
from askance.schema.column_types import guess_type, read_column
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.sources.table import Coverage, RawTable
from askance.spec.spec import Spec
from askance.tasks.data import TrainingData
from askance.tasks.entity_roles import settle_entity_roles


def read_entity_data(inputs: Inputs, spec: Spec) -> TrainingData:
    if spec.label_delay or spec.label_time or spec.labels_as_of or spec.unobserved:
        raise AskanceError(
            "Label delays, label times and `unobserved` are for events. With --entity, leave unknown labels blank, "
            "and cut each entity's events with --as-of COL."
        )
    raw = read_joined(inputs, spec)
    spec = spec.replace(entity=require_column(str(spec.entity), raw.columns, raw.name, "the entity"))
    listing = read_entity_file(inputs.labels, spec) if inputs.labels else None
    carried = {}  # An export's events hold what the service was told of their entities.
    if listing:
        spec = with_usual_label(with_usual_label(spec, raw), listing)
        carried = {name: raw.columns.pop(name) for name in spec.attributes if name in raw.columns}
    spec = _with_listed_columns(spec, raw, listing)
    events = type_events(raw, spec)
    spec = events.spec
    if listing:
        guessed = {name: guess_type(name, listing.columns[name], spec.sentinels(name)) for name in spec.attributes}
        spec = spec.replace(types=guessed | spec.types)
    spec = settle_target(spec, [raw, *filter(None, [listing])])

    named = events.table.text((str(spec.entity),))
    roster, rows = Roster.bare(named.values), [(raw, named)]
    if spec.as_of in raw.columns:
        roster = read_roster(raw, spec, [], named)[0]
    if listing:
        listed, listed_rows = read_roster(listing, spec, spec.attributes)
        active = int((roster.places(listed.names) >= 0).sum())
        raw.coverage.append(Coverage(f"entities of {listing.name} that have events", active, len(listed.names)))
        raw.coverage.append(Coverage(f"entities with events that {listing.name} lists", active, len(roster.names)))
        if not active:
            raise AskanceError(
                f"No entity of {listing.name} is in {raw.name}. Check that both spell '{spec.entity}' alike."
            )
        if spec.as_of not in listing.columns:
            listed = replace(listed, as_of=take_or_missing(roster.as_of, roster.places(listed.names)))
        roster, rows = listed.extended(roster), [*rows, (listing, listed_rows)]
        _fill_attributes(roster, replace(raw, columns=carried), named, spec)
    findings = [*raw.findings, *(listing.findings if listing else [])]
    spec, losses = read_labels_of_entities(rows, roster, spec)
    outcomes = outcomes_of(losses)
    exposure = read_exposure(rows, roster, spec, events.is_first)
    outcomes[without_exposure(exposure, outcomes, findings)] = np.nan

    table, times, ids = events.table, events.times, events.ids
    if not events.is_first.all():
        kept = np.flatnonzero(events.is_first)
        table, times, ids = table.take(kept), times[kept], None if ids is None else ids.gather(kept)
    if nobody := int((named.codes < 0).sum()):
        findings.append(Finding("no-entity", f"{counted(nobody, 'event')} without a '{spec.entity}', in no profile."))
    if untimed := int((times == NO_TIME).sum()):
        findings.append(Finding("no-time", f"{counted(untimed, 'event')} without a time, left out of gaps and trips."))
    activity = Activity.of(table, times, replace(roster, outcomes=outcomes), spec)
    spec, count = settle_entity_roles(activity, spec), len(roster.names)
    names = pl.Series(roster.names, dtype=pl.String)
    return TrainingData(
        spec,
        roster.table(spec),
        names,
        np.zeros(count, np.int64),
        np.arange(count),
        outcomes,
        LabelLog.empty(),
        findings,
        losses if spec.target == "loss" else None,
        exposure,
        activity,
        ids,
        raw.coverage,
    )


def _fill_attributes(roster: Roster, carried: RawTable, named: Text, spec: Spec) -> None:
    """Where the list has no value, an entity's latest event gives it."""
    places, count = Roster.bare(named.values).places(roster.names), len(roster.names)
    for name in carried.columns.keys() & roster.attributes.keys():
        column, own = read_column(carried, name, spec.types[name], spec), roster.attributes[name]
        latest = take_or_missing(column, np.append(filled_rows(column, named), -1)[places])
        roster.attributes[name] = concatenate(own, latest)[np.arange(count) + count * is_missing(own)]


def read_entity_labels(sources: Sequence[Source], spec: Spec) -> Roster:
    """Labels that have come since training."""
    listing = read_entity_file(sources, spec)
    spec = with_usual_label(spec, listing)
    roster, named = read_roster(listing, spec, [])
    if spec.label not in listing.columns:
        refuse_unnamed_label(listing, spec, spec.entity)
        return replace(roster, outcomes=np.ones(len(roster.names), np.float32))
    spec = spec.replace(positive=positive_among(label_words(listing.columns[spec.label]), spec.positive))
    values = _label_values(listing, named, spec)
    return replace(roster, outcomes=outcomes_of(values))


def _with_listed_columns(spec: Spec, raw: RawTable, listing: RawTable | None) -> Spec:
    """Settle the label, `as_of` and exposure, which either table may hold. The list's other columns are attributes."""
    for table in filter(None, [raw, listing]):
        table.respell([*filter(None, [spec.label, spec.as_of, spec.exposure])])
    columns = [*raw.columns, *(listing.columns if listing else [])]
    if spec.as_of is None:
        spec = spec.replace(as_of=next((name for name in columns if header_form(name) == "asof"), None))
    for name, purpose in ((spec.as_of, "as_of"), (spec.exposure, "the exposure")):
        if name:
            require_column(name, columns, (listing or raw).name, purpose)
    if spec.id and find_column(spec.id, [str(spec.entity)]):
        spec = spec.replace(id="")
    if listing is None:
        return spec.replace(attributes=[])
    rename_clashes(listing, set(raw.columns), spec)
    roles = (spec.entity, spec.label, spec.as_of, spec.exposure)
    return spec.replace(attributes=[name for name in listing.columns if name not in roles])


def read_labels_of_entities(rows: list[tuple[RawTable, Text]], roster: Roster, spec: Spec) -> tuple[Spec, np.ndarray]:
    """Each entity's loss, or 1 and 0. The list has the last word; in a list of frauds only, absence means no."""
    if spec.is_unlabelled:
        return spec, np.zeros(len(roster.names))
    holders = [(raw, named) for raw, named in rows if spec.label in raw.columns]
    if not holders and len(rows) == 1:
        hint = suggestion(spec.label or "label", [*rows[0][0].columns, *spec.types])
        raise AskanceError(f"{rows[0][0].name} has no column '{spec.label or 'label'}'. {hint} Or give --labels FILE.")
    if holders and spec.target == "fraud":
        words = [
            word
            for raw, _ in holders
            for word in label_words(raw.columns[str(spec.label)], spec.missing.get(str(spec.label), [])).values
        ]
        words += [spec.positive or "1"] * (spec.label in rows[0][0].lacking and len(holders) < len(rows))
        spec = spec.replace(positive=settle_positive(words, str(spec.label), spec.positive))
    values = np.full(len(roster.names), np.nan)
    for raw, named in holders:
        given, places = _label_values(raw, named, spec), roster.places(named.values)
        values[places] = np.where(np.isnan(given), values[places], given)
    if len(rows) > 1 and (spec.label not in rows[0][0].columns or spec.label in rows[0][0].lacking):
        _read_as_list_of_frauds(values, rows, roster, spec)
    return spec, values


def _read_as_list_of_frauds(values: np.ndarray, rows: list[tuple[RawTable, Text]], roster: Roster, spec: Spec) -> None:
    """If it is one. It says nothing of entities whose events all come with a label column, as an export's do."""
    (events, owners), (listing, named) = rows
    is_listed = np.isin(np.arange(len(values)), roster.places(named.values))
    if spec.label not in listing.columns:
        if 2 * (values[is_listed] == 0).sum() > (values == 0).sum():  # It only gives attributes.
            return
        refuse_unnamed_label(listing, spec, spec.entity)
        values[is_listed & np.isnan(values)] = 1
    elif spec.label not in listing.lacking and (values[is_listed] == 0).any():
        return
    is_silent = np.isnan(values) & ~is_listed
    if (lacking := events.lacking.get(spec.label_name)) is not None:
        is_silent &= np.isin(np.arange(len(values)), owners[lacking].spread(roster.places(owners.values), -1, int))
    values[is_silent] = 0


def _label_values(raw: RawTable, named: Text, spec: Spec) -> np.ndarray:
    label = str(spec.label)
    if spec.target == "loss":
        return np.asarray(agreed(raw, label, read_amounts(raw, label, spec), named))
    words = label_words(raw.columns[label], spec.missing.get(label, []))
    return np.asarray(agreed(raw, label, read_outcomes(words, spec.positive or "1"), named))


def read_exposure(rows: list[tuple[RawTable, Text]], roster: Roster, spec: Spec, is_first: np.ndarray) -> np.ndarray:
    """An entity's one value or, where its events differ, their sum."""
    if not spec.exposure:
        return np.ones(len(roster.names))
    raw, named = next((raw, named) for raw, named in reversed(rows) if spec.exposure in raw.columns)
    amounts, exposure = read_amounts(raw, spec.exposure, spec), np.full(len(roster.names), np.nan)
    if raw is rows[0][0] and len(disagreements(amounts, named)):
        own = np.bincount(named.codes + 1, np.nan_to_num(amounts) * is_first)[1:]
    else:
        own = np.asarray(agreed(raw, spec.exposure, amounts, named))
    exposure[roster.places(named.values)] = own
    return exposure
