"""Opening the store that `--state` names."""

import os
import re
from pathlib import Path

from askance.basics.errors import AskanceError
from askance.stores.log import Store
from askance.stores.sqlite import FILE, SqliteStore

State = str | os.PathLike | None


def folder_of(state: State) -> Path | None:
    return None if state is None or "://" in os.fspath(state) else Path(state)


def open_store(state: State, must_exist: bool = False, is_guest: bool = False) -> Store:
    """Open a folder or a Redis address. With None, open a log that ends with the process."""
    folder = folder_of(state)
    if state is not None and folder is None:
        from askance.stores.redis import RedisStore

        return RedisStore(re.sub("^valkey", "redis", os.fspath(state)), must_exist)
    if folder and must_exist and not (folder / FILE).is_file():
        raise AskanceError(f"{folder} holds no service state. Give the --state that `askance serve` had.")
    return SqliteStore(folder, is_guest)
