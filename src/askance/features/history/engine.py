"""The batch engine, which runs the sweeps over whole keys on all cores and returns each statistic in row order."""

import threading
from collections.abc import Iterable
from functools import partial

import numpy as np

from askance.basics.columns import codes_of
from askance.basics.durations import parse_window
from askance.basics.kernels import cores, in_parallel
from askance.basics.matching import grouped
from askance.events.log import Events
from askance.features.history.families import change, distinct, frauds, hours, moments, recency, travel, usual_share
from askance.features.history.families.family import Family
from askance.features.history.families.frauds import timeline_of
from askance.features.history.families.window import sweep_reach
from askance.features.history.grouping import Grouping, gather
from askance.features.kind import Columns
from askance.spec import Feature

_WORTH_NARROWING = 1000  # Events.
_MODULES = moments, distinct, recency, change, hours, travel, usual_share
FAMILIES: tuple[Family, ...] = (*(module.FAMILY for module in _MODULES), frauds.COUNTS, frauds.LATEST)
FAMILY_OF = {stat: family for family in FAMILIES for stat in family.stats}
STATS = ("count", *FAMILY_OF)
LABEL_STATS = frozenset(stat for stat, family in FAMILY_OF.items() if family.reads == "labels")
WHOLE_NUMBERS = ("count", *(stat for family in FAMILIES for stat in family.whole_numbers))


def reads(feature: Feature) -> str:
    return FAMILY_OF[feature.stat].reads if feature.stat in FAMILY_OF else "times"


class _Key:
    """This holds one key's records, with the inputs of its features arranged to match."""

    def __init__(self, events: Events, features: list[Feature], rows: np.ndarray | None) -> None:
        codes = codes_of([events.table[name] for name in features[0].by])
        times, order = events.times, events.order
        if reads(features[0]) == "labels":
            timeline = timeline_of(events)
            codes, times, order = codes[timeline.events], timeline.times, timeline.order
        self.grouping = grouping = Grouping(codes, times, order)
        places = grouping.places[len(times) - len(events.times) :]
        self.places = places if rows is None else places[rows]  # Of the wanted rows.

        def arranged(source: tuple[str, str | None]) -> np.ndarray:
            kind, of = source
            if kind == "codes":
                return grouping.number_within_keys(codes_of([events.table[str(of)]]))
            if kind == "numbers":
                return grouping.arrange(events.table.numbers(str(of)))
            return grouping.arrange(timeline.values if kind == "labels" else times)

        sources = list(dict.fromkeys([*((reads(feature), feature.of) for feature in features), ("times", None)]))
        self.inputs = dict(zip(sources, in_parallel(arranged, sources, len(times)), strict=True))
        self.times = self.inputs["times", None]


def compute_history(
    events: Events, features: Iterable[Feature], rows: np.ndarray | None = None, dtype: type | None = None
) -> Columns:
    """Compute each feature for `rows`, as `dtype` or else at full precision."""
    if rows is None or 4 * len(rows) > len(events.times) or len(events.times) < _WORTH_NARROWING:
        return _compute(events, features, rows, dtype)
    results: Columns = {}
    whole = []
    for part, own in grouped(features, lambda feature: feature.by[0]).items():  # Keys nobody asks about need no sweep.
        codes = codes_of([events.table[part]])
        is_asked = np.zeros(codes.max() + 2, bool)
        is_asked[codes[rows]] = True
        is_asked[-1] = False
        is_kept = is_asked[codes]
        is_kept[rows] = True
        if is_kept.mean() > 0.6:
            whole += own
            continue
        kept = np.flatnonzero(is_kept)
        fewer = events.take(kept, (name for feature in own for name in feature.inputs))
        results |= _compute(fewer, own, np.searchsorted(kept, rows), dtype)
    return results | _compute(events, whole, rows, dtype)


def _compute(events: Events, features: Iterable[Feature], rows: np.ndarray | None, dtype: type | None) -> Columns:
    results: Columns = {}
    scratch = threading.local()
    for wanted in grouped(features, lambda feature: (feature.by, reads(feature) == "labels")).values():
        key = _Key(events, wanted, rows)
        by_window = grouped(wanted, lambda feature: parse_window(feature.window or "all"))
        # Windows run side by side, which a hot key cannot unbalance. Cores that are left over share a window's keys.
        shards = key.grouping.shards(max(1, cores() // len(by_window)))
        sweep = partial(_sweep_window, key, shards, scratch, dtype)
        for columns in in_parallel(sweep, by_window.items(), len(key.times)):
            results |= columns
    return results


def _sweep_window(
    key: _Key, shards: list[np.ndarray], scratch: threading.local, dtype: type | None, job: tuple[int, list[Feature]]
) -> Columns:
    window, features = job
    size = len(key.times)
    reach = _buffer(scratch, "reach", size, np.int32)
    in_parallel(lambda bounds: sweep_reach(key.times, window, bounds, 0, np.zeros(1, np.int64), reach), shards, size)

    def sweep(family: Family, values: np.ndarray, slots: np.ndarray, out: np.ndarray, bounds: np.ndarray) -> None:
        memory: np.ndarray = np.empty((size, family.memory_width), family.dtype)  # Untouched pages cost nothing.
        state: np.ndarray = np.zeros(family.state_size, family.dtype)
        family.sweep((key.times, values, reach, window, bounds), (0, state, memory), slots, out)

    results: Columns = {}
    for (family, of), members in grouped(features, lambda feature: (FAMILY_OF.get(feature.stat), feature.of)).items():
        stats = list(dict.fromkeys(feature.stat for feature in members))
        out = reach.reshape(size, 1)
        if family is not None:
            out = _buffer(scratch, "out", size * len(stats), np.int32 if family.is_whole else np.float64)
            out = out.reshape(size, len(stats))
            slots = np.array([stats.index(stat) if stat in stats else -1 for stat in family.stats])
            in_parallel(partial(sweep, family, key.inputs[family.reads, of], slots, out), shards, size)
        columns: np.ndarray = np.empty((len(stats), len(key.places)), dtype or out.dtype)
        gather(out, key.places, columns)
        results |= {feature: columns[stats.index(feature.stat)] for feature in members}
    return results


def _buffer(scratch: threading.local, name: str, size: int, dtype: type) -> np.ndarray:
    """Return an array that this thread reuses, since fresh pages cost more than a sweep."""
    length = size * np.dtype(dtype).itemsize
    if len(getattr(scratch, name, ())) <= length:
        setattr(scratch, name, np.empty(2 * length + 1, np.uint8))
    return getattr(scratch, name)[:length].view(dtype)
