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
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.features.history.engine import reads
from askance.features.history.resuming import Sweeps
from askance.features.history.stream import LabelStream, Stream
from askance.features.kind import Cells, Online, Records
from askance.spec import Feature

Tokens = tuple[int, ...]
_MOST_CACHED = 200_000


class KeyHistory(Online):
    def __init__(self, number: int, places: Mapping[Feature, int], past: HistoryIndex, log: Records) -> None:
        self.number = number
        self.past = past
        self.log = log
        by = next(iter(places)).by
        sides = [{f: at for f, at in places.items() if (reads(f) == "labels") == side} for side in (False, True)]
        self.of_events, self.of_labels = (Sweeps(side) if side else None for side in sides)
        inputs = [(kind, str(of)) for kind, of in self.of_events.inputs] if self.of_events else []
        self._parts = [(name, past.tokeniser(name)) for name in by]
        self._inputs = [(of, past.tokeniser(of) if kind == "codes" else bits) for kind, of in inputs]
        columns = [past.tokens(of) if kind == "codes" else past.table.numbers(of).view(np.int64) for kind, of in inputs]
        self._past_columns = [past.times, *columns]
        self._rows_of = past.index(by)
        self._name = struct.Struct(f">h{len(by)}q")
        self._packed = struct.Struct(f"{2 + len(inputs)}q")
        self.streams: OrderedDict[Tokens, list[Stream]] = OrderedDict()

    def add(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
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
        return self.log.add(self._name.pack(self.number, *key), self._packed.pack(*record, arrival))

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        key, record = self._read(cells, time)
        if NO_TIME in key or time == NO_TIME:
            streams = self._streams(np.empty((0, 0), np.int64), NO_LABELS)
            record = [0, *record[1:]]
        elif key in self.streams and time > self.streams[key][0].last:
            streams = [stream.fork() for stream in self.streams[key]]
        else:
            streams = self._load(key, (time, arrival))
        for stream in streams:
            stream.add(record, row)

    def label(self, cells: Cells, posted: bytes) -> None:
        key = tuple(token(cells[name]) for name, token in self._parts)
        if self.of_labels and NO_TIME not in key:
            self.streams.pop(key, None)
            self.log.add(self._name.pack(~self.number, *key), posted)

    def evict(self, oldest: int, newest: int) -> None:
        streams = self.streams
        while streams and (len(streams) > _MOST_CACHED or not oldest <= next(iter(streams.values()))[0].last <= newest):
            streams.popitem(last=False)

    def _read(self, cells: Cells, time: int) -> tuple[Tokens, list[int]]:
        key = tuple([token(cells[name]) for name, token in self._parts])
        return key, [time, *[token(cells[name]) for name, token in self._inputs]]

    def _load(self, key: Tokens, before: tuple[int, int] | None = None) -> list[Stream]:
        rows = self._rows_of(key)
        logged = self.log.read(self._name.pack(self.number, *key))
        records = np.frombuffer(logged, np.int64).reshape(-1, len(self._past_columns) + 1)
        if len(rows):
            older = np.array([*(column[rows] for column in self._past_columns), rows - self.past.size]).T
            records = np.concatenate([older, records]) if logged else older
        if logged:
            records = records[np.argsort(records[:, 0], kind="stable")]
        if before:
            times, arrivals = records[:, 0], records[:, -1]
            records = records[(times < before[0]) | ((times == before[0]) & (arrivals < before[1]))]
        if not self.of_labels or not len(records):
            return self._streams(records, NO_LABELS)
        posted = self.log.read(self._name.pack(~self.number, *key))
        return self._streams(records, self.past.labels_among(records[:, -1], posted))

    def _streams(self, records: np.ndarray, labels: LabelLog) -> list[Stream]:
        streams = [Stream(self.of_events).load(records[:, :-1])] if self.of_events else []
        if self.of_labels:
            streams.append(LabelStream(self.of_labels, self.past.schema.delay or 0, records[:, :1].ravel(), labels))
        return streams
