"""Raw columns to typed ones: guessing each column's type, then reading it as that type."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from askance.basics.columns import Column
from askance.basics.errors import AskanceError, Finding, counted, masked
from askance.basics.kernels import in_parallel
from askance.expressions.table import Table
from askance.spec.spec import ColumnType, Spec
from askance.tables.names import hints_at
from askance.tables.raw import RawTable
from askance.tables.times import TimeStyle, guess_unit, looks_like_dates, read_times
from askance.tables.values import MISSING_NUMBER, narrowed, read_numbers, read_text

_MOST_STRAYS = 0.05
_CODE = r"^(0[0-9]+|[0-9]{13,})$"  # A leading zero, or as long as a card number.


def sample_of(series: pl.Series, size: int = 2000) -> pl.Series:
    """Filled values from all over the column."""
    filled = series.drop_nulls()
    return filled.gather_every(len(filled) // size + 1)


def guess_type(name: str, series: pl.Series, sentinels: list[str]) -> ColumnType:
    if series.dtype in (pl.Datetime, pl.Date):
        return "time"
    sample = sample_of(series)
    if series.dtype == pl.String:
        sample = sample.str.strip_chars()
        sample = sample.filter(~sample.str.to_lowercase().is_in([*MISSING_NUMBER, *map(str.lower, sentinels)]))
        if sample.is_empty():
            return "category"
    numbers, strays = read_numbers(sample)
    if len(strays) > _MOST_STRAYS * len(sample):
        return "time" if looks_like_dates(sample.head(300)) else "category"
    if _are_calendar_times(name, numbers):
        return "time"
    is_exact = series.dtype == pl.String or series.dtype.is_integer()
    return "category" if is_exact and len(sample) and _are_codes(sample.cast(pl.String)) else "number"


def _are_codes(sample: pl.Series) -> bool:
    return bool(sample.str.contains(_CODE).any()) and not sample.str.contains(r"\.[0-9]*[1-9]").any()


def _are_calendar_times(name: str, numbers: np.ndarray) -> bool:
    """Both the name and the values must say so, since ids and hashes fall in the range of epochs too."""
    named = hints_at(name, "time") or name.casefold().endswith(("time", "date"))
    return named and not hints_at(name, "id") and guess_unit(numbers) in ("epoch", "digits", "excel")


def time_style(spec: Spec) -> TimeStyle:
    return TimeStyle(spec.time_unit, spec.day_first, spec.timezone)


def read_column(raw: RawTable, name: str, kind: ColumnType, spec: Spec) -> Column:
    """Values that do not fit the type are reported and read as missing; too many of them are an error."""
    series, sentinels = raw.columns[name], spec.sentinels(name)
    if kind in ("key", "category"):
        return read_text(series, kind == "category", sentinels)
    if kind == "time":
        column, strays = read_times(series.alias(name), time_style(spec), sentinels)
    else:
        column, strays = read_numbers(series, sentinels)
    if len(strays):
        first = int(strays[0])
        message = (
            f"'{masked(name)}' has {counted(len(strays), 'value')} that cannot be read as a {kind} "
            f"(first: {raw.where(first, name)}, '{masked(series[first])}')."
        )
        if len(strays) > max(2 * _MOST_STRAYS * (len(series) - series.null_count()), 3):
            raise AskanceError(f"{message} Correct them, list them under [missing], or change [types] in the spec.")
        raw.findings.append(Finding("unreadable-values", f"{message} They count as missing."))
    return column


def type_table(raw: RawTable, spec: Spec, names: Iterable[str]) -> Table:
    """Read the named columns as the spec's types. Each raw column is let go once read, to spare memory."""

    def convert(name: str) -> Column:
        column = read_column(raw, name, spec.types[name], spec)
        if name not in (spec.id, spec.label_time):
            del raw.columns[name]
        return narrowed(np.asarray(column)) if spec.types[name] == "number" else column

    names = list(names)
    columns = dict(zip(names, in_parallel(convert, names, raw.rows), strict=True))
    raw.findings.sort(key=str)  # Threads finish in any order.
    return Table(columns, raw.rows, spec.derived, spec.timezone)
