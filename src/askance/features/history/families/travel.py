"""How far an event lies from the key's last position, and the speed that this implies. It reads a `position(...)`."""

import numpy as np

from askance.basics.durations import HOUR, SECOND
from askance.basics.kernels import kernel
from askance.expressions.functions import POSITION_ROW, STEPS_PER_DEGREE
from askance.features.history.families.family import Family, SweepInput, SweepProgress

_EARTH_KM = 6371.0088
_RADIANS = np.pi / 180 / STEPS_PER_DEGREE


@kernel
def sweep(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    """Events of one instant count as a second apart, so that a speed is finite."""
    times, positions, reach, _, bounds = given
    done, state, _ = progress
    last, then = state[0], state[1]
    for key in range(len(bounds) - 1):
        for i in range(bounds[key] + (0 if key else done), bounds[key + 1]):
            if not reach[i]:
                last = np.nan
            north, old_north = (
                positions[i] // POSITION_ROW * _RADIANS,
                last // POSITION_ROW * _RADIANS,
            )  # From the pole.
            east = (positions[i] % POSITION_ROW - last % POSITION_ROW) * _RADIANS
            haversine = np.sin((north - old_north) / 2) ** 2 + np.sin(north) * np.sin(old_north) * np.sin(east / 2) ** 2
            km = 2 * _EARTH_KM * np.arcsin(np.sqrt(1.0 if haversine > 1 else haversine))
            if slots[0] >= 0:
                out[i, slots[0]] = km
            if slots[1] >= 0:
                out[i, slots[1]] = km * HOUR / max(float(times[i]) - then, SECOND)
            if not np.isnan(positions[i]):
                last, then = positions[i], float(times[i])
    state[0], state[1] = last, then


_STATS = ("km_from_last", "kmh_from_last")
FAMILY = Family(_STATS, sweep, reads="numbers", windowed=False, dtype=np.float64, state_size=2)
