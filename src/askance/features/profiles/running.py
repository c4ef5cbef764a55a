"""The profile of one busy entity, live. Its old events are summarised once, and each answer adds the recent ones.

The series are made by the batch code, from the recent events and the few old ones that they can refer to, which are
called the bridge. New events extend a series, and may add to its last value, as they do to an open spell or trip.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from askance.basics.columns import NO_TIME, is_missing
from askance.basics.durations import parse_duration
from askance.events.entities import Activity, Roster
from askance.events.log import Events
from askance.expressions.table import Table
from askance.features.kind import Columns, Digest
from askance.features.profiles.layout import Layout, Series
from askance.features.profiles.summaries import QUANTILES, summarise, variety
from askance.spec import Feature, Schema


class RunningProfile(Digest):
    def __init__(
        self, jobs: Mapping[Feature, list[Feature]], make: Callable[[Layout, Feature], Series], schema: Schema
    ) -> None:
        """`jobs` lists the features that summarise each series."""
        self.jobs = jobs
        self.make = make
        self.schema = schema
        self.numbers = {source: _Numbers() for source in jobs if source.series != "values"}
        self.values = {source: _Values() for source in jobs if source.series == "values"}
        self.times = np.empty(0, np.int64)
        self.bridge: Table | None = None

    def absorb(self, events: Table) -> None:
        layout, start = self._layout(events)
        for source, numbers in self.numbers.items():
            numbers.absorb(self._series(layout, start, source))
        for source, values in self.values.items():
            values.absorb(layout, start, str(source.of))
        self.times = np.r_[self.times, layout.times[start:][layout.times[start:] != NO_TIME]]
        bridge = layout.activity.table.take(layout.rows[self._bridge_in(layout)]).compacted()
        self.bridge = None
        layout, _ = self._layout(bridge)
        for source, numbers in self.numbers.items():
            numbers.bridged = self._series(layout, bridge.rows, source)
        self.bridge = bridge

    def compute(self, recent: Table) -> Columns:
        layout, start = self._layout(recent)
        columns: Columns = {}
        for source, features in self.jobs.items():
            if source in self.numbers:
                found = self.numbers[source].summaries(self._series(layout, start, source))
                columns |= {feature: np.array([found[feature.stat]]) for feature in features}
            else:
                columns |= self.values[source].summaries(layout, start, features)
        return columns

    def _layout(self, events: Table) -> tuple[Layout, int]:
        """Lay the bridge and some events out, and say where those start."""
        table = self.bridge.followed_by(events, np.arange(events.rows)) if self.bridge else events
        activity = Activity.of_roster(table, Events.of(table, self.schema).times, Roster.bare([]), self.schema)
        return Layout(activity, self.schema), table.rows - events.rows

    def _series(self, layout: Layout, start: int, source: Feature) -> np.ndarray:
        values = np.array(self.make(layout, source).values, np.float64)
        if source.series == "burst":  # Its window reaches further back than the bridge.
            times = layout.times[start:][layout.times[start:] != NO_TIME]
            starts = times - parse_duration(str(source.window))
            bridged = layout.times[:start][layout.times[:start] != NO_TIME]
            beyond = len(self.times) - self.times.searchsorted(starts) - len(bridged) + bridged.searchsorted(starts)
            values[len(bridged) :] += beyond
        return values

    def _bridge_in(self, layout: Layout) -> np.ndarray:
        """Choose the last event, the last that has each column filled, and the whole of an open trip."""
        last = len(layout.rows) - 1
        places = [last]
        for name in {source.of for source in self.jobs if source.of}:
            places += np.flatnonzero(~is_missing(layout.activity.table[name][layout.rows]))[-1:].tolist()
        if trips := self.schema.trips:
            starts = np.flatnonzero(layout.times[1:] - parse_duration(trips.gap) > layout.times[:-1]) + 1
            places += range(starts[-1] if len(starts) else 0, last)
        return np.unique(places)


@dataclass(frozen=True)
class _Moments:
    count: float = 0
    total: float = 0
    mean: float = 0
    squares: float = 0
    cubes: float = 0

    @classmethod
    def of(cls, values: np.ndarray) -> "_Moments":
        found = summarise(Series(values, np.array([0, len(values)])), ())
        count, total, mean, std, skew = np.nan_to_num([found[s][0] for s in ("count", "sum", "mean", "std", "skew")])
        squares = std**2 * max(count - 1, 0)
        return cls(count, total, mean, squares, skew * count * (squares / max(count, 1)) ** 1.5)

    def __add__(self, other: "_Moments") -> "_Moments":
        if not self.count or not other.count:
            return self if self.count else other
        own, theirs, step = self.count, other.count, other.mean - self.mean
        count = own + theirs
        squares = self.squares + other.squares + step**2 * own * theirs / count
        cubes = self.cubes + other.cubes + step**3 * own * theirs * (own - theirs) / count**2
        cubes += 3 * step * (own * other.squares - theirs * self.squares) / count
        return _Moments(count, self.total + other.total, self.mean + step * theirs / count, squares, cubes)


class _Numbers:
    """This holds the old values of one series. The last is kept apart, since it may still grow."""

    def __init__(self) -> None:
        self.ordered = self.bridged = np.empty(0)
        self.moments = _Moments()
        self.open = np.nan

    def absorb(self, series: np.ndarray) -> None:
        if len(values := self._continued(series)):
            closed, self.open = np.sort(values[:-1][~np.isnan(values[:-1])]), values[-1]
            self.ordered = np.insert(self.ordered, self.ordered.searchsorted(closed), closed)
            self.moments += _Moments.of(closed)

    def summaries(self, series: np.ndarray) -> dict[str, float]:
        values = self._continued(series)
        values = np.sort(values[~np.isnan(values)])
        moments = self.moments + _Moments.of(values)
        count = int(moments.count)
        ranks = self.ordered.searchsorted(values) + np.arange(len(values))

        def ranked(rank: int) -> float:
            earlier = int(ranks.searchsorted(rank))
            return values[earlier] if earlier < len(ranks) and ranks[earlier] == rank else self.ordered[rank - earlier]

        found = dict.fromkeys(("mean", "std", "skew", "min", "max", *QUANTILES), np.nan)
        for stat, level in {"min": 0, "max": 1, **QUANTILES}.items() if count else ():
            below = int(place := level * (count - 1))
            found[stat] = ranked(below) + (place - below) * (ranked(min(below + 1, count - 1)) - ranked(below))
        with np.errstate(all="ignore"):
            if count:
                found["mean"] = min(max(moments.total / count, found["min"]), found["max"])
                found["std"] = np.sqrt(moments.squares / np.float64(count - 1))
            if count > 2:
                found["skew"] = moments.cubes / count / np.float64(moments.squares / count) ** 1.5
        return found | {"count": count, "sum": moments.total}

    def _continued(self, series: np.ndarray) -> np.ndarray:
        """Return the open value as it is now, and the values after it."""
        if not (known := len(self.bridged)):
            return series
        return np.r_[self.open + np.nan_to_num(series[known - 1] - self.bridged[-1]), series[known:]]


@dataclass
class _Values:
    """This holds how often the old events showed each value of one column."""

    counts: Counter[str] = field(default_factory=Counter)
    events: int = 0
    blanks: int = 0
    top: int = 0
    weighted: float = 0

    def absorb(self, layout: Layout, start: int, name: str) -> None:
        added, self.blanks = self._added(layout, start, name)
        self.top, self.weighted = self._with(added)
        self.counts.update(added)
        self.events += len(layout.rows) - start

    def summaries(self, layout: Layout, start: int, features: list[Feature]) -> Columns:
        added, blanks = self._added(layout, start, str(features[0].of))
        events = self.events + len(layout.rows) - start
        distinct = len(self.counts) + sum(value not in self.counts for value in added)
        totals = (distinct, events, *self._with(added)) if distinct else (0, 0, np.nan, 0)
        found = variety(*np.array(totals, float)[:, None]) | {"missing_share": np.array([blanks / events])}
        shares = {f: (self.counts[str(f.at)] + added.get(str(f.at), 0)) / events for f in features if f.stat == "share"}
        return {f: np.array([shares[f]]) if f in shares else found[f.stat] for f in features}

    def _added(self, layout: Layout, start: int, name: str) -> tuple[dict[str, int], int]:
        """Count the new events' values, and all blanks. Old events that were all blank take the first value."""
        text = layout.text(name)[start:]
        counts = text.counts()
        if not self.counts and counts.any():
            counts[text.codes[0]] += self.events
        blanks = self.blanks + int((layout.text(name, fill=False).codes[start:] < 0).sum())
        return {text.values[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}, blanks

    def _with(self, added: dict[str, int]) -> tuple[int, float]:
        before = np.array([self.counts[value] for value in added], float)
        after = before + list(added.values())
        gained = after @ np.log2(after) - before @ np.log2(np.maximum(before, 1))
        return int(after.max(initial=self.top)), self.weighted + gained
