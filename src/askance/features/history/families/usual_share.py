"""The share of a key's earlier events that had this event's value. Missing values do not count."""

import numpy as np

from askance.basics.kernels import kernel
from askance.features.history.families.family import Family, SweepInput, SweepProgress


@kernel
def sweep(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    """`values` and `counters` are as for distinct counts."""
    _, values, reach, _, bounds = given
    done, state, counters = progress
    held, seen, filled = np.int64(state[0]), np.int64(state[1]), np.int64(state[2])
    for key in range(len(bounds) - 1):
        if key:
            done = 0
            held = seen = filled = np.int64(0)
        first, end = bounds[key] + done, bounds[key + 1]
        tail = first - held
        for i in range(first, end):
            while tail < i - reach[i]:
                old = values[np.uint64(tail)]
                if old >= 0:
                    counters[np.uint64(old), 0] -= 1
                    filled -= 1
                tail += 1
            out[i, 0] = np.nan
            new = np.int64(values[i])
            if new >= 0:
                before = counters[new, 0] * (new < seen)  # An earlier key may have left a count here.
                out[i, 0] = before / filled if filled else np.nan
                counters[new, 0] = before + 1
                seen = max(seen, new + 1)
                filled += 1
        held = end - tail
    state[0], state[1], state[2] = held, seen, filled


FAMILY = Family(("usual_share",), sweep, reads="codes", windowed=True, dtype=np.int32, state_size=3, memory_width=1)
