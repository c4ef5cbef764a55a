"""Each raw column's type is guessed here, and the column is then read as that type."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column
from askance.basics.errors import AskanceError, Finding, counted
from askance.basics.kernels import in_parallel
from askance.basics.names import hints_at
from askance.basics.numbers import narrowed, read_numbers
from askance.basics.text import MISSING_NUMBER, is_text, read_addresses, read_text, sample_of, spelled
from askance.expressions.table import Table
from askance.schema.time_parts import read_time_parts
from askance.schema.times import TimeStyle, guess_unit, read_by_format, read_by_formats, read_times
from askance.schema.tokens import rounded_value, rounding, text_type
from askance.sources.table import RawTable
from askance.spec import ColumnType, Schema

_MOST_STRAYS = 0.05
TIME_REMEDY = "Give its --time-format or --month-names, or the --timezone that uses its abbreviations."
_MOST_MISREAD = 0.01  # The share of times or amounts that may be damaged, before a wrong reading is likelier.
_PLACEHOLDER = r"^\D*$|0000|0001|9999|1899|^(0|-1)$"
_DATE = (
    r"\d{4}年\d{1,2}月|\d{8}[ Tt]\d\d:?\d\d|"
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|"
    r"\d{1,2}[- ]?\p{L}{3,9}\.?[- ,]*\d{2,4}|\p{L}{3,9}\.? \d{1,2}(st|nd|rd|th)?,? \d{4}"
)
_CODE = r"^(0[0-9]+|[0-9]{13,})$"  # A leading zero, or as long as a card number.


def guess_type(name: str, series: pl.Series, schema: Schema) -> ColumnType:
    sentinels = schema.sentinels(name)
    if series.dtype in (pl.Datetime, pl.Date) or (schema.time_format and _fits_time_format(series, schema)):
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
        return "time" if date_share(sample, TimeStyle.of(schema)) >= 0.9 else text_type(sample)
    if _is_named_as_time(name) and guess_unit(sample) in ("epoch", "digits", "excel"):
        return "time"
    is_exact = sample.dtype == pl.String or series.dtype.is_integer()
    return "category" if is_exact and _are_codes(sample.cast(pl.String)) else "number"


def _fits_time_format(series: pl.Series, schema: Schema) -> bool:
    sample = spelled(sample_of(series, 300))
    return bool((read_by_format(sample, str(schema.time_format)) != NO_TIME).sum() > 0.9 * len(sample))


def is_whole(series: pl.Series) -> bool:
    return not (read_numbers(sample_of(series)).values % 1 > 0).any()


def date_share(series: pl.Series, style: TimeStyle | None = None) -> float:
    """Return the share of a column that reads as dates, in any order of day and month. A few notes do not count."""
    if not is_text(series):
        return float(series.dtype in (pl.Datetime, pl.Date))
    words = sample_of(series, 300).str.strip_chars()
    is_note = ~words.str.contains(r"\d")
    if is_note.sum() >= len(words) / 2 or words.filter(is_note).n_unique() > 5:
        return 0
    words = words.filter(~is_note)
    style = style or TimeStyle()
    if style.format or style.month_names:
        return float((read_times(words, replace(style, day_first=bool(style.day_first)))[0] != NO_TIME).mean())
    if words.str.contains(_DATE).sum() < 0.9 * len(words) or words.str.contains(r"^\d{1,2}\.\d\.\d{1,2}$").any():
        return 0  # The second is a version, such as 8.1.10.
    styles = (replace(style, day_first=first, year_first=True) for first in (True, False))
    return max(float((read_by_formats(words, each)[0] != NO_TIME).mean()) for each in styles)


def _are_notes(series: pl.Series, strays: np.ndarray) -> bool:
    """Say whether the strays are a few words, such as "pending", among many different numbers."""
    return len(strays) < len(series) / 2 and series.gather(strays).n_unique() <= 5 and series.n_unique() > 25


def _are_codes(sample: pl.Series) -> bool:
    return bool(sample.str.contains(_CODE).any()) and not sample.str.contains(r"\.[0-9]*[1-9]").any()


def _is_named_as_time(name: str) -> bool:
    """Numbers are times only if both name and values say so, since ids and hashes fall in the range of epochs too."""
    return (hints_at(name, "time") or name.casefold().endswith(("time", "date"))) and not hints_at(name, "id")


def read_column(raw: RawTable, name: str, kind: ColumnType, schema: Schema) -> Column:
    """Values that do not fit the type are reported and read as missing; too many of them are an error."""
    series = raw.columns[name]
    sentinels = schema.sentinels(name)
    if kind in ("key", "category"):
        report_rounding(raw, name, schema)
        return read_text(series, kind == "category", sentinels)
    if kind == "address":
        return read_addresses(series, sentinels)
    if kind == "number":
        column, strays = _read_amounts(raw, name, schema)
    elif name == schema.time and schema.time_columns:
        column, strays = read_time_parts(raw, name, schema)
    else:
        report_rounding(raw, name, schema)
        column, strays = read_times(series.alias(name), TimeStyle.of(schema), sentinels)
    if len(strays):
        _report_strays(raw, name, kind, strays, schema)
    return column


def _report_strays(raw: RawTable, name: str, kind: ColumnType, strays: np.ndarray, schema: Schema) -> None:
    series = raw.columns[name]
    filled = len(series) - series.null_count()
    shown = series.gather(strays).cast(pl.String)
    has_parts = name == schema.time and schema.time_columns
    for other in schema.time_columns if has_parts else ():
        shown = shown + " " + raw.columns.get(other, series).gather(strays).cast(pl.String).fill_null("")
    # A word stands for a blank. But a value with digits has a meaning, which a time or an amount must not lose.
    lost = (~shown.str.contains(_PLACEHOLDER if kind == "time" else r"^\D*$")).arg_true()
    is_misread = name in (schema.time, schema.label_time, schema.as_of, schema.amount) and len(lost) > 0
    is_misread &= len(lost) > max(_MOST_MISREAD * filled, filled >= 20)
    first = int(lost[0]) if is_misread else 0
    example = f"{raw.where(strays[first], name)}, '{shown[first]}'"
    message = f"'{name}' has {counted(len(strays), 'value')} that cannot be read as a {kind} (first: {example})."
    share = 0.5 if kind == "time" or _are_notes(series, strays) else 2 * _MOST_STRAYS
    if is_misread or len(strays) > max(share * filled, 3):
        remedy = TIME_REMEDY if kind == "time" else f"If they are codes, train with --type {name}=category."
        raise AskanceError(f"{message} {remedy} Otherwise correct them, or list them with --missing {name}=VALUE.")
    raw.findings.append(Finding("unreadable-values", f"{message} They count as missing."))


def report_rounding(raw: RawTable, name: str, schema: Schema) -> None:
    series = raw.columns[name]
    is_key = name in (schema.id, schema.entity, *schema.key_parts())
    if name in schema.drop or not (is_key or is_text(series)) or not (value := rounded_value(series, is_key)):
        return
    if name != schema.time or len(value) < 13:  # A longer one still tells the seconds.
        raw.findings.append(rounding(name, raw.name, value))


def _read_amounts(raw: RawTable, name: str, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    series = raw.columns[name]
    read = read_numbers(series, schema.sentinels(name), raw.decimals.get(name))
    if read.unsure is not None:
        cell = f"{raw.where(read.unsure, name)}: '{series[read.unsure]}' in '{name}'"
        remedy = "Give the decimal mark with --decimal , or --decimal ."
        raise AskanceError(f"{cell} could have three decimals or be thousands. {remedy}")
    places = {sign.upper(): raw.where(row, name) for sign, row in read.currencies.items()}
    if places and name in schema.signs:
        places.setdefault(schema.signs[name], "in training")
    if not places.keys().isdisjoint(["JPY", "CNY"]):  # Both are written with this sign.
        places.pop("¥", None)
    if len(places) > 1:
        named = ", ".join(f"{sign} ({where})" for sign, where in places.items())
        remedy = "Convert them to one, or move the currency into a column of its own."
        raise AskanceError(f"'{name}' mixes currencies, which cannot be added up: {named}. {remedy}")
    if places:
        raw.currencies[name] = next(iter(places))
    return read.values, read.strays


def read_named(raw: RawTable, name: str, kind: ColumnType | None, schema: Schema) -> Column:
    """Read a column that the user has named, and that need not be one of the model's."""
    name = raw.require(name, "named in the options")
    return read_column(raw, name, kind or schema.types.get(name) or guess_type(name, raw.columns[name], schema), schema)


def type_table(raw: RawTable, schema: Schema, names: Iterable[str]) -> Table:
    """Read the named columns as the schema's types. Each raw column is freed once read, to save memory."""

    def convert(name: str) -> Column:
        column = read_column(raw, name, schema.types[name], schema)
        if name not in (schema.id, schema.label_time):
            del raw.columns[name]
        return narrowed(np.asarray(column)) if schema.types[name] == "number" else column

    names = list(names)
    # Encoding plain text takes the most memory, so the other raw columns are freed first.
    texts = [name for name in names if schema.types[name] not in ("number", "time")]
    plain = [name for name in texts if raw.columns[name].dtype == pl.String]
    converted: dict[str, Column] = {}
    for group in ([name for name in names if name not in plain], plain):
        converted |= dict(zip(group, in_parallel(convert, group, raw.rows), strict=True))
    raw.findings.sort(key=str)  # Threads finish in any order.
    return Table({name: converted[name] for name in names}, raw.rows, schema.derived, schema.timezone)
