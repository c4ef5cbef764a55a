"""How long ago a key's first, last and second-last events were."""

import numpy as np

from askance.basics.durations import SECOND
from askance.basics.kernels import kernel
from askance.features.history.families.family import Family, SweepInput, SweepProgress


@kernel
def sweep(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    times, _, reach, _, bounds = given
    done, state, _ = progress
    at_first, at_last, at_second_last = slots
    first, last, second_last = state
    for key in range(len(bounds) - 1):
        for i in range(bounds[key] + (0 if key else done), bounds[key + 1]):
            now, earlier = times[i], reach[i]
            if at_first >= 0:
                out[i, at_first] = (now - first) / SECOND if earlier else np.nan
            if at_last >= 0:
                out[i, at_last] = (now - last) / SECOND if earlier else np.nan
            if at_second_last >= 0:
                out[i, at_second_last] = (now - second_last) / SECOND if earlier > 1 else np.nan
            if not earlier:
                first = now
            second_last, last = last, now
    state[0], state[1], state[2] = first, last, second_last


_STATS = ("seconds_since_first", "seconds_since_last", "seconds_since_second_last")
FAMILY = Family(_STATS, sweep, reads="times", windowed=False, dtype=np.int64, state_size=3)
