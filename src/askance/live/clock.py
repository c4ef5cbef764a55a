"""What time it is in a stream of events, in a way that no single event can move."""

from bisect import bisect_right
from collections import deque
from operator import itemgetter

import numpy as np

from askance.events.history import landmarks

_RECENT = 501
_MOST_SPANS = 100


class Clock:
    def __init__(self, history_end: int, longest_pause: int, saved: list | None = None) -> None:
        self.longest_pause = longest_pause
        spans, median = saved or ([[history_end, history_end]], history_end)
        self.spans: list[list[int]] = spans  # The times that history covers without a gap.
        self.recent = deque([median] * 2, _RECENT)

    def _span_before(self, time: int) -> int:
        return bisect_right(self.spans, time, key=itemgetter(0)) - 1

    def add(self, time: int) -> None:
        self.recent.append(time)
        spans = self.spans
        at = self._span_before(time)
        if at < 0 or time <= spans[at][1]:
            return
        if time - spans[at][1] > self.longest_pause:
            spans.insert(at := at + 1, [time, time])
        spans[at][1] = time
        if at + 1 < len(spans) and spans[at + 1][0] - time <= self.longest_pause:
            spans[at][1] = spans.pop(at + 1)[1]
        if len(spans) > _MOST_SPANS:
            spans[0][1] = spans.pop(1)[1]

    def extend(self, times: np.ndarray) -> None:
        """Add many times. The first and the last of each half pause cover the same spans as all do."""
        for time in landmarks(np.sort(times), max(self.longest_pause // 2, 1)).tolist():
            self.add(time)
        self.recent.extend(times[-_RECENT:].tolist())

    def gap_before(self, time: int, reach: int) -> tuple[int, int] | None:
        """Return the start and end of a gap without events that ends within `reach` of this time, if there is one."""
        spans = self.spans
        at = self._span_before(time)
        if at >= 0 and time - spans[at][1] > self.longest_pause:
            return spans[at][1], time
        return (spans[at - 1][1], spans[at][0]) if at > 0 and time - spans[at][0] <= reach else None

    def median(self) -> int:
        """Return the median of the recent times."""
        return sorted(self.recent)[len(self.recent) // 2]

    def now(self) -> int:
        """Return the latest time that follows on from the median without a gap."""
        return self.spans[max(self._span_before(self.median()), 0)][1]
