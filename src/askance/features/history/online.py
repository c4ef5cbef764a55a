"""The live history of one key, such as the card.

Each value's stream is only a cache. It is loaded from the model's history and the snapshot when it is first needed, so
eviction, a restart and a very late event all give what batch scoring gives. Busy values are loaded beforehand.
"""

import struct
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from askance.basics.background import give_way
from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY
from askance.events.index import HistoryIndex, Tokens, bits, posted_labels
from askance.events.labels.log import NO_LABELS
from askance.events.log import Events
from askance.features.history.engine import reads
from askance.features.history.fraud_index import FraudIndex, label_plan
from askance.features.history.resuming import Sweeps
from askance.features.history.stream import Stream
from askance.features.kind import Cells, Online, Records
from askance.spec import Feature

Hashes = TypeVar("Hashes", int, np.ndarray)
_MOST_CACHED = 200_000
_BUSY = 2000  # Events. Loading more would hold up an answer.
_MOST_WARMED = 10_000_000  # Events.
_BUSY_KEPT = 30 * DAY
_BUCKET_BITS = 12
_OWN_CHUNK = 32  # Events. Values with fewer in a bulk share a bucket, since each chunk costs a row in the snapshot.
_MIXER = 0x9E3779B97F4A7C15


@dataclass(slots=True)
class _Value:
    stream: Stream | None
    frauds: FraudIndex | None
    last: int
    events: int


class KeyHistory(Online):
    def __init__(self, number: int, places: Mapping[Feature, int], past: HistoryIndex, log: Records) -> None:
        self.number = number
        self.past = past
        self.log = log
        self.by = next(iter(places)).by
        swept, labelled = (
            {f: at for f, at in places.items() if (reads(f) == "labels") == side} for side in (False, True)
        )
        self.sweeps = Sweeps(swept) if swept else None
        self.plan = label_plan(labelled) if labelled else None
        self.inputs = [(kind, str(of)) for kind, of in self.sweeps.inputs] if self.sweeps else []
        self._parts = [(name, past.tokeniser(name)) for name in self.by]
        self._inputs = [(of, past.tokeniser(of) if kind == "codes" else bits) for kind, of in self.inputs]
        columns = [
            past.tokens(of) if kind == "codes" else past.table.numbers(of).view(np.int64) for kind, of in self.inputs
        ]
        self._past_columns = [past.times, *columns]
        self._rows_of, self._busy_in_past = past.index(self.by, _BUSY)
        self._name = struct.Struct(f">h{len(self.by)}q")
        self._packed = struct.Struct(f"{2 + len(self.inputs)}q")
        self._has_buckets: bool | None = None
        self.quiet: OrderedDict[Tokens, _Value] = OrderedDict()
        self.busy: dict[Tokens, _Value] = {}

    def add(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        key, record = self._read(cells, time, arrival)
        if NO_TIME in key:
            return self.look(cells, time, arrival, row) if len(row) else None
        value = self.quiet.pop(key, None) or self.busy.get(key)
        was_cached = value is not None and (time >= value.last or not value.stream or value.stream.reaches(time))
        if not was_cached:
            value = self._load(key) if len(row) or key in self.busy else None
        if value:
            if value.stream:
                value.stream.add(record, row)
                if not was_cached:
                    value.stream.trim()
            if value.frauds:
                value.frauds.add(record, row)
            value.last, value.events = max(value.last, time), value.events + 1
            self._keep(key, value)
        return self.log.add(self._name.pack(self.number, *key), self._packed.pack(*record))

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        key, record = self._read(cells, time, arrival)
        value = self.quiet.get(key) or self.busy.get(key)
        if NO_TIME in key or time == NO_TIME:
            value, record[0] = self._value_of(np.empty((0, len(record)), np.int64), b""), 0
        elif not value or (value.stream and not value.stream.reaches(time)):
            value = self._load(key)
            if value.events >= _BUSY:
                self._keep(key, value)
        if value.stream:
            value.stream.look(record, row)
        if value.frauds:
            value.frauds.look(record, row)

    def label(self, cells: Cells, posted: bytes) -> None:
        key = tuple(token(cells[name]) for name, token in self._parts)
        if self.plan is not None and NO_TIME not in key:
            if (value := self.quiet.get(key) or self.busy.get(key)) and value.frauds:
                value.frauds.label(cells[str(self.past.schema.time)], posted_labels(posted))
            self.log.add(self._name.pack(~self.number, *key), posted)

    def extend(self, events: Events, arrivals: np.ndarray) -> None:
        keys = [self.past.tokens_in(events, name) for name in self.by]
        table = events.table
        inputs = [
            self.past.tokens_in(events, of) if kind == "codes" else table.numbers(of).view(np.int64)
            for kind, of in self.inputs
        ]
        rows = np.column_stack([*keys, events.times, *inputs, arrivals])
        rows = rows.compress((rows[:, : len(keys)] != NO_TIME).all(1), 0)
        give_way()
        hashes = _mixed(rows[:, : len(keys)].T.astype(np.uint64), np.zeros(len(rows), np.uint64))
        order = np.argsort(hashes)
        rows, hashes = rows.take(order, 0), hashes[order]
        starts = np.flatnonzero(np.r_[True, (rows[1:, : len(keys)] != rows[:-1, : len(keys)]).any(1), True])
        is_shared = np.ones(len(rows), bool)
        for run in np.flatnonzero(np.diff(starts) >= _OWN_CHUNK):
            own = slice(starts[run], starts[run + 1])
            key = rows[own.start, : len(keys)].tolist()
            self.log.add(self._name.pack(self.number, *key), rows[own, len(keys) :].tobytes())
            self.log.add(self._shelf("sizes"), struct.pack(f"{len(keys) + 1}q", *key, own.stop - own.start))
            is_shared[own] = False
            give_way()
        rows = rows.compress(is_shared, 0)
        buckets, starts = np.unique(hashes[is_shared] >> np.uint64(64 - _BUCKET_BITS), return_index=True)
        for bucket, part in zip(buckets.tolist(), np.split(rows, starts[1:]), strict=False):
            self.log.add(self._shelf(bucket), part.tobytes())
            give_way()
        self.log.add(self._shelf("buckets"), b"1")

    def warm_up(self) -> None:
        sizes = dict(self._busy_in_past)
        logged = np.frombuffer(self.log.read(self._shelf("sizes")), np.int64).reshape(-1, len(self.by) + 1)
        for *tokens, size in logged.tolist():
            sizes[tuple(tokens)] = sizes.get(tuple(tokens), 0) + size
        total = 0
        for key in sorted((key for key, size in sizes.items() if size >= _BUSY), key=lambda key: -sizes[key]):
            if key not in self.busy and total < _MOST_WARMED:
                value = self.busy[key] = self._load(key)
                total += value.events
                self.quiet.pop(key, None)
                if value.stream:
                    value.stream.sweep(value.stream.size)
                    value.stream.trim()
                give_way()

    def evict(self, oldest: int, newest: int) -> None:
        quiet = self.quiet
        if oldest > newest:
            self.quiet, self.busy, self._has_buckets = OrderedDict(), {}, None
        while quiet and (len(quiet) > _MOST_CACHED or not oldest <= next(iter(quiet.values())).last <= newest):
            quiet.popitem(last=False)
        self.busy = {key: value for key, value in self.busy.items() if value.last >= oldest - _BUSY_KEPT}

    def _keep(self, key: Tokens, value: _Value) -> None:
        if value.events < _BUSY:
            self.quiet[key] = value
            return
        if key not in self.busy:  # The next start loads it beforehand.
            self.log.add(self._shelf("sizes"), np.array([*key, _BUSY], np.int64).tobytes())
        self.busy[key] = value

    def _shelf(self, name: object) -> bytes:
        return f"\x7f{self.number} {name}".encode()

    def _read(self, cells: Cells, time: int, arrival: int) -> tuple[Tokens, list[int]]:
        key = tuple([token(cells[name]) for name, token in self._parts])
        return key, [time, *[token(cells[name]) for name, token in self._inputs], arrival]

    def _load(self, key: Tokens) -> _Value:
        width = len(self._past_columns) + 1
        parts = [np.frombuffer(self.log.read(self._name.pack(self.number, *key)), np.int64).reshape(-1, width)]
        if self._has_buckets is None:
            self._has_buckets = bool(self.log.read(self._shelf("buckets")))
        if self._has_buckets:
            bucket = _mixed((token % 2**64 for token in key), 0) >> 64 - _BUCKET_BITS
            shared = np.frombuffer(self.log.read(self._shelf(bucket)), np.int64).reshape(-1, len(key) + width)
            for place, token in enumerate(key):
                shared = shared[shared[:, place] == token]
            parts.append(shared[:, len(key) :])
        is_logged = any(map(len, parts))
        if len(rows := self._rows_of(key)):
            parts.insert(0, np.array([*(column[rows] for column in self._past_columns), rows - self.past.size]).T)
        records = parts[0]
        if is_logged:
            records = np.concatenate(parts)
            records = records[np.lexsort((records[:, -1], records[:, 0]))]
        has_labels = self.plan is not None and len(records)
        return self._value_of(records, self.log.read(self._name.pack(~self.number, *key)) if has_labels else b"")

    def _value_of(self, records: np.ndarray, posted: bytes) -> _Value:
        frauds = None
        if self.plan is not None:
            labels = self.past.labels_of(records[:, -1], posted) if len(records) else NO_LABELS
            frauds = FraudIndex(self.plan, self.past.schema.delay or 0, records, labels)
        stream = Stream(self.sweeps, records) if self.sweeps else None
        return _Value(stream, frauds, records.item(-1, 0) if len(records) else NO_TIME, len(records))


def _mixed(tokens: Iterable, mixed: Hashes) -> Hashes:
    """Hash one key's tokens, or columns of them, to the same 64 bits."""
    for token in tokens:
        mixed = (mixed ^ token) * _MIXER & 2**64 - 1
        mixed = (mixed ^ mixed >> 32) * _MIXER & 2**64 - 1
    return mixed
