"""The reviews that fit into each day, when several files share the day."""

import numpy as np

from askance.events.history import Reviews
from askance.metrics.groups import within_capacity


class Capacity:
    """Call it with the rows that want a review. `reviews` then lists the earlier reviews and those that were given."""

    def __init__(self, per_day: int, earlier: Reviews) -> None:
        self.per_day = per_day
        self.reviews = earlier

    def __call__(self, priorities: np.ndarray, days: np.ndarray, marks: np.ndarray) -> np.ndarray:
        """Say which rows fit. One that was given a review before keeps it, so a file scores the same a second time."""
        earlier = self.reviews
        fits = np.isin(marks, earlier.marks)
        asking = np.flatnonzero(~fits)
        queue = np.r_[np.full(len(earlier.days), np.inf), priorities[asking]], np.r_[earlier.days, days[asking]]
        given = asking[within_capacity(*queue, np.ones(len(queue[0])), self.per_day)[len(earlier.days) :]]
        fits[given] = True
        self.reviews = Reviews(np.r_[earlier.days, days[given]], np.r_[earlier.marks, marks[given]])
        return fits
