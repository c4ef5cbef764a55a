"""One number per entity from a series."""

from collections.abc import Collection

import numpy as np

from askance.basics.kernels import kernel
from askance.features.profiles.layout import Series

_MOMENTS = ("count", "sum", "mean", "std", "skew", "min", "max")
QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9}
OF_NUMBERS = (*_MOMENTS, *QUANTILES)
OF_COUNTS = ("distinct", "entropy", "top_share")


def summarise(series: Series, stats: Collection[str]) -> dict[str, np.ndarray]:
    """An entity without values has a count and a sum of 0, and nothing else. `std` is the sample's."""
    quantiles = {stat: level for stat, level in QUANTILES.items() if stat in stats}
    columns = _summarise(np.asarray(series.values, np.float64), series.bounds, np.array([*quantiles.values()], float))
    return dict(zip([*_MOMENTS, *quantiles], columns, strict=True))


def summarise_counts(counts: Series) -> dict[str, np.ndarray]:
    """Summarise how often each entity showed each of its values. Entropy is in bits."""
    values = counts.values.astype(np.float64)
    logarithms = np.log2(np.maximum(np.arange(counts.values.max(initial=0) + 1), 1))
    plain = summarise(Series(values, counts.bounds), ())
    weighted = summarise(Series(values * logarithms[counts.values], counts.bounds), ())
    return variety(plain["count"], plain["sum"], plain["max"], weighted["sum"])


def variety(distinct: np.ndarray, total: np.ndarray, top: np.ndarray, weighted: np.ndarray) -> dict[str, np.ndarray]:
    """Return the statistics of some counts. `weighted` is the sum of each count times its logarithm."""
    with np.errstate(all="ignore"):
        entropy = np.where(distinct == 1, 0, np.log2(total) - weighted / total)
        return {"distinct": distinct, "entropy": entropy, "top_share": top / total}


@kernel
def _summarise(values: np.ndarray, bounds: np.ndarray, levels: np.ndarray) -> np.ndarray:
    out = np.full((7 + len(levels), len(bounds) - 1), np.nan)
    longest = 0
    for entity in range(len(bounds) - 1):
        longest = max(longest, bounds[entity + 1] - bounds[entity])
    own = np.empty(longest + 1)
    for entity in range(len(bounds) - 1):
        n, total, low, high = 0, 0.0, np.inf, -np.inf
        for value in values[bounds[entity] : bounds[entity + 1]]:
            if not np.isnan(value):
                own[n] = value
                n, total, low, high = n + 1, total + value, min(low, value), max(high, value)
        out[0, entity], out[1, entity] = n, total
        if n == 0:
            continue
        mean = min(max(total / n, low), high)
        squares = cubes = 0.0
        for value in own[:n]:
            squares += (value - mean) ** 2
            cubes += (value - mean) ** 3
        out[2, entity], out[3, entity] = mean, np.sqrt(squares / (n - 1))
        out[4, entity] = cubes / n / (squares / n) ** 1.5 if n > 2 else np.nan
        out[5, entity], out[6, entity] = low, high
        settled = min(n, 0)  # A literal 0 would compile `_select` once more.
        for number in range(len(levels)):  # Rising, so each search starts where the last one ended.
            place = levels[number] * (n - 1)
            below = int(place)
            _select(own, settled, n - 1, below)
            above = high
            for value in own[below + 1 : n]:
                above = min(above, value)
            out[7 + number, entity] = own[below] + (place - below) * (above - own[below])
            settled = below
    return out


@kernel
def _select(values: np.ndarray, low: int, high: int, wanted: int) -> None:
    """Put the value of that rank in its sorted place, with none larger before it and none smaller after."""
    seed = 1
    while low < high:
        seed = (seed * 1_103_515_245 + 12_345) % 2**31  # So that no order of the input makes it quadratic.
        pivot = values[low + seed % (high - low + 1)]
        smaller = low
        for i in range(low, high + 1):
            value = values[i]
            values[i], values[smaller] = values[smaller], value
            smaller += value < pivot
        if wanted < smaller:
            high = smaller - 1
        elif smaller > low:
            low = smaller
        else:  # The pivot is the least: set its copies aside.
            for i in range(low, high + 1):
                value = values[i]
                values[i], values[smaller] = values[smaller], value
                smaller += value == pivot
            if wanted < smaller:
                return
            low = smaller
