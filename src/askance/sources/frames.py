"""Rows that are already in memory."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError
from askance.sources.formats.records import from_records
from askance.sources.formats.sheet import Hints, Sheet
from askance.sources.formats.values import cell_text
from askance.sources.source import Source


@dataclass(frozen=True)
class Frame(Source):
    name: str
    frame: pl.DataFrame
    decimal: str | None = None  # The decimal mark of the file that its text came from.
    is_excerpt: bool = False

    @classmethod
    def open(cls, given: Any) -> list["Frame"]:
        return [cls("the frame", read_frame(given))]

    def read(self, hints: Hints) -> Sheet:
        return Sheet(self.name, self.frame, hints.decimal or self.decimal, is_excerpt=self.is_excerpt)

    def shape(self) -> tuple[int, int]:
        return self.frame.shape

    def split(self, most_rows: int) -> Iterator[Source]:
        for start in range(0, self.frame.height, most_rows):
            yield replace(self, name=f"{self.name} after row {start:,}", frame=self.frame[start : start + most_rows])


def read_frame(frame: Any) -> pl.DataFrame:
    """Convert a Polars, pandas or Arrow frame, or plain rows or columns, to a Polars frame."""
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if isinstance(frame, pl.DataFrame):
        return frame
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        if len(repeated := frame.columns[frame.columns.duplicated()]):
            raise AskanceError(f"The frame has two columns named '{repeated[0]}'. Rename one.")
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        return pl.DataFrame({str(name): _from_pandas(column) for name, column in frame.items()})
    if isinstance(frame, list):
        return from_records(frame, "The list")
    try:
        return pl.DataFrame(frame, strict=False, orient="row" if isinstance(frame, np.ndarray) else None)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise AskanceError(f"Cannot read a {type(frame).__name__} as a table. Give a path or a data frame.") from error


def _from_pandas(column: Any) -> pl.Series:
    own = getattr(getattr(column.dtype, "categories", None), "dtype", column.dtype)
    if column.dtype != object and type(own).__name__ not in ("PeriodDtype", "IntervalDtype"):
        with suppress(ImportError):  # Polars needs pyarrow for pandas' own types, such as its text.
            return pl.Series(column.reset_index(drop=True).rename(""), nan_to_null=True)
    cells = column.astype(object).where(column.notna(), None)
    return pl.Series([None if cell is None else cell_text(cell) for cell in cells], dtype=pl.String)
