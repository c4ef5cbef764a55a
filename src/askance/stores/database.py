"""SQLite connections, set up so that a commit survives the death of the process and never waits for the disk."""

import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

_PATIENCE = 120  # Seconds to wait for another process, which may be rewriting the file after an erasure.
_MOST_PAGES = 50_000  # Of write-ahead log, after which a commit itself copies what the checkpoints have left.


def connect(file: Path | None) -> sqlite3.Connection:
    """Without a file, SQLite uses a nameless one that goes with the process."""
    if file:
        file.touch(0o600)
    connection = sqlite3.connect(file or "", _PATIENCE, isolation_level=None, check_same_thread=False)
    settings = {"journal_mode": "WAL" if file else "MEMORY", "synchronous": "NORMAL", "secure_delete": "ON"}
    for name, value in (settings | {"wal_autocheckpoint": _MOST_PAGES}).items():
        connection.execute(f"PRAGMA {name} = {value}").fetchall()
    return connection


class Checkpoints:
    """This copies a database's write-ahead log into its file, which waits for the disk, in a thread of its own."""

    def __init__(self, file: Path | None) -> None:
        self._db = file and connect(file)
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        if self._db and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._run, args=[self._db])
            self._thread.start()

    def close(self) -> None:
        if self._thread:
            self._thread.join()
        if self._db:
            self._db.close()

    def _run(self, database: sqlite3.Connection) -> None:
        with suppress(sqlite3.Error):  # Nothing is lost, and the next commit reports the cause.
            for _ in range(3):  # Each has less to copy. The log starts over once one leaves nothing.
                database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
