"""Readers that turn times in any usual spelling into int64 nanoseconds since 1970."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY, HOUR, MINUTE, SECOND
from askance.basics.errors import AskanceError
from askance.basics.text import MISSING_NUMBER, is_text, sample_of
from askance.spec import Schema, TimeUnit

_SCALES = {"days": DAY, "excel": DAY, "hours": HOUR, "minutes": MINUTE, "s": SECOND, "ms": 10**6, "us": 1000, "ns": 1}
_EPOCH_START, _EPOCH_END = 3e8 * SECOND, 4.2e9 * SECOND  # 1979 to 2103
_EPOCH_RANGES = {scale: (_EPOCH_START / scale, _EPOCH_END / scale) for scale in (SECOND, 10**6, 1000, 1)}
EARLIEST, LATEST = -70 * 365 * DAY, 220 * 365 * DAY  # Any two valid times have a difference that fits in int64.
_EXCEL_1970 = 25569

_DATE = (
    r"\d{4}年\d{1,2}月|\d{8}[ T]\d\d:|"
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|"
    r"\d{1,2}[- ]?[A-Za-z]{3,9}\.?[- ,]*\d{2,4}|[A-Za-z]{3,9}\.? \d{1,2}(st|nd|rd|th)?,? \d{4}"
)
_DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.]\d{2,4}"
_CLOCK_FORMATS = [
    *(f"{gap}%H:%M{seconds}{zone}" for zone in ("", "%#z") for seconds in (":%S%.f", "") for gap in " T"),
    *("", " %H:%M:%S%.f %#z", " %I:%M:%S%.f %p", " %I:%M %p"),
    *(", %H:%M:%S%.f", ", %I:%M:%S %p", ", %I:%M %p"),
    *(":%H:%M:%S%.f", ":%H:%M:%S %#z"),
]
_NAMED_MONTHS = ["%d %B {}", "%d-%B-{}", "%d%B{}", "%B %d, {}", "%B %d {}", "%a, %d %B {}", "%A, %B %d, {}"]
# Excel writes a time of day as one on its day zero.
_DAY_ZERO = "(?:1899-12-3[01][ T]|1900-01-00[ T])?"
_CLOCK = rf"(?i)^\s*{_DAY_ZERO}(\d\d?)[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*$"


@dataclass(frozen=True)
class TimeStyle:
    """A style says what the values alone may leave open."""

    unit: TimeUnit | None = None
    day_first: bool | None = None
    timezone: str = "UTC"


def read_times(series: pl.Series, style: TimeStyle, sentinels: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Return the times, with NO_TIME where one is missing, and the rows that hold something else."""
    if series.dtype in (pl.Datetime, pl.Date):
        times = _from_datetimes(series, style.timezone)
        failed = np.flatnonzero(times == NO_TIME)
        return times, failed[series.gather(failed).is_not_null().to_numpy()]
    if sentinels or not series.dtype.is_numeric():
        series = series.cast(pl.String).str.strip_chars()
        series = series.set(series.is_in(list(sentinels)).fill_null(False), None) if sentinels else series
    numbers = series.cast(pl.Float64, strict=False)
    if series.dtype == pl.String and series.head(1000).str.contains(r"^\d+,\d+([eE]\+?\d+)?$").any():
        numbers = series.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    times = np.full(len(series), NO_TIME)
    if numbers.null_count() < len(series):
        times = _from_numbers(series, numbers.to_numpy(), style)
    if numbers.null_count() > series.null_count():
        rows = (numbers.is_null() & series.is_not_null()).arg_true().to_numpy()
        words = series.gather(rows)
        times[rows] = _by_formats(words, replace(style, day_first=settle_day_first(words, style.day_first)))
    failed = np.flatnonzero((times == NO_TIME) & series.is_not_null().to_numpy())
    is_blank = series.gather(failed).cast(pl.String).str.to_lowercase().is_in(MISSING_NUMBER).to_numpy()
    return times, failed[~is_blank]


def looks_like_dates(sample: pl.Series) -> bool:
    """Say whether nearly all of some text reads as dates, with the day first or second."""
    if sample.is_empty() or sample.str.contains(_DATE).mean() < 0.9:  # type: ignore[operator]
        return False
    if sample.str.contains(r"^\s*\d{1,2}\.\d\.\d{1,2}\s*$").any():  # A version, such as 8.1.10.
        return False
    words = sample.str.strip_chars()
    return any((_by_formats(words, TimeStyle(day_first=first)) != NO_TIME).mean() >= 0.9 for first in (True, False))


def guess_unit(numbers: np.ndarray) -> TimeUnit | None:
    present = numbers[np.isfinite(numbers)]
    if not len(present):
        return None
    low, middle, high = np.quantile(present[:: len(present) // 10_000 + 1], [0.01, 0.5, 0.99], method="nearest")
    if (_from_digits(np.array([low, middle, high]), "UTC") != NO_TIME).all():
        return "digits"
    if _epoch_scale(np.array([middle]))[0]:
        return "epoch"
    if low >= 30_000 and high <= 60_000:
        return "excel"
    return "s" if abs(middle) < _EPOCH_START / SECOND else "ticks"


def days_and_months(series: pl.Series) -> pl.Series:
    """Return the distinct dates, without their times, that start with a day and a month in some order."""
    dates = series.cast(pl.String).str.strip_chars() if is_text(series) else pl.Series(dtype=pl.String)
    return dates.filter(dates.str.contains(_DAY_AND_MONTH)).str.head(10).unique(maintain_order=True)


def settle_day_first(series: pl.Series, hint: bool | None) -> bool | None:
    """Say whether the day comes first, from the whole column or else the hint. Return None if no date needs it."""
    if (dates := days_and_months(series)).is_empty():
        return None
    pairs = dates.str.extract_groups(_DAY_AND_MONTH).struct.unnest().cast(pl.Int32).to_numpy()
    first_is_day, second_is_day = (column.any() for column in ((pairs > 12) & (pairs <= 31)).T)
    if first_is_day != second_is_day:
        return bool(first_is_day)
    if hint is not None:
        return hint
    if (pairs[:, 0] == pairs[:, 1]).all():
        return None
    cause = "mixes day-first and month-first dates" if first_is_day else "could have the day or the month first"
    remedy = "Say which with --day-first or --month-first (day_first in the spec)."
    raise AskanceError(f"'{series.name}' {cause} ('{dates[0]}'). {remedy}")


def describe_time(time: int, schema: Schema) -> str:
    if schema.time_unit == "ticks":
        return f"tick {time}"
    if schema.time_unit in _SCALES and time < _EPOCH_START:
        return f"day {time / DAY:.1f}"
    return f"{datetime.fromtimestamp(int(time) // SECOND, ZoneInfo(schema.timezone)):%Y-%m-%d %H:%M}"


def exact_time(time: int, unit: TimeUnit | None) -> str:
    """Spell a time so that a model with this unit reads it back."""
    if unit in (None, "epoch", "excel", "digits"):
        return f"{np.datetime64(time // 1000, 'us')}Z"
    return str(time) if unit == "ticks" else repr(time / _SCALES[str(unit)])


def scale_of(number: float, unit: TimeUnit | None) -> int:
    """Return the nanoseconds per unit of one number, or 0 if it is no plain count or an absurd one."""
    if unit in (None, "epoch"):
        return next((scale for scale, (low, high) in _EPOCH_RANGES.items() if low <= number <= high), 0)
    if unit == "ticks":
        return int(abs(number) < 2.0**63)
    return _SCALES[unit] if unit not in ("excel", "digits") and EARLIEST < number * _SCALES[unit] < LATEST else 0


def localised(times: np.ndarray, timezone: str) -> np.ndarray:
    """Convert a time zone's wall-clock times to instants."""
    return _from_datetimes(pl.Series(times).replace(NO_TIME, None).cast(pl.Datetime("ns")), timezone)


def _from_datetimes(series: pl.Series, timezone: str) -> np.ndarray:
    if series.dtype == pl.Date:
        series = series.cast(pl.Datetime("us"))
    if timezone != "UTC" and getattr(series.dtype, "time_zone", None) is None:
        local = series.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        if local.null_count() > series.null_count():  # In the hour that a clock change skips.
            later = series.dt.offset_by("1h").dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
            local = local.fill_null(later)
        series = local
    scale = _SCALES[series.dtype.time_unit]  # type: ignore[attr-defined]
    counts = series.to_physical().fill_null(NO_TIME).to_numpy()
    times = counts * scale
    times[(counts < EARLIEST // scale) | (counts > LATEST // scale)] = NO_TIME
    return times


def _epoch_scale(numbers: np.ndarray) -> np.ndarray:
    """Return the nanoseconds per unit by each number's own size, or 0 if no unit gives a likely date."""
    is_likely = [(numbers >= low) & (numbers <= high) for low, high in _EPOCH_RANGES.values()]
    return np.select(is_likely, list(_EPOCH_RANGES), 0)


def _from_numbers(series: pl.Series, numbers: np.ndarray, style: TimeStyle) -> np.ndarray:
    unit = style.unit
    if unit in (None, "epoch", "excel", "digits"):  # Calendar times may change their spelling between files.
        guessed = guess_unit(numbers)
        unit = guessed if guessed in ("epoch", "excel", "digits") else unit or "epoch"
    if unit == "digits":
        return _from_digits(numbers, style.timezone)
    if unit == "excel":  # A day's fraction in a float is good to about a millisecond.
        local = pl.Series(np.round((numbers - _EXCEL_1970) * (DAY // 10**6))).cast(pl.Int64, strict=False)
        return _from_datetimes(local.cast(pl.Datetime("ms")), style.timezone)
    scale = _epoch_scale(numbers) if unit == "epoch" else np.full(len(numbers), _SCALES.get(str(unit), 1))
    low, high = (-(2.0**63), 2.0**63) if unit == "ticks" else (EARLIEST, LATEST)
    valid = (scale > 0) & (numbers > low / np.maximum(scale, 1)) & (numbers < high / np.maximum(scale, 1))
    numbers = np.where(valid, numbers, 0)
    whole = np.floor(numbers)
    fraction = np.round((numbers - whole) * scale, -3).astype(np.int64)
    if not series.dtype.is_float():  # A float cannot hold every 64-bit integer.
        whole = series.cast(pl.Int64, strict=False).fill_null(pl.Series(whole).cast(pl.Int64)).to_numpy()
    return np.where(valid, whole.astype(np.int64) * scale + fraction, NO_TIME)


def _from_digits(numbers: np.ndarray, timezone: str) -> np.ndarray:
    """Read numbers such as 20240131 or 20240131235959."""
    is_day = (numbers >= 19900101) & (numbers < 21000101) & (numbers == np.floor(numbers))
    numbers = numbers * np.where(is_day, 1e6, 1)
    text = pl.Series(np.where(numbers > 1.99e13, numbers, np.nan)).cast(pl.Int64, strict=False).cast(pl.String)
    return _from_datetimes(text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False), timezone)


def _date_formats(day_first: bool | None) -> list[str]:
    order = ("%d", "%m") if day_first else ("%m", "%d")
    dates = [mark.join(["%Y", "%m", "%d"]) for mark in "-/."]
    dates += ["%Y年%m月%d日", "%Y%m%d"]
    dates += [mark.join([*order, year]) for year in ("%Y", "%y") for mark in "/-."]
    return dates + [shape.format(year) for year in ("%Y", "%y") for shape in _NAMED_MONTHS]


def strptime_formats(day_first: bool | None) -> list[str]:
    """List the formats of files for Python's `strptime`, except those that need an unknown order of day and month."""
    formats = (date + clock.replace("%#z", "%z") for date in _date_formats(day_first) for clock in _CLOCK_FORMATS)
    formats = (each for each in formats if day_first is not None or not each.startswith("%m"))
    formats = (each.replace("%.f", fraction) for each in formats for fraction in ("", ".%f"))
    return list(dict.fromkeys(each.replace("%B", month) for each in formats for month in ("%B", "%b")))


def _by_formats(words: pl.Series, style: TimeStyle) -> np.ndarray:
    """Find a format for the first unread value, read all that it fits, and go on with the rest."""
    times = np.full(len(words), NO_TIME)
    unread = np.arange(len(words))
    for date in _date_formats(style.day_first):
        probe = words.gather(unread[:: len(unread) // 200 + 1])
        if not _fits_any(probe, date, exact=False):
            continue
        for clock in _CLOCK_FORMATS:
            if len(unread) and _fits_any(probe, date + clock):
                times[unread] = _read(words.gather(unread), date + clock, style.timezone)
                unread = unread[times[unread] == NO_TIME]
                probe = words.gather(unread[:: len(unread) // 200 + 1])
        if not len(unread):
            return times
    rest = words.gather(unread)
    tidy = rest.str.replace_all(r"\s+", " ")
    tidy = tidy.str.replace(r" ?(UTC|GMT)$", "Z")
    tidy = tidy.str.replace(r"(:\d\d),(\d)", "${1}.${2}")
    tidy = tidy.str.replace(r"(?i)(\d) ?([ap])\.?m\.?$", "${1} ${2}m")
    tidy = tidy.str.replace(r"(?i)(\d)(st|nd|rd|th)\b|(\bsep)t\b", "${1}${3}")
    if len(unread) < len(words) or not tidy.equals(rest):  # Rare spellings may have been missed by the probes.
        times[unread] = _by_formats(tidy, style)
    return times


def _read(words: pl.Series, format: str, timezone: str, exact: bool = True) -> np.ndarray:
    parsed = words.str.to_datetime(format, time_unit="us", strict=False, exact=exact, cache=False)
    return _from_datetimes(parsed, timezone)


def _fits_any(words: pl.Series, format: str, exact: bool = True) -> bool:
    return bool((_read(words, format, "UTC", exact) != NO_TIME).any())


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
