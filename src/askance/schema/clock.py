"""Times of day that stand in another column than their date."""

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY, HOUR, MINUTE, SECOND
from askance.basics.text import sample_of

# Excel writes a time of day as one on its day zero.
_DAY_ZERO = "(?:1899-12-3[01][ T]|1900-01-00[ T])?"
_CLOCK = rf"(?i)^\s*{_DAY_ZERO}(\d\d?)[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*$"


def is_clock(series: pl.Series) -> bool:
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Duration, pl.Null):
        return False
    fits = sample_of(series).head(500).cast(pl.String).str.contains(_CLOCK)
    return fits.sum() > 0.9 * len(fits)


def read_clock(series: pl.Series) -> np.ndarray:
    """Return nanoseconds since midnight, or NO_TIME. A number is a fraction of a day."""
    if series.dtype.is_numeric():
        fraction = series.cast(pl.Float64).to_numpy()
        nanoseconds = np.round(np.nan_to_num(fraction) * DAY, -6).astype(np.int64)
        return np.where((fraction >= 0) & (fraction < 1), nanoseconds, NO_TIME)
    *numbers, half = series.cast(pl.String).str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second = (part.str.replace(",", ".").cast(pl.Float64).to_numpy() for part in numbers)
    is_afternoon = half.is_in(["p", "P"]).fill_null(False).to_numpy()
    hour = np.where(half.is_not_null().to_numpy(), hour % 12 + 12 * is_afternoon, hour)
    total = np.round(hour * HOUR + minute * MINUTE + np.nan_to_num(second) * SECOND, -3)
    return np.where((total <= DAY) & (minute < 60), np.nan_to_num(total).astype(np.int64), NO_TIME)
