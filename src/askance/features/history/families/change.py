"""A number minus the key's last one."""

import numpy as np

from askance.basics.kernels import kernel
from askance.features.history.families.family import Family, SweepInput, SweepProgress


@kernel
def sweep(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    _, values, reach, _, bounds = given
    done, state, _ = progress
    last = state[0]
    for key in range(len(bounds) - 1):
        for i in range(bounds[key] + (0 if key else done), bounds[key + 1]):
            if not reach[i]:
                last = np.nan
            out[i, slots[0]] = values[i] - last
            if not np.isnan(values[i]):
                last = values[i]
    state[0] = last


FAMILY = Family(("change",), sweep, reads="numbers", windowed=False, dtype=np.float64, state_size=1)
