"""Bytes by key, up to some position of the log: a snapshot that grows. It can always be made again from the log."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from askance.basics.background import giving_way
from askance.stores.log import RewoundError, StoreError
from askance.stores.sqlite import connect

_SCHEMA = """
CREATE TABLE IF NOT EXISTS chunks (key BLOB, position INTEGER, content BLOB, PRIMARY KEY (key, position)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, position INTEGER, facts TEXT);
"""


def discard_snapshots(folder: Path | None, keep: Sequence[str] = ()) -> None:
    for file in folder.glob("snapshot-*") if folder else ():
        if not any(file.name.startswith(f"snapshot-{name}") for name in keep):
            file.unlink(missing_ok=True)


class Snapshot:
    """A snapshot that turns out to be damaged starts empty again, and says so with a `RewoundError`."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self._file = folder and folder / f"snapshot-{name}.sqlite"
        self.unsaved: dict[bytes, bytearray] = defaultdict(bytearray)
        try:
            self._open()
        except sqlite3.DatabaseError:
            self._start_again()

    def progress(self) -> tuple[int, Any]:
        """Return the last position that is saved, and the facts that were saved with it."""
        position, facts = next(iter(self._select("SELECT position, facts FROM progress")), (0, "null"))
        return position, json.loads(facts)

    def add(self, key: bytes, content: bytes) -> None:
        self.unsaved[key] += content

    def read(self, key: bytes) -> bytes:
        rows = self._select("SELECT content FROM chunks WHERE key = ? ORDER BY position", key)
        return b"".join([content for (content,) in rows]) + self.unsaved.get(key, b"")

    def save(self, position: int, facts: Any) -> None:
        self._write(position, "REPLACE INTO progress VALUES (1, ?, ?)", position, json.dumps(facts))

    def first_saved(self, position: int) -> int:
        """Return the position of the first chunks that may hold this entry or a later one, else the one before."""
        return self._select("SELECT min(position) FROM chunks WHERE position >= ?", position)[0][0] or position - 1

    def replace_up_to(self, position: int) -> None:
        """Replace all chunks up to this position with what is unsaved."""
        self._write(position, "DELETE FROM chunks WHERE position <= ?", position)

    def clear(self) -> None:
        self._db.close()
        self._start_again()

    def close(self) -> None:
        self._db.close()

    def _open(self) -> None:
        self._db = connect(self._file)
        self._db.executescript(f"PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 8000; {_SCHEMA}")

    def _start_again(self) -> None:
        for file in self._file.parent.glob(f"{self._file.name}*") if self._file else ():
            file.unlink()
        self.unsaved.clear()
        self._open()

    def _select(self, query: str, *values: Any) -> list:
        try:
            return self._db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _write(self, position: int, statement: str, *values: Any) -> None:
        """Run the statement and then write all that is unsaved, in one commit."""
        try:
            with self._db:
                self._db.execute("BEGIN")
                self._db.execute(statement, values)
                chunks = ((key, position, self.unsaved[key]) for key in giving_way(sorted(self.unsaved), 50))
                self._db.executemany("INSERT INTO chunks VALUES (?, ?, ?)", chunks)
        except sqlite3.Error as error:
            raise self._failure(error) from error
        self.unsaved.clear()

    def _failure(self, error: sqlite3.Error) -> StoreError:
        if type(error) is not sqlite3.DatabaseError:  # Its subclasses are for a full disk and the like.
            return StoreError(f"Cannot use the snapshot: {error}. Check the disk.")
        self.clear()
        return RewoundError("The snapshot was damaged, and is made again from the log. Try again.")
