"""A cache of the log in SQLite, by key, by case and by hour. It follows either store, away from the answers."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from askance.basics.background import give_way, giving_way
from askance.basics.durations import HOUR
from askance.live.bulk import Bulk
from askance.live.listings import Listing
from askance.live.reader import Reader
from askance.review.past import Past
from askance.stores.database import connect
from askance.stores.labels import Posted
from askance.stores.log import PAGE, Entry, RewoundError, Store

FORMAT = 1  # Raise it when the tables change, and old indexes are made again.
_STEP = 4000  # Entries.
_SCHEMA = """
PRAGMA cache_size = -64000; PRAGMA wal_autocheckpoint = 8000;
-- `past` is the row of the model's history that an event repeats. Its `own_label` is from there, or came with it.
CREATE TABLE IF NOT EXISTS events (
    position INTEGER PRIMARY KEY, subject TEXT, time INTEGER, received INTEGER, amount REAL, score REAL, decision TEXT,
    rule TEXT, past INTEGER, own_label REAL, label REAL, is_open INTEGER{keys}
);
CREATE INDEX IF NOT EXISTS by_subject ON events (subject);
CREATE INDEX IF NOT EXISTS unanswered ON events (position) WHERE decision IS NULL;
CREATE INDEX IF NOT EXISTS repeats ON events (past) WHERE past IS NOT NULL;
CREATE TABLE IF NOT EXISTS cases (
    subject TEXT PRIMARY KEY, position INTEGER, queue TEXT, priority REAL, opened INTEGER,
    amount REAL, score REAL, rule TEXT
);
CREATE INDEX IF NOT EXISTS by_priority ON cases (queue, priority DESC, position, amount, score, rule);
CREATE INDEX IF NOT EXISTS by_age ON cases (queue, opened, position, amount, score, rule, priority);
-- Each subject's label, with the decision and the rule that had flagged it.
CREATE TABLE IF NOT EXISTS labels (
    subject TEXT PRIMARY KEY, position INTEGER, received INTEGER, label REAL, decision TEXT, rule TEXT
);
CREATE INDEX IF NOT EXISTS by_cause ON labels (decision, rule, received, label);
CREATE TABLE IF NOT EXISTS hours (
    hour INTEGER, decision TEXT, rule TEXT, events INTEGER, PRIMARY KEY (hour, decision, rule)
);
CREATE TABLE IF NOT EXISTS listings (position INTEGER PRIMARY KEY, value TEXT, listing BLOB);
CREATE INDEX IF NOT EXISTS by_value ON listings (value);
CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, first INTEGER, position INTEGER, received INTEGER);
"""
_OF_EACH_KEY = """
CREATE INDEX IF NOT EXISTS by_{0} ON events ({0}, time) WHERE {0} IS NOT NULL;
CREATE INDEX IF NOT EXISTS frauds_by_{0} ON events ({0}) WHERE label > 0;
CREATE INDEX IF NOT EXISTS open_by_{0} ON events ({0}, subject) WHERE is_open;
"""
_LABEL = """
REPLACE INTO labels SELECT ?1, ?2, ?3, ?4, decision, rule FROM (SELECT 1) LEFT JOIN (
    SELECT decision, rule FROM events WHERE subject = ?1 AND position < ?2 AND decision != 'allow'
    ORDER BY position DESC LIMIT 1
)"""
# An entity's case shows its latest event, and is as old as the first that was flagged since its last label.
_CASES = """
WITH given(subject, queue, priority) AS (VALUES {})
REPLACE INTO cases SELECT given.subject, latest.position, queue, priority, coalesce((
    SELECT received FROM events WHERE subject = given.subject AND decision != 'allow' AND position > coalesce((
        SELECT position FROM labels WHERE subject = given.subject AND label IS NOT NULL
    ), 0) ORDER BY position LIMIT 1
), latest.received), amount, score, rule
FROM given JOIN events AS latest
ON latest.position = (SELECT max(position) FROM events WHERE subject = given.subject)"""
_SPREAD = """
UPDATE events SET is_open = subject IN (SELECT subject FROM cases),
    label = coalesce((SELECT label FROM labels WHERE subject = events.subject), own_label) WHERE """
_HOURS = """
INSERT INTO hours VALUES {} ON CONFLICT (hour, decision, rule) DO UPDATE SET events = events + excluded.events"""
_QUEUES = "SELECT subject, queue FROM cases WHERE subject IN ({})"
_HAS_STATE = "(subject IN (SELECT subject FROM cases) OR subject IN (SELECT subject FROM labels))"


class Index:
    """One thread at a time may use it. The store stays the authority on labels and on which cases are open."""

    def __init__(self, file: Path | None, store: Store, reader: Reader, past: Past, keys: list[str]) -> None:
        self._store, self._reader, self._past = store, reader, past
        self.fields = {name: f"key{number}" for number, name in enumerate(keys)}  # Users' names stay out of the SQL.
        self._db = connect(file)
        self._first = self._position = 0  # Of the entries that it has.
        try:
            columns = "".join(f", {field} TEXT" for field in self.fields.values())
            self._db.executescript(
                _SCHEMA.format(keys=columns) + "".join(map(_OF_EACH_KEY.format, self.fields.values()))
            )
            self._first, self._position, received = self.first("SELECT first, position, received FROM progress") or (
                0,
                0,
                0,
            )
            if self._position and [entry.received for entry in store.at([self._position])] != [received]:
                raise RewoundError
            self._read_state()
        except BaseException:
            self._db.close()
            raise

    def all(self, query: str, *values: Any) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def first(self, query: str, *values: Any) -> Any:
        return next(iter(self.all(query, *values)), None)

    def close(self) -> None:
        self._db.close()

    def step(self) -> bool:
        """Take in some more of the log, and say whether that was all of it."""
        entries = list(islice(self._store.entries(self._position), _STEP))
        waiting = [
            at for (at,) in self.all("SELECT position FROM events WHERE decision IS NULL ORDER BY 1 DESC LIMIT 50")
        ]
        answered = [entry for entry in self._store.at(waiting) if entry.answer] if waiting else []
        if entries or answered:
            try:
                with self._db:
                    self._db.execute("BEGIN")
                    self._take_in(sorted(answered, key=lambda entry: entry.position) + entries)
                    if entries:
                        progress = self._first or entries[0].position, entries[-1].position, entries[-1].received
                        self._db.execute("REPLACE INTO progress VALUES (1, ?, ?, ?)", progress)
            except BaseException:
                self._read_state()
                raise
            if entries:
                self._first, self._position = progress[:2]
        return len(entries) < _STEP

    def follow_expiry(self) -> None:
        if not self._first or self._store.at([self._first]):
            return
        if not (page := self._store.page(0)) or page[0].position > self._position:
            raise RewoundError
        with self._db:
            self._db.execute("BEGIN")
            for table in ("events", "cases", "labels", "listings"):
                self._db.execute(f"DELETE FROM {table} WHERE position < ?", [page[0].position])
            self._db.execute("DELETE FROM hours WHERE hour < ?", [page[0].received // HOUR])
            self._db.execute("UPDATE progress SET first = ?", [page[0].position])
        self._first = page[0].position
        self._read_state()

    def _read_state(self) -> None:
        self.open_cases = Counter(dict(self.all("SELECT queue, count(*) FROM cases GROUP BY 1")))  # By queue.
        self._past.reset()
        rows = self._db.execute("SELECT past FROM events WHERE past IS NOT NULL")
        self._past.is_logged[np.fromiter((row for (row,) in giving_way(rows)), np.int64)] = True
        for subject, label in giving_way(self._db.execute("SELECT subject, label FROM labels"), 20):
            self._past.relabel(subject, label)

    def _take_in(self, entries: list[Entry]) -> None:
        events = [entry for entry in entries if entry.kind == "event"]
        subjects, flagged = self._add_events(events) if events else (set(), set())
        labelled = set()
        for entry in giving_way((entry for entry in entries if entry.kind != "event"), 5):
            if entry.kind == "label":
                self._db.execute(_LABEL, (entry.id, entry.position, entry.received, label := Posted.of(entry).label))
                self._past.relabel(entry.id, label)
                labelled.add(entry.id)
            elif entry.kind == "listing":
                listing = entry.position, Listing(*from_json(entry.body)).value, entry.body
                self._db.execute("REPLACE INTO listings VALUES (?, ?, ?)", listing)
        were_open = dict(self._among(_QUEUES, subjects | labelled))
        asked = list(flagged | labelled | were_open.keys())
        pages = giving_way(range(0, len(asked), PAGE), 1)
        cases = [case for start in pages for case in self._store.cases_of(asked[start : start + PAGE])]
        are_open = {case.subject for case in cases}
        self._among("DELETE FROM cases WHERE subject IN ({})", were_open.keys() - are_open)
        self._insert(_CASES, [(case.subject, case.decision, case.priority) for case in cases])
        self._among(_SPREAD + "subject IN ({})", labelled | (were_open.keys() ^ are_open))
        self.open_cases.update(queue for _, queue in self._among(_QUEUES, are_open))
        self.open_cases.subtract(were_open.values())
        if events:
            self._db.execute(f"{_SPREAD} position >= ? AND {_HAS_STATE}", [events[0].position])

    def _add_events(self, entries: list[Entry]) -> tuple[set[str], set[str]]:
        """Return the events' subjects, and those that were flagged."""
        schema, bulk = self._reader.schema, Bulk.of(entries, self._reader)
        table, ids = bulk.events.table, [entry.id for entry in entries]
        keys = {name: table.text((name,)).to_series().to_list() for name in self.fields}
        subjects = self._past.subjects_of(ids, keys)
        amounts = np.abs(table.numbers(schema.row_amount)).tolist() if schema.row_amount else [None] * len(ids)
        before = dict(self._among("SELECT position, past FROM events WHERE position IN ({})", bulk.positions.tolist()))
        rows, hours, flagged = [], Counter[tuple](), set()
        repeats = self._past.repeated_by(bulk.events, ids)
        columns = (
            entries,
            subjects,
            bulk.events.times.tolist(),
            amounts,
            repeats,
            bulk.is_plain.tolist(),
            *keys.values(),
        )
        for entry, subject, time, amount, past, is_plain, *values in giving_way(zip(*columns, strict=True), 50):
            answer = from_json(entry.answer or "{}")
            decision, rule, past = answer.get("decision"), answer.get("rule", ""), before.get(entry.position, past)
            label = None if past is None else self._past.stored_labels.item(past)
            if not is_plain and (carried := self._reader.logged(entry).label):
                label = carried.value
            own = entry.position, subject, time if schema.time else entry.received, entry.received, amount
            rows.append((*own, answer.get("score"), decision, rule, past, label, label, False, *values))
            if decision:
                hours[entry.received // HOUR, decision, rule] += 1
            if decision != "allow":
                flagged.add(subject)
        self._insert("REPLACE INTO events VALUES {}", rows)
        self._insert(_HOURS, [(*cell, count) for cell, count in hours.items()])
        return set(subjects), flagged

    def _among(self, statement: str, values: Any) -> list[Any]:
        return self.all(statement.format(",".join("?" * len(values))), *values) if values else []

    def _insert(self, statement: str, rows: Sequence[tuple]) -> None:
        """Write many rows in each statement. With one each, the threads would hand the interpreter to and fro."""
        for start in range(0, len(rows), PAGE):
            some = rows[start : start + PAGE]
            marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            self._db.execute(statement.format(marks), [value for row in some for value in row])
            give_way()


def is_damage(error: BaseException) -> bool:
    """Say whether an index must be made again. SQLite's subclasses of this error are for a full disk and the like."""
    return isinstance(error, RewoundError) or type(error) is sqlite3.DatabaseError
