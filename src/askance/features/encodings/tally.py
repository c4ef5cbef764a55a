"""Counts and totals per value, kept by block so that a row can be shown only the blocks before its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from askance.basics.columns import Text
from askance.basics.kernels import kernel
from askance.basics.matching import match_rows


@dataclass(frozen=True)
class Tally:
    """A tally has an entry per value and block that has any rows, in that order. Missing is the first value."""

    values: Sequence[str]
    blocks: int
    slots: np.ndarray  # (code + 1) * blocks + block
    sums: np.ndarray  # Count and total, running on over a value's blocks.

    @classmethod
    def of(cls, key: Text, blocks: int, block: np.ndarray, counts: np.ndarray, totals: np.ndarray) -> "Tally":
        numbers = (np.asarray(part, np.float64) for part in (counts, totals))
        return cls(key.values, blocks, *_add_up(key.codes, len(key.values), blocks, block.astype(np.int64), *numbers))

    def before(self, key: Text, block: np.ndarray) -> np.ndarray:
        """Return each row's count and total over the blocks before `block`. An unseen value has none."""
        codes = key.codes if key.values is self.values else key.spread(self._places(key), -1, np.int32)
        return _look_up(codes, block.astype(np.int64), self._starts, self.slots, self.sums, self.blocks)

    @cached_property
    def _starts(self) -> np.ndarray:
        """Return where the entries begin for missing, for each value and for an unseen one, and where they end."""
        return np.r_[0, np.bincount(self.slots // self.blocks, minlength=len(self.values) + 2).cumsum()]

    @cached_property
    def overall(self) -> np.ndarray:
        """Return the count and total of all values before each block, and after the last."""
        return _by_block(self._starts, self.slots, self.sums, self.blocks).cumsum(0)

    def _places(self, key: Text) -> Sequence[int] | np.ndarray:
        if len(key.values) < 500:
            return [self._index.get(value, len(self.values)) for value in key.values]
        places = match_rows([key.value_series()[:-1]], [Text(key.codes, self.values).value_series()])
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
        return cls(key.values, blocks, slots, frame.select("count", "total").to_numpy(order="c", writable=True))


@kernel
def _add_up(
    codes: np.ndarray, values: int, blocks: int, block: np.ndarray, counts: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sums = np.zeros(((values + 1) * blocks, 2))
    for row in range(len(codes)):
        slot = (codes[row] + 1) * blocks + block[row]
        sums[slot, 0] += counts[row]
        sums[slot, 1] += totals[row]
    slots = np.empty(min(len(codes), len(sums)), np.int64)
    used = 0
    for first in range(0, len(sums), blocks):
        count = total = 0.0
        for slot in range(first, first + blocks):
            if sums[slot, 0] or sums[slot, 1]:
                count, total = count + sums[slot, 0], total + sums[slot, 1]
                slots[used], sums[used, 0], sums[used, 1] = slot, count, total
                used += 1
    return slots[:used].copy(), sums[:used].copy()


@kernel
def _look_up(
    codes: np.ndarray, block: np.ndarray, starts: np.ndarray, slots: np.ndarray, sums: np.ndarray, blocks: int
) -> np.ndarray:
    out = np.zeros((len(codes), 2))
    for row in range(len(codes)):
        value = codes[row] + 1
        entry = starts[value + 1] - 1
        while entry >= starts[value] and slots[entry] >= value * blocks + block[row]:
            entry -= 1
        if entry >= starts[value]:
            out[row, 0], out[row, 1] = sums[entry, 0], sums[entry, 1]
    return out


@kernel
def _by_block(starts: np.ndarray, slots: np.ndarray, sums: np.ndarray, blocks: int) -> np.ndarray:
    added = np.zeros((blocks + 1, 2))
    for value in range(len(starts) - 1):
        for entry in range(starts[value], starts[value + 1]):
            for part in range(2):
                earlier = sums[entry - 1, part] if entry > starts[value] else 0.0
                added[slots[entry] - value * blocks + 1, part] += sums[entry, part] - earlier
    return added
