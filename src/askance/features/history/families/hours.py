"""How well the hour of an event fits the key's usual hours.

Hours lie on a circle. The fit is the mean cosine between this hour and each earlier one: 1 if all were at this hour, -1
if all were at the opposite one, and near 0 if the key has no habit.
"""

import numpy as np

from askance.basics.kernels import kernel
from askance.features.history.families.family import Family, SweepInput, SweepProgress


@kernel
def sweep(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    _, hours, reach, _, bounds = given
    done, state, _ = progress
    across, up, count = state[0], state[1], state[2]
    for key in range(len(bounds) - 1):
        for i in range(bounds[key] + (0 if key else done), bounds[key + 1]):
            if not reach[i]:
                across = up = count = 0.0
            cosine, sine = np.cos(hours[i] * np.pi / 12), np.sin(hours[i] * np.pi / 12)
            out[i, slots[0]] = (cosine * across + sine * up) / count
            if not np.isnan(hours[i]):
                across, up, count = across + cosine, up + sine, count + 1
    state[0], state[1], state[2] = across, up, count


FAMILY = Family(("hour_fit",), sweep, reads="numbers", windowed=False, dtype=np.float64, state_size=3)
