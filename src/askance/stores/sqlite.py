"""The log in one SQLite file, for one process."""

import json
import secrets
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import starmap
from operator import attrgetter
from pathlib import Path
from typing import Any

from askance.basics.errors import AskanceError
from askance.stores.database import Checkpoints, connect
from askance.stores.log import END, PAGE, Case, Change, Entry, Kind, RewoundError, Store, StoreError

FILE = "log.sqlite"
_CHECKPOINT_EVERY = 512  # Entries.
_ROW = attrgetter(*(field.name for field in fields(Entry)))
_SCHEMA = """
BEGIN;
CREATE TABLE log (
    kind TEXT, id TEXT, body BLOB, received INTEGER, key TEXT, position INTEGER PRIMARY KEY AUTOINCREMENT, answer BLOB
);
CREATE INDEX by_id ON log (id, kind);
CREATE INDEX by_key ON log (key) WHERE key IS NOT NULL;
CREATE TABLE cases (subject TEXT PRIMARY KEY, event TEXT, decision TEXT, priority REAL);
CREATE INDEX by_priority ON cases (decision, priority DESC);
CREATE INDEX by_event ON cases (event);
CREATE TABLE reviews (day INTEGER PRIMARY KEY, count INTEGER);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
PRAGMA user_version = 1;
COMMIT;
"""
_FROM_FORMAT_1 = """
BEGIN;
ALTER TABLE log ADD COLUMN features BLOB;
CREATE TABLE shadows (position INTEGER, model TEXT, answer TEXT, PRIMARY KEY (position, model)) WITHOUT ROWID;
PRAGMA user_version = 2;
COMMIT;
"""
_FROM_FORMAT_2 = "BEGIN; DROP INDEX by_priority; PRAGMA user_version = 3; COMMIT;"
_FIELDS = "kind, id, body, received, key, position, answer"


class SqliteStore(Store):
    def __init__(self, folder: Path | None = None, is_guest: bool = False) -> None:
        """A guest may run beside the service. It reads and erases, but never appends."""
        from filelock import FileLock, Timeout

        super().__init__()
        self._owner = None
        self._depth = self._last = self._committed = 0
        self._unwritten: dict[str | int, Entry] = {}
        try:
            if folder and not is_guest:
                folder.mkdir(0o700, parents=True, exist_ok=True)
                self._owner = FileLock(folder / "lock", timeout=0, mode=0o600, thread_local=False)
                self._owner.acquire()
            self._db = connect(folder and folder / FILE)
            found = self._db.execute("PRAGMA user_version").fetchone()[0]
            self._require_known_format(found, str(folder))
            if not found:
                self._db.executescript(_SCHEMA)
            self._is_old = found <= 1 and is_guest  # An older service may be running on it.
            if self._is_old:
                self._db.execute("CREATE TEMPORARY TABLE shadows (position, model, answer)")
            for script in () if is_guest else (_FROM_FORMAT_1, _FROM_FORMAT_2)[max(found - 1, 0) :]:
                self._db.executescript(script)
            self._checkpoints = Checkpoints(folder and folder / FILE)
            last = END if is_guest else self._one("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")
            self._last = self._committed = last
            if not self.note("log"):
                self.note("log", secrets.token_hex(8))
        except Timeout:
            raise AskanceError(f"Another process is using {folder}. Stop it, or give --state another folder.") from None
        except (OSError, sqlite3.Error) as error:
            raise AskanceError(f"Cannot open the state in {folder}: {error}. Check it, or change --state.") from None

    def together(self) -> "SqliteStore":
        return self

    def __enter__(self) -> None:
        self.lock.acquire()
        self._depth += 1

    def __exit__(self, kind: type | None, error: BaseException | None, _: object) -> None:
        try:
            if self._depth == 1 and not kind:
                self._flush(is_alone=len(self._unwritten) == 1)
                self._db.commit()
                if self._last // _CHECKPOINT_EVERY > self._committed // _CHECKPOINT_EVERY:
                    self._checkpoints.start()
                self._committed = self._last
        except sqlite3.Error as failure:
            error = failure
        finally:
            if self._depth == 1 and (kind or error):
                self._unwritten, self._last = {}, self._committed
                self._db.rollback()
            self._depth -= 1
            self.lock.release()
        if isinstance(error, sqlite3.Error):
            raise StoreError(f"Cannot use the state: {error}. Nothing was recorded. Check the disk.") from error

    def _flush(self, is_alone: bool = False) -> None:
        """Entries wait in memory for their answers, so that each is written once. A lone statement commits itself."""
        if self._unwritten:
            if not is_alone and not self._db.in_transaction:
                self._db.execute("BEGIN")
            entries, self._unwritten = self._unwritten.values(), {}
            self._db.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?)", map(_ROW, entries))

    def _write(self, statement: str, *values: Any) -> None:
        if not self._db.in_transaction:
            self._db.execute("BEGIN")
        self._db.execute(statement, values)

    def _one(self, query: str, *values: Any) -> Any:
        with self:
            return (self._db.execute(query, values).fetchone() or [None])[0]

    def _select(self, condition: str, *values: Any) -> list[Entry]:
        with self:
            self._flush()
            rows = self._db.execute(f"SELECT {_FIELDS} FROM log WHERE {condition}", values).fetchall()
            return list(starmap(Entry, rows))

    def append(self, entries: Sequence[Entry]) -> list[Entry]:
        with self:
            if taken := [each.id for each in entries if each.kind == "event" and self._is_taken(each.id)]:
                return [entry for id in taken if (entry := self.find("event", id))]
            for each in entries:
                each.position = self._last = self._last + 1
                self._unwritten[each.id if each.kind == "event" else each.position] = each
                if each.kind == "label":
                    self._write("DELETE FROM cases WHERE subject = ?", each.id)
            return []

    def _is_taken(self, id: str) -> bool:
        query = "SELECT 1 FROM log WHERE id = ? AND kind = 'event'"
        return id in self._unwritten or bool(self._db.execute(query, (id,)).fetchall())

    def change(self, change: Change) -> bool:
        with self:
            labels = {id: getattr(self.find("label", id), "position", 0) for id in change.seen_labels}
            notes = {name: self.note(name) for name in change.seen_notes}
            if (labels, notes) != (change.seen_labels, change.seen_notes):
                return False
            self.append(change.entries)
            for case in change.cases:
                self._open(case)
            for name, value in change.notes.items():
                self.note(name, value)
            return True

    def _open(self, case: Case) -> None:
        if case.decision == "allow":
            update = "UPDATE cases SET event = ?, priority = ? WHERE subject = ?"
            self._write(update, case.event, case.priority, case.subject)
        else:
            self._write(
                "REPLACE INTO cases VALUES (?, ?, ?, ?)", case.subject, case.event, case.decision, case.priority
            )

    def at(self, positions: Sequence[int]) -> list[Entry]:
        return self._select("position IN (SELECT value FROM json_each(?))", json.dumps(positions))

    def page(self, after: int, before: int = END) -> list[Entry]:
        if self._last < after < END:  # A power cut took the last commits.
            raise RewoundError
        if after >= min(self._last, before - 1):
            return []
        return self._select(f"position > ? AND position < ? ORDER BY position LIMIT {PAGE}", after, before)

    def settle(self, entry: Entry, answer: bytes, case: Case | None) -> bytes:
        entry.answer = answer
        if case or entry.id not in self._unwritten:
            with self:
                update = "UPDATE log SET answer = ?, features = ? WHERE position = ?"
                self._write(update, answer, entry.features, entry.position)
                if case:
                    self._open(case)
        return answer

    def find(self, kind: Kind, id: str) -> Entry | None:
        return next(iter(self._select("id = ? AND kind = ? ORDER BY position DESC LIMIT 1", id, kind)), None)

    def labels_of(self, id: str) -> list[Entry]:
        return self._select("id = ? AND kind = 'label' ORDER BY position", id)

    def features_of(self, entry: Entry) -> bytes | None:
        return None if self._is_old else self._one("SELECT features FROM log WHERE position = ?", entry.position)

    def add_shadow_answers(self, model: str, answers: Sequence[tuple[int, str]]) -> None:
        insert = "INSERT OR IGNORE INTO shadows SELECT position, ?, ? FROM log WHERE position = ?"
        with self:
            for position, answer in answers:
                self._write(insert, model, answer, position)

    def shadow_answers(self, positions: Sequence[int]) -> list[list[str]]:
        found: dict[int, list[str]] = {position: [] for position in positions}
        query = "SELECT position, answer FROM shadows WHERE position BETWEEN ? AND ?"
        with self:
            for position, answer in self._db.execute(query, (min(found, default=0), max(found, default=0))).fetchall():
                found.get(position, []).append(answer)
        return list(found.values())

    def latest_of(self, entity: str) -> Entry | None:
        return next(iter(self._select("key = ? ORDER BY position DESC LIMIT 1", entity)), None)

    def cases_of(self, subjects: Sequence[str]) -> list[Case]:
        query = f"SELECT * FROM cases WHERE subject IN ({','.join('?' * len(subjects))})"
        with self:
            return list(starmap(Case, self._db.execute(query, subjects).fetchall()))

    def count_review(self, day: int) -> int:
        with self:
            self._write("INSERT INTO reviews VALUES (?, 1) ON CONFLICT (day) DO UPDATE SET count = count + 1", day)
            return self._one("SELECT count FROM reviews WHERE day = ?", day)

    def erase(self, entries: Sequence[Entry]) -> None:
        with self:
            for each in entries:
                self._write("DELETE FROM log WHERE position = ?", each.position)
                if each.kind == "event":
                    self._write("DELETE FROM cases WHERE event = ?", each.id)
                    self._write("DELETE FROM shadows WHERE position = ?", each.position)

    def forget(self, entries: Sequence[Entry], notes: Mapping[str, str]) -> None:
        """`secure_delete` misses the copies that a page keeps when it is split, so the file is written anew."""
        with self:
            self.erase(entries)
            for name, value in {**notes, "erasures": secrets.token_hex(8)}.items():
                self.note(name, value)
        try:
            self._db.execute("VACUUM")
            is_blocked = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.Error as error:
            raise StoreError(
                f"The log's file may still hold erased bytes: {error}. Make room, and forget again."
            ) from None
        if is_blocked:
            raise StoreError("The log's file may still hold erased bytes, as it is being read. Forget again.")

    def note(self, name: str, value: str | None = None) -> str | None:
        with self:
            if value is not None:
                self._write("REPLACE INTO notes VALUES (?, ?)", name, value)
            return self._one("SELECT value FROM notes WHERE name = ?", name)

    def note_names(self) -> list[str]:
        with self:
            return [name for (name,) in self._db.execute("SELECT name FROM notes").fetchall()]

    def close(self) -> None:
        with self.lock:
            self._checkpoints.close()
            self._db.close()
        if self._owner:
            self._owner.release()
