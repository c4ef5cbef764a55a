"""Labels as records on the timeline, at the times when they became known."""

from dataclasses import dataclass

import numpy as np

from askance.basics.columns import NO_TIME, time_order
from askance.events.labels.log import LabelLog, known_after
from askance.events.log import Events
from askance.features.history.frauds import EVENT, KINDS, MATURED_FRAUD, MATURED_GOOD, REPORT, WITHDRAWAL


@dataclass(frozen=True)
class Timeline:
    """A timeline has label records, then the events, so that a label known at t comes before an event at t."""

    events: np.ndarray  # The event that each record is about.
    times: np.ndarray
    values: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, order: np.ndarray, labels: LabelLog, delay: int) -> "Timeline":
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
        values = np.concatenate([changed, matured, np.full(len(times), EVENT)])
        by_event = np.argsort(rank[about], kind="stable")  # Records known at one time follow their events' order.
        all_times = np.concatenate([changes.known_at, matures_at[timed], times])
        arrival = np.concatenate([by_event, len(about) + order])
        events = np.concatenate([about, np.arange(len(times))])
        return cls(events, all_times, values, arrival[time_order(all_times[arrival])])


def timeline_of(events: Events) -> Timeline:
    if Timeline not in events.cache:
        events.cache[Timeline] = Timeline.of(events.times, events.order, events.labels, events.label_delay)
    return events.cache[Timeline]
