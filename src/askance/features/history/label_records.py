"""Labels as records on the timeline, at the times when they became known."""

import numpy as np

from askance.basics.columns import NO_TIME, time_order
from askance.events.labels.log import LabelLog, known_after
from askance.events.log import Events
from askance.features.history.frauds import EVENT, KINDS, MATURED_FRAUD, MATURED_GOOD, REPORT, WITHDRAWAL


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
