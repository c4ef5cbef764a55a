"""Writing a file whole or not at all, and content that stays on disk."""

import hashlib
import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from askance.basics.errors import AskanceError


@dataclass(frozen=True)
class OnDisk:
    """This content stays in a file, since all such content together may not fit in memory. `bytes()` reads it."""

    path: Path
    checksum: str
    owner: object = field(default=None, compare=False)  # It keeps a temporary file from being deleted.

    def __bytes__(self) -> bytes:
        return self.existing().read_bytes()

    def __reduce__(self) -> tuple:
        return OnDisk, (self.path, self.checksum)

    def existing(self) -> Path:
        if not self.path.exists():
            raise AskanceError(f"{self.path} is gone. Load the model again, from a folder that any workers can see.")
        return self.path


Stored = bytes | OnDisk


class Spool:
    """A spool is a private temporary folder, which is deleted once nothing refers to it or to its files."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="askance-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def add(self, content: bytes) -> OnDisk:
        stored = OnDisk(self._folder / checksum_of(content), checksum_of(content), self)
        stored.path.write_bytes(content)
        return stored


def checksum_of(content: Stored | Path) -> str:
    if isinstance(content, Path):
        with content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return content.checksum if isinstance(content, OnDisk) else hashlib.sha256(content).hexdigest()


def draft_of(path: Path) -> Path:
    """Return an unused hidden name beside `path`, from which a rename is atomic."""
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.partial")


def require_writable(path: Path) -> None:
    """Fail before long work rather than after it."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise AskanceError(f"Cannot write {path}: {folder} is not a writable folder. Choose another place.")


def require_new_or_ours(path: Path, inputs: Iterable[str | None]) -> None:
    """An output may replace an earlier one, but never an input or a model's manifest."""
    if path.is_file() and any(os.path.exists(name) and path.samefile(name) for name in filter(None, inputs)):  # noqa: PTH110
        raise AskanceError(f"{path} is one of the inputs, and would be lost. Give --out another name.")
    if path.name == "model.json" and (path.parent / "learner").is_dir():
        raise AskanceError(f"{path} is part of a model. Give --out another name.")
    require_writable(path)


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once the block ends without an error."""
    if path.exists() and not path.is_file() and not path.is_dir():  # A pipe or a device must not be renamed over.
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = draft_of(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o600 if private else target.stat().st_mode & 0o777 if target.exists() else 0o666
        file = open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise AskanceError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error
