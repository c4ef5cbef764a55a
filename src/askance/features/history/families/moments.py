"""Sums, spreads and extremes of a number, and the number against them. Missing values are skipped.

The window is two stacks, so nothing is ever subtracted and nothing drifts. The back stack is running totals of the
newest records. The front stack holds, for each older record, the totals from it to the split. When the front runs out
the back is turned over into it, which touches each record once.

Squares are taken around a pivot, the newest value of the front. It stays in the window for as long as it is used,
so the spread is exact to rounding even beside huge values, and equal values give 0.
"""

import numpy as np

from askance.basics.durations import ALL_TIME
from askance.basics.kernels import kernel
from askance.features.history.families.family import Family, SweepInput, SweepProgress


@kernel
def sweep(given: SweepInput, progress: SweepProgress, slots: np.ndarray, out: np.ndarray) -> None:
    _, values, reach, window, bounds = given
    done, state, front = progress
    at_sum, at_mean, at_std, at_min, at_max, at_ratio, at_zscore = slots
    behind, pivot, n, total, shifted, squares, low, high = state
    for key in range(len(bounds) - 1):
        if key:
            done = 0
            behind = pivot = n = total = shifted = squares = low = high = 0.0
        start, end = bounds[key], bounds[key + 1]
        split = start + done - int(behind)
        for i in range(start + done, end):
            tail = i - reach[i]
            if tail >= split and n > 0 and window != ALL_TIME:
                split = i
                while split > tail and np.isnan(values[split - 1]):
                    split -= 1
                if split > tail:
                    pivot = values[split - 1]
                n = total = shifted = squares = 0.0
                low = high = pivot
                for j in range(split - 1, tail - 1, -1):
                    old = values[j]
                    if not np.isnan(old):
                        n, total, shifted, squares, low, high = _add(old, pivot, n, total, shifted, squares, low, high)
                    row = np.uint64(j - start)
                    front[row, 0], front[row, 1], front[row, 2] = n, total, shifted
                    front[row, 3], front[row, 4], front[row, 5] = squares, low, high
                n = total = shifted = squares = 0.0
                low = high = pivot

            all_n, all_total, all_shifted, all_squares, all_low, all_high = n, total, shifted, squares, low, high
            if tail < split and window != ALL_TIME:
                row = np.uint64(tail - start)
                all_n, all_total = n + front[row, 0], total + front[row, 1]
                all_shifted, all_squares = shifted + front[row, 2], squares + front[row, 3]
                all_low, all_high = min(low, front[row, 4]), max(high, front[row, 5])

            here = np.uint64(i)  # Unsigned, to spare the check for a negative index.
            value = values[here]
            mean = all_total / all_n
            if at_sum >= 0:
                out[here, at_sum] = all_total
            if at_mean >= 0:
                out[here, at_mean] = mean
            if at_min >= 0:
                out[here, at_min] = all_low if all_n else np.nan
            if at_max >= 0:
                out[here, at_max] = all_high if all_n else np.nan
            if at_ratio >= 0:
                out[here, at_ratio] = value / mean if mean != 0 else np.nan
            if at_std >= 0 or at_zscore >= 0:
                spread = max(all_squares * all_n - all_shifted * all_shifted, 0.0)
                std = np.sqrt(spread / (all_n * (all_n - 1)))  # 0 / 0 below two values
                if at_std >= 0:
                    out[here, at_std] = std
                if at_zscore >= 0:
                    out[here, at_zscore] = (value - mean) / std if std > 0 else np.nan

            if not np.isnan(value):
                if all_n == 0:
                    pivot = low = high = value
                n, total, shifted, squares, low, high = _add(value, pivot, n, total, shifted, squares, low, high)
        behind = float(end - split)
    state[0], state[1], state[2], state[3] = behind, pivot, n, total
    state[4], state[5], state[6], state[7] = shifted, squares, low, high


@kernel
def _add(
    value: float, pivot: float, n: float, total: float, shifted: float, squares: float, low: float, high: float
) -> tuple[float, float, float, float, float, float]:
    offset = value - pivot
    return n + 1, total + value, shifted + offset, squares + offset * offset, min(low, value), max(high, value)


_STATS = ("sum", "mean", "std", "min", "max", "ratio", "zscore")
FAMILY = Family(_STATS, sweep, reads="numbers", windowed=True, dtype=np.float64, state_size=8, memory_width=6)
