"""The model folder on disk.

`model.json` lists every stored file with its checksum. Stored files are named after their content and `model.json` is
replaced last, so a folder holds the old model or the new one at every instant.
"""

import json
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from askance.basics.errors import AskanceError
from askance.basics.files import OnDisk, Stored, checksum_of, draft_of, replacing, require_writable
from askance.metrics.results import TrainingResult

FORMAT = 3
MANIFEST = "model.json"
_PRIVATE = "history"
_EVENTS = f"{_PRIVATE}/events"
_MOST_HELD = 300_000_000  # Bytes of events, beyond which they stay on disk.
_SUBFOLDERS = ("learner", _PRIVATE)
_STORED = re.compile(r"\w+-[0-9a-f]{16}\.\w+|\..*\.partial")


class Facts(TypedDict):
    """These are stored in model.json beside its list of files."""

    spec: Mapping[str, object]
    metrics: TrainingResult
    calibration: Mapping[str, Any]
    tables: Sequence[Mapping[str, Any]]
    longest_quiet: int
    remembered: Sequence[str]


@dataclass(frozen=True)
class Contents:
    facts: Facts
    files: dict[str, Any]  # Stored content by `subfolder/name`. Only the events of a large history stay on disk.

    def subfolder(self, subfolder: str) -> dict[str, bytes]:
        return {name.split("/")[1]: data for name, data in self.files.items() if name.startswith(f"{subfolder}/")}


def read_folder(path: Path) -> Contents:
    while True:
        manifest = _read_manifest(path)
        try:
            is_large = sum(file.stat().st_size for file in path.glob(f"{_EVENTS}*")) > _MOST_HELD
            files = {n: _read(path, n, sha, is_large and n.startswith(_EVENTS)) for n, sha in manifest["files"].items()}
            return Contents(manifest["facts"], _from_format_1(files) if manifest["format"] == 1 else files)
        except AskanceError:
            if _read_manifest(path) == manifest:  # Otherwise a writer has just replaced the model.
                raise


def _from_format_1(files: dict[str, Stored]) -> dict[str, Stored]:
    """Add the learner's kind, which format 1 did not state: trees, or a hurdle model of two sets of trees."""
    if "learner/fills.json" in files:
        return files | {"learner/kind.txt": b"trees"}
    kinds = {"learner/kind.txt": b"sum", "learner/chance_kind.txt": b"trees", "learner/size_kind.txt": b"trees"}
    return files | kinds | {"learner/sum.json": b'{"weights": {"chance": 1, "size": 1}, "shift": 0}'}


def require_replaceable(path: Path, remembered: Collection[str], discard_history: bool) -> None:
    """Refuse to overwrite what would be lost. `remembered` are the tokens of the history that the new model holds."""
    require_writable(path / MANIFEST)
    if not path.exists() or not any(entry.name != ".lock" for entry in path.iterdir()):
        return
    if not _is_model(path):
        raise AskanceError(f"{path} is not an askance model, so it is left alone. Choose a new or empty folder.")
    if not discard_history and not set(_read_manifest(path)["facts"]["remembered"]) <= set(remembered):
        remedy = "Choose another folder, or use --discard-history (discard_history=True in Python)."
        raise AskanceError(f"{path} holds history that was added with --remember, and would be lost. {remedy}")


def write_folder(path: Path, contents: Contents, notes: Mapping[str, str], discard_history: bool) -> None:
    """Write the model. `notes` are files for people, and have no checksum, so that they may be edited."""
    require_replaceable(path, contents.facts["remembered"], discard_history)
    try:
        if path.exists():
            with locked(path):
                require_replaceable(path, contents.facts["remembered"], discard_history)
                _write(path, contents, notes)
            return
        draft = draft_of(path)
        try:
            _write(draft, contents, notes)
            draft.rename(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise AskanceError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Admit one writer at a time. A thread may take the lock again while it holds it."""
    from filelock import FileLock

    if not path.is_dir():
        _read_manifest(path)
    require_writable(path / MANIFEST)
    with FileLock(path.resolve() / ".lock", is_singleton=True):
        yield


def _write(path: Path, contents: Contents, notes: Mapping[str, str]) -> None:
    checksums = {name: checksum_of(data) for name, data in contents.files.items()}
    wanted = {_stored_at(path, name, checksums[name]): data for name, data in contents.files.items()}
    body = {"format": FORMAT, "files": checksums, "facts": contents.facts}
    manifest = json.dumps({"askance": "model", "checksum": checksum_of(json.dumps(body).encode()), **body}, indent=1)
    added = [file for file in wanted if not file.exists()]
    try:
        for subfolder in _SUBFOLDERS:
            (path / subfolder).mkdir(0o700 if subfolder == _PRIVATE else 0o777, parents=True, exist_ok=True)
        for file, data in wanted.items():
            if file in added or checksum_of(file) != checksum_of(data):
                with replacing(file, private=file.parent.name == _PRIVATE) as stream:
                    stream.write(bytes(data))
        with replacing(path / MANIFEST) as stream:
            stream.write(manifest.encode())
            added = []
    finally:
        for file in added:
            file.unlink(missing_ok=True)
    for name, text in notes.items():
        with replacing(path / name, private=name.startswith(_PRIVATE)) as stream:
            stream.write(text.encode())
    for subfolder in _SUBFOLDERS:
        for file in (path / subfolder).iterdir():
            if file not in wanted and _STORED.fullmatch(file.name):
                file.unlink()


def _is_model(path: Path) -> bool:
    manifest = path / MANIFEST
    return manifest.is_file() and b'"askance": "model"' in manifest.read_bytes()[:100]


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        if not _is_model(path):
            raise AskanceError(f"{path} is not an askance model. Give the folder that `askance train --out` wrote.")
        manifest = json.loads((path / MANIFEST).read_bytes())
        if (found := manifest["format"]) > FORMAT:
            raise AskanceError(f"{path} has format {found}, and this askance reads up to {FORMAT}. Upgrade it.")
        body = {part: manifest[part] for part in ("format", "files", "facts")}
        if checksum_of(json.dumps(body).encode()) == manifest["checksum"]:
            return manifest
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError):
        pass
    except OSError as error:
        raise AskanceError(f"Cannot read {path}: {error.strerror}.") from None
    raise _damaged(path / MANIFEST)


def _read(path: Path, name: str, checksum: str, leaves_on_disk: bool) -> Stored:
    file = _stored_at(path, name, checksum)
    try:
        data = OnDisk(file.absolute(), checksum_of(file)) if leaves_on_disk else file.read_bytes()
    except OSError as error:
        remedy = "Copy the whole model folder, as its owner."
        raise AskanceError(f"Cannot read {file}: {error.strerror}. {remedy}") from None
    if checksum_of(data) != checksum:
        raise _damaged(file)
    return data


def _damaged(file: Path) -> AskanceError:
    return AskanceError(f"{file} is damaged or was edited. Copy the model again, byte for byte, or train it again.")


def _stored_at(path: Path, name: str, checksum: str) -> Path:
    file = path / name
    return file.with_stem(f"{file.stem}-{checksum[:16]}")
