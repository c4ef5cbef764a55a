"""Each node's transfers and fraud reports, as lists in time order. Batch and live build and read the same arrays.

A transfer is a row of five int64: its time, its arrival, its sender, its receiver and the bits of its amount. Node 0
stands for a blank, and its lists stay empty. A fraud report is a transfer of 1, and its withdrawal one of -1, so that
the running total of a list of reports is the number of frauds that stood at that time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from askance.basics.columns import NO_TIME, Text, concatenate, time_order
from askance.basics.kernels import kernel
from askance.events.labels.log import LabelLog
from askance.expressions.table import Table

TIME, ARRIVAL, PARTNER = range(3)  # The fields of a record.
AMOUNT, TOTAL, ROUNDING = range(3)  # Its money. The running total is the sum of two floats, so no outlier spoils it.
START, END, LIMIT = range(3)  # A list's span of the records, and where its room ends.
SENT, RECEIVED, REPORTS, LISTS = 0, 1, 2, 4  # A node's lists. Those of reports follow in the same order.
Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # The spans, the records and their money.


@dataclass(frozen=True)
class Ends:
    """Ends say which keys a graph connects. Those of two populations, such as cards and devices, share no node."""

    keys: tuple[tuple[str, ...], tuple[str, ...]]
    is_one_population: bool
    amount: str | None = None


@dataclass(frozen=True)
class Nodes:
    """Nodes number the values at both ends. A side's value has the node of its code plus that side's offset."""

    sides: tuple[Text, Text]
    offsets: tuple[int, int]
    listed: np.ndarray  # The nodes of the entities that were named beside the events.

    @classmethod
    def of(cls, table: Table, ends: Ends, names: Sequence[str] = ()) -> "Nodes":
        first, second = map(table.text, ends.keys)
        if not ends.is_one_population:
            return cls((first, second), (1, len(first.values) + 2), np.empty(0, np.int64))
        named = Text(np.arange(len(names), dtype=np.int32), names)
        merged = cast(Text, concatenate(concatenate(first, second), named))
        sides = merged[: table.rows], merged[table.rows : 2 * table.rows]
        return cls(sides, (1, 1), merged.codes[2 * table.rows :].astype(np.int64) + 1)

    def __len__(self) -> int:
        return self.offsets[1] + len(self.sides[1].values)

    def of_events(self) -> list[np.ndarray]:
        pairs = zip(self.sides, self.offsets, strict=True)
        return [np.where(side.codes < 0, 0, side.codes + offset) for side, offset in pairs]


def transfers_of(
    times: np.ndarray, arrivals: np.ndarray, nodes: list[np.ndarray], table: Table, ends: Ends
) -> np.ndarray:
    amounts = table.numbers(ends.amount) if ends.amount else np.full(len(times), np.nan)
    transfers = np.column_stack([times, arrivals, *nodes, np.ascontiguousarray(amounts).view(np.int64)])
    transfers[times == NO_TIME, 2:4] = 0
    return transfers


def reports_of(transfers: np.ndarray, labels: LabelLog) -> np.ndarray:
    """Return the reports and withdrawals about some transfers. One is known to every event of its own instant."""
    changes = labels.changes()
    reports = transfers[changes.events]
    reports[:, TIME], reports[:, ARRIVAL] = changes.known_at, NO_TIME
    reports[:, 4] = np.where(changes.is_fraud, 1.0, -1.0).view(np.int64)
    return reports


class Network:
    def __init__(self, nodes: int, transfers: np.ndarray, reports: np.ndarray, grows: bool = False) -> None:
        """A network that `grows` keeps room to spare, which costs no memory until it is used."""
        ends = [rows[:, 2 + side] for rows in (transfers, reports) for side in (SENT, RECEIVED)]
        sizes = np.column_stack([np.bincount(each, minlength=nodes) for each in ends])
        sizes[0] = 0
        sizes = (sizes + sizes // 8 * grows).ravel()
        limits = sizes.cumsum()
        self.spans = np.column_stack([limits - sizes, limits - sizes, limits])
        self._used = int(limits[-1])
        self.records = np.empty((self._used * (1 + grows), 3), np.int64)
        self.money = np.empty(self.records.shape)
        for rows, first in ((transfers, SENT), (reports, REPORTS)):
            _insert(self.arrays, rows, time_order(rows[:, TIME]), first)

    @property
    def arrays(self) -> Arrays:
        return self.spans, self.records, self.money

    @property
    def nodes(self) -> int:
        return len(self.spans) // LISTS

    def has_transfers(self, node: int) -> bool:
        own = self.spans[LISTS * node : LISTS * node + REPORTS]
        return bool((own[:, START] < own[:, END]).any())

    def make_room_for(self, node: int) -> None:
        if node >= self.nodes:
            self.spans = _grown(self.spans, LISTS * (node + node // 4 + 16))

    def add(self, transfer: np.ndarray, first: int = SENT) -> None:
        """Add one transfer, however late. With `first` set to REPORTS, it is a report."""
        for side, node in enumerate(transfer[2:4].tolist()):
            start, end, limit = self.spans[own := LISTS * node + first + side].tolist()
            if node and end == limit:
                self._move(own, start, end)
        _insert(self.arrays, transfer[None], np.zeros(1, np.int64), first)

    def remove(self, transfer: np.ndarray) -> None:
        for side, node in enumerate(transfer[2:4].tolist()):
            if node:
                _remove(self.arrays, LISTS * node + side, transfer.item(ARRIVAL))

    def _move(self, own: int, start: int, end: int) -> None:
        """Move a full list to where it has twice the room."""
        place, size = self._used, end - start
        self._used += 2 * size + 2
        if self._used > len(self.records):
            self.records, self.money = (_grown(each, 2 * self._used) for each in (self.records, self.money))
        for each in (self.records, self.money):
            each[place : place + size] = each[start:end]
        self.spans[own] = place, place + size, self._used


def _grown(array: np.ndarray, rows: int) -> np.ndarray:
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _insert(arrays: Arrays, transfers: np.ndarray, order: np.ndarray, first: int) -> None:
    spans, records, money = arrays
    amounts = transfers.view(np.float64)
    for row in order:
        time, arrival = transfers[row, TIME], transfers[row, ARRIVAL]
        for side in range(2):
            node = transfers[row, 2 + side]
            if not node:
                continue
            own = LISTS * node + first + side
            start, place = spans[own, START], spans[own, END]
            while place > start and (records[place - 1, TIME], records[place - 1, ARRIVAL]) > (time, arrival):
                for field in range(3):
                    records[place, field], money[place, field] = records[place - 1, field], money[place - 1, field]
                place -= 1
            records[place, TIME], records[place, ARRIVAL] = time, arrival
            records[place, PARTNER], money[place, AMOUNT] = transfers[row, 3 - side], amounts[row, 4]
            spans[own, END] += 1
            _add_up(money, start, place, spans[own, END])


@kernel
def _remove(arrays: Arrays, own: int, arrival: int) -> None:
    spans, records, money = arrays
    place = end = spans[own, END] - 1
    while records[place, ARRIVAL] != arrival:
        place -= 1
    for later in range(place, end):
        for field in range(3):
            records[later, field], money[later, field] = records[later + 1, field], money[later + 1, field]
    spans[own, END] = end
    _add_up(money, spans[own, START], place, end)


@kernel
def _add_up(money: np.ndarray, start: int, first: int, end: int) -> None:
    """Bring a list's running totals up to date from one place on. A blank amount adds nothing."""
    total = money[first - 1, TOTAL] if first > start else 0.0
    rounding = money[first - 1, ROUNDING] if first > start else 0.0
    for place in range(first, end):
        amount = money[place, AMOUNT]
        if np.isfinite(amount):
            new = total + amount
            added = new - total
            total, rounding = new, rounding + ((total - (new - added)) + (amount - added))
        money[place, TOTAL], money[place, ROUNDING] = total, rounding
