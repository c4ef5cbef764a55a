"""From `--state` to a store."""

import os
from pathlib import Path

from askance.basics.errors import AskanceError
from askance.stores.log import Store
from askance.stores.sqlite import FILE, SqliteStore

State = str | os.PathLike | None


def folder_of(state: State) -> Path | None:
    return None if state is None or "://" in os.fspath(state) else Path(state)


def open_store(state: State, must_exist: bool = False, reads_only: bool = False) -> Store:
    """A folder, a Redis address, or None for a log that ends with the process."""
    folder = folder_of(state)
    if state is not None and folder is None:
        from askance.stores.redis import RedisStore

        return RedisStore(
            os.fspath(state).replace("valkey", "redis", os.fspath(state).startswith("valkey")), must_exist
        )
    if folder and must_exist and not (folder / FILE).is_file():
        raise AskanceError(f"{folder} holds no service state. Give the --state that `askance serve` had.")
    return SqliteStore(folder, reads_only)
