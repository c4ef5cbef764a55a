"""The model folder on disk.

`model.json` lists every stored file with its checksum, and stored files are named after their content. The files for
people, called notes, wait in a journal that is named after the new `model.json`. Replacing that one file commits the
whole change. The writer then empties the journal or, if it is killed first, the next reader does.
"""

import glob
import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict, TypeVar

from askance.basics.errors import AskanceError
from askance.basics.files import OnDisk, Stored, checksum_of, draft_of, replacing, require_writable
from askance.basics.kernels import require_own_process
from askance.events.history import FORGOT
from askance.metrics.results import TrainingResult
from askance.sources.objects import Remote

FORMAT = 4
MANIFEST = "model.json"
_PRIVATE = "history"
_EVENTS = f"{_PRIVATE}/events"
_MOST_HELD = 300_000_000  # Bytes of events, beyond which they stay on disk.
_JOURNAL = ".notes-"
_SUBFOLDERS = ("learner", _PRIVATE)
_DRAFT = re.compile(r"\..*\.[0-9a-f]{8}\.partial")
_STORED = re.compile(rf"\w+-[0-9a-f]{{16}}\.\w+|{_DRAFT.pattern}")
Notes = TypeVar("Notes")


class Facts(TypedDict):
    """These are stored in model.json beside its list of files."""

    spec: Mapping[str, object]
    metrics: TrainingResult
    calibration: Mapping[str, Any]
    tables: Sequence[Mapping[str, Any]]
    longest_quiet: int
    remembered: Sequence[str]
    policy: NotRequired[Mapping[str, str]]  # A checksum of each part, as askance last wrote it to the notes.
    version: NotRequired[str]  # As it was saved. An edit of the policy changes it.
    switch: NotRequired[str]  # A token of the last promotion or rollback.
    previous: NotRequired["Previous"]


class Previous(TypedDict):
    """The model that a promotion replaced stays in the folder. Its files lie among the others, and are not loaded."""

    facts: Facts
    files: Mapping[str, str]
    promoted_policy: Mapping[str, str]  # The checksums of the policy that took its place.


@dataclass(frozen=True)
class Contents:
    facts: Facts
    files: dict[str, Any]  # Stored content by `subfolder/name`. Only the events of a large history stay on disk.
    previous: "Contents | None" = None  # Where the facts name a previous model, and that is new or has changed.

    def subfolder(self, subfolder: str) -> dict[str, bytes]:
        return {name.split("/")[1]: data for name, data in self.files.items() if name.startswith(f"{subfolder}/")}


def read_folder(path: Path, read_notes: Callable[[], Notes]) -> tuple[Contents, Notes]:
    """Return the stored contents and whatever `read_notes` reads, both of one and the same model."""
    require_own_process()
    while True:
        manifest = _settled_manifest(path)
        try:
            is_large = sum(file.stat().st_size for file in path.glob(f"{_EVENTS}*")) > _MOST_HELD
            files = {n: _read(path, n, sha, is_large and n.startswith(_EVENTS)) for n, sha in manifest["files"].items()}
            notes = read_notes()
            if _read_manifest(path) == manifest:  # Otherwise a writer has just replaced the model.
                return Contents(manifest["facts"], _from_format_1(files) if manifest["format"] == 1 else files), notes
        except (AskanceError, FileNotFoundError):
            if _read_manifest(path) == manifest:
                raise


def stored_facts(path: Path) -> Facts | None:
    """Return the facts of the model that is in a folder, if there is one."""
    return _settled_manifest(path)["facts"] if _is_model(path) else None


def read_previous(path: Path) -> Contents | None:
    """Return the model that is kept for a rollback. The caller holds the lock."""
    if not (previous := _settled_manifest(path)["facts"].get("previous")):
        return None
    return Contents(previous["facts"], {name: _read(path, name, sha, False) for name, sha in previous["files"].items()})


def switch_watcher(path: Path) -> Callable[[], str | None]:
    """Return a quick way to ask for the folder's latest `switch`. While it cannot be read, that stays as it was."""
    seen: dict[str, Any] = {}

    def switch() -> str | None:
        with suppress(OSError, AskanceError):
            status = (path / MANIFEST).stat()
            if (stamp := (status.st_ino, status.st_mtime_ns)) != seen.get("stamp"):
                seen.update(switch=_read_manifest(path)["facts"].get("switch", seen.get("switch")), stamp=stamp)
        return seen.get("switch")

    return switch


def stored_file(path: Path, name: str) -> bytes:
    return bytes(_read(path, name, _read_manifest(path)["files"][name], False))


def _from_format_1(files: dict[str, Stored]) -> dict[str, Stored]:
    """Add the learner's kind, which format 1 did not state: trees, or a hurdle model of two sets of trees."""
    if "learner/fills.json" in files:
        return files | {"learner/kind.txt": b"trees"}
    kinds = {"learner/kind.txt": b"sum", "learner/chance_kind.txt": b"trees", "learner/size_kind.txt": b"trees"}
    return files | kinds | {"learner/sum.json": b'{"weights": {"chance": 1, "size": 1}, "shift": 0}'}


def require_replaceable(path: Path, contents: Contents | None, discard_history: bool) -> None:
    """Refuse to overwrite what would be lost, or to bring back what was erased. Without `contents`, a model is new."""
    require_writable(path / MANIFEST)
    if not path.exists() or all(_is_debris(entry) for entry in path.iterdir()):
        return
    if not _is_model(path):
        raise AskanceError(f"{path} is not an askance model, so it is left alone. Choose a new or empty folder.")
    if discard_history:
        return
    manifest = _read_manifest(path)
    lacking = set(manifest["facts"]["remembered"]) - set(contents.facts["remembered"] if contents else ())
    remedy = "Choose another folder, or use --discard-history (discard_history=True in Python)."
    if any(not token.startswith(FORGOT) for token in lacking):
        raise AskanceError(f"{path} holds history that was added with --remember, and would be lost. {remedy}")
    learner = {name: checksum for name, checksum in manifest["files"].items() if name.startswith("learner/")}
    if lacking and contents and all(checksum_of(contents.files.get(n, b"")) == sha for n, sha in learner.items()):
        problem = f"A key was forgotten in {path}, and this copy of the model still holds it."
        raise AskanceError(f"{problem} Load the model again, or train it on data without that key.")


def _is_debris(entry: Path) -> bool:
    """Say whether an entry may be left of a first save into an empty folder that was killed."""
    if entry.name in _SUBFOLDERS and entry.is_dir() and (entry.parent / ".lock").exists():
        return all(_STORED.fullmatch(file.name) for file in entry.iterdir())
    return entry.name == ".lock" or entry.name.startswith(_JOURNAL) or bool(_DRAFT.fullmatch(entry.name))


def write_folder(path: Path, contents: Contents, notes: Mapping[str, str], discard_history: bool) -> None:
    """Write the model. `notes` are files for people, and have no checksum, so that they may be edited."""
    require_replaceable(path, contents, discard_history)
    try:
        if path.exists():
            with locked(path):
                require_replaceable(path, contents, discard_history)
                _write(path, contents, notes)
                for draft in path.parent.glob(f".{glob.escape(path.name)}.????????.partial"):
                    shutil.rmtree(draft, ignore_errors=True)  # A first save that was killed left its history there.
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

    require_local(path)
    if not path.is_dir():
        _read_manifest(path)
    require_writable(path / MANIFEST)
    with FileLock(path.resolve() / ".lock", is_singleton=True):
        yield


def _write(path: Path, contents: Contents, notes: Mapping[str, str]) -> None:
    checksums = {name: checksum_of(data) for name, data in contents.files.items()}
    wanted = {_stored_at(path, name, checksums[name]): data for name, data in contents.files.items()}
    if contents.previous:
        kept = contents.facts["previous"]["files"]
        wanted |= {_stored_at(path, name, kept[name]): data for name, data in contents.previous.files.items()}
    body = {"format": FORMAT, "files": checksums, "facts": contents.facts}
    manifest: dict[str, Any] = {"askance": "model", "checksum": checksum_of(json.dumps(body).encode()), **body}
    if _is_model(path):
        with suppress(AskanceError):  # A damaged model may be replaced.
            _settled_manifest(path)
    added = [file for file in wanted if not file.exists()]
    journal, staged = _journal(path, manifest), draft_of(path / "notes")
    try:
        for subfolder in _SUBFOLDERS:
            (path / subfolder).mkdir(0o700 if subfolder == _PRIVATE else 0o777, parents=True, exist_ok=True)
        for file, data in wanted.items():
            if file in added or checksum_of(file) != checksum_of(data):
                with replacing(file, private=file.parent.name == _PRIVATE) as stream:
                    stream.write(bytes(data))
        staged.mkdir()
        for name, text in notes.items():
            with replacing(staged / name, private=name.startswith(_PRIVATE)) as stream:
                stream.write(text.encode())
            if (path / name).exists() and not name.startswith(_PRIVATE):
                shutil.copymode(path / name, staged / name)
        shutil.rmtree(journal, ignore_errors=True)
        staged.rename(journal)
        with replacing(path / MANIFEST) as stream:
            stream.write(json.dumps(manifest, indent=1).encode())
    except BaseException:
        if not _is_model(path) or manifest["checksum"].encode() not in (path / MANIFEST).read_bytes()[:200]:
            for file in added:
                file.unlink(missing_ok=True)
            shutil.rmtree(journal, ignore_errors=True)
        shutil.rmtree(staged, ignore_errors=True)
        raise
    _finish(path, manifest)


def _journal(path: Path, manifest: Mapping[str, Any]) -> Path:
    return path / f"{_JOURNAL}{manifest['checksum'][:16]}"


def _finish(path: Path, manifest: Mapping[str, Any]) -> None:
    """Put the notes in place, and delete what the model no longer needs. The journal goes last."""
    journal = _journal(path, manifest)
    for note in [file for file in journal.rglob("*") if file.is_file()]:
        note.replace(path / note.relative_to(journal))
    listings = manifest["files"], manifest["facts"].get("previous", {}).get("files", {})
    wanted = {_stored_at(path, name, checksum) for files in listings for name, checksum in files.items()}
    for file in [file for subfolder in _SUBFOLDERS for file in (path / subfolder).iterdir()]:
        if file not in wanted and _STORED.fullmatch(file.name):
            file.unlink()
    stale = [each for each in path.iterdir() if each.name.startswith((_JOURNAL, ".notes.", f".{MANIFEST}."))]
    for entry in sorted(stale, key=journal.__eq__):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _settled_manifest(path: Path) -> dict[str, Any]:
    """Return the manifest, once the notes are those that belong to it."""
    while _journal(path, manifest := _read_manifest(path)).exists():
        try:
            with locked(path):
                if _journal(path, manifest := _read_manifest(path)).exists():
                    _finish(path, manifest)
        except (AskanceError, OSError):
            raise AskanceError(f"A save into {path} is unfinished. Open it once as its owner to finish it.") from None
    return manifest


def require_local(path: Path) -> None:
    if remote := Remote.at(path):
        raise AskanceError(f"This needs the model in a local folder, where it can be locked. Copy {remote} to one.")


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
