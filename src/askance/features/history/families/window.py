"""Where each record's window starts, which is also the `count` statistic."""

import numpy as np

from askance.basics.durations import ALL_TIME
from askance.basics.kernels import kernel


@kernel
def sweep_reach(
    times: np.ndarray, window: int, bounds: np.ndarray, done: int, state: np.ndarray, reach: np.ndarray
) -> None:
    """Count the earlier records of the key at or after t - window. It resumes like a family's sweep."""
    held = state[0]
    for key in range(len(bounds) - 1):
        if key:
            done = held = 0
        first, end = bounds[key] + done, bounds[key + 1]
        tail = first - held
        for i in range(first, end):
            if window != ALL_TIME:
                # Mostly a few records leave. Counting those without a branch spares a misprediction.
                now = times[i]
                last = np.uint64(i)
                one, two, three = np.uint64(tail), min(np.uint64(tail + 1), last), min(np.uint64(tail + 2), last)
                tail += (now - times[one] > window) + (now - times[two] > window) + (now - times[three] > window)
                while now - times[np.uint64(tail)] > window:
                    tail += 1
            reach[i] = i - tail
        held = end - tail
    state[0] = held
