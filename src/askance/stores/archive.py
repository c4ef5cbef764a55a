"""Bytes by key, up to some position of the log: a snapshot that grows. It can always be made again from the log."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from askance.stores.log import StoreError
from askance.stores.sqlite import connect

_SCHEMA = """
CREATE TABLE IF NOT EXISTS chunks (key BLOB, position INTEGER, content BLOB, PRIMARY KEY (key, position)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, position INTEGER, facts TEXT);
"""


def discard_archives(folder: Path | None, keep: str = "") -> None:
    for file in folder.glob("snapshot-*") if folder else ():
        if not (keep and file.name.startswith(f"snapshot-{keep}")):
            file.unlink(missing_ok=True)


class Archive:
    def __init__(self, folder: Path | None, name: str) -> None:
        file = folder and folder / f"snapshot-{name}.sqlite"
        self.unsaved: dict[bytes, bytes] = {}
        try:
            self._open(file)
        except sqlite3.DatabaseError:
            discard_archives(folder)
            self._open(file)

    def _open(self, file: Path | None) -> None:
        self._db = connect(file)
        self._db.executescript(f"PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 8000; {_SCHEMA}")

    def progress(self) -> tuple[int, Any]:
        """The last position that is saved, and the facts that were saved with it."""
        position, facts = self._db.execute("SELECT position, facts FROM progress").fetchone() or (0, "null")
        return position, json.loads(facts)

    def add(self, key: bytes, content: bytes) -> None:
        self.unsaved[key] = self.unsaved.get(key, b"") + content

    def read(self, key: bytes) -> bytes:
        rows = self._db.execute("SELECT content FROM chunks WHERE key = ? ORDER BY position", (key,)).fetchall()
        return b"".join([content for (content,) in rows]) + self.unsaved.get(key, b"")

    def save(self, position: int, facts: Any) -> None:
        try:
            with self._db:
                self._db.execute("BEGIN")
                chunks = [(key, position, content) for key, content in sorted(self.unsaved.items())]
                self._db.executemany("INSERT INTO chunks VALUES (?, ?, ?)", chunks)
                self._db.execute("REPLACE INTO progress VALUES (1, ?, ?)", (position, json.dumps(facts)))
        except sqlite3.Error as error:
            raise StoreError(f"Cannot save the snapshot: {error}. Check the disk.") from error
        self.unsaved = {}

    def drop_before(self, position: int) -> None:
        self._db.execute("DELETE FROM chunks WHERE position < ?", (position,))

    def clear(self) -> None:
        self.unsaved = {}
        self._db.executescript("BEGIN; DELETE FROM chunks; DELETE FROM progress; COMMIT")

    def close(self) -> None:
        self._db.close()
