"""The live history of one key, such as the card.

Each value's stream is only a cache. It is loaded from the model's history and the snapshot when it is first needed, so
eviction, a restart and a very late event all give what batch scoring gives.
"""

import struct
from collections import OrderedDict
from collections.abc import Mapping

import numpy as np

from askance.basics.columns import NO_TIME
from askance.events.index import HistoryIndex, bits
from askance.events.labels.log import LabelLog
from askance.features.history.engine import reads
from askance.features.history.resuming import Sweeps
from askance.features.history.stream import LabelStream, Stream
from askance.schema.cells import Cell
from askance.spec.feature import Feature
from askance.stores.snapshot import Snapshot

Key = tuple[int, ...]
_MOST_CACHED = 200_000
_LABEL = struct.Struct("3q")  # The event's arrival, when the label is known, and whether it is fraud.


class KeyHistory:
    """An event's `arrival` is its position in the log or, below 0, its place from the end of the model's history."""

    def __init__(self, number: int, places: Mapping[Feature, int], past: HistoryIndex, snapshot: Snapshot) -> None:
        self.number, self.past, self.snapshot, by = number, past, snapshot, next(iter(places)).by
        sides = [{f: at for f, at in places.items() if (reads(f) == "labels") == side} for side in (False, True)]
        self.of_events, self.of_labels = (Sweeps(side) if side else None for side in sides)
        inputs = [(kind, str(of)) for kind, of in self.of_events.inputs] if self.of_events else []
        self._parts = [(name, past.tokeniser(name)) for name in by]
        self._inputs = [(of, past.tokeniser(of) if kind == "codes" else bits) for kind, of in inputs]
        columns = [past.tokens(of) if kind == "codes" else past.table.numbers(of).view(np.int64) for kind, of in inputs]
        self._past_columns, self._rows_of = [past.times, *columns], past.index(by)
        self._name, self._packed = struct.Struct(f">h{len(by)}q"), struct.Struct(f"{2 + len(inputs)}q")
        self.streams: OrderedDict[Key, list[Stream]] = OrderedDict()

    def add(self, cells: Mapping[str, Cell], time: int, arrival: int, row: np.ndarray) -> None:
        """Record a new event, and put its features in `row` unless that is empty."""
        key, record = self._read(cells, time)
        if NO_TIME in key:
            return self.look(cells, time, arrival, row)
        streams = self.streams.pop(key, None)
        if streams is None and len(row):
            streams = self._load(key)
        if streams and (time >= streams[0].last or all(stream.takes(time) for stream in streams)):
            for stream in streams:
                stream.add(record, row)
            self.streams[key] = streams
        elif len(row):
            self.look(cells, time, arrival, row)
        return self.snapshot.add(self._name.pack(self.number, *key), self._packed.pack(*record, arrival))

    def look(self, cells: Mapping[str, Cell], time: int, arrival: int, row: np.ndarray) -> None:
        """The features from what came before this time and arrival, without recording anything."""
        key, record = self._read(cells, time)
        if NO_TIME in key or time == NO_TIME:
            streams, record = self._streams(np.empty((0, 0), np.int64), LabelLog.empty()), [0, *record[1:]]
        elif key in self.streams and time > self.streams[key][0].last:
            streams = [stream.fork() for stream in self.streams[key]]
        else:
            streams = self._load(key, (time, arrival))
        for stream in streams:
            stream.add(record, row)

    def label(self, cells: Mapping[str, Cell], arrival: int, known_at: int, is_fraud: bool) -> None:
        key = tuple(token(cells[name]) for name, token in self._parts)
        if self.of_labels and NO_TIME not in key:
            self.streams.pop(key, None)
            self.snapshot.add(self._name.pack(~self.number, *key), _LABEL.pack(arrival, known_at, is_fraud))

    def evict(self, oldest: int, newest: int) -> None:
        """Let go of the longest-unused values while their last events lie outside these times."""
        streams = self.streams
        while streams and (len(streams) > _MOST_CACHED or not oldest <= next(iter(streams.values()))[0].last <= newest):
            streams.popitem(last=False)

    def _read(self, cells: Mapping[str, Cell], time: int) -> tuple[Key, list[int]]:
        key = tuple([token(cells[name]) for name, token in self._parts])
        return key, [time, *[token(cells[name]) for name, token in self._inputs]]

    def _load(self, key: Key, before: tuple[int, int] | None = None) -> list[Stream]:
        rows, logged = self._rows_of(key), self.snapshot.read(self._name.pack(self.number, *key))
        records = np.frombuffer(logged, np.int64).reshape(-1, len(self._past_columns) + 1)
        if len(rows):
            older = np.array([*(column[rows] for column in self._past_columns), rows - self.past.size]).T
            records = np.concatenate([older, records]) if logged else older
        if logged:
            records = records[np.argsort(records[:, 0], kind="stable")]
        if before:
            times, arrivals = records[:, 0], records[:, -1]
            records = records[(times < before[0]) | ((times == before[0]) & (arrivals < before[1]))]
        has_labels = self.of_labels and len(records)
        return self._streams(records, self._labels(key, rows, records[:, -1]) if has_labels else _NO_LABELS)

    def _streams(self, records: np.ndarray, labels: LabelLog) -> list[Stream]:
        streams = [Stream(self.of_events).load(records[:, :-1])] if self.of_events else []
        if self.of_labels:
            streams.append(LabelStream(self.of_labels, self.past.spec.delay or 0, records[:, :1].ravel(), labels))
        return streams

    def _labels(self, key: Key, rows: np.ndarray, arrivals: np.ndarray) -> LabelLog:
        """About the events of these arrivals, numbered as they are."""
        past, posted = self.past, self.snapshot.read(self._name.pack(~self.number, *key))
        rows = rows[past.is_labelled[rows]]
        if not posted and not len(rows):
            return _NO_LABELS
        known = past.history.labels[np.isin(past.history.labels.events, rows)]
        about, known_at, is_fraud = np.frombuffer(posted, np.int64).reshape(-1, 3).T
        about, order = np.r_[known.events - past.size, about], np.argsort(arrivals)
        events = order[np.searchsorted(arrivals, about, sorter=order) % len(order)]
        log = LabelLog(events, np.r_[known.known_at, known_at], np.r_[known.is_fraud, is_fraud > 0])
        return log[arrivals[events] == about]


_NO_LABELS = LabelLog.empty()
