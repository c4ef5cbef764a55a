"""One key's records within its windows, with the state of its sweeps, ready for the next record."""

from bisect import bisect_right, insort
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import HOUR
from askance.events.labels.log import LabelLog
from askance.features.history.frauds import EVENT, KINDS, MATURED_GOOD
from askance.features.history.label_records import Timeline
from askance.features.history.resuming import Sweeps

NOWHERE = np.empty(0)  # For features that nobody wants.
_MARK_EVERY = 256
_MARKS_LAST = HOUR


class _Mark(NamedTuple):
    """A mark is a state to go back to, so that a record which is a little late need not replay a busy key."""

    swept: int
    held: int
    last: int
    state: np.ndarray
    slots: np.ndarray


class Stream:
    """A record is a time and the sweeps' inputs: the bits of a float, or a token with NO_TIME for a blank."""

    __slots__ = ("dropped", "held", "last", "marks", "numbers", "records", "size", "slots", "state", "sweeps")

    def __init__(self, sweeps: Sweeps) -> None:
        self.sweeps = sweeps
        self.last = NO_TIME
        self.marks: tuple[_Mark, ...] = ()
        self.size = self.held = self.dropped = 0
        self.records = np.empty((2, sweeps.record_width), np.int64)
        self.state, self.slots = np.zeros(sweeps.state_size, np.int64), np.zeros((2, sweeps.slot_width), np.int64)
        self.numbers = {1 + place: {NO_TIME: -1} for place, (kind, _) in enumerate(sweeps.inputs) if kind == "codes"}

    def load(self, records: np.ndarray) -> Self:
        """Start from a key's whole past, in time order."""
        if count := len(records):
            self.records = np.empty((count, self.sweeps.record_width), np.int64)
            self.records[:, : records.shape[1]] = records
            for column, numbers in self.numbers.items():
                self.records[:, column] = [numbers.setdefault(t, len(numbers) - 1) for t in records[:, column].tolist()]
                self._make_slots(len(numbers))
            for size in range(count - _MARK_EVERY * (count >= 2 * _MARK_EVERY), count + 1, _MARK_EVERY):
                self._sweep(size, NOWHERE)
            self._make_capacity(1)
        return self

    def takes(self, time: int) -> bool:
        return time >= self.last or any(self.last - _MARKS_LAST <= mark.last <= time for mark in self.marks)

    def add(self, record: Sequence[int], row: np.ndarray) -> None:
        """Put the record's features in `row`. Its time must be one that the stream `takes`."""
        if self.size == len(self.records):
            self._make_capacity(1)
        if self.numbers:
            record = list(record)
            for column, numbers in self.numbers.items():
                record[column] = numbers.setdefault(record[column], len(numbers) - 1)
                self._make_slots(len(numbers))
        place = end = self.size
        if record[0] < self.last:
            self._go_back(record[0])
            place = self.size + int(self.records[self.size : end, 0].searchsorted(record[0], "right"))
            self.records[place + 1 : end + 1] = self.records[place:end]
        self.records[place, : len(record)] = record
        self._sweep(place + 1, row)
        if place < end:
            self._sweep(end + 1, NOWHERE)

    def fork(self) -> Self:
        """Return a copy on which to try a record that is not late. Its writes to `records` change no earlier state."""
        twin = object.__new__(type(self))
        for name in (*Stream.__slots__, *self.__slots__):
            setattr(twin, name, getattr(self, name))
        twin.state, twin.slots = self.state.copy(), self.slots.copy()
        twin.numbers = {column: numbers.copy() for column, numbers in self.numbers.items()}
        return twin

    def _sweep(self, size: int, row: np.ndarray) -> None:
        self.held = self.sweeps.run(self.records, self.size, size, self.state, self.slots, row)
        self.size, self.last = size, self.records.item(size - 1, 0)
        swept = self.dropped + size
        if swept - (self.marks[-1].swept if self.marks else 0) >= _MARK_EVERY:
            self.marks = (*self.marks[-1:], _Mark(swept, self.held, self.last, self.state.copy(), self.slots.copy()))

    def _go_back(self, time: int) -> None:
        self.marks = tuple(mark for mark in self.marks if mark.last <= time)
        mark = self.marks[-1]
        self.size = mark.swept - self.dropped
        self.state[:], self.slots[:] = mark.state, 0
        self.slots[: len(mark.slots)] = mark.slots

    def _make_capacity(self, more: int) -> None:
        """Reallocate the records without those that have left every window. Drop old marks, which hold on to them."""
        self.marks = tuple(mark for mark in self.marks if self.last - mark.last <= _MARKS_LAST)
        first = self.marks[0].swept - self.marks[0].held - self.dropped if self.marks else self.size - self.held
        kept = self.records[first : self.size]
        self.records = np.empty((len(kept) + len(kept) // 2 + more + 1, kept.shape[1]), np.int64)
        self.records[: len(kept)] = kept
        self.size, self.dropped = len(kept), self.dropped + first

    def _make_slots(self, count: int) -> None:
        if count > len(self.slots):
            self.slots = np.concatenate([self.slots, np.zeros((count, self.slots.shape[1]), np.int64)])


class LabelStream(Stream):
    """This stream has events, and between them the label records that have fallen due. A new label means a new one."""

    __slots__ = ("cursor", "delay", "due", "is_fork")

    def __init__(self, sweeps: Sweeps, delay: int, times: np.ndarray, labels: LabelLog) -> None:
        """Start from the `times` of the key's past events, in order, to which `labels` refer by place."""
        super().__init__(sweeps)
        self.delay = max(delay, 1)
        self.cursor = 0
        self.is_fork = False
        self.due: list[tuple[int, int, int]] = []  # When, the time of its event, and the record's value.
        if len(times):
            timeline = Timeline(times, np.arange(len(times)), labels, delay)
            known_at, values = timeline.times[timeline.order], timeline.values[timeline.order]
            past = int(known_at.searchsorted(times[-1], "right"))
            about = times[timeline.events[timeline.order[past:]]]
            self.due = list(zip(known_at[past:].tolist(), about.tolist(), values[past:].tolist(), strict=True))
            self._make_slots(int(values.max()) // KINDS + 1)
            self.load(np.column_stack([known_at[:past], values[:past]]))

    def takes(self, time: int) -> bool:
        return super().takes(time) and time + self.delay > self.last

    def add(self, record: Sequence[int], row: np.ndarray) -> None:
        time = record[0]
        due, start = self.due, self.cursor
        self.cursor = bisect_right(due, time, start, key=itemgetter(0))
        if time < self.last:
            super().add((time, EVENT), row)
        else:
            if self.size + self.cursor - start >= len(self.records):
                self._make_capacity(self.cursor - start)
            records, size = self.records, self.size
            for known_at, _, value in due[start : self.cursor]:
                records[size, 0], records[size, 1] = known_at, value
                size += 1
            records[size, 0], records[size, 1] = time, EVENT
            self._sweep(size + 1, row)
        if not self.is_fork:
            insort(due, (time + self.delay, time, MATURED_GOOD), self.cursor, key=itemgetter(0, 1))
            if 2 * self.cursor > len(due):
                del due[: self.cursor]
                self.cursor = 0

    def fork(self) -> Self:
        twin = super().fork()
        twin.is_fork = True
        return twin
