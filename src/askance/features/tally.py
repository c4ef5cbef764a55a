"""Counts and totals per value, kept by block so that a row can be shown only the blocks before its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from askance.basics.columns import Text, Words
from askance.tables.joins import match_rows


@dataclass(frozen=True)
class Tally:
    """One entry per value and block that has any rows, in that order. Missing is a value too: the first."""

    values: Sequence[str]
    blocks: int
    slots: np.ndarray  # (code + 1) * blocks + block
    sums: np.ndarray  # Count and total, running on over a value's blocks.

    @classmethod
    def of(cls, key: Text, blocks: int, block: np.ndarray, counts: np.ndarray, totals: np.ndarray) -> "Tally":
        slots = (key.codes.astype(np.int64) + 1) * blocks + block
        size = (len(key.values) + 1) * blocks
        sums = np.stack([np.bincount(slots, weights, size) for weights in (counts, totals)], axis=1)
        used = np.flatnonzero(sums.any(axis=1))
        return cls(key.values, blocks, used, sums.reshape(-1, blocks, 2).cumsum(axis=1).reshape(-1, 2)[used])

    def before(self, key: Text, block: np.ndarray) -> np.ndarray:
        """Each row's count and total over the blocks before `block`. An unseen value has none."""
        codes = key.codes
        if key.values is not self.values:
            codes = key.spread(self._places(key), -1, np.int64)
        first = (codes.astype(np.int64) + 1) * self.blocks
        if not len(self.slots):
            return np.zeros((len(codes), 2))
        entry = np.searchsorted(self.slots, first + block) - 1
        return np.where(((entry >= 0) & (self.slots[entry] >= first))[:, None], self.sums[entry], 0)

    @cached_property
    def overall(self) -> np.ndarray:
        """The count and total of all values before each block, and after the last."""
        added = np.diff(self.sums, axis=0, prepend=0)
        starts = np.diff(self.slots // self.blocks, prepend=-1) != 0
        added[starts] = self.sums[starts]
        return np.stack(
            [np.bincount(self.slots % self.blocks + 1, part, self.blocks + 1) for part in added.T], 1
        ).cumsum(0)

    def _places(self, key: Text) -> Sequence[int] | np.ndarray:
        if not isinstance(key.values, Words):
            return [self._index.get(value, len(self.values)) for value in key.values]
        places = match_rows([key.values.series], [Text(key.codes, self.values).value_series()])
        return np.where(places < 0, len(self.values), places)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self.values)}

    def to_frame(self) -> pl.DataFrame:
        values = Text((self.slots // self.blocks - 1).astype(np.int32), self.values).to_series()
        block = (self.slots % self.blocks).astype(np.int32)
        return pl.DataFrame({"value": values, "block": block, "count": self.sums[:, 0], "total": self.sums[:, 1]})

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, blocks: int) -> "Tally":
        key = Text.of(frame["value"])
        slots = (key.codes.astype(np.int64) + 1) * blocks + frame["block"].to_numpy()
        return cls(key.values, blocks, slots, frame.select("count", "total").to_numpy())
