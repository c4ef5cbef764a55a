"""In CSV, a leading apostrophe keeps a spreadsheet from running text as a formula. Reading takes it off again."""

from collections.abc import Callable

import polars as pl

_FORMULA = r"(\s*[=+@-]|[\t\r])"
_GUARDED = r"""^(?:`([^`]*)|="([^"]*)"|'([0-9][^']*))$"""
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"


def neutralised(frame: pl.DataFrame) -> pl.DataFrame:
    def change(text: pl.Series) -> pl.Series:
        runs = text.str.contains(f"^'*{_FORMULA}") & ~text.str.contains(_NUMBER)
        return ("'" + text).zip_with(runs.fill_null(False), text) if runs.any() else text

    return _with_text_changed(frame, change)


def as_before_neutralising(frame: pl.DataFrame) -> pl.DataFrame:
    def change(text: pl.Series) -> pl.Series:
        distinct = text.dtype.categories.to_series() if isinstance(text.dtype, pl.Categorical) else text
        head = text.head(100).drop_nulls().cast(pl.String)
        if head.str.contains(_GUARDED).sum() > 0.9 * len(head):  # Exports mark a whole column as text in this way.
            text = distinct = text.cast(pl.String).str.replace(_GUARDED, "${1}${2}${3}").replace("", None)
        if not distinct.str.starts_with("'").any():
            return text
        return text.cast(pl.String).str.replace(f"^'('*{_FORMULA})", "${1}")

    return _with_text_changed(frame, change, pl.Categorical)


def _with_text_changed(frame: pl.DataFrame, change: Callable[[pl.Series], pl.Series], *also: type) -> pl.DataFrame:
    headers = change(pl.Series(frame.columns, dtype=pl.String))
    columns = [change(column) if isinstance(column.dtype, (pl.String, *also)) else column for column in frame]
    return pl.DataFrame([column.alias(header) for column, header in zip(columns, headers, strict=True)])
