"""Profiles on the workers.

Events first meet by context, where each learns of its neighbours, and then by entity. Links meet by value, and only the
values that several entities share come to this process.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text, take_or_missing
from askance.cluster.frames import (
    buckets_of,
    dealt,
    draws_by,
    draws_of,
    packed,
    rows_in_each,
    stacked_frames,
    table_of,
    unpacked,
)
from askance.cluster.log import Log
from askance.cluster.shuffle import Bundles, received, shuffled
from askance.events.entities import Activity, Roster
from askance.events.history import PREFIX
from askance.features.profiles.context import neighbours
from askance.features.profiles.layout import Layout
from askance.features.profiles.links import MOST_SHARERS, Links
from askance.features.profiles.profiler import Profiler, is_profile
from askance.spec.feature import Feature
from askance.spec.spec import Spec

_FACTS = ("gap", "is_first", "is_last")


class ClusterProfiler(Profiler):
    """Its own layout has the whole roster, and at most a sample of the events."""

    def __init__(self, log: Log, activity: Activity, spec: Spec) -> None:
        super().__init__(activity, spec)
        self.log, self.spec, self.roster = log, spec, activity.roster
        has_cut = np.flatnonzero(self.roster.as_of != NO_TIME)
        self._cuts = log.cluster.shared(_bare(self.roster.take(has_cut)))
        self._linkers: dict[str, Profiler] = {}

    def columns(
        self,
        features: Iterable[Feature],
        rows: np.ndarray,
        labels: np.ndarray | None = None,
        folds: np.ndarray | None = None,
    ) -> dict[Feature, np.ndarray]:
        features = list(filter(is_profile, features))
        columns = self._own_columns([feature for feature in features if feature.series != "links"], rows)
        for name in dict.fromkeys(str(feature.of) for feature in features if feature.series == "links"):
            linker = self._linker(name)
            more = (0, len(linker.layout.bounds) - len(self.layout.bounds))
            columns |= Profiler.columns(
                linker,
                [feature for feature in features if feature.series == "links" and feature.of == name],
                rows,
                None if labels is None else np.pad(labels, more, constant_values=np.nan),
                None if folds is None else np.pad(folds, more, constant_values=-1),
            )
        return columns

    def _met_by(self, parts: list[Any], name: str) -> list[list[Any]]:
        log = self.log
        return shuffled(log.cluster, _deal, [(part, name, log.shared_spec, log.buckets) for part in parts], log.buckets)

    def _own_columns(self, features: list[Feature], rows: np.ndarray) -> dict[Feature, np.ndarray]:
        if not features:
            return {}
        log, spec, task = self.log, self.spec, self.log.cluster.task
        names = [
            str(spec.entity),
            *(name for f in features for name in f.inputs),
            *(spec.trips.readings().values() if spec.trips else ()),
        ]
        parts, shared = log.events(names), log.cluster.shared((features, spec))
        for by in dict.fromkeys(feature.by for feature in features if feature.by):
            parts = [
                task(_with_neighbours, bundles, by, self._cuts, log.shared_spec)
                for bundles in self._met_by(parts, by[0])
            ]
        wanted, places = np.unique(rows, return_inverse=True)
        asked = _bare(self.roster.take(wanted))
        groups = rows_in_each(buckets_of(draws_of(pl.Series(asked.names, dtype=pl.String)), log.buckets), log.buckets)
        tasks = [
            task(_profile, bundles, log.cluster.shared(asked.take(group)), shared)
            for bundles, group in zip(self._met_by(parts, str(spec.entity)), groups, strict=True)
        ]
        values = np.empty((len(features), len(wanted)))
        for group, found in zip(groups, log.cluster.results(tasks, "Computing profiles"), strict=True):
            values[:, group] = found
        return dict(zip(features, values[:, places], strict=True))

    def _linker(self, name: str) -> Profiler:
        """A profiler that has the links through this column. Its roster may go on with entities that nobody listed."""
        if name in self.spec.attributes:
            return self
        if name not in self._linkers:
            log = self.log
            met = self._met_by(log.events([str(self.spec.entity), name]), name)
            found = list(
                log.cluster.results(
                    [log.cluster.task(_uses, bundles, name, self._cuts, log.shared_spec) for bundles in met], "Linking"
                )
            )
            uses = pl.concat([each.with_columns(pl.col("value") * len(found) + n) for n, (each, _) in enumerate(found)])
            counts = pl.concat([each for _, each in found]).group_by("name").sum()
            roster, activity = self.roster.extended(Roster.bare(counts["name"].sort().to_list())), self.layout.activity
            labelled_at = take_or_missing(activity.labelled_at, self.roster.places(roster.names))
            linker, distinct = (
                Profiler(replace(activity, roster=roster, labelled_at=labelled_at), self.spec),
                np.zeros(len(roster.names)),
            )
            distinct[roster.places(counts["name"].to_list())] = counts["distinct"].to_numpy()
            named, values = Text.of(uses["name"]), (uses["value"].rank("dense") - 1).to_numpy().astype(np.int32)
            owners = named.spread(roster.places(named.values), -1, np.int32)
            order = np.argsort(owners, kind="stable")
            links = Links.of_uses(values[order], owners[order], uses["time"].to_numpy()[order], linker.layout.activity)
            linker.layout.provide(replace(links, distinct=distinct), Links.of, name)
            self._linkers[name] = linker
        return self._linkers[name]


def _bare(roster: Roster) -> Roster:
    return replace(roster, attributes={})


def _activity(frame: pl.DataFrame, roster: Roster, spec: Spec) -> Activity:
    return Activity.of(table_of(frame, spec), frame["time"].to_numpy(), roster, spec)


def _deal(part: bytes, name: str, spec: Spec, count: int) -> list[bytes]:
    frame = unpacked(part)
    return dealt(frame, buckets_of(draws_by(frame, name, spec), count), count)


def _with_neighbours(bundles: Bundles[bytes], by: tuple[str, ...], cuts: Roster, spec: Spec) -> bytes:
    frame = stacked_frames(received(bundles))
    facts = neighbours(Layout(_activity(frame, cuts.extended(Roster.bare([""])), spec), spec), by)
    return packed(
        frame.with_columns(pl.Series(f"{fact}{by}", values) for fact, values in zip(_FACTS, facts, strict=True))
    )


def _profile(bundles: Bundles[bytes], asked: Roster, shared: tuple[list[Feature], Spec]) -> np.ndarray:
    features, spec = shared
    if not asked.names:
        return np.empty((len(features), 0))
    frame = stacked_frames(received(bundles))
    frame = frame.filter(frame[PREFIX + str(spec.entity)].is_in(asked.names))
    profiler = Profiler(_activity(frame, asked, spec), spec)
    for by in {feature.by for feature in features if feature.by}:
        profiler.layout.provide(tuple(frame[f"{fact}{by}"].to_numpy() for fact in _FACTS), neighbours, by)
    columns = profiler.columns(features, np.arange(len(asked.names)))
    return np.stack([columns[feature] for feature in features])


def _uses(bundles: Bundles[bytes], name: str, cuts: Roster, spec: Spec) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Who first used each shared value when, and how many distinct values each entity has here."""
    activity = _activity(stacked_frames(received(bundles)), cuts, spec)
    links, names = Links.of(Layout(activity, spec), name), pl.Series(activity.roster.names, dtype=pl.String)
    values = np.repeat(np.arange(len(links.user_bounds) - 1), np.diff(links.user_bounds))
    uses = pl.DataFrame({"value": values, "name": names.gather(links.users), "time": links.first_used})
    is_early = (
        np.arange(len(values)) - links.user_bounds[values] <= MOST_SHARERS
    )  # One more shows that it links nobody.
    counts = pl.DataFrame({"name": names, "distinct": links.distinct})
    return uses.filter(is_early), counts.filter(
        (links.distinct > 0) | (np.bincount(links.users, minlength=len(names)) > 0)
    )
