"""Events, keys and open cases, from the model's history and the live log together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic_core import from_json

from askance.basics.background import giving_way
from askance.basics.columns import NO_TIME
from askance.basics.text import canonical, folded
from askance.live.follower import Follower
from askance.live.listings import Listing
from askance.live.reader import Reader
from askance.review import index
from askance.review.keys import Key, key_columns, shown_columns
from askance.review.past import PASTS
from askance.schema.cells import Cell, RowCells, key_text
from askance.stores.log import END, Entry
from askance.stores.snapshot import discard_snapshots

Queue = Literal["review", "block"]
Order = Literal["loss", "oldest", "newest"]
Moment = tuple[int, int]  # An event's time and its arrival, which order a timeline.
LATEST: Moment = END, END
_ORDERS = {"loss": "priority DESC, position", "oldest": "opened, position", "newest": "opened DESC, position DESC"}


@dataclass(frozen=True, slots=True)
class Record:
    """A record is one event. One of the model's history has no entry and no answer, and only some of the cells."""

    arrival: int  # See `HistoryIndex`.
    id: str | None
    subject: str | None
    time: int
    cells: dict[str, Cell]
    label: float | None
    entry: Entry | None
    answer: dict[str, Any]


class OpenCase(NamedTuple):
    record: Record
    priority: float
    opened: int


class Filter(NamedTuple):
    queue: Queue = "review"
    order: Order = "loss"
    rule: str | None = None
    amount: float | None = None  # The least.
    score: float | None = None


class Records:
    """One thread at a time may use it."""

    def __init__(self, follower: Follower, folder: Path | None) -> None:
        model = follower.model
        self.model, self.schema, self.store, self.erasures = model, model.schema, follower.store, follower.erasures
        self.keys = key_columns(model, follower.past)
        self.shown = shown_columns(model, self.keys)
        self.reader = Reader(model, [*self.shown, *filter(None, [self.schema.currency])])
        self.past = PASTS[type(model.task.unit)](follower.past, self.keys)
        self.name, self._folder = follower.name, folder
        if folder:
            folder.mkdir(0o700, exist_ok=True)
        try:
            self.index = self._open()
        except Exception as error:
            if not index.is_damage(error):
                raise
            self.discard_index()
            self.index = self._open()

    def discard_index(self) -> None:
        for file in self._folder.glob(f"snapshot-{self.name}*") if self._folder else ():
            file.unlink(missing_ok=True)

    def discard_older_indexes(self) -> None:
        discard_snapshots(self._folder, [f"{self.name}-{index.FORMAT}"])

    def _open(self) -> index.Index:
        file = self._folder and self._folder / f"snapshot-{self.name}-{index.FORMAT}.sqlite"
        return index.Index(file, self.store, self.reader, self.past, self.keys)

    def at(self, arrivals: Sequence[int]) -> list[Record]:
        """Return the events that still exist of these, in the same order."""
        logged = [arrival for arrival in arrivals if arrival > 0]
        query = f"SELECT position, label, {', '.join([*self.index.fields.values(), 'subject'])} FROM events"
        known = {at: rest for at, *rest in self.index.all(f"{query} WHERE position IN ({_marks(logged)})", *logged)}
        entries = (entry for entry in self.store.at(logged) if entry.kind == "event")
        found = {entry.position: self._logged(entry, known.get(entry.position)) for entry in giving_way(entries, 10)}
        found |= {at: self._of_past(at) for at in giving_way(arrivals, 20) if -self.past.history.size <= at < 0}
        return [found[arrival] for arrival in arrivals if arrival in found]

    def with_id(self, id: str) -> list[Record]:
        """Return the logged event with this id, and any others of the model's history, the latest first."""
        history, entry = self.past.history, self.store.find("event", id)
        rows = [row - history.size for row in reversed(history.rows_of_id(id)[-20:]) if not self.past.is_logged[row]]
        return self.at([entry.position, *rows] if entry else rows)

    def keys_of(self, record: Record) -> list[Key]:
        values = ((name, key_text([record.cells.get(name)])) for name in self.keys)
        return list(dict.fromkeys(Key.of(name, value, self.schema) for name, value in values if value))

    def keys_spelled(self, text: str) -> list[Key]:
        """Return the known keys that some text names, as each column would read it."""
        plain = canonical(text) or ""
        readings = {name: [plain, folded(plain)] for name in self.keys if name not in self.schema.types}
        readings |= {
            name: [key_text([self.reader.lenient(name)(text)]) or ""] for name in self.keys if name not in readings
        }
        keys = dict.fromkeys(Key.of(name, value, self.schema) for name in self.keys for value in readings[name])
        return [key for key in keys if self.arrivals_of(key, 1)]

    def arrivals_of(self, key: Key, count: int, before: Moment = LATEST) -> list[int]:
        """List a key's latest events before some moment, the latest first."""
        history, found = self.past.history, []
        for condition in self._conditions(key):
            query = f"SELECT time, position FROM events WHERE {condition} AND (time, position) < (?2, ?3)"
            found += self.index.all(f"{query} ORDER BY time DESC, position DESC LIMIT ?4", key.value, *before, count)
        for rows in self.past.rows_of(key):
            if before != LATEST:
                start, stop = (history.times[rows].searchsorted(before[0], side) for side in ("left", "right"))
                rows = rows[: start + (rows[start:stop] - history.size < before[1]).sum()]
            found += zip(history.times[rows[-count:]].tolist(), (rows[-count:] - history.size).tolist(), strict=True)
        return [arrival for _, arrival in sorted(set(found), reverse=True)[:count]]

    def events_on(self, key: Key) -> int:
        return self._count(key, "1") + sum(map(len, self.past.rows_of(key)))

    def frauds_on(self, key: Key) -> int:
        """Count a key's events that are labelled as bad. An entity counts only its own label."""
        if subject := self.past.subject_named(key):
            return int((self.label_of(subject) or 0) > 0)
        stored = sum(np.count_nonzero(self.past.labels[rows] > 0) for rows in self.past.rows_of(key))
        return self._count(key, "label > 0") + int(stored)

    def label_of(self, subject: str) -> float | None:
        posted = self.index.first("SELECT label FROM labels WHERE subject = ? AND label IS NOT NULL", subject)
        return posted[0] if posted else self.past.stored_label(subject)

    def latest_labels(self, subjects: Sequence[str]) -> dict[str, int]:
        """Return the position of the latest label of each subject that has one."""
        return dict(
            self.index.all(f"SELECT subject, position FROM labels WHERE subject IN ({_marks(subjects)})", *subjects)
        )

    def listings_of(self, key: Key) -> list[Listing]:
        """List each time that the key was put on a list or taken off, the latest first."""
        found = self.index.all(
            "SELECT listing FROM listings WHERE value = ? ORDER BY position DESC LIMIT 50", key.value
        )
        return [listing for (body,) in found if (listing := Listing(*from_json(body))).column == key.column]

    def count_cases(self, wanted: Filter) -> int:
        condition, values = _condition(wanted)
        if len(values) == 1:
            return self.index.open_cases[wanted.queue]
        return self.index.first(f"SELECT count(*) FROM cases WHERE {condition}", *values)[0]

    def queued(self, wanted: Filter, count: int, skipped: int = 0) -> dict[str, int]:
        """Return the subjects of some open cases, in order, each with its event's position."""
        condition, values = _condition(wanted)
        query = (
            f"SELECT subject, position FROM cases WHERE {condition} ORDER BY {_ORDERS[wanted.order]} LIMIT ? OFFSET ?"
        )
        return dict(self.index.all(query, *values, count, skipped))

    def open_on(self, key: Key, count: int) -> tuple[int, list[str]]:
        """Return how many open cases have an event on the key, and the subjects of some."""
        sides = [
            f"SELECT DISTINCT subject FROM events WHERE {each} AND is_open" for each in self._conditions(key, False)
        ]
        query = " UNION ".join(sides)
        total = self.index.first(f"SELECT count(*) FROM ({query})", key.value)[0]
        return total, [subject for (subject,) in self.index.all(f"{query} ORDER BY 1 LIMIT ?2", key.value, count)]

    def cases(self, subjects: Sequence[str]) -> list[OpenCase]:
        """Return the open cases of these subjects, in the same order."""
        query = f"SELECT subject, position, priority, opened FROM cases WHERE subject IN ({_marks(subjects)})"
        found = {subject: rest for subject, *rest in self.index.all(query, *subjects)}
        records = self.at([found[subject][0] for subject in subjects if subject in found])
        return [OpenCase(record, *found[str(record.subject)][1:]) for record in records]

    def _conditions(self, key: Key, once: bool = True) -> list[str]:
        """Return a condition for each column that can hold the key. With `once`, no event meets two of them."""
        fields = [self.index.fields[name] for name in self.schema.columns_like(key.column) if name in self.keys]
        return [f"{field} = ?1" + f" AND {fields[0]} IS NOT ?1" * (once and field != fields[0]) for field in fields]

    def _count(self, key: Key, among: str) -> int:
        queries = (f"SELECT count(*) FROM events WHERE {each} AND {among}" for each in self._conditions(key))
        return sum(self.index.first(query, key.value)[0] for query in queries)

    def _logged(self, entry: Entry, known: list | None) -> Record:
        event = self.reader.logged(entry)
        label, *values = known or [None]
        cells = event.cells | dict(zip(self.keys, values, strict=False))  # Some keys are expressions.
        time = event.time if self.schema.time else entry.received
        return Record(
            entry.position, entry.id, event.subject, time, cells, label, entry, from_json(entry.answer or "{}")
        )

    def _of_past(self, arrival: int) -> Record:
        past, history = self.past, self.past.history
        row = arrival + history.size
        derived = [name for name in self.keys if name in self.schema.derived and history.table.has(name)]
        cells = history.cells(row) | {name: RowCells(history.table, row)[name] for name in derived}
        label = None if np.isnan(label := past.labels.item(row)) else label
        time = history.times.item(row) if self.schema.time else NO_TIME
        return Record(arrival, past.id_of(row), past.subject_of(row), time, cells, label, None, {})


def _marks(values: Sequence) -> str:
    return ",".join("?" * len(values))


def _condition(wanted: Filter) -> tuple[str, list]:
    tests = {
        "queue = ?": wanted.queue,
        "rule = ?": wanted.rule,
        "amount >= ?": wanted.amount,
        "score >= ?": wanted.score,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given), list(given.values())
