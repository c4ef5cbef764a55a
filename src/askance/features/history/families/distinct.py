"""How many different values a key has shown. Missing values do not count."""

import numpy as np

from askance.basics.kernels import kernel
from askance.features.history.families.family import Family, SweepInput, SweepProgress


@kernel
def sweep(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    """`values` number each key's own values by first appearance, from 0, and pick the row of `counters`."""
    _, values, reach, _, bounds = given
    done, state, counters = progress
    held, seen, distinct = np.int64(state[0]), np.int64(state[1]), np.int64(state[2])
    for key in range(len(bounds) - 1):
        if key:
            done = 0
            held = seen = distinct = np.int64(0)
        first, end = bounds[key] + done, bounds[key + 1]
        tail = first - held
        for i in range(first, end):
            here = np.uint64(i)
            start = i - reach[np.uint64(i)]
            # Mostly up to two records leave. Taking those without a branch spares a misprediction.
            for _ in range(2):
                old = values[np.uint64(max(tail, 0))]  # The all-time window starts before the records that are kept.
                slot = np.uint64(max(old, 0))
                leaves = tail < start
                counts = leaves & (old >= 0)
                counters[slot, 0] -= counts
                distinct -= counts & (counters[slot, 0] == 0)
                tail += leaves
            while tail < start:
                old = values[tail]
                if old >= 0:
                    counters[old, 0] -= 1
                    distinct -= counters[old, 0] == 0
                tail += 1
            out[here, 0] = distinct
            new = values[here]
            if new >= 0:
                slot = np.uint64(new)
                before = counters[slot, 0] * (new < seen)  # An earlier key may have left a count here.
                seen = max(seen, new + 1)
                counters[slot, 0] = before + 1
                distinct += before == 0
        held = end - tail
    state[0], state[1], state[2] = held, seen, distinct


def undo(values: np.ndarray, counters: np.ndarray, window: tuple[int, int], earlier: tuple[int, int]) -> None:
    """Change the counters of one window's records into those of an earlier window's."""
    for start, stop, change in ((earlier[0], window[0], 1), (earlier[1], window[1], -1)):
        if start < stop:
            np.add.at(counters, (moved := values[start:stop])[moved >= 0], change)


_STATS = ("distinct",)
FAMILY = Family(
    _STATS, sweep, reads="codes", windowed=True, dtype=np.int32, state_size=3, memory_width=1, whole_numbers=_STATS
)
