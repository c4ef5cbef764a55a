"""The rules for text: what is missing, and when two spellings are one code."""

import ipaddress
import re
import unicodedata
from collections.abc import Collection

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text, as_values, factorize, number_text

# "NA" is Namibia or North America in text, and missing only among numbers and times.
MISSING_TEXT = frozenset(["", "null", "none", "nan", "n/a", "#n/a", "<na>", "nat", "\\n", "(null)", "(blank)"])
_EXCEL_ERRORS = {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"}
_PLACEHOLDERS = {"na", "n.a.", "nil", "-", "--", "—", "\u2013", "?", ".", "missing", "unknown"}
MISSING_NUMBER = MISSING_TEXT | _PLACEHOLDERS | _EXCEL_ERRORS

_WHOLE_WITH_ZEROS = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_MIXED_CASE = re.compile(r"[^\s@]*[a-z][^\s@]*[A-Z][^\s@]*")
_MAY_CHANGE = r"^\s|\s$|[^\x01-\x7f]"


def canonical(text: str, as_code: bool = True) -> str | None:
    """Return the one spelling of a key or code, or None if it is missing.

    >>> [canonical(text) for text in [" 545.0", "0870", "12e3", "NA", "NULL"]]
    ['545', '0870', '12e3', 'NA', None]
    """
    text = unicodedata.normalize("NFC", text.replace("\0", "").strip())
    if text.casefold() in MISSING_TEXT:
        return None
    return match[1] if as_code and (match := _WHOLE_WITH_ZEROS.fullmatch(text)) else text


def folded(text: str) -> str:
    """Return the text without differences of case or width."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def canonical_address(text: str) -> str:
    """Return the one spelling of an IP address. Other text is only folded.

    >>> [canonical_address(text) for text in ["2001:0DB8:0:0:0:0:0:1", "::ffff:192.0.2.7", "Unknown"]]
    ['2001:db8::1', '192.0.2.7', 'unknown']
    """
    if ":" not in text:  # IPv4 has only one spelling that is not ambiguous.
        return folded(text)
    try:
        address = ipaddress.IPv6Address(text.strip("[]"))
    except ValueError:
        return folded(text)
    return str(address.ipv4_mapped or address)


def is_mixed_case(text: str) -> bool:
    """Say whether text may be a token such as `a0Xb`, in which letter case carries meaning."""
    return _MIXED_CASE.fullmatch(text) is not None


def is_text(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.String | pl.Categorical)


def spelled(series: pl.Series) -> pl.Series:
    """Return any column as text, with whole floats written as integers."""
    if series.dtype.is_float():
        return pl.Series([None if v is None or v != v else number_text(v) for v in series], dtype=pl.String)
    return series.cast(pl.String)


def canonical_series(series: pl.Series, as_codes: bool = True) -> pl.Series:
    """Apply `canonical` to a whole column, calling it only where it could change something."""
    if series.dtype.is_integer():
        return series.cast(pl.String)
    text = spelled(series)
    short = text.str.len_bytes() <= max(map(len, MISSING_TEXT))
    suspects = text.str.contains(_MAY_CHANGE) | text.str.contains(r"\.0+$")
    if short.any():
        suspects |= text.str.contains(f"(?i)^({'|'.join(map(re.escape, MISSING_TEXT))})$")
    suspects = suspects.arg_true()
    if suspects.is_empty():
        return text
    mended = pl.Series([canonical(value, as_codes) for value in text.gather(suspects)], dtype=pl.String)
    return text.clone().scatter(suspects, mended)


def read_text(series: pl.Series, fold: bool = False, sentinels: Collection[str] = (), as_codes: bool = True) -> Text:
    """Read a column as canonical text. Keys keep their letter case; categories `fold` it."""
    if series.dtype == pl.Null:
        series = series.cast(pl.String)
    if isinstance(series.dtype, pl.Categorical):
        series = series.rechunk()
    numbered = series.to_physical() if isinstance(series.dtype, pl.Categorical) else series
    fits_int64 = numbered.dtype.is_integer() and numbered.dtype not in (pl.UInt64, pl.Int128)
    codes, firsts = factorize(numbered.cast(pl.Int64).fill_null(NO_TIME).to_numpy() if fits_int64 else series)
    distinct = series.gather(firsts)
    values = canonical_series(distinct, as_codes)
    if sentinels:
        absent = [str(canonical(sentinel)).casefold() for sentinel in sentinels]
        values = pl.select(pl.when(~_folded(values).is_in(absent)).then(values)).to_series()
    values = _folded(values) if fold else values
    text = Text(codes, as_values(values))
    return text if values.equals(distinct.cast(pl.String)) else text.renamed(values)


def read_addresses(series: pl.Series, sentinels: Collection[str] = ()) -> Text:
    text = read_text(series, fold=True, sentinels=sentinels)
    values = text.value_series()[:-1]
    if (places := values.str.contains(":", literal=True).arg_true()).is_empty():
        return text
    return text.renamed(values.scatter(places, [canonical_address(value) for value in values.gather(places)]))


def _folded(text: pl.Series) -> pl.Series:
    """Apply `folded` to a whole column."""
    others = (text.str.len_bytes() != text.str.len_chars()).arg_true()
    return text.str.to_lowercase().scatter(others, pl.Series([folded(v) for v in text.gather(others)], dtype=pl.String))


def sample_of(series: pl.Series, size: int = 2000) -> pl.Series:
    """Return filled values from all over the column."""
    sample = series.gather(np.arange(0, len(series), len(series) // (2 * size) + 1)).drop_nulls()
    if len(sample) < min(size // 4, len(series) - series.null_count()):
        sample = series.drop_nulls()
    sample = sample.gather_every(len(sample) // size + 1)
    return sample.cast(pl.String) if isinstance(sample.dtype, pl.Categorical) else sample
