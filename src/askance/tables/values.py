"""The rules for single values: what is missing, what is a number, and when two spellings are one code."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from askance.basics.columns import Text, as_values, factorize, number_text

# "NA" is Namibia or North America in text, and missing only among numbers and times.
MISSING_TEXT = frozenset(["", "null", "none", "nan", "n/a", "#n/a", "<na>", "nat", "\\n", "(null)", "(blank)"])
MISSING_NUMBER = MISSING_TEXT | {"na", "n.a.", "nil", "-", "--", "—", "–", "?", ".", "missing", "unknown"}  # noqa: RUF001

_WHOLE_WITH_ZEROS = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_MAY_CHANGE = r"^\s|\s$|\.0+$"
_LARGEST = float(np.finfo(np.float32).max)


def canonical(text: str) -> str | None:
    """The one spelling of a key or code, or None if it is missing.

    >>> [canonical(text) for text in [" 545.0", "0870", "12e3", "NA", "NULL"]]
    ['545', '0870', '12e3', 'NA', None]
    """
    text = text.strip()
    if text.casefold() in MISSING_TEXT:
        return None
    return match[1] if (match := _WHOLE_WITH_ZEROS.fullmatch(text)) else text


def spelled(series: pl.Series) -> pl.Series:
    """Any column as text, with whole floats written as integers."""
    if series.dtype.is_float():
        return pl.Series([None if v is None or v != v else number_text(v) for v in series], dtype=pl.String)
    return series.cast(pl.String)


def canonical_series(series: pl.Series) -> pl.Series:
    """`canonical` for a whole column, called only where it could change something."""
    if series.dtype.is_integer():
        return series.cast(pl.String)
    text = spelled(series)
    short = text.str.len_bytes() <= max(map(len, MISSING_TEXT))
    suspects = (text.str.contains(_MAY_CHANGE) | (short & text.str.to_lowercase().is_in(MISSING_TEXT))).arg_true()
    if suspects.is_empty():
        return text
    return text.clone().scatter(suspects, pl.Series([canonical(v) for v in text.gather(suspects)], dtype=pl.String))


def read_text(series: pl.Series, fold: bool = False, sentinels: Collection[str] = ()) -> Text:
    """Keys keep their letter case; categories `fold` it."""
    if series.dtype == pl.Null:
        series = series.cast(pl.String)
    fits_int64 = series.dtype.is_integer() and series.dtype not in (pl.UInt64, pl.Int128) and not series.has_nulls()
    codes, firsts = factorize(series.cast(pl.Int64).to_numpy() if fits_int64 else series)
    distinct = series.gather(firsts)
    values = canonical_series(distinct)
    if sentinels:
        absent = [str(canonical(sentinel)).casefold() for sentinel in sentinels]
        values = pl.select(pl.when(~_folded(values).is_in(absent)).then(values)).to_series()
    values = _folded(values) if fold else values
    text = Text(codes, as_values(values))
    return text if values.equals(distinct.cast(pl.String)) else text.renamed(values)


def _folded(text: pl.Series) -> pl.Series:
    """`str.casefold`, which differs from lower case only beyond ASCII."""
    others = (text.str.len_bytes() != text.str.len_chars()).arg_true()
    return text.str.to_lowercase().scatter(
        others, pl.Series([v.casefold() for v in text.gather(others)], dtype=pl.String)
    )


def read_numbers(series: pl.Series, sentinels: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, NaN where missing, and the rows that hold something else."""
    if series.dtype == pl.Duration:
        series = series.dt.total_microseconds() / 1e6
    elif series.dtype.is_temporal():
        series = series.cast(pl.String)
    parsed = series.cast(pl.Float64, strict=False)
    numbers = parsed.to_numpy(writable=True)
    strays = np.empty(0, np.int64)
    if parsed.null_count() > series.null_count():
        failed = (parsed.is_null() & series.is_not_null()).arg_true().to_numpy()
        words = read_text(series.gather(failed), fold=True, sentinels=sentinels)
        numbers[failed] = words.spread([_number(word) for word in words.values], np.nan)
        strays = failed[
            np.isnan(numbers[failed]) & words.spread([w not in MISSING_NUMBER for w in words.values], 0, bool)
        ]
    numbers[(numbers > _LARGEST) | (numbers < -_LARGEST)] = np.nan
    if sentinels:
        numbers[np.isin(numbers, [_number(sentinel) for sentinel in sentinels])] = np.nan
    return numbers, strays


def _number(word: str) -> float:
    try:
        return {"true": 1.0, "false": 0.0}[word] if word in ("true", "false") else float(word.replace("_", "x"))
    except ValueError:
        return np.nan


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """The same values in half the memory, where that is exact."""
    narrow = numbers.astype(np.float32)
    return narrow if ((narrow == numbers) | np.isnan(narrow)).all() else numbers
