"""Numbers as people write them: decimal commas, thousands separators, currency signs and brackets."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import polars as pl

from askance.basics.kernels import kernel, read_only
from askance.basics.text import MISSING_NUMBER, read_text

_CODES = "usd eur gbp jpy cny rmb inr brl cad aud chf mxn sek nok dkk pln czk rub krw hkd sgd nzd zar try aed ngn idr"
_SPELLINGS = {"$": "us$ usd", "€": "eur", "£": "gbp", "cny": "rmb 元", "₹": "inr", "r$": "brl"}
_SIGNS = {spelling: sign for sign, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_CURRENCY = rf"[a-z]{{0,2}}[$¥]|[€£₹₩₽₺₦₱₫฿元]|kr\.?|zł|kč|rs\.?|{'|'.join(_CODES.split())}"
_FORMATTED = re.compile(
    rf"(\(?[-+]?) ?({_CURRENCY})? ?(\(?[-+]?)([0-9.,' ]*[0-9]\.?)(e[-+]?[0-9]+)?\)? ?({_CURRENCY}|%)?(-?)\)?"
)
_WITH_POINT = re.compile(r"([1-9][0-9]{0,2}((,[0-9]{2,3})*,|([' ][0-9]{3})*[' ])[0-9]{3}|[0-9]*)(\.[0-9]*)?")
_SWAPPED = str.maketrans(",.", ".,")
_EITHER = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*$"  # 1,234 or 1.234
LARGEST = float(np.finfo(np.float32).max)


def currency_of(word: str) -> str:
    """Return one spelling for a currency's sign and its code. The word is in lower case."""
    return _SIGNS.get(word, word)


def is_currency(word: str) -> bool:
    return re.fullmatch(_CURRENCY, word) is not None


@dataclass
class Numbers:
    values: np.ndarray  # NaN where missing.
    strays: np.ndarray  # The rows that hold something else.
    currencies: dict[str, int] = field(default_factory=dict)  # Each one's first row.
    unsure: int | None = None  # A row such as 1,234 that nothing settles. It is read as thousands.


def could_be_either(texts: pl.Series) -> pl.Series:
    return texts.str.contains(_EITHER).fill_null(False)


def decimal_marks(texts: pl.Series) -> set[str]:
    """Return the marks that some value can only mean as a decimal one."""
    clear = texts.filter(~could_be_either(texts))

    def shape(mark: str, other: str) -> str:
        grouped = rf"\d{{1,3}}([{other}' \u00a0\u202f]\d{{3}})+"
        return rf"^[^\d.,]{{0,4}}((\d+|{grouped})[{mark}]\d+|\d{{1,3}}([{other}]\d{{3}}){{2}})[^\d.,]{{0,4}}$"

    return {mark for mark, other in (".,", ",.") if clear.str.contains(shape(mark, other)).any()}


def read_numbers(series: pl.Series, sentinels: Collection[str] = (), decimal: str | None = None) -> Numbers:
    """Read a column as numbers. `decimal` is the mark that the file suggests; the column's own values come first."""
    if series.dtype == pl.Duration:
        series = series.dt.total_microseconds() / 1e6
    elif series.dtype.is_temporal() or isinstance(series.dtype, pl.Categorical):
        series = series.cast(pl.String)
    parsed = series.cast(pl.Float64, strict=False)
    result = Numbers(_to_array(parsed), np.empty(0, np.int64))
    if series.dtype == pl.String and (parsed.null_count() > series.null_count() or decimal in (",", "?")):
        _read_formatted(series, parsed, sentinels, decimal, result)
    if _any_huge(read_only(result.values)):
        result.values = np.where(np.abs(result.values) > LARGEST, np.nan, result.values)
    if sentinels:
        absent = read_numbers(pl.Series(list(sentinels), dtype=pl.String)).values
        result.values = np.where(np.isin(result.values, absent), np.nan, result.values)
    return result


def _read_formatted(
    series: pl.Series, parsed: pl.Series, sentinels: Collection[str], decimal: str | None, result: Numbers
) -> None:
    is_either = could_be_either(series)
    mark = "."
    if is_either.any():
        mark, is_sure = _settle_mark(series, is_either, decimal)
        result.unsure = None if is_sure else int(is_either.arg_true()[0])
    # Most are as simple as 12,5.
    with_comma = series.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    result.values = _to_array(parsed.fill_null(with_comma)).copy()
    rows = ((with_comma.is_null() & series.is_not_null()) | is_either).arg_true().to_numpy()
    words = read_text(series.gather(rows), fold=True, sentinels=sentinels, as_codes=False)
    read = [_parse_one(word, mark) for word in words.values]
    result.values[rows] = words.spread([number for number, _ in read], np.nan)
    is_word = words.spread([word not in MISSING_NUMBER for word in words.values], 0, bool)
    result.strays = rows[np.isnan(result.values[rows]) & is_word]
    for currency in dict.fromkeys(currency for _, currency in read if currency):
        result.currencies[currency] = int(rows[words.spread([own == currency for _, own in read], 0, bool).argmax()])


def _settle_mark(series: pl.Series, is_either: pl.Series, decimal: str | None) -> tuple[str, bool]:
    """Return the decimal mark for values like 1,234 and 1.234, and whether it is certain."""
    marks = decimal_marks(series)
    has_comma = series.filter(is_either).str.contains(",", literal=True)
    if len(marks) == 1:
        return marks.pop(), True
    if not marks and decimal in (".", ","):
        return decimal, True
    if not has_comma.any() and decimal != "?":
        return ".", True
    # Beside whole numbers below 1,000, and never with one or two decimals, the mark can only group thousands.
    is_grouping = not marks and has_comma.n_unique() == 1 and series.str.contains(r"^\D*[1-9][0-9]{0,2}\D*$").sum() >= 3
    return "." if has_comma.any() else ",", is_grouping


def _parse_one(word: str, mark: str) -> tuple[float, str | None]:
    """Return the number in a formatted value, or NaN, and its currency.

    >>> [_parse_one(word, ".") for word in ["-1.234,50 €", "($1,234)", "12%", "1,2,3"]]
    [(-1234.5, '€'), (-1234.0, '$'), (0.12, None), (nan, None)]
    """
    if word in ("true", "false"):
        return float(word == "true"), None
    if match := _FORMATTED.fullmatch(unicodedata.normalize("NFKC", word).replace("\u2212", "-").replace("\u2019", "'")):
        sign, before, inner_sign, digits, exponent, after, last_sign = match.groups()
        for spelling in (digits, digits.translate(_SWAPPED))[:: 1 if mark == "." else -1]:
            if _WITH_POINT.fullmatch(spelling) and not (before and after):
                number = float(re.sub("[,' ]", "", spelling) + (exponent or "")) / (100 if after == "%" else 1)
                currency = before or (after if after != "%" else None)
                is_negative = not set(sign + inner_sign + last_sign).isdisjoint("-(")
                return -number if is_negative else number, currency and currency_of(currency)
    return np.nan, None


def _to_array(numbers: pl.Series) -> np.ndarray:
    """Convert several times quicker than `to_numpy` does on chunks with blanks. The result may be read-only."""
    return numbers.rechunk().fill_null(np.nan).to_numpy()


@kernel
def _any_huge(values: np.ndarray) -> bool:
    found = False
    for row in range(len(values)):
        found |= abs(values[row]) > LARGEST
    return found


@kernel
def _narrow(values: np.ndarray, narrow: np.ndarray) -> bool:
    is_inexact = False
    for row in range(len(values)):
        narrow[row] = values[row]
        is_inexact |= abs(narrow[row] - values[row]) > 0
    return not is_inexact


def narrowed(values: np.ndarray) -> np.ndarray:
    """Return the same values in half the memory, where that is exact."""
    narrow = np.empty(len(values), np.float32)
    return narrow if all(_narrow(read_only(part), narrow) for part in (values[:1000], values)) else values


def read_share(given: float | str) -> float:
    """Read "1%" or 0.01. Anything else is NaN."""
    try:
        return float(given[:-1]) / 100 if isinstance(given, str) and given.endswith("%") else float(given)
    except ValueError:
        return np.nan


def number(value: float) -> str:
    """Write a number for people, without an exponent unless it is absurdly large or small.

    >>> [number(value) for value in (12.5, 1234.5, 123456.7, 0.000012345)]
    ['12.5', '1,234.50', '123,457', '0.000012']
    """
    if 1000 <= abs(value) < 1e18:
        return f"{value:,.2f}".removesuffix(".00") if abs(value) < 1e5 else f"{value:,.0f}"
    return f"{value:.2f}".rstrip("0").rstrip(".") if 1 <= abs(value) < 1000 else significant(value, 2)


def significant(value: float, digits: int = 3) -> str:
    """Round a number to some significant digits.

    >>> [significant(value) for value in (0.33749, 10432.1, 0.00001234)]
    ['0.337', '10,400', '0.0000123']
    """
    text = f"{value:.{digits}g}"
    return f"{Decimal(text):,f}" if 1e-12 <= abs(value) < 1e12 else text


def in_full(value: float) -> str:
    """Write a number as a setting takes it, with up to 8 digits and no exponent."""
    return np.format_float_positional(value, 8, fractional=False, trim="-")


def share(part: float, whole: float = 1) -> str:
    """Write a percentage. Only none is 0%, and only all is 100%.

    >>> [share(part, 100_000) for part in (0, 3, 1234, 99_990)]
    ['0%', '<0.01%', '1.2%', '99.99%']
    """
    if not whole:
        return "-"
    rest = min(abs(part), abs(whole - part)) / abs(whole)
    if 1e-12 < rest < 0.00005:
        return "<0.01%" if part < whole / 2 else ">99.99%"
    decimals = 0 if rest <= 1e-12 else 2 if rest < 0.005 or part < 0.01 * whole else 1 if part < 0.1 * whole else 0
    return f"{part / whole:.{decimals}%}"
