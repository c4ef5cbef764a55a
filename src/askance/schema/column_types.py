"""Each raw column's type is guessed here, and the column is then read as that type."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column
from askance.basics.durations import DAY
from askance.basics.errors import AskanceError, Finding, counted
from askance.basics.kernels import in_parallel
from askance.basics.names import hints_at
from askance.basics.numbers import narrowed, read_numbers
from askance.basics.text import MISSING_NUMBER, is_text, read_text, sample_of
from askance.expressions.table import Table
from askance.schema.times import TimeStyle, guess_unit, localised, looks_like_dates, read_clock, read_times
from askance.sources.table import RawTable
from askance.spec import ColumnType, Schema

_MOST_STRAYS = 0.05
_ROUNDED = r"^[1-9][.,][0-9]{1,5}E\+[0-9]{2}$"  # How Excel saves a long number.
_CODE = r"^(0[0-9]+|[0-9]{13,})$"  # A leading zero, or as long as a card number.


def guess_type(name: str, series: pl.Series, sentinels: list[str]) -> ColumnType:
    if series.dtype in (pl.Datetime, pl.Date):
        return "time"
    if series.dtype.is_float() and not _is_named_as_time(name):
        return "number"
    sample = sample_of(series)
    if sample.dtype == pl.String:
        sample = sample.str.strip_chars()
        sample = sample.filter(~sample.str.to_lowercase().is_in([*MISSING_NUMBER, *map(str.lower, sentinels)]))
        if sample.is_empty():
            return "category"
    read = read_numbers(sample)
    if len(read.strays) > max(_MOST_STRAYS * len(sample), len(sample) >= 10) and not _are_notes(sample, read.strays):
        return "time" if looks_like_dates(sample.head(300)) else "category"
    if _is_named_as_time(name) and guess_unit(read.values) in ("epoch", "digits", "excel"):
        return "time"
    is_exact = sample.dtype == pl.String or series.dtype.is_integer()
    return "category" if is_exact and _are_codes(sample.cast(pl.String)) else "number"


def _are_notes(series: pl.Series, strays: np.ndarray) -> bool:
    """Say whether the strays are a few words, such as "pending", among many different numbers."""
    return len(strays) < len(series) / 2 and series.gather(strays).n_unique() <= 5 and series.n_unique() > 25


def _are_codes(sample: pl.Series) -> bool:
    return bool(sample.str.contains(_CODE).any()) and not sample.str.contains(r"\.[0-9]*[1-9]").any()


def _is_named_as_time(name: str) -> bool:
    """Numbers are times only if both name and values say so, since ids and hashes fall in the range of epochs too."""
    return (hints_at(name, "time") or name.casefold().endswith(("time", "date"))) and not hints_at(name, "id")


def time_style(schema: Schema) -> TimeStyle:
    return TimeStyle(schema.time_unit, schema.day_first, schema.timezone)


def read_column(raw: RawTable, name: str, kind: ColumnType, schema: Schema) -> Column:
    """Values that do not fit the type are reported and read as missing; too many of them are an error."""
    series = raw.columns[name]
    sentinels = schema.sentinels(name)
    if kind != "number":
        _report_rounding(raw, name)
    if kind in ("key", "category"):
        return read_text(series, kind == "category", sentinels)
    if kind == "time" and name == schema.time and schema.clock:
        column, strays = _read_date_and_clock(raw, name, schema)
    elif kind == "time":
        column, strays = read_times(series.alias(name), time_style(schema), sentinels)
    else:
        column, strays = _read_amounts(raw, name, schema)
    if len(strays):
        first = int(strays[0])
        example = f"{raw.where(first, name)}, '{series[first]}'"
        message = f"'{name}' has {counted(len(strays), 'value')} that cannot be read as a {kind} (first: {example})."
        share = 0.5 if kind == "time" or _are_notes(series, strays) else 2 * _MOST_STRAYS
        if len(strays) > max(share * (len(series) - series.null_count()), 3):
            raise AskanceError(f"{message} Correct them, list them under [missing], or change [types] in the spec.")
        raw.findings.append(Finding("unreadable-values", f"{message} They count as missing."))
    return column


def _report_rounding(raw: RawTable, name: str) -> None:
    sample = sample_of(raw.columns[name]) if is_text(raw.columns[name]) else None
    if sample is not None and len(rounded := sample.filter(sample.str.contains(_ROUNDED))):
        problem = f"'{name}' in {raw.name} has values like '{rounded[0]}': a spreadsheet has rounded them"
        message = f"{problem}, so different ones now look alike. Export the column again as text."
        raw.findings.append(Finding("rounded-values", message))


def _read_amounts(raw: RawTable, name: str, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    series = raw.columns[name]
    read = read_numbers(series, schema.sentinels(name), raw.decimals.get(name))
    if read.unsure is not None:
        cell = f"{raw.where(read.unsure, name)}: '{series[read.unsure]}' in '{name}'"
        remedy = "Give the decimal mark with --decimal , or --decimal . (decimal in the spec)."
        raise AskanceError(f"{cell} could have three decimals or be thousands. {remedy}")
    places = {sign.upper(): raw.where(row, name) for sign, row in read.currencies.items()}
    if places and name in schema.signs:
        places.setdefault(schema.signs[name], "in training")
    if len(places) > 1:
        named = ", ".join(f"{sign} ({where})" for sign, where in places.items())
        remedy = "Convert them to one, or move the currency into a column of its own."
        raise AskanceError(f"'{name}' mixes currencies, which cannot be added up: {named}. {remedy}")
    if places:
        raw.currencies[name] = next(iter(places))
    return read.values, read.strays


def _read_date_and_clock(raw: RawTable, name: str, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    series = raw.columns[name].alias(name)
    style = time_style(schema)
    dates, strays = read_times(series, replace(style, timezone="UTC"), schema.sentinels(name))
    if schema.clock not in raw.columns:  # This file may have both in one column.
        if (dates[dates != NO_TIME] % DAY).any() or not raw.rows:
            return read_times(series, style, schema.sentinels(name))
        raise AskanceError(f"{raw.name} lacks '{schema.clock}', the time of day that goes with '{name}'.")
    clock = read_clock(raw.columns[schema.clock])
    local = np.where((dates == NO_TIME) | (clock == NO_TIME), NO_TIME, dates // DAY * DAY + clock)
    return localised(local, schema.timezone), strays


def type_table(raw: RawTable, schema: Schema, names: Iterable[str]) -> Table:
    """Read the named columns as the schema's types. Each raw column is freed once read, to save memory."""

    def convert(name: str) -> Column:
        column = read_column(raw, name, schema.types[name], schema)
        if name not in (schema.id, schema.label_time):
            del raw.columns[name]
        return narrowed(np.asarray(column)) if schema.types[name] == "number" else column

    names = list(names)
    # Encoding plain text takes the most memory, so the other raw columns are freed first.
    texts = [name for name in names if schema.types[name] in ("key", "category")]
    plain = [name for name in texts if raw.columns[name].dtype == pl.String]
    converted: dict[str, Column] = {}
    for group in ([name for name in names if name not in plain], plain):
        converted |= dict(zip(group, in_parallel(convert, group, raw.rows), strict=True))
    raw.findings.sort(key=str)  # Threads finish in any order.
    return Table({name: converted[name] for name in names}, raw.rows, schema.derived, schema.timezone)
