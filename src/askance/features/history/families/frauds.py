"""What was known about a key's frauds.

These sweeps run over the key's events and, between them, label records at the times when they became known. A record's
value is its kind plus KINDS times the number of the report that it concerns, which picks a row of `memory`.
"""

from functools import partial

import numpy as np

from askance.basics.columns import NO_TIME, time_order
from askance.basics.durations import SECOND
from askance.basics.kernels import kernel
from askance.events.labels.log import LabelLog, known_after
from askance.events.log import Events
from askance.features.history.families.family import Family, SweepInput, SweepProgress

EVENT, MATURED_GOOD, MATURED_FRAUD, REPORT, WITHDRAWAL = range(5)
KINDS = 8


class Timeline:
    """A timeline has label records, then the events, so that a label known at t comes before an event at t."""

    def __init__(self, times: np.ndarray, order: np.ndarray, labels: LabelLog, delay: int) -> None:
        changes = labels.changes()
        # A withdrawal follows its report in `changes`, so a running count gives both the same number.
        reports = np.cumsum(changes.is_fraud) - 1
        matures_at = known_after(times, delay)
        in_time = changes.known_at <= matures_at[changes.events]
        standing = np.bincount(changes.events[in_time], np.where(changes.is_fraud[in_time], 1, -1), len(times))

        timed = order[times[order] != NO_TIME]
        rank = np.empty(len(times), np.int64)
        rank[order] = np.arange(len(times))
        about = np.concatenate([changes.events, timed])
        changed = reports * KINDS + np.where(changes.is_fraud, REPORT, WITHDRAWAL)
        matured = np.where(standing[timed] > 0, MATURED_FRAUD, MATURED_GOOD)
        self.values = np.concatenate([changed, matured, np.full(len(times), EVENT)])
        by_event = np.argsort(rank[about], kind="stable")  # Records known at one time follow their events' order.
        self.times = np.concatenate([changes.known_at, matures_at[timed], times])
        arrival = np.concatenate([by_event, len(about) + order])
        self.events = np.concatenate([about, np.arange(len(times))])  # The event that each record is about.
        self.order = arrival[time_order(self.times[arrival])]


def timeline_of(events: Events) -> Timeline:
    if Timeline not in events.cache:
        events.cache[Timeline] = Timeline(events.times, events.order, events.labels, events.label_delay)
    return events.cache[Timeline]


@kernel
def sweep_counts(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    _, values, reach, _, bounds = given
    done, state, counted = progress
    at_count, at_rate = slots
    held, frauds, matured = state
    for key in range(len(bounds) - 1):
        if key:
            done = held = frauds = matured = 0
        first, end = bounds[key] + done, bounds[key + 1]
        tail = first - held
        for i in range(first, end):
            while tail < i - reach[i]:
                report, kind = divmod(values[tail], KINDS)
                matured -= (kind == MATURED_GOOD) | (kind == MATURED_FRAUD)
                if kind == REPORT:
                    frauds -= counted[report, 0]
                    counted[report, 0] = 0
                tail += 1
            if at_count >= 0:
                out[i, at_count] = frauds
            if at_rate >= 0:
                out[i, at_rate] = frauds / matured if matured else np.nan
            report, kind = divmod(values[i], KINDS)
            matured += (kind == MATURED_GOOD) | (kind == MATURED_FRAUD)
            if kind == REPORT:
                frauds += 1
                counted[report, 0] = 1
            elif kind == WITHDRAWAL:
                frauds -= counted[report, 0]
                counted[report, 0] = 0
        held = end - tail
    state[0], state[1], state[2] = held, frauds, matured


@kernel
def sweep_latest(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    """The streak counts the standing reports since an event last matured as good.

    A row of `reports` is a time, the report before it (so that a withdrawal can step back) and a place among records.
    """
    times, values, reach, _, bounds = given
    done, state, reports = progress
    at_streak, at_since = slots
    streak, latest, good_at = state
    for key in range(len(bounds) - 1):
        for i in range(bounds[key] + (0 if key else done), bounds[key + 1]):
            if not reach[i]:
                streak, latest, good_at = 0, -1, -1
            if at_streak >= 0:
                out[i, at_streak] = streak
            if at_since >= 0:
                out[i, at_since] = (times[i] - reports[latest, 0]) / SECOND if latest >= 0 else np.nan
            report, kind = divmod(values[i], KINDS)
            if kind == MATURED_GOOD:
                streak, good_at = 0, reach[i]
            elif kind == REPORT:
                reports[report, 0], reports[report, 1], reports[report, 2] = times[i], latest, reach[i]
                latest = report
                streak += 1
            elif kind == WITHDRAWAL:
                streak -= reports[report, 2] > good_at
                reports[report, 0] = NO_TIME
                while latest >= 0 and reports[latest, 0] == NO_TIME:
                    latest = reports[latest, 1]
    state[0], state[1], state[2] = streak, latest, good_at


_family = partial(Family, reads="labels", dtype=np.int64, state_size=3)
_COUNT_STATS = ("fraud_count", "fraud_rate")
_LATEST_STATS = ("fraud_streak", "seconds_since_fraud")
COUNTS = _family(_COUNT_STATS, sweep_counts, windowed=True, memory_width=1, whole_numbers=("fraud_count",))
LATEST = _family(_LATEST_STATS, sweep_latest, windowed=False, memory_width=3, whole_numbers=("fraud_streak",))
