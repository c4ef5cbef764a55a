"""Typed columns: numbers are float arrays, times are int64 nanoseconds, and text is dictionary-coded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl

from askance.basics.kernels import kernel, read_only

NO_TIME = -(2**63)
_FEW = 20_000


class Words(Sequence[str]):
    """These distinct strings stay in Polars, since millions of Python strings are slow and large."""

    def __init__(self, series: pl.Series) -> None:
        self.series = series

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, code: Any) -> Any:
        return self.series[int(code)]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.series[at : at + 4096].to_list() for at in range(0, len(self), 4096))


def as_values(distinct: pl.Series) -> Sequence[str]:
    return Words(distinct) if len(distinct) > _FEW else distinct.to_list()


@dataclass(frozen=True)
class Text:
    """`codes` point into the distinct `values`; -1 is missing."""

    codes: np.ndarray
    values: Sequence[str]

    @classmethod
    def of(cls, series: pl.Series) -> "Text":
        codes, firsts = factorize(series)
        return cls(codes, as_values(series.gather(firsts)))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Text":
        return Text(self.codes[rows], self.values)

    def map(self, rule: Callable[[str], str | None]) -> "Text":
        """Apply a rule to each distinct value, and merge those that become equal."""
        index: dict[str, int] = {}
        renumbered = [index.setdefault(new, len(index)) if (new := rule(old)) else -1 for old in self.values]
        return Text(self.spread(renumbered, -1, np.int32), list(index))

    def renamed(self, values: pl.Series) -> "Text":
        """Do what `map` does, given the new spelling of each distinct value."""
        merged = Text.of(values)
        return Text(self.spread(merged.codes, -1, np.int32), merged.values)

    def spread(self, per_value: Sequence[float] | np.ndarray, missing: float, dtype: type = np.float64) -> np.ndarray:
        """Spread one result per distinct value over the rows."""
        table: np.ndarray = np.empty(len(per_value) + 1, dtype)
        table[:-1], table[-1] = per_value, missing
        return table[self.codes]

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def value_series(self) -> pl.Series:
        """Return the distinct values with a blank at the end, for code -1."""
        known = self.values.series if isinstance(self.values, Words) else pl.Series(self.values, dtype=pl.String)
        return known.extend_constant(None, 1).alias("")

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
    """Take some rows of a column, with a missing value for row -1."""
    if isinstance(column, Text):
        return Text(np.append(column.codes, np.int32(-1))[rows], column.values)  # type: ignore[return-value]
    return np.append(column, np.array(NO_TIME if column.dtype == np.int64 else np.nan, column.dtype))[rows]


def in_new_order(column: Column, rows: np.ndarray) -> Column:
    """Take some rows, and number text as if they had come in this order. Ties then cannot depend on a file's order."""
    if not isinstance(column, Text):
        return column[rows]
    old = column.codes[rows]
    codes, firsts = factorize(np.where(old < 0, NO_TIME, old.astype(np.int64)))
    return Text(codes, as_values(column.value_series().gather(old[firsts])))


def concatenate(first: Column, second: Column) -> Column:
    if not isinstance(first, Text) or not isinstance(second, Text):
        return np.concatenate([first, second])
    if len(first.values) + len(second.values) > _FEW:
        codes = np.concatenate([first.codes, np.where(second.codes < 0, -1, second.codes + len(first.values))])
        return Text(codes, ()).renamed(pl.concat([first.value_series()[:-1], second.value_series()[:-1]]))
    index = {value: code for code, value in enumerate(first.values)}
    renumbered = [index.setdefault(value, len(index)) for value in second.values]
    return Text(np.concatenate([first.codes, second.spread(renumbered, -1, np.int32)]), list(index))


def number_text(number: float) -> str:
    """Return the one spelling of a number that serves as a code: 545.0 is `545`."""
    return str(int(number)) if float(number).is_integer() else repr(float(number))


def to_text(column: Column) -> Text:
    if isinstance(column, Text):
        return column
    codes, firsts = factorize(column)
    spell = str if kind_of(column) == "time" else number_text
    return Text(codes, [spell(value) for value in column[firsts].tolist()])


def joined_text(columns: Sequence[Column]) -> Text:
    """Join several columns into one value per row, which is missing where any of them is."""
    texts = [to_text(column) for column in columns]
    if len(texts) == 1:
        return texts[0]
    codes = codes_of(texts)
    rows = np.empty(codes.max(initial=-1) + 2, np.int64)
    rows[codes] = np.arange(len(codes))
    parts = [text[rows[:-1]].to_series() for text in texts]
    return Text(codes, Words(pl.select(pl.concat_str(parts, separator="\x1f")).to_series()))


def time_order(times: np.ndarray) -> np.ndarray:
    """Return the rows in time order. Ties stay in the order given."""
    if (times[1:] >= times[:-1]).all():
        return np.arange(len(times))
    if len(times) < 20_000:
        return np.argsort(times, kind="stable")
    order = pl.DataFrame({"time": times}).select(pl.arg_sort_by("time", maintain_order=True))  # Quicker than NumPy's.
    return order.to_series().to_numpy().astype(np.int64)


def factorize(values: np.ndarray | pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Number the values by first appearance, -1 where missing. Return the codes, and each code's first row."""
    if isinstance(values, pl.Series):
        return _factorize_series(values)
    missing = is_missing(values)
    if values.dtype != np.int64:
        return _renumber_by_hash((values.astype(np.float64) + 0.0).view(np.uint64), missing)  # Adding 0 mends -0.
    if not missing.all():
        high = int(values.max())
        low = int((np.where(missing, high, values) if missing.any() else values).min())
        if high - low < 4 * len(values):  # A plain table then beats hashing.
            return _renumber(read_only(values), low, missing, high - low + 1)
    return _renumber_by_hash(np.array(values).view(np.uint64), missing)


def _factorize_series(series: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Number the values by hash and check the result. Should two share a hash, another seed parts them."""
    missing = series.is_null().to_numpy(writable=True)
    chunks = [slice(start, start + 1_000_000) for start in range(0, len(series), 1_000_000)]
    for seed in count():
        codes, firsts = _renumber_by_hash(series.hash(seed).to_numpy(writable=True), missing)
        if len(firsts) + series.null_count() == len(series):
            break
        distinct = series.gather(firsts).extend_constant(None, 1)
        if all(distinct.gather(codes[chunk]).equals(series[chunk]) for chunk in chunks):
            break
    return codes, firsts


def codes_of(columns: Sequence[Column]) -> np.ndarray:
    """Return a code for each combination of values, or -1 where any is missing."""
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


@kernel
def _renumber_by_hash(bits: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the values by open addressing. The table grows with the distinct values, so a few stay in cache."""
    codes, firsts = np.empty(len(bits), np.int32), np.empty(len(bits), np.int64)
    known = np.empty(len(bits), np.uint64)
    table = np.zeros(1024, np.int32)
    row = seen = 0
    while row < len(bits):
        table = np.zeros(4 * len(table), np.int32)
        mask = np.uint64(len(table) - 1)
        for code in range(seen):
            slot = _mixed(known[code]) & mask
            while table[slot]:
                slot = (slot + np.uint64(1)) & mask
            table[slot] = code + 1
        while row < len(bits) and 3 * seen < len(table):
            codes[row] = -1
            if not missing[row]:
                slot = _mixed(bits[row]) & mask
                while table[slot] and known[table[slot] - 1] != bits[row]:
                    slot = (slot + np.uint64(1)) & mask
                if not table[slot]:
                    known[seen], firsts[seen] = bits[row], row
                    seen += 1
                    table[slot] = seen
                codes[row] = table[slot] - 1
            row += 1
    return codes, firsts[:seen]


@kernel
def _mixed(bits: np.uint64) -> np.uint64:
    product = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ (product >> np.uint64(32))
