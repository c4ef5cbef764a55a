"""Series through a context, such as an auction, where an entity's events lie among those of others."""

from dataclasses import dataclass

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.kernels import kernel, read_only
from askance.features.profiles.layout import Layout, Pairs, Series
from askance.spec.feature import Feature


@dataclass(frozen=True)
class _Context:
    pairs: Pairs  # Entity and context.
    gaps: np.ndarray
    is_first: np.ndarray  # These two are in order of arrival.
    is_last: np.ndarray


def neighbours(layout: Layout, by: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each event: the time since its context's previous one, and whether it is the first, or the last."""
    activity, text = layout.activity, layout.activity.table.text(by)
    times = read_only(activity.times)
    return _neighbours(text.codes, len(text.values), times, layout.order, activity.owners, activity.cuts)


def _context(layout: Layout, by: tuple[str, ...]) -> _Context:
    text, (gaps, is_first, is_last) = layout.activity.table.text(by), layout.shared(neighbours, by)
    pairs = Pairs.of(text.codes[layout.rows], layout.bounds)
    return _Context(pairs, gaps[layout.rows] / layout.unit, is_first, is_last)


def _per_context(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    return np.bincount(pairs.of_event + 1, values, len(pairs.counts) + 1)[1:]


def own_events(layout: Layout, feature: Feature) -> Series:
    """How many events the entity has in each of its contexts."""
    pairs = layout.shared(_context, feature.by).pairs
    return Series(pairs.counts, pairs.bounds)


def gap_by_anyone(layout: Layout, feature: Feature) -> Series:
    """For each of the entity's events, the time since the context's previous event."""
    return layout.series(layout.shared(_context, feature.by).gaps)


def mean_gap_by_anyone(layout: Layout, feature: Feature) -> Series:
    """The mean of those gaps in each of its contexts."""
    context = layout.shared(_context, feature.by)
    total, count = (_per_context(context.pairs, part) for part in (np.nan_to_num(context.gaps), context.gaps >= 0))
    return Series(total / np.where(count > 0, count, np.nan), context.pairs.bounds)


def first_place(layout: Layout, feature: Feature) -> Series:
    """For each of its contexts, whether the entity had the first event."""
    context = layout.shared(_context, feature.by)
    return Series(_per_context(context.pairs, context.is_first[layout.rows]), context.pairs.bounds)


def last_place(layout: Layout, feature: Feature) -> Series:
    """Likewise the last event, as things stood at the entity's `as_of`."""
    context = layout.shared(_context, feature.by)
    return Series(_per_context(context.pairs, context.is_last[layout.rows]), context.pairs.bounds)


@kernel
def _neighbours(
    codes: np.ndarray, size: int, times: np.ndarray, order: np.ndarray, owners: np.ndarray, cuts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    gaps, is_first, is_last = (
        np.full(len(codes), np.nan),
        np.zeros(len(codes), np.bool_),
        np.zeros(len(codes), np.bool_),
    )
    latest, latest_time = np.full(size, -1, np.int64), np.zeros(size, np.int64)
    earliest_cut = cuts.min()
    for start in range(0, len(order), 1024):
        rows = order[start : start + 1024]
        own_codes, own_times = codes[rows], times[rows]  # Fetched together, so that their cache misses overlap.
        for row, code, time in zip(rows, own_codes, own_times):  # noqa: B905
            if code < 0 or time == NO_TIME:
                continue
            before = latest[code]
            if before < 0:
                is_first[row] = True
            else:
                gaps[row] = time - latest_time[code]
                if time > earliest_cut and time > cuts[owners[before]]:
                    is_last[before] = True
            latest[code], latest_time[code] = row, time
    for row in latest:
        if row >= 0:
            is_last[row] = True
    return gaps, is_first, is_last


SERIES = {
    function.__name__: (function, ("by",))
    for function in (own_events, gap_by_anyone, mean_gap_by_anyone, first_place, last_place)
}
