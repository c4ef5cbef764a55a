"""Typed columns: numbers are float arrays, times are int64 nanoseconds, and text is dictionary-coded."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
import polars as pl

from askance.basics.kernels import kernel

NO_TIME = -(2**63)


@dataclass(frozen=True)
class Text:
    """`codes` point into the distinct `values`; -1 is missing."""

    codes: np.ndarray
    values: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Text":
        return Text(self.codes[rows], self.values)

    def map(self, rule: Callable[[str], str | None]) -> "Text":
        """Apply a rule to each distinct value, and merge those that become equal."""
        index: dict[str, int] = {}
        renumbered = [index.setdefault(new, len(index)) if (new := rule(old)) else -1 for old in self.values]
        return Text(self.spread(renumbered, -1, np.int32), list(index))

    def spread(self, per_value: Sequence[float] | np.ndarray, missing: float, dtype: type = np.float64) -> np.ndarray:
        """One result per distinct value, spread over the rows."""
        table: np.ndarray = np.empty(len(self.values) + 1, dtype)
        table[:-1], table[-1] = per_value, missing
        return table[self.codes]

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def value_series(self) -> pl.Series:
        """With a blank at the end, for code -1."""
        return pl.Series([*self.values, None], dtype=pl.String)

    def to_series(self) -> pl.Series:
        return self.value_series().gather(self.codes)


Column = Text | np.ndarray
Taken = TypeVar("Taken", bound=Column)


def kind_of(column: Column) -> Literal["text", "time", "number"]:
    if isinstance(column, Text):
        return "text"
    return "time" if column.dtype == np.int64 else "number"


def is_missing(column: Column) -> np.ndarray:
    if isinstance(column, Text):
        return column.codes < 0
    return column == NO_TIME if column.dtype == np.int64 else np.isnan(column)


def take_or_missing(column: Taken, rows: np.ndarray) -> Taken:
    """Row -1 is missing."""
    if isinstance(column, Text):
        return Text(np.append(column.codes, np.int32(-1))[rows], column.values)  # type: ignore[return-value]
    return np.append(column, np.array(NO_TIME if column.dtype == np.int64 else np.nan, column.dtype))[rows]


def concatenate(first: Column, second: Column) -> Column:
    if not isinstance(first, Text) or not isinstance(second, Text):
        return np.concatenate([first, second])
    index = {value: code for code, value in enumerate(first.values)}
    renumbered = [index.setdefault(value, len(index)) for value in second.values]
    return Text(np.concatenate([first.codes, second.spread(renumbered, -1, np.int32)]), list(index))


def number_text(number: float) -> str:
    """The one spelling of a number that serves as a code: 545.0 is `545`."""
    return str(int(number)) if float(number).is_integer() else repr(float(number))


def to_text(column: Column) -> Text:
    if isinstance(column, Text):
        return column
    codes, firsts = factorize(column)
    spell = str if kind_of(column) == "time" else number_text
    return Text(codes, [spell(value) for value in column[firsts].tolist()])


def joined_text(columns: Sequence[Column]) -> Text:
    """Several columns as one value per row, missing where any is."""
    texts = [to_text(column) for column in columns]
    if len(texts) == 1:
        return texts[0]
    codes = codes_of(texts)
    rows = np.empty(codes.max(initial=-1) + 2, np.int64)
    rows[codes] = np.arange(len(codes))
    parts = [[text.values[code] for code in text.codes[rows[:-1]].tolist()] for text in texts]
    return Text(codes, ["\x1f".join(combination) for combination in zip(*parts, strict=True)])


def header_form(name: str) -> str:
    """What is left of a column name without its case and separators."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def factorize(values: np.ndarray | pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Number the values by first appearance, -1 where missing. Returns the codes, and each code's first row."""
    if isinstance(values, pl.Series):
        missing = values.is_null().to_numpy()
    else:
        missing = is_missing(values)
        if values.dtype == np.int64 and not missing.all():
            present = values[~missing] if missing.any() else values
            low, high = int(present.min()), int(present.max())
            if high - low < 4 * len(values):  # A plain table then beats hashing.
                return _renumber(values, low, missing, high - low + 1)
    frame = pl.DataFrame({"value": values}).with_row_index("row")
    first_rows = frame.select(pl.col("row").first().over("value")).to_series().to_numpy()
    return _renumber(first_rows.astype(np.int64), 0, missing.copy(), len(values))


def codes_of(columns: Sequence[Column]) -> np.ndarray:
    """A code for each combination of values, -1 where any is missing."""
    codes = [column.codes if isinstance(column, Text) else factorize(column)[0] for column in columns]
    combined = codes[0]
    for more in codes[1:]:
        pairs = combined.astype(np.int64) * (int(more.max(initial=0)) + 1) + more
        pairs[(combined < 0) | (more < 0)] = NO_TIME
        combined = factorize(pairs)[0]
    return combined


@kernel
def _renumber(slots: np.ndarray, low: int, missing: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    code_at = np.zeros(size, np.int32)
    codes = np.empty(len(slots), np.int32)
    firsts = np.empty(min(size, len(slots)), np.int64)
    seen = 0
    for row in range(len(slots)):
        if missing[row]:
            codes[row] = -1
            continue
        slot = slots[row] - low
        if code_at[slot] == 0:
            firsts[seen] = row
            seen += 1
            code_at[slot] = seen
        codes[row] = code_at[slot] - 1
    return codes, firsts[:seen]
