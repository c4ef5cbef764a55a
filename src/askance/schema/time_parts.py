"""A time that is spread over several columns: a date and a time of day, a year, month and day, or a zone."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY, HOUR, MINUTE, SECOND
from askance.basics.errors import AskanceError
from askance.basics.numbers import read_numbers
from askance.basics.text import read_text, sample_of
from askance.basics.zones import abbreviations, localised, zone_names
from askance.schema.times import TimeStyle, read_times, times_as_written
from askance.sources.table import RawTable
from askance.spec import Schema

# Excel writes a time of day as one on its day zero.
_DAY_ZERO = "(?:1899-12-3[01][ T]|1900-01-00[ T])?"


_CLOCK = rf"(?i)^\s*{_DAY_ZERO}(\d\d?)[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*$"
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?")
_UNITS = {"hour": (HOUR, 24), "minute": (MINUTE, 60), "second": (SECOND, 61)}


def read_time_parts(raw: RawTable, name: str, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Return the times that a column and its `time_columns` make together, and the rows that hold something else."""
    style, sentinels = TimeStyle.of(schema), schema.sentinels(name)
    series = raw.columns[name].alias(name)
    if absent := [column for column in schema.time_columns if column not in raw.columns]:
        written, is_local, _ = times_as_written(series, style, sentinels)
        has_hours = (written[written != NO_TIME] % DAY).any()
        if raw.rows and not (has_hours and ("zone" not in schema.time_parts or not is_local.any())):
            raise AskanceError(f"{raw.name} lacks '{absent[0]}', the part of the time that goes with '{name}'.")
        return read_times(series, style, sentinels)  # This file has it all in one column.
    parts: dict[str, pl.Series] = {part: raw.columns[column] for part, column in schema.time_parts.items()}
    if "year" in parts:
        series = dates_of(parts["year"], parts["month"], series)
    times, is_local, strays = times_as_written(series, style, sentinels)
    if schema.clock or "hour" in parts:
        given = raw.columns[schema.clock] if schema.clock else parts["hour"]
        clock = read_clock(given) if schema.clock else _clock_of(parts)
        strays = np.union1d(strays, np.flatnonzero((clock == NO_TIME) & (read_text(given).codes >= 0)))
        times = np.where((times == NO_TIME) | (clock == NO_TIME), NO_TIME, times // DAY * DAY + clock)
        is_local[:] = True
    local = np.where(is_local, times, NO_TIME)
    if "zone" in parts:
        local = in_own_zones(local, parts["zone"].alias(schema.time_parts["zone"]), style.timezone)
    return np.where(is_local, local if "zone" in parts else localised(local, style.timezone), times), strays


def dates_of(year: pl.Series, month: pl.Series, day: pl.Series) -> pl.Series:
    """Write three columns as one date, in a form that cannot be misread. The month may be a name."""
    years, months, days = (read_text(part).to_series() for part in (year, month, day))
    years = years.str.replace(r"^([7-9]\d)$", "19${1}").str.replace(r"^(\d\d)$", "20${1}")
    is_number = months.str.contains(r"^\d+$").fill_null(False)
    return (years + "-" + months + "-" + days).zip_with(is_number, days + " " + months + " " + years).alias(day.name)


def is_zone(label: str) -> bool:
    return label in zone_names() or bool(_OFFSET.fullmatch(label) or re.fullmatch(r"[A-Z]{1,4}T|Z", label))


def in_own_zones(local: np.ndarray, zones: pl.Series, timezone: str) -> np.ndarray:
    """Convert wall-clock times that each have a zone: an offset, an IANA name, or an abbreviation of `timezone`."""
    labels = read_text(zones)
    times = np.full(len(local), NO_TIME)
    for code, label in enumerate(labels.values):
        rows = np.flatnonzero((labels.codes == code) & (local != NO_TIME))
        if match := _OFFSET.fullmatch(abbreviations(timezone).get(label.upper(), label)):
            times[rows] = local[rows] - int(f"{match[1]}1") * (int(match[2]) * HOUR + int(match[3] or 0) * MINUTE)
        elif "/" in label and label in zone_names():
            times[rows] = localised(local[rows], label)
        else:
            remedy = "Name the zone that uses it, as in --timezone America/Los_Angeles."
            raise AskanceError(f"'{zones.name}' holds '{label}', which could be several zones. {remedy}")
    return times


def _clock_of(parts: Mapping[str, pl.Series]) -> np.ndarray:
    total = np.zeros(len(parts["hour"]))
    for part, (unit, limit) in _UNITS.items():
        if part in parts:
            numbers = read_numbers(parts[part]).values
            total += np.where((numbers >= 0) & (numbers < limit), numbers * unit, np.nan)
    return np.where(np.isnan(total), NO_TIME, np.round(np.nan_to_num(total), -3).astype(np.int64))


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
