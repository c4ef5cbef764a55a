"""The model's own history, indexed for one question at a time."""

import hashlib
import struct
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from askance.basics.columns import NO_TIME, Text, Words, is_missing, time_order
from askance.basics.matching import finder
from askance.events.history import History
from askance.live.reader import Event
from askance.schema.cells import Cell, cell_of, is_blank
from askance.spec.spec import Spec

_NO_ROWS = np.empty(0, np.int64)
_FLOAT, _INTEGER = struct.Struct("d"), struct.Struct("q")


def bits(number: float) -> int:
    return _INTEGER.unpack(_FLOAT.pack(number))[0]


class HistoryIndex:
    """A token is a whole number that stands for a value, with NO_TIME for a blank."""

    def __init__(self, history: History, spec: Spec) -> None:
        self.spec, self.history, self.table = spec, history, history.table(spec)
        self.times, self.size = history.times, len(history.times)
        self.order = time_order(self.times)
        self._sorted_times, self.end = self.times[self.order], int(self.times.max(initial=NO_TIME))
        self.row_of_id = (lambda _: None) if (ids := history.ids) is None else finder(Words(ids))
        self.tokens, self.tokeniser = cache(self._tokens), cache(self._tokeniser)

    def cells(self, row: int) -> dict[str, Cell]:
        return {name: cell_of(column, row) for name, column in self.table.columns.items()}

    def row_of(self, event: Event) -> int | None:
        """The row that the event repeats, by the rules of batch scoring."""
        spec = self.spec
        if spec.id:
            if (row := self.row_of_id(event.id)) is None or (not spec.entity and self.times.item(row) == event.time):
                return row
            owners = [spec.entity] if spec.entity else [part for key in spec.key_columns() for part in key]
            return row if owners and self._agrees(row, event, owners) else None
        if event.time > self.end or not (spec.time or spec.entity):
            return None
        rows = self.order[slice(*self._sorted_times.searchsorted([event.time, event.time + 1]))]
        for name in self.table.columns:
            rows = rows[self.tokens(name)[rows] == self.tokeniser(name)(event.cells[name])]
        return int(rows[0]) if len(rows) else None

    def _agrees(self, row: int, event: Event, names: list[str]) -> bool:
        names = [name for name in names if name in self.table.columns]
        return all(self.tokens(name)[row] == self.tokeniser(name)(event.cells[name]) for name in names)

    def _tokens(self, name: str) -> np.ndarray:
        column = self.table[name]
        if isinstance(column, Text):
            return np.where(column.codes < 0, NO_TIME, column.codes.astype(np.int64))
        return (
            column
            if column.dtype == np.int64
            else np.where(is_missing(column), NO_TIME, (column.astype(float) + 0.0).view(np.int64))
        )

    def _tokeniser(self, name: str) -> Callable[[Cell], int]:
        """Text that the history lacks gets a hash, above all codes."""
        column = self.table[name]
        if not isinstance(column, Text):
            return lambda cell: NO_TIME if is_blank(cell) else bits(cell + 0.0) if isinstance(cell, float) else cell
        find = finder(column.values)

        def token(text: str | None) -> int:
            if text is None:
                return NO_TIME
            if (code := find(text)) is not None:
                return code
            return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 2 | 1 << 62

        return token

    @cached_property
    def is_labelled(self) -> np.ndarray:
        return np.bincount(self.history.labels.events, minlength=self.size) > 0

    def index(self, by: tuple[str, ...]) -> Callable[[tuple[int, ...]], np.ndarray]:
        """From a key's tokens to its rows, in time order."""
        rows = self.order[self._sorted_times != NO_TIME]
        rows = rows[np.lexsort([self.tokens(name)[rows] for name in reversed(by)])]
        columns = [self.tokens(name)[rows] for name in by]

        def rows_of(key: tuple[int, ...]) -> np.ndarray:
            start, stop = 0, len(rows)
            for column, token in zip(columns, key, strict=True):
                part = column[start:stop]
                first = part.searchsorted(token)
                if first == len(part) or part.item(first) != token:
                    return _NO_ROWS
                start, stop = start + first, start + part.searchsorted(token, "right")
            return rows[start:stop]

        return rows_of
