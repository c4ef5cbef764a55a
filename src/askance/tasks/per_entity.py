"""Which entities get a score, and their profiles."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import Text, is_missing, take_or_missing
from askance.basics.errors import AskanceError
from askance.events.batch import Batch
from askance.events.entities import Activity, Roster, read_entity_file, read_roster, rename_clashes
from askance.expressions.table import Table, sources
from askance.features.history.engine import Events
from askance.features.profiles.profiler import Profiler, is_profile
from askance.sources.source import Source
from askance.spec.feature import Feature
from askance.spec.spec import Spec

_EVENTS = Feature("count", series="events")


def chosen_entities(sources: Sequence[Source], spec: Spec, batch: Batch) -> tuple[Roster, np.ndarray, pl.Series]:
    """Those that `source` lists, or else those of the events; each answer's place among them, and its spelling."""
    entity = str(spec.entity)
    if not sources:
        listed = read_roster(batch.raw, spec, [], batch.table.text((entity,)))[0]
        spelled = pl.Series(listed.names, dtype=pl.String)
        return (
            listed,
            np.arange(len(spelled)),
            spelled.cast(batch.entity_type) if batch.entity_type.is_integer() else spelled,
        )
    listing = read_entity_file(sources, spec)
    rename_clashes(listing, set(spec.types) - set(spec.attributes), spec)
    listed, named = read_roster(listing, spec, [name for name in spec.attributes if name in listing.columns])
    rows, spelled = named.codes.astype(np.int64), listing.columns[entity]
    if len(blank := np.flatnonzero(rows < 0)):
        raise AskanceError(f"{listing.where(blank[0])} names no '{entity}'. Fill it in, or remove the row.")
    batch.raw.findings += listing.findings
    return listed, rows, spelled.cast(pl.String) if isinstance(spelled.dtype, pl.Categorical) else spelled


def require_attributes(inputs: list[str], listed: Roster, known: Roster, spec: Spec) -> None:
    needed = [name for name in sources(inputs, spec.types, spec.derived) if name in spec.attributes]
    absent, places = [name for name in needed if name not in listed.attributes], known.places(listed.names)
    if (
        absent
        and np.all([is_missing(take_or_missing(column, places)) for column in known.attributes.values()], 0).any()
    ):
        raise AskanceError(
            f"The model needs each entity's '{absent[0]}', which training took from the label file. "
            "List the entities with that column in a file, and pass it with --entities."
        )


def profile_entities(
    events: Events,
    listed: Roster,
    known: Roster,
    rows: np.ndarray,
    features: list[Feature],
    spec: Spec,
    profiler_for: Callable = Profiler,
) -> tuple[Table, dict[Feature, np.ndarray], int]:
    """For some `rows` of `listed`: their own columns, their profiles, and how many have no events."""
    activity = Activity.of(events.table, events.times, listed.extended(known), spec)
    activity = replace(activity, labelled_at=take_or_missing(known.as_of, known.places(activity.roster.names)))
    if not any(feature.by or feature.series == "links" for feature in filter(is_profile, features)):
        activity = activity.of_first(len(listed.names))  # Nobody else's events matter.
    profiler, table = profiler_for(activity, spec), activity.roster.table(spec).take(rows)
    table.columns[str(spec.entity)] = Text(rows.astype(np.int32), listed.names)
    columns = profiler.columns(dict.fromkeys([*features, _EVENTS]), rows, activity.roster.outcomes)
    return table, columns, int((columns[_EVENTS] == 0).sum())
