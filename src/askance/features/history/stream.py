"""One key's records within its windows, with the state of its sweeps, ready for the next record.

A late record goes back to an earlier state, and the records after it are swept again only when they are next needed. So
its cost follows how many records it overtakes, and not how long the key's past is.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askance.basics.columns import NO_TIME
from askance.features.history.resuming import Sweeps

NOWHERE = np.empty(0)  # For features that nobody wants.
_MARK_EVERY = 256
_FIRST_MARK = 512  # A shorter past is as quick to sweep again.


class _Mark(NamedTuple):
    """A mark is a state to go back to. Marks lie further apart the older they are."""

    swept: int  # Counted from the key's first record.
    held: int
    time: int
    state: np.ndarray


class Stream:
    """A record is a time, the sweeps' inputs and an arrival. An input is a float's bits, or a token."""

    __slots__ = ("dropped", "held", "last", "marks", "numbers", "records", "size", "slots", "state", "sweeps", "swept")

    def __init__(self, sweeps: Sweeps, records: np.ndarray) -> None:
        """Start from a key's whole past, in time order."""
        self.sweeps = sweeps
        self.marks: list[_Mark] = []
        self.size = len(records)
        self.swept = self.held = self.dropped = 0
        self.last = records.item(-1, 0) if self.size else NO_TIME
        self.records = np.empty((self.size + self.size // 8 + 2, sweeps.record_width), np.int64)
        self.records[: self.size, : records.shape[1]] = records
        self.state, self.slots = np.zeros(sweeps.state_size, np.int64), np.zeros((2, sweeps.slot_width), np.int64)
        self.numbers: dict[int, dict[int, int]] = {}
        for column in sweeps.code_columns:
            numbers = self.numbers[column] = {NO_TIME: -1}
            for start in range(0, self.size, 5000):  # Other threads get a turn in between.
                part = self.records[start : min(start + 5000, self.size), column]
                part[:] = [numbers.setdefault(token, len(numbers) - 1) for token in part.tolist()]
            self._make_slots(len(numbers))

    def reaches(self, time: int) -> bool:
        """Say whether the stream still holds what a record of this time needs."""
        if not self.dropped:
            return True
        return time > (self.marks[0].time if self.marks else self.records.item(self.swept - 1, 0))

    def add(self, record: Sequence[int], row: np.ndarray) -> None:
        """Insert a record whose time the stream `reaches`, or that is not late, and put its features in `row`."""
        place = size = self.size
        if record[0] < self.last:
            place = bisect_right(self.records[:, 0], record[0], 0, size)
            self._go_back(place)
            self.records[place + 1 : size + 1] = self.records[place:size]
        else:
            self.last = record[0]
        self.records[place, : len(record)] = self._numbered(record) if self.numbers else record
        self.size += 1
        self.sweep(place + 1, row)
        if self.size == len(self.records):  # There is always room for one more.
            self.trim()

    def look(self, record: Sequence[int], row: np.ndarray) -> None:
        """Put in `row` the features that a record has at its time and arrival, and keep nothing of it."""
        times, arrivals = self.records[:, 0], self.records[:, len(record) - 1]
        first, end = bisect_left(times, record[0], 0, self.size), bisect_right(times, record[0], 0, self.size)
        place = bisect_left(arrivals, record[-1], first, end)
        self._go_back(place)
        self.sweep(place)
        state, displaced = self.state.copy(), self.records[place].copy()
        self.records[place, : len(record)] = self._numbered(record)
        self.sweeps.run(self.records, place, place + 1, self.state, self.slots, row)
        self.sweeps.undo(self.records, self.slots, (place + 1, self.state), (place, state))
        self.state, self.records[place] = state, displaced

    def sweep(self, size: int, row: np.ndarray = NOWHERE) -> None:
        """Sweep on up to this many records, and leave marks along the way."""
        while self.swept < size:
            stop = size if size - self.swept < 2 * _MARK_EVERY else (size + self.swept) // 2
            self.held = self.sweeps.run(self.records, self.swept, stop, self.state, self.slots, row)
            self.swept = stop
            if self.dropped + stop >= (self.marks[-1].swept + _MARK_EVERY if self.marks else _FIRST_MARK):
                self._mark()

    def trim(self) -> None:
        """Reallocate the records without those that neither a window nor a late record within the horizon needs."""
        marks = self.marks
        while len(marks) > 2 and marks[1].time < marks[-2].time - self.sweeps.horizon:
            del marks[0]
        swept, held = (marks[0].swept - self.dropped, marks[0].held) if marks else (self.swept, self.held)
        first = max(swept - max(held, 1), 0) if marks or self.swept == self.size else 0
        size = self.size - first
        if self.size == len(self.records) or first > size + _MARK_EVERY // 8:
            records = np.empty((size + size // 2 + 2, self.records.shape[1]), np.int64)
            records[:size] = self.records[first : self.size]
            self.records, self.size, self.swept, self.dropped = records, size, self.swept - first, self.dropped + first

    def _mark(self) -> None:
        marks, end = self.marks, self.dropped + self.swept
        marks.append(_Mark(end, self.held, self.records.item(self.swept - 1, 0), self.state.copy()))
        for at in range(len(marks) - 2, 0, -1):
            if marks[at + 1].swept - marks[at - 1].swept <= end - marks[at + 1].swept:
                del marks[at]

    def _go_back(self, place: int) -> None:
        """Return to a state from before the record at this place."""
        if place >= self.swept:
            return
        while self.marks and self.marks[-1].swept - self.dropped > place:
            self.marks.pop()
        swept, held, _, state = self.marks[-1] if self.marks else _Mark(0, 0, NO_TIME, np.zeros_like(self.state))
        self.sweeps.undo(self.records, self.slots, (self.swept, self.state), (swept - self.dropped, state))
        self.swept, self.held, self.state = swept - self.dropped, held, state.copy()

    def _numbered(self, record: Sequence[int]) -> list[int]:
        record = list(record)
        for column, numbers in self.numbers.items():
            record[column] = numbers.setdefault(record[column], len(numbers) - 1)
            self._make_slots(len(numbers))
        return record

    def _make_slots(self, count: int) -> None:
        if count > len(self.slots):
            self.slots = np.concatenate([self.slots, np.zeros((count, self.slots.shape[1]), np.int64)])
