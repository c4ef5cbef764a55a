"""Readers that turn times in any usual spelling into int64 nanoseconds since 1970."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY, HOUR, MINUTE, SECOND
from askance.basics.errors import AskanceError
from askance.basics.names import hints_at
from askance.basics.numbers import read_numbers
from askance.basics.text import MISSING_NUMBER, sample_of, spelled
from askance.basics.zones import abbreviations, localised, zone_named
from askance.schema.date_order import settle_order
from askance.spec import Schema, TimeUnit

_SCALES = {"days": DAY, "excel": DAY, "hours": HOUR, "minutes": MINUTE, "s": SECOND, "ms": 10**6, "us": 1000, "ns": 1}
_EPOCH_START, _EPOCH_END = 3e8 * SECOND, 4.2e9 * SECOND  # 1979 to 2103
_EPOCH_RANGES = {scale: (_EPOCH_START / scale, _EPOCH_END / scale) for scale in (SECOND, 10**6, 1000, 1)}
EARLIEST, LATEST = -70 * 365 * DAY, 220 * 365 * DAY  # Any two valid times have a difference that fits in int64.
_EXCEL_1970 = 25569

_CLOCK_FORMATS = [
    *(f"{gap}%H:%M{seconds}{zone}" for zone in ("", "%#z") for seconds in (":%S%.f", "") for gap in " T"),
    *("", " %H:%M:%S%.f %#z", " %I:%M:%S%.f %p", " %I:%M %p"),
    *(", %H:%M:%S%.f", ", %H:%M", ", %I:%M:%S %p", ", %I:%M %p"),
    *(":%H:%M:%S%.f", ":%H:%M:%S %#z"),
    *(" %I:%M:%S%.f %p%#z", " %I:%M %p%#z"),
    *(f"{gap}%H%M%S%.f{zone}" for zone in ("", "%#z") for gap in "T "),
]
_ENGLISH_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_CALENDAR_UNITS = ("epoch", "excel", "digits")
_NAMED_MONTHS = ["%d %B {}", "%d-%B-{}", "%d%B{}", "%B %d, {}", "%B %d {}", "%a, %d %B {}", "%A, %B %d, {}"]


@dataclass(frozen=True)
class TimeStyle:
    """A style says what the values alone may leave open."""

    unit: TimeUnit | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    timezone: str = "UTC"
    format: str | None = None
    month_names: tuple[str, ...] = ()

    @classmethod
    def of(cls, schema: Schema) -> "TimeStyle":
        zone, months = schema.written_in or schema.timezone, tuple(schema.month_names or ())
        return cls(schema.time_unit, schema.day_first, schema.year_first, zone, schema.time_format, months)


def read_times(series: pl.Series, style: TimeStyle, sentinels: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Return the times, with NO_TIME where one is missing, and the rows that hold something else."""
    times, is_local, strays = times_as_written(series, style, sentinels)
    if style.timezone != "UTC":
        times = np.where(is_local, localised(np.where(is_local, times, NO_TIME), style.timezone), times)
    return times, strays


def times_as_written(
    series: pl.Series, style: TimeStyle, sentinels: Collection[str] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the times before any zone is applied, which of them need one, and the rows that hold something else."""
    if series.dtype in (pl.Datetime, pl.Date):
        times = _from_datetimes(series)
        failed = np.flatnonzero(times == NO_TIME)
        is_local = np.full(len(times), getattr(series.dtype, "time_zone", None) is None)
        return times, is_local, failed[series.gather(failed).is_not_null().to_numpy()]
    if sentinels or style.format or not series.dtype.is_numeric():
        series = (spelled(series) if style.format else series.cast(pl.String)).alias(series.name).str.strip_chars()
        series = series.set(series.is_in(list(sentinels)).fill_null(False), None) if sentinels else series
    times, is_local = np.full(len(series), NO_TIME), np.ones(len(series), bool)
    if style.format:
        times = read_by_format(_with_english_months(series, style.month_names), style.format)
        is_local[:] = not re.search("%[:#]?z|%s", style.format)
        series = series.set(pl.Series(times != NO_TIME), None)
    numbers = series.cast(pl.Float64, strict=False)
    if series.dtype == pl.String and series.head(1000).str.contains(r"^\d+,\d+([eE]\+?\d+)?$").any():
        numbers = series.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.null_count() < len(series):
        counted, are_local = _from_numbers(series, numbers.to_numpy(), style.unit)
        times = np.maximum(times, counted)  # Each row has one reading at most, and NO_TIME is the least.
        is_local[counted != NO_TIME] = are_local
    if numbers.null_count() > series.null_count():
        rows = (numbers.is_null() & series.is_not_null()).arg_true().to_numpy()
        words = _with_english_months(series.gather(rows), style.month_names)
        order: dict = settle_order(words, style.day_first, style.year_first)
        times[rows], is_local[rows] = read_by_formats(words, replace(style, **order))
    failed = np.flatnonzero((times == NO_TIME) & series.is_not_null().to_numpy())
    is_blank = series.gather(failed).cast(pl.String).str.to_lowercase().is_in(MISSING_NUMBER).to_numpy()
    return times, is_local, failed[~is_blank]


def guess_unit(series: pl.Series) -> TimeUnit | None:
    """Return what a column of numbers counts, from its values or else its name. A column of other text has no unit."""
    sample = sample_of(series)
    numbers = read_numbers(sample).values
    present = numbers[np.isfinite(numbers)]
    if len(present) <= len(sample) / 2:
        return None
    low, middle, high = np.quantile(present, [0.01, 0.5, 0.99], method="nearest")
    if low >= 100_101:  # A few numbers may pass for dates by chance, if their years have two digits.
        digits = _from_digits(sample, may_be_short=len(np.unique(present)) >= 10)
        if (digits != NO_TIME).sum() >= 0.97 * len(present):
            return "digits"
    if _epoch_scale(np.array([middle]))[0]:
        return "epoch"
    if low >= 30_000 and high <= 60_000:
        return "excel"
    units: dict[str, TimeUnit] = {"day": "days", "hour": "hours", "minute": "minutes"}
    named = (unit for word, unit in units.items() if hints_at(series.name, word) and high * _SCALES[unit] < LATEST)
    return next(named, "s") if abs(middle) < _EPOCH_START / SECOND else "ticks"


def describe_time(time: int, schema: Schema, to_the_second: bool = False) -> str:
    if schema.time_unit == "ticks":
        return f"tick {time}"
    if schema.time_unit in _SCALES and time < _EPOCH_START:
        return f"day {time // DAY}, {clock_time(time, 'UTC', True)[11:]}" if to_the_second else f"day {time / DAY:.1f}"
    return clock_time(time, schema.timezone, to_the_second)


def clock_time(time: int, zone: str, to_the_second: bool = False) -> str:
    instant = datetime.fromtimestamp(int(time) // SECOND, zone_named(zone))
    return instant.isoformat(" ", "seconds")[: 19 if to_the_second else 16]


def exact_time(time: int, unit: TimeUnit | None) -> str:
    """Spell a time so that a model with this unit reads it back."""
    if unit in (None, *_CALENDAR_UNITS):
        return f"{np.datetime64(time // 1000, 'us')}Z"
    return str(time) if unit == "ticks" else repr(time / _SCALES[str(unit)])


def scale_of(number: float, unit: TimeUnit | None) -> int:
    """Return the nanoseconds per unit of one number, or 0 if it is no plain count or an absurd one."""
    if unit in (None, "epoch"):
        for scale, (low, high) in _EPOCH_RANGES.items():
            if low <= number <= high:
                return scale
        return 0
    if unit == "ticks":
        return int(abs(number) < 2.0**63)
    return _SCALES[unit] if unit not in ("excel", "digits") and EARLIEST < number * _SCALES[unit] < LATEST else 0


def _from_datetimes(series: pl.Series) -> np.ndarray:
    if series.dtype == pl.Date:
        series = series.cast(pl.Datetime("us"))
    scale = _SCALES[series.dtype.time_unit]  # type: ignore[attr-defined]
    counts = series.to_physical().fill_null(NO_TIME).to_numpy()
    times = counts * scale
    times[(counts < EARLIEST // scale) | (counts > LATEST // scale)] = NO_TIME
    return times


def _epoch_scale(numbers: np.ndarray) -> np.ndarray:
    """Return the nanoseconds per unit by each number's own size, or 0 if no unit gives a likely date."""
    is_likely = [(numbers >= low) & (numbers <= high) for low, high in _EPOCH_RANGES.values()]
    return np.select(is_likely, list(_EPOCH_RANGES), 0)


def _from_numbers(series: pl.Series, numbers: np.ndarray, unit: TimeUnit | None) -> tuple[np.ndarray, bool]:
    """Return the times, and whether they are those of a wall clock."""
    if unit in (None, *_CALENDAR_UNITS):  # Calendar times may change their spelling between files.
        guessed = guess_unit(series.filter(~np.isnan(numbers)))
        unit = guessed if guessed in _CALENDAR_UNITS else unit or "epoch"
    if unit == "digits":
        return _from_digits(series), True
    if unit == "excel":  # A day's fraction in a float is good to about a millisecond.
        local = pl.Series(np.round((numbers - _EXCEL_1970) * (DAY // 10**6))).cast(pl.Int64, strict=False)
        return _from_datetimes(local.cast(pl.Datetime("ms"))), True
    scale = _epoch_scale(numbers) if unit == "epoch" else np.full(len(numbers), _SCALES.get(str(unit), 1))
    low, high = (-(2.0**63), 2.0**63) if unit == "ticks" else (EARLIEST, LATEST)
    valid = (scale > 0) & (numbers > low / np.maximum(scale, 1)) & (numbers < high / np.maximum(scale, 1))
    numbers = np.where(valid, numbers, 0)
    whole = np.floor(numbers)
    fraction = np.round((numbers - whole) * scale, -3).astype(np.int64)
    if not series.dtype.is_float():  # A float cannot hold every 64-bit integer.
        whole = series.cast(pl.Int64, strict=False).fill_null(pl.Series(whole).cast(pl.Int64)).to_numpy()
    return np.where(valid, whole.astype(np.int64) * scale + fraction, NO_TIME), False


def _from_digits(series: pl.Series, may_be_short: bool = True) -> np.ndarray:
    """Read numbers such as 20240131 and 20240131235959999, or with a short year, such as 240131235959."""
    text = series.cast(pl.String).str.replace(r"\.0+$", "")

    def read(digits: pl.Series) -> np.ndarray:
        return read_by_format(digits.str.pad_end(17, "0"), "%Y%m%d%H%M%S%3f")

    times = read(text.str.extract(r"^(?:199\d|20\d\d)(?:(?:\d\d){2,5}|\d{13})$", 0))
    if not may_be_short or (times != NO_TIME).mean() > 0.97:
        return times
    short = text.str.extract(r"^(?:\d{6}|\d{8}|\d{12})$", 0)
    others = read(("20" + short).str.replace(r"^20([7-9])", "19${1}"))
    return others if (others != NO_TIME).sum() > (times != NO_TIME).sum() else times


def _with_english_months(words: pl.Series, names: tuple[str, ...]) -> pl.Series:
    for name, english in zip(names, _ENGLISH_MONTHS.split(), strict=False):
        words = words.str.replace(rf"(?i)(^|\P{{L}}){pl.escape_regex(name)}(\P{{L}}|$)", f"${{1}}{english}${{2}}")
    return words


def _date_formats(style: TimeStyle) -> list[str]:
    order = ("%d", "%m") if style.day_first else ("%m", "%d")
    years = ("%Y", "%y") if style.year_first else ("%Y",)
    dates = [mark.join([year, "%m", "%d"]) for year in years for mark in "-/."]
    dates += ["%Y年%m月%d日", "%Y%m%d"]
    dates += [mark.join([*order, year]) for year in ("%Y", "%y") for mark in "/-."]
    return dates + [shape.format(year) for year in ("%Y", "%y") for shape in _NAMED_MONTHS]


def strptime_formats(style: TimeStyle) -> list[str]:
    """List the formats of files for Python's `strptime`, except those that need an unknown order of day and month."""
    formats = (date + clock.replace("%#z", "%z") for date in _date_formats(style) for clock in _CLOCK_FORMATS)
    formats = (each for each in formats if style.day_first is not None or not each.startswith("%m"))
    formats = (each.replace("%.f", fraction) for each in formats for fraction in ("", ".%f"))
    known = (each.replace("%B", month) for each in formats for month in ("%B", "%b"))
    return list(dict.fromkeys([*filter(None, [style.format]), *known]))


def read_by_formats(words: pl.Series, style: TimeStyle) -> tuple[np.ndarray, np.ndarray]:
    """Find a format for the first unread value, read all that it fits, and go on. Also mark the wall-clock times."""
    times, is_local = np.full(len(words), NO_TIME), np.ones(len(words), bool)
    unread = np.arange(len(words))
    for date in _date_formats(style):
        probe = words.gather(unread[:: len(unread) // 200 + 1])
        if not _fits_any(probe, date, exact=False):
            continue
        for clock in _CLOCK_FORMATS:
            if len(unread) and _fits_any(probe, date + clock):
                times[unread], is_local[unread] = read_by_format(words.gather(unread), date + clock), "%#z" not in clock
                unread = unread[times[unread] == NO_TIME]
                probe = words.gather(unread[:: len(unread) // 200 + 1])
        if not len(unread):
            return times, is_local
    rest = words.gather(unread)
    tidy = _tidied(rest, style.timezone)
    if len(unread) < len(words) or not tidy.equals(rest):  # Rare spellings may have been missed by the probes.
        times[unread], is_local[unread] = read_by_formats(tidy, style)
    return times, is_local


def _tidied(words: pl.Series, timezone: str) -> pl.Series:
    words = words.str.replace_all(r"\s+", " ")
    words = words.str.replace(r"(\d)t(\d)", "${1}T${2}")
    words = words.str.replace(r"(:\d\d(?:\.\d+)? ?[+-]\d\d:?\d\d) ?(\(?[A-Z]{2,5}\)?|\[.*\])$", "${1}")
    words = words.str.replace(r" ?(?:UTC|GMT)([+-]\d\d(:?\d\d)?)$", "${1}")
    for name, offset in abbreviations(timezone).items():
        words = words.str.replace(rf"(?i)(\d|\d ?[ap]m) ?\(?{name}\)?$", "${1}" + offset)
    words = words.str.replace(r"(:\d\d),(\d)", "${1}.${2}")
    words = words.str.replace(r"(?i)(\d) ?([ap])\.?m\.?$", "${1} ${2}m")
    return words.str.replace(r"(?i)(\d)(st|nd|rd|th)\b|(\bsep)t\b", "${1}${3}")


def read_by_format(words: pl.Series, format: str, exact: bool = True) -> np.ndarray:
    try:
        return _from_datetimes(words.str.to_datetime(format, time_unit="us", strict=False, exact=exact, cache=False))
    except pl.exceptions.ComputeError as error:
        raise AskanceError(f"'{format}' is no --time-format: {str(error).splitlines()[0]}") from None


def _fits_any(words: pl.Series, format: str, exact: bool = True) -> bool:
    return bool((read_by_format(words, format, exact) != NO_TIME).any())
