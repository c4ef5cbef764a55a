"""Bytes by key, up to some position of the log: a snapshot that grows. It can always be made again from the log."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any

from askance.basics.background import giving_way
from askance.stores.database import connect
from askance.stores.log import END, RewoundError, StoreError

Chunks = dict[bytes, bytearray]
_AT_ONCE = 300  # Rows in one statement. With one each, the threads would hand the interpreter to and fro.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS chunks (key BLOB, position INTEGER, content BLOB);
CREATE INDEX IF NOT EXISTS by_key ON chunks (key, position);
CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, position INTEGER, facts TEXT);
"""


def discard_snapshots(folder: Path | None, keep: Sequence[str] = ()) -> None:
    """Without any to keep, the shadows' snapshots go too."""
    for file in folder.glob("snapshot-*" if keep else "**/snapshot-*") if folder else ():
        if not any(file.name.startswith(f"snapshot-{name}") for name in keep):
            file.unlink(missing_ok=True)


class Snapshot:
    """A snapshot that turns out to be damaged starts empty again, and says so with a `RewoundError`.

    A file is written in another thread and through another connection, so that no answer waits for the disk.
    """

    def __init__(self, folder: Path | None, name: str) -> None:
        self._file = folder and folder / f"snapshot-{name}.sqlite"
        self._unsaved: Chunks = defaultdict(bytearray)
        self._saving: Chunks = {}  # What the thread is writing.
        self._saving_at = END
        self._job: Future | None = None
        self._thread = ThreadPoolExecutor(1)
        self._connections: list[sqlite3.Connection] = []  # The first reads, and the last writes.
        try:
            self._open()
        except sqlite3.DatabaseError:
            self._start_again()

    def progress(self) -> tuple[int, Any]:
        """Drop what is unsaved. Return the last position that is saved, and the facts that were saved with it."""
        with suppress(StoreError):
            self.wait()
        self._unsaved.clear()
        position, facts = next(iter(self._select("SELECT position, facts FROM progress")), (0, "null"))
        return position, json.loads(facts)

    def add(self, key: bytes, content: bytes) -> None:
        self._unsaved[key] += content

    def read(self, key: bytes) -> bytes:
        query = "SELECT content FROM chunks WHERE key = ? AND position < ? ORDER BY position, rowid"
        saved = [content for (content,) in self._select(query, key, self._saving_at)]
        return b"".join([*saved, self._saving.get(key, b""), self._unsaved.get(key, b"")])

    @property
    def is_saving(self) -> bool:
        return self._job is not None and not self._job.done()

    def save(self, position: int, facts: Any) -> None:
        """Start to save. A failure is raised by the next `save` or `wait`."""
        self._write(position, "REPLACE INTO progress VALUES (1, ?, ?)", position, json.dumps(facts))

    def wait(self) -> None:
        job, self._job = self._job, None
        error = job and job.exception()
        saving, self._saving, self._saving_at = self._saving, {}, END
        if error:
            for key, content in saving.items():
                self._unsaved[key][:0] = content
            raise self._failure(error) from error

    def first_saved(self, position: int) -> int:
        """Return the position of the first chunks that may hold this entry or a later one, else the one before."""
        return self._select("SELECT min(position) FROM chunks WHERE position >= ?", position)[0][0] or position - 1

    def replace_up_to(self, position: int) -> None:
        """Replace all chunks up to this position with what is unsaved."""
        self._write(position, "DELETE FROM chunks WHERE position <= ?", position)
        self.wait()

    def clear(self) -> None:
        self._start_again()

    def close(self) -> None:
        if self._job:
            self._job.exception()
        while self._connections:
            self._connections.pop().close()

    def _open(self) -> None:
        for _ in range(2 if self._file else 1):
            self._connections.append(connect(self._file))
            self._connections[-1].executescript(
                f"PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 8000; {_SCHEMA}"
            )

    def _start_again(self) -> None:
        self.close()
        for file in self._file.parent.glob(f"{self._file.name}*") if self._file else ():
            file.unlink()
        self._unsaved.clear()
        self._job, self._saving, self._saving_at = None, {}, END
        self._open()

    def _select(self, query: str, *values: Any) -> list:
        try:
            return self._connections[0].execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _write(self, position: int, statement: str, *values: Any) -> None:
        """Run the statement and then write all that is unsaved, in one commit."""

        def write(database: sqlite3.Connection, chunks: Chunks) -> None:
            keys = sorted(chunks)
            with database:
                database.execute("BEGIN")
                database.execute(statement, values)
                for start in giving_way(range(0, len(keys), _AT_ONCE), 1):
                    some = keys[start : start + _AT_ONCE]
                    rows = [part for key in some for part in (key, position, chunks[key])]
                    database.execute("INSERT INTO chunks VALUES " + ",".join(["(?,?,?)"] * len(some)), rows)

        self.wait()
        self._saving, self._unsaved, self._saving_at = self._unsaved, defaultdict(bytearray), position
        self._job = self._thread.submit(copy_context().run, write, self._connections[-1], self._saving)
        if not self._file:
            self.wait()

    def _failure(self, error: BaseException) -> StoreError:
        if type(error) is not sqlite3.DatabaseError:  # Its subclasses are for a full disk and the like.
            return StoreError(f"Cannot use the snapshot: {error}. Check the disk.")
        self.clear()
        return RewoundError("The snapshot was damaged, and is made again from the log. Try again.")
