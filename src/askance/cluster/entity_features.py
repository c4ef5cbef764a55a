"""Keyed features of entities on the workers.

Events first meet by context, where each learns of its neighbours, and then by entity. Features that are partitioned by
another column run in this process, on the graph of the values that several entities share, or of all transfers.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text, take_or_missing
from askance.cluster import frames
from askance.cluster.frames import buckets_of, dealt, draws_by, draws_of, rows_in_each, stacked_frames
from askance.cluster.log import Log
from askance.cluster.shuffle import Bundles, received, shuffled
from askance.events.entities import Activity, Roster
from askance.events.history import PREFIX
from askance.features.feature_set import FeatureSet
from askance.features.kind import WHOLE_LOG, Columns, Scope
from askance.features.links import MOST_SHARERS, Links
from askance.features.profiles.context import neighbours
from askance.features.profiles.layout import Layout, layout_of
from askance.spec import Schema

_FACTS = ("gap", "is_first", "is_last")  # What `neighbours` returns for each event.


class EntityFeatures:
    def __init__(self, log: Log, activity: Activity) -> None:
        """The activity has the whole roster, and at most a sample of the events."""
        self.log = log
        self.activity = activity
        self.schema = log.schema
        with_cutoff = np.flatnonzero(activity.roster.as_of != NO_TIME)
        self._cutoffs = log.cluster.shared(replace(activity.roster.take(with_cutoff), attributes={}))
        self._linked: dict[str, Activity] = {}

    def compute(self, features: FeatureSet, scope: Scope) -> Columns:
        columns: Columns = {}
        for key, own in features.by_partition_key().items():
            if key == self.schema.entity:
                columns |= self._by_entity(own, scope)
                continue
            if key == WHOLE_LOG and key not in self._linked:
                self._linked[key] = self._with_every_event(own.inputs)
            if key not in self._linked:
                self._linked[key] = self.activity if key in self.schema.attributes else self._with_links(key)
            linked = self._linked[key]
            more = (0, len(linked.roster.names) - len(self.activity.roster.names))
            folds = None if scope.folds is None else np.pad(scope.folds, more, constant_values=-1)
            outcomes = None if scope.outcomes is None else np.pad(scope.outcomes, more, constant_values=np.nan)
            columns |= own.run(replace(scope, events=linked, folds=folds, outcomes=outcomes))
        return columns

    def _met_by(self, parts: list[Any], name: str) -> list[list[Any]]:
        calls = [(part, name, self.log.shared_schema, self.log.buckets) for part in parts]
        return shuffled(self.log.cluster, _deal, calls, self.log.buckets)

    def _by_entity(self, features: FeatureSet, scope: Scope) -> Columns:
        log, cluster = self.log, self.log.cluster
        parts = log.events(features.inputs)
        for by in _contexts(features):
            met = self._met_by(parts, by[0])
            parts = [cluster.task(_with_neighbours, bundles, by, self._cutoffs, log.shared_schema) for bundles in met]
        wanted, places = np.unique(scope.rows, return_inverse=True)
        asked = replace(self.activity.roster.take(wanted), attributes={})
        groups = rows_in_each(buckets_of(draws_of(pl.Series(asked.names, dtype=pl.String)), log.buckets), log.buckets)
        shared = cluster.shared(features)
        tasks = [
            cluster.task(_run, bundles, cluster.shared(asked.take(group)), shared, scope.dtype)
            for bundles, group in zip(self._met_by(parts, str(self.schema.entity)), groups, strict=True)
        ]
        values: np.ndarray = np.empty((len(features.kinds), len(wanted)), scope.dtype)
        for group, found in zip(groups, cluster.results(tasks, "Computing profiles"), strict=True):
            values[:, group] = found
        return dict(zip(features.kinds, values[:, places], strict=True))

    def _with_every_event(self, names: list[str]) -> Activity:
        """Return the activity with some columns of the whole log."""
        frame = stacked_frames(list(self.log.cluster.results(self.log.events(names), "Gathering transfers")))
        own = self.activity
        whole = _activity(frame, own.roster, self.schema)
        return replace(whole, labelled_at=take_or_missing(own.labelled_at, own.roster.places(whole.roster.names)))

    def _with_links(self, name: str) -> Activity:
        """Return the activity with the links through this column. Its roster may go on with unlisted entities."""
        log, own = self.log, self.activity
        met = self._met_by(log.events([str(self.schema.entity), name]), name)
        tasks = [log.cluster.task(_uses, bundles, name, self._cutoffs, log.shared_schema) for bundles in met]
        found = list(log.cluster.results(tasks, "Linking"))
        uses = pl.concat([each.with_columns(pl.col("value") * len(found) + n) for n, (each, _) in enumerate(found)])
        counts = pl.concat([each for _, each in found]).group_by("name").sum()
        roster = own.roster.extended(Roster.bare(counts["name"].sort().to_list()))
        labelled_at = take_or_missing(own.labelled_at, own.roster.places(roster.names))
        linked = replace(own, roster=roster, labelled_at=labelled_at)
        distinct = np.zeros(len(roster.names))
        distinct[roster.places(counts["name"].to_list())] = counts["distinct"].to_numpy()
        named = Text.of(uses["name"])
        values = (uses["value"].rank("dense") - 1).to_numpy().astype(np.int32)
        owners = named.spread(roster.places(named.values), -1, np.int32)
        order = np.argsort(owners, kind="stable")
        links = Links.of_uses(values[order], owners[order], uses["time"].to_numpy()[order], linked)
        layout_of(linked, self.schema).provide(replace(links, distinct=distinct), Links.of, name)
        return linked


def _contexts(features: FeatureSet) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(keys for feature in features.kinds if (keys := features.keys_of(feature)[1:])))


def _activity(frame: pl.DataFrame, roster: Roster, schema: Schema) -> Activity:
    return Activity.of_roster(frames.table_of(frame, schema), frame["time"].to_numpy(), roster, schema)


def _deal(part: bytes, name: str, schema: Schema, count: int) -> list[bytes]:
    frame = frames.unpacked(part)
    return dealt(frame, buckets_of(draws_by(frame, name, schema), count), count)


def _with_neighbours(bundles: Bundles[bytes], by: tuple[str, ...], cutoffs: Roster, schema: Schema) -> bytes:
    frame = stacked_frames(received(bundles))
    facts = neighbours(Layout(_activity(frame, cutoffs.extended(Roster.bare([""])), schema), schema), by)
    columns = [pl.Series(f"{fact}{by}", values) for fact, values in zip(_FACTS, facts, strict=True)]
    return frames.packed(frame.with_columns(columns))


def _run(bundles: Bundles[bytes], asked: Roster, features: FeatureSet, dtype: type) -> np.ndarray:
    if not asked.names:
        return np.empty((len(features.kinds), 0))
    schema = features.task.schema
    frame = stacked_frames(received(bundles))
    frame = frame.filter(frame[PREFIX + str(schema.entity)].is_in(asked.names))
    activity = _activity(frame, asked, schema)
    for by in _contexts(features):
        layout_of(activity, schema).provide(tuple(frame[f"{fact}{by}"].to_numpy() for fact in _FACTS), neighbours, by)
    columns = features.run(Scope(schema, activity, np.arange(len(asked.names)), dtype))
    return np.stack([columns[feature] for feature in features.kinds])


def _uses(bundles: Bundles[bytes], name: str, cutoffs: Roster, schema: Schema) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return who first used each shared value and when, and how many distinct values each entity has here."""
    activity = _activity(stacked_frames(received(bundles)), cutoffs, schema)
    links = Links.of(Layout(activity, schema), name)
    names = pl.Series(activity.roster.names, dtype=pl.String)
    values = np.repeat(np.arange(len(links.user_bounds) - 1), np.diff(links.user_bounds))
    uses = pl.DataFrame({"value": values, "name": names.gather(links.users), "time": links.first_used})
    is_early = np.arange(len(values)) - links.user_bounds[values] <= MOST_SHARERS  # One more shows that it is a hub.
    is_met = (links.distinct > 0) | (np.bincount(links.users, minlength=len(names)) > 0)
    return uses.filter(is_early), pl.DataFrame({"name": names, "distinct": links.distinct}).filter(is_met)
