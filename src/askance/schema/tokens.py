"""How the values of a key keep their identity: tokens keep their letter case, and addresses have one spelling."""

import re

import numpy as np
import polars as pl

from askance.basics.errors import Finding
from askance.basics.text import is_text, sample_of
from askance.spec import ColumnType

_ADDRESS = r"(?i)^\s*(\d{1,3}(\.\d{1,3}){3}|\[?([0-9a-f]{1,4}(:[0-9a-f]{1,4}){7}|[0-9a-f:]*::[0-9a-f:.]*)\]?)\s*$"
_MIXED = r"^[^@ ]*[a-z][^@ ]*[A-Z][^@ ]*$"
_HEXADECIMAL = r"^(0x)?[0-9a-fA-F-]+$"  # Its case is at most a checksum.
_ROUNDED = r"^[1-9]([.,][0-9]{1,14})?[Ee]\+(1[0-9]|[2-4][0-9])$"  # How a spreadsheet saves a long number.


def text_type(series: pl.Series, is_key: bool = False) -> ColumnType:
    """Return how to read a column of codes. Only for a key is the whole column searched for twins."""
    if not is_text(series) or (sample := sample_of(series).unique()).is_empty():
        return "category"
    if sample.str.contains(_ADDRESS).sum() > len(sample) / 2:
        return "address"
    if not sample.str.contains("[A-Z]").any() or sample.str.contains(_HEXADECIMAL).all():
        return "category"
    return "key" if _has_random_case(sample) or (is_key and _has_twins(series)) else "category"


def _has_random_case(distinct: pl.Series) -> bool:
    """In random tokens both cases occur at the same places. In names, capitals keep to the start of a word."""
    if len(distinct) < 10 or distinct.str.contains(_MIXED).sum() < 0.4 * len(distinct):
        return False
    letters = np.array(distinct.str.tail(12).str.pad_start(12).to_list(), "U12").view(np.uint32).reshape(-1, 12)
    upper, lower = (((letters >= start) & (letters < start + 26)).mean(0) for start in (ord("A"), ord("a")))
    return bool((np.minimum(upper, lower) > 0.25 * (upper + lower) + 0.02).sum() >= 3)


def _has_twins(series: pl.Series) -> bool:
    """Tokens such as `a0Xb` and `a0xB` can be two customers. Names and emails that differ only in case are one."""
    distinct = series.unique().cast(pl.String).str.strip_chars().unique()
    twins = distinct.filter(distinct.str.to_lowercase().is_duplicated())
    return bool(twins.str.contains(_MIXED).any() and twins.str.contains("[0-9]").any())


def is_rounded(cell: object) -> bool:
    return type(cell) is str and "+" in cell and re.match(_ROUNDED, cell) is not None


def rounding(name: str, where: str, value: str) -> Finding:
    problem = f"'{name}' in {where} has values like '{value}': they were rounded, as by a spreadsheet"
    return Finding("rounded-values", f"{problem}, so different ones now look alike. Export the column again as text.")


def rounded_value(series: pl.Series, is_key: bool) -> str | None:
    """Return a value that shows a long code to have lost digits, in a spreadsheet or as a float."""
    sample = sample_of(series)
    if sample.dtype.is_float():
        exact = 2**24 if sample.dtype == pl.Float32 else 2**53
        return next((f"{value:.0f}" for value in sample.filter(sample.is_finite() & (sample.abs() > exact))), None)
    sample = sample.cast(pl.String)
    if len(short := sample.filter(sample.str.contains(_ROUNDED))):
        return str(short[0])
    long = sample.filter(sample.str.contains(r"^[1-9][0-9]{15,}$")).unique(maintain_order=True)
    is_cut = is_key and len(long) >= 10 and long.str.contains("^[0-9]{15}0+$").all()  # Spreadsheets keep 15 digits.
    return str(long[0]) if is_cut else None
