"""Writers of results: to a file in the format that its extension names, to an object store, or to a table."""

import gzip
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, get_args

import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.files import draft_of, replacing, require_new_or_ours, require_writable
from askance.sources.databases import Database, IfExists
from askance.sources.formats.formulas import neutralised
from askance.sources.formats.sheet import format_of
from askance.sources.objects import Remote, uploading
from askance.sources.sql import name_parts, table_in

Out = str | os.PathLike
_NAME_A_FORMAT = "End it in .csv, .tsv, .parquet, .jsonl or .json."


def require_output(
    out: Out, inputs: Iterable[str | None] = (), may_be_folder: bool = False, if_exists: IfExists = "fail"
) -> None:
    """Refuse a place that cannot be written, or whose content would be lost, before any long work."""
    if if_exists not in get_args(IfExists):
        raise AskanceError(f"--if-exists is one of {', '.join(get_args(IfExists))}.")
    if found := table_in(out):
        return _require_table(*found, inputs, if_exists)
    if if_exists == "append":
        raise AskanceError("Only a database's table can be appended to. Leave out --if-exists, or give --out a table.")
    if remote := Remote.at(out):
        return _require_object(remote, inputs, may_be_folder)
    if "://" in os.fspath(out):
        raise AskanceError(
            "Cannot write to such an address. Use a path, or postgresql://, sqlite:///, s3://, gs:// or az://."
        )
    return _require_path(Path(out), inputs, may_be_folder)


def _require_table(database: Database, table: str, inputs: Iterable[str | None], if_exists: IfExists) -> None:
    names = name_parts(table)
    if not database.has_table(names):
        return
    if if_exists == "fail":
        raise AskanceError(
            f"{database.name} already has a table '{table}'. Choose another, or give --if-exists append or replace."
        )
    read = (part for own, part in filter(None, map(table_in, inputs)) if own.name == database.name)
    if if_exists == "replace" and any(
        re.search(rf'(?i)(^|\.|(from|join)\s+)"?{re.escape(names[-1])}\b', part) for part in read
    ):
        raise AskanceError(f"The table '{table}' is one of the inputs, and would be lost. Give --out another name.")


def _require_object(remote: Remote, inputs: Iterable[str | None], may_be_folder: bool) -> None:
    if format_of(Path(remote.name)):
        if remote.existing() and remote in map(Remote.at, inputs):
            raise AskanceError(f"{remote} is one of the inputs, and would be lost. Give --out another name.")
    elif not may_be_folder:
        raise AskanceError(f"Cannot tell the format of {remote}. {_NAME_A_FORMAT}")
    elif remote.listed():
        raise AskanceError(
            f"{remote} holds files, and a folder there cannot be replaced in one step. Choose a new one."
        )


def _require_path(path: Path, inputs: Iterable[str | None], may_be_folder: bool) -> None:
    if str(path) == "-":
        return None
    if may_be_folder and _is_folder(path):
        is_read = any(name and Path(name).resolve().is_relative_to(path.resolve()) for name in inputs)
        if path.is_dir() and (is_read or not all(file.match("askance-*.parquet") for file in path.iterdir())):
            raise AskanceError(f"{path} holds other files or an input, so it is left alone. Choose a new folder.")
        if path.resolve() == Path.cwd():
            raise AskanceError("The folder of parts is replaced whole, so it cannot be this one. Give --out a name.")
        return require_writable(path)
    if path.is_dir():
        raise AskanceError(f"{path} is a folder. Give --out a file name, such as {path / 'scores.csv'}.")
    if not format_of(path):
        raise AskanceError(f"Cannot tell the format of {path}. {_NAME_A_FORMAT}")
    return require_new_or_ours(path, inputs)


def write_table(frame: pl.DataFrame, out: Out, private: bool = False, if_exists: IfExists = "fail") -> None:
    """Write a frame whole or not at all. The path `-` means CSV on standard output."""
    require_output(out, if_exists=if_exists)
    if found := table_in(out):
        found[0].write(name_parts(found[1]), [frame], if_exists)
    else:
        with local_file(out) as path, _opened(path, private) as (file, format):
            write_stream(frame, file, format)


def write_text(text: str, out: Out) -> None:
    with local_file(out) as path, replacing(path) as file:
        file.write(text.encode())


def local_file(out: Out) -> AbstractContextManager[Path]:
    return uploading(remote) if (remote := Remote.at(out)) else nullcontext(Path(out))


def write_parts(frames: Iterable[pl.DataFrame], out: Out, if_exists: IfExists = "fail") -> int:
    """Write frames one at a time, as one file or table, or as a folder of Parquet parts. Return the number of rows."""
    require_output(out, may_be_folder=True, if_exists=if_exists)
    if found := table_in(out):
        return found[0].write(name_parts(found[1]), frames, if_exists)
    if (remote := Remote.at(out)) and not format_of(Path(remote.name)):
        return _upload_folder(frames, remote)
    with local_file(out) as path:
        return _write_locally(frames, path)


def _upload_folder(frames: Iterable[pl.DataFrame], remote: Remote) -> int:
    """All parts are made before the first goes up. If one fails, those before it are deleted."""
    with tempfile.TemporaryDirectory(prefix="askance-") as scratch, ExitStack() as undoing:
        rows = _write_folder(frames, folder := Path(scratch, "parts"))
        for part in sorted(folder.iterdir()):
            (remote / part.name).put(part)
            undoing.callback((remote / part.name).delete)
        undoing.pop_all()
    return rows


def _write_locally(frames: Iterable[pl.DataFrame], path: Path) -> int:
    if _is_folder(path):
        return _write_folder(frames, path.resolve())
    rows = 0
    with _opened(path) as (file, format), tempfile.TemporaryDirectory() as scratch:
        if format in ("parquet", "json"):  # These cannot be appended to.
            rows = _write_folder(frames, folder := Path(scratch, "parts"))
            parts = [pl.scan_parquet(part) for part in sorted(folder.glob("*.parquet"))]
            whole = pl.concat(parts, how="vertical_relaxed")
            whole.sink_parquet(file) if format == "parquet" else whole.collect().write_json(file)
        else:
            for number, frame in enumerate(frames):
                write_stream(frame, file, format, has_header=not number)
                rows += frame.height
    return rows


def _is_folder(path: Path) -> bool:
    """Say whether a path is a folder, or a new name without a word as extension, such as `scores.2024-02`."""
    return str(path) != "-" and (path.is_dir() or not (path.exists() or path.suffix[1:].isalpha()))


def _write_folder(frames: Iterable[pl.DataFrame], path: Path) -> int:
    draft = draft_of(path)
    old = draft_of(path)
    rows = 0
    try:
        draft.mkdir(0o700 if path.exists() else 0o777, parents=True)
        for number, frame in enumerate(frames):
            frame.write_parquet(draft / f"askance-{number:05}.parquet")
            rows += frame.height
        if path.exists():
            shutil.copymode(path, draft)
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise AskanceError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return rows


@contextmanager
def _opened(path: Path, private: bool = False) -> Iterator[tuple[Any, str]]:
    if str(path) == "-":
        yield sys.stdout.buffer, "csv"
        sys.stdout.buffer.flush()
    elif path.suffix.lower() == ".gz":
        with replacing(path, private) as file, gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
            yield packed, format_of(path)
    else:
        with replacing(path, private) as file:
            yield file, format_of(path)


def write_stream(frame: pl.DataFrame, file: Any, format: str, has_header: bool = True) -> None:
    if format == "parquet":
        frame.write_parquet(file)
    elif format == "jsonl":
        frame.write_ndjson(file)
    elif format == "json":
        frame.write_json(file)
    else:
        neutralised(frame).write_csv(file, separator="\t" if format == "tsv" else ",", include_header=has_header)
