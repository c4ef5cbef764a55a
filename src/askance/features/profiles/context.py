"""Series through a context, such as an auction, where an entity's events lie among those of others."""

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.kernels import kernel, read_only
from askance.features.profiles.layout import Layout, Pairs, Series
from askance.spec import Feature


def neighbours(layout: Layout, by: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for each event, the time since its context's previous one, and whether it is the first and the last."""
    activity = layout.activity
    text = activity.table.text(by)
    times = read_only(activity.times)
    return _neighbours(text.codes, len(text.values), times, layout.order, activity.owners, activity.cuts)


class _Context:
    """Each public method is a series through the contexts that the columns `by` name."""

    def __init__(self, layout: Layout, by: tuple[str, ...]) -> None:
        self.layout = layout
        gaps, self.is_first, self.is_last = layout.shared(neighbours, by)  # These are in order of arrival.
        self.gaps = gaps[layout.rows] / layout.unit
        self.pairs = Pairs.of(layout.activity.table.text(by).codes[layout.rows], layout.bounds)  # Entity and context.

    def own_events(self) -> Series:
        """Count the entity's events in each of its contexts."""
        return Series(self.pairs.counts, self.pairs.bounds)

    def gap_by_anyone(self) -> Series:
        """Return, for each of the entity's events, the time since the context's previous event."""
        return self.layout.series(self.gaps)

    def mean_gap_by_anyone(self) -> Series:
        """Return the mean of those gaps in each of the entity's contexts."""
        total, count = self._sums(np.nan_to_num(self.gaps)), self._sums(self.gaps >= 0)
        return Series(total / np.where(count > 0, count, np.nan), self.pairs.bounds)

    def first_place(self) -> Series:
        """Tell, for each of its contexts, whether the entity had the first event."""
        return Series(self._sums(self.is_first[self.layout.rows]), self.pairs.bounds)

    def last_place(self) -> Series:
        """Tell, for each of its contexts, whether the entity had the last event as things stood at its `as_of`."""
        return Series(self._sums(self.is_last[self.layout.rows]), self.pairs.bounds)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.pairs.of_event + 1, values, len(self.pairs.counts) + 1)[1:]


@kernel
def _neighbours(
    codes: np.ndarray, size: int, times: np.ndarray, order: np.ndarray, owners: np.ndarray, cuts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    gaps = np.full(len(codes), np.nan)
    is_first, is_last = np.zeros(len(codes), np.bool_), np.zeros(len(codes), np.bool_)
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


def _series(layout: Layout, feature: Feature) -> Series:
    return getattr(layout.shared(_Context, feature.by), str(feature.series))()


_NAMES = ("own_events", "gap_by_anyone", "mean_gap_by_anyone", "first_place", "last_place")
SERIES = dict.fromkeys(_NAMES, (_series, ("by",)))
