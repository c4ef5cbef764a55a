"""One key's events and fraud reports, sorted so that a label statistic is a few searches.

A label may be dated long ago, and a sweep would then have to run again over all that followed. Tests hold these
results equal to those of the sweeps in `frauds.py`.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping

import numpy as np

from askance.basics.durations import ALL_TIME, SECOND, parse_window
from askance.basics.kernels import kernel
from askance.events.labels.log import LabelLog
from askance.features.history.families.frauds import COUNTS, LATEST
from askance.spec import Feature

_STATS = (*COUNTS.stats, *LATEST.stats)
_NO_REPORTS = np.empty((0, 4), np.int64)


def label_plan(places: Mapping[Feature, int]) -> np.ndarray:
    """Return a row for each feature, with its statistic, its window and its place."""
    return np.array([(_STATS.index(f.stat), parse_window(f.window or "all"), at) for f, at in places.items()])


class FraudIndex:
    """An event is its time, its arrival, and whether it was a known fraud when it matured.

    A report is when it was made, its event's time and arrival, and when it was withdrawn.
    """

    __slots__ = ("delay", "events", "labels", "plan", "reports", "size")

    def __init__(self, plan: np.ndarray, delay: int, records: np.ndarray, labels: LabelLog) -> None:
        """Start from a key's whole past, in time order. `labels` name their events by arrival."""
        self.plan, self.delay, self.labels = plan, max(delay, 1), labels
        self.size = len(records)
        self.events = np.zeros((self.size + self.size // 8 + 2, 3), np.int64)
        self.events[: self.size, 0], self.events[: self.size, 1] = records[:, 0], records[:, -1]
        self.reports = _NO_REPORTS
        if len(labels) and labels.is_fraud.any():
            changes, order = labels.changes(), np.argsort(records[:, -1], kind="stable")
            self._add_reports(changes, order[records[:, -1][order].searchsorted(changes.events)])

    def add(self, record: list[int], row: np.ndarray) -> None:
        time, size = record[0], self.size
        if len(row):
            _statistics(self.events, size, self.reports, self.plan, time, self.delay, row)
        if size == len(self.events):
            self.events = np.concatenate([self.events, np.zeros((size // 2 + 2, 3), np.int64)])
        place = size
        if size and time < self.events.item(size - 1, 0):
            place = bisect_right(self.events[:, 0], time, 0, size)
            self.events[place + 1 : size + 1] = self.events[place:size]
        self.events[place] = time, record[-1], 0
        self.size += 1

    def look(self, record: list[int], row: np.ndarray) -> None:
        _statistics(self.events, self.size, self.reports, self.plan, record[0], self.delay, row)

    def label(self, time: int, posted: LabelLog) -> None:
        """Take one more record about the event of this time."""
        arrival, times = posted.events.item(), self.events[:, 0]
        first, end = bisect_left(times, time, 0, self.size), bisect_right(times, time, 0, self.size)
        place = bisect_left(self.events[:, 1], arrival, first, end)
        self.labels += posted
        if place < end and (own := self.labels[self.labels.events == arrival]).is_fraud.any():
            self.events[place, 2] = 0
            self.reports = self.reports[self.reports[:, 2] != arrival]
            self._add_reports(changes := own.changes(), np.full(len(changes), place))

    def _add_reports(self, changes: LabelLog, places: np.ndarray) -> None:
        """`changes` go by event and then by time, so a withdrawal follows its report."""
        withdrawn = np.where(np.roll(changes.is_fraud, -1), ALL_TIME, np.roll(changes.known_at, -1))
        new = np.column_stack([changes.known_at, self.events[places, :2], withdrawn])[changes.is_fraud]
        matures_at = new[:, 1] + self.delay
        self.events[places[changes.is_fraud][(new[:, 0] <= matures_at) & (matures_at < new[:, 3])], 2] = 1
        self.reports = _merged(self.reports, new[np.lexsort(new.T[2::-1])])


@kernel
def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    merged = np.empty((len(first) + len(second), 4), np.int64)
    i = j = 0
    for place in range(len(merged)):
        is_first = j == len(second) or (
            i < len(first) and _is_before(first[i], second[j, 0], second[j, 1], second[j, 2])
        )
        for column in range(4):
            merged[place, column] = first[i, column] if is_first else second[j, column]
        i, j = i + is_first, j + (not is_first)
    return merged


@kernel
def _is_before(report: np.ndarray, known_at: int, time: int, arrival: int) -> bool:
    """Records that become known at one instant follow the order of their events."""
    return (report[0], report[1], report[2]) < (known_at, time, arrival)


@kernel
def _count_up_to(rows: np.ndarray, size: int, time: int) -> int:
    low, high = 0, size
    while low < high:
        middle = (low + high) // 2
        if rows[middle, 0] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _statistics(
    events: np.ndarray, size: int, reports: np.ndarray, plan: np.ndarray, now: int, delay: int, row: np.ndarray
) -> None:
    matured, known = _count_up_to(events, size, now - delay), _count_up_to(reports, len(reports), now)
    for step in range(len(plan)):
        stat, window, place = plan[step, 0], plan[step, 1], plan[step, 2]
        first_event = first_report = 0
        if window != ALL_TIME:
            first_event = _count_up_to(events, size, now - delay - window - 1)
            first_report = _count_up_to(reports, len(reports), now - window - 1)
        good = matured - 1
        while stat == 2 and good >= 0 and events[good, 2]:
            good -= 1
        standing, latest = 0, np.nan
        for at in range(known - 1, first_report - 1, -1):
            if (
                stat == 2
                and good >= 0
                and _is_before(reports[at], events[good, 0] + delay, events[good, 0], events[good, 1])
            ):
                break
            if reports[at, 3] > now:
                standing += 1
                if stat == 3:
                    latest = (now - reports[at, 0]) / SECOND
                    break
        if stat == 1:
            row[place] = standing / (matured - first_event) if matured > first_event else np.nan
        else:
            row[place] = latest if stat == 3 else standing
