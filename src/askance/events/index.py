"""The model's own history, indexed for lookups of one event at a time."""

import hashlib
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from askance.basics.background import giving_way
from askance.basics.columns import NO_TIME, Column, Text, Words, is_missing, time_order
from askance.basics.matching import finder, places_finder, rows_by_key
from askance.events.history import History
from askance.events.identity import Identity
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.log import Events
from askance.events.strays import without_strays
from askance.schema.cells import Cell, cell_of, is_blank, one_row
from askance.spec import Schema

Tokens = tuple[int, ...]
# The event's arrival, when the label is known, and whether it is fraud. For an entity, -1 says that nobody knows.
POSTED_LABEL = struct.Struct("3q")
HASHED = 1 << 62  # Tokens from here on are hashes.
_NO_ROWS = np.empty(0, np.int64)
_FLOAT, _INTEGER = struct.Struct("d"), struct.Struct("q")


def bits(number: float) -> int:
    return _INTEGER.unpack(_FLOAT.pack(number))[0]


def posted_labels(posted: bytes) -> LabelLog:
    arrivals, known_at, is_fraud = np.frombuffer(posted, np.int64).reshape(-1, 3).T
    return LabelLog(arrivals, known_at, is_fraud > 0)


def text_tokeniser(values: Sequence[str]) -> Callable[[str | None], int]:
    """Return a function from text to its place among the values. Other text gets a hash above all places."""
    find = finder(values)

    def token(text: str | None) -> int:
        if text is None:
            return NO_TIME
        if (code := find(text)) is not None:
            return code
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 2 | HASHED

    return token


def _tokens(column: Column) -> np.ndarray:
    if isinstance(column, Text):
        return np.where(column.codes < 0, NO_TIME, column.codes.astype(np.int64))
    if column.dtype == np.int64:
        return column
    return np.where(is_missing(column), NO_TIME, (column.astype(float) + 0.0).view(np.int64))


class HistoryIndex:
    """A token is a whole number that stands for a value, with NO_TIME for a blank.

    An event's `arrival` is its position in the live log or, below 0, its place counted from the end of this history.
    """

    def __init__(self, history: History, schema: Schema) -> None:
        self.schema = schema
        self.history = history
        self.table = history.table(schema)
        self.identity = Identity.of(schema, history.logged)
        self.times = history.times
        self.size = len(self.times)
        self.order = time_order(self.times)
        self.end = int(self.times.max(initial=NO_TIME))
        self.usual_end = int(without_strays(self.times).max(initial=NO_TIME))
        self.rows_of_id: Callable = (lambda _: []) if (ids := history.ids) is None else places_finder(Words(ids))
        self.events = Events(self.table, self.times, ids=ids)
        self.tokens = cache(lambda name: _tokens(self.table[name]))
        self.tokeniser = cache(self._tokeniser)
        self._sorted_times = self.times[self.order]
        self._labels = history.labels[np.argsort(history.labels.events, kind="stable")]
        self._is_labelled = np.bincount(history.labels.events, minlength=self.size) > 0

    def cells(self, row: int) -> dict[str, Cell]:
        return {name: cell_of(column, row) for name, column in self.table.columns.items()}

    def matches(self, id: str, cells: Mapping[str, Cell], time: int) -> Sequence[int]:
        """List the rows that pass the identity's tests for one event, in order."""
        if self.identity.by_id:
            rows = self.rows_of_id(id)
        else:
            rows = self.order[slice(*self._sorted_times.searchsorted([time, time + 1]))] if time <= self.end else []
        for test in self.identity.tests if len(rows) else ():
            event = one_row(cells, self.schema.stored(test), self.schema)
            found = np.asarray(rows)
            for name in test:
                found = found[self.tokens(name)[found] == self.tokeniser(name)(cell_of(event[name], 0))]
            if len(found):
                return found.tolist()
        return []

    def contradicts(self, id: str, cells: Mapping[str, Cell], time: int) -> bool:
        """Say whether the event repeats one of these by its id, but with another value in a column that both have."""
        if not self.identity.by_id or not (rows := self.matches(id, cells, time)):
            return False
        pairs = ((kept, cells[name]) for name, kept in self.cells(rows[0]).items())
        narrow = (
            np.array(pair, np.float32) if isinstance(pair[0], float) else pair
            for pair in pairs
            if not any(map(is_blank, pair))
        )
        return any(kept != sent for kept, sent in narrow)  # A file's numbers may have been stored narrowly.

    def labels_of(self, arrivals: np.ndarray, posted: bytes) -> LabelLog:
        """Return the stored and the `posted` label records of some events, which they name by arrival."""
        rows = arrivals[arrivals < 0] + self.size
        rows = rows[self._is_labelled[rows]]
        if not posted and not len(rows):
            return NO_LABELS
        starts, stops = (self._labels.events.searchsorted(rows, side) for side in ("left", "right"))
        counts = stops - starts
        known = self._labels[np.arange(counts.sum()) + np.repeat(stops - counts.cumsum(), counts)]
        known = replace(known, events=known.events - self.size)
        return known + (log := posted_labels(posted))[np.isin(log.events, arrivals)] if posted else known

    def labels_among(self, arrivals: np.ndarray, posted: bytes) -> LabelLog:
        """Return the same records, numbered by their events' places in `arrivals`."""
        log, order = self.labels_of(arrivals, posted), np.argsort(arrivals)
        return replace(log, events=order[np.searchsorted(arrivals, log.events, sorter=order)])

    def tokens_in(self, events: Events, name: str) -> np.ndarray:
        """Return the tokens of a column of other events."""
        if (_tokens, name) not in events.cache:
            column = events.table[name]
            if isinstance(column, Text):
                column = column.spread(list(map(self.tokeniser(name), giving_way(column.values))), NO_TIME, np.int64)
            events.cache[_tokens, name] = _tokens(column)
        return events.cache[_tokens, name]

    def _tokeniser(self, name: str) -> Callable[[Cell], int]:
        """Return a function from a cell to its token."""
        column = self.table[name]
        if not isinstance(column, Text):
            return lambda cell: NO_TIME if is_blank(cell) else bits(cell + 0.0) if isinstance(cell, float) else cell
        return text_tokeniser(column.values)

    def row_finder(self, name: str) -> Callable[[str], np.ndarray]:
        """Return a lookup of the rows that hold a value of one column, in time order."""
        text = self.table.text((name,))
        find = finder(text.values)
        rows, bounds = rows_by_key(text.codes, self.order, len(text.values))
        return lambda value: rows[:0] if (code := find(value)) is None else rows[bounds[code] : bounds[code + 1]]

    def index(self, by: tuple[str, ...], busy: int) -> tuple[Callable[[Tokens], np.ndarray], dict[Tokens, int]]:
        """Return a function from a key's tokens to its rows, in time order, and the sizes of the `busy` keys."""
        rows = self.order[self._sorted_times != NO_TIME]
        rows = rows[np.lexsort([self.tokens(name)[rows] for name in reversed(by)])]
        columns = [self.tokens(name)[rows] for name in by]

        def rows_of(key: Tokens) -> np.ndarray:
            start, stop = 0, len(rows)
            for column, token in zip(columns, key, strict=True):
                part = column[start:stop]
                first = part.searchsorted(token)
                if first == len(part) or part.item(first) != token:
                    return _NO_ROWS
                start, stop = start + first, start + part.searchsorted(token, "right")
            return rows[start:stop]

        keys = {tuple(column.item(at) for column in columns) for at in range(0, len(rows), busy)}
        return rows_of, {key: size for key in keys if NO_TIME not in key and (size := len(rows_of(key))) >= busy}
