"""Writers of results, in the format that the file's extension names."""

import gzip
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.files import draft_of, replacing, require_new_or_ours, require_writable
from askance.sources.formats.formulas import neutralised
from askance.sources.formats.sheet import format_of


def require_output(path: Path, inputs: Iterable[str | None] = (), may_be_folder: bool = False) -> None:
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
        raise AskanceError(f"Cannot tell the format of {path}. End it in .csv, .tsv, .parquet, .jsonl or .json.")
    return require_new_or_ours(path, inputs)


def write_table(frame: pl.DataFrame, path: Path, private: bool = False) -> None:
    """Write a frame to a file. The path `-` means CSV on standard output."""
    with _opened(path, private) as (file, format):
        write_stream(frame, file, format)


def write_parts(frames: Iterable[pl.DataFrame], path: Path) -> int:
    """Write frames one at a time, as one file or as a folder of Parquet parts. Return the number of rows."""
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
    require_output(path)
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
