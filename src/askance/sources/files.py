"""Files here or in an object store, given as paths, globs or folders, and the slices that a cluster cuts."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote

import polars as pl

from askance.basics.errors import AskanceError
from askance.sources.formats.detection import read_file
from askance.sources.formats.sheet import Hints, Sheet, format_of
from askance.sources.objects import Remote
from askance.sources.source import Source

_PARTITION = re.compile(r"(\w[\w %.-]*)=(.*)")


@dataclass(frozen=True)
class File(Source):
    name: str
    path: Path | Remote
    member: str | None = None  # A workbook's sheet or an archive's file.

    @classmethod
    def open(cls, given: Any) -> list["File"]:
        if not is_path(given):
            return []
        if os.fspath(given) == "-":
            return [cls("standard input", Path("-"))]
        if Remote.at(given):
            return [cls(str(each), each, member) for each, member in _find_objects(os.fspath(given))]
        if "://" in os.fspath(given):
            known = "postgresql://, sqlite:///, s3://, gs:// or az://"
            raise AskanceError(f"Cannot read from {os.fspath(given).partition('//')[0]}//. Use a path, or {known}.")
        paths, member = _find_paths(given)
        return [cls(str(path), path.absolute(), member) for path in paths]

    def read(self, hints: Hints) -> Sheet:
        if str(self.path) != "-":
            _require_visible(self.path)
        content = self.path.read_bytes() if isinstance(self.path, Remote) else self.path
        return _with_partitions(read_file(self.name, content, hints, self.member), self.path)

    def stored_bytes(self) -> int:
        if isinstance(self.path, Remote):
            return self.path.size
        return self.path.stat().st_size if self.path.is_file() else 0

    def shape(self) -> tuple[int, int]:
        """The answer is exact for Parquet, rough for text, and a low guess for a compressed file."""
        if isinstance(self.path, Path) and not self.path.is_file():
            raise AskanceError("Workers cannot read standard input or a pipe. Save the data as files.")
        with suppress(OSError, pl.exceptions.PolarsError):
            head = _head(self.path, 2**16)
            if head.startswith(b"PAR1"):
                table = _scanned(self.path)
                return table.select(pl.len()).collect().item(), len(table.collect_schema())
            if head.startswith((b"\x1f\x8b", b"PK")) or not (lines := head.count(b"\n")):
                return self.stored_bytes() // 30, 8
            return self.stored_bytes() * lines // len(head), max(map(head.count, b",;\t|")) // lines + 1
        return 0, 0

    def split(self, most_rows: int) -> Iterator[Source]:
        rows, columns = self.shape()
        if not (head := _head(self.path, 2**20)).startswith(b"PAR1"):
            yield from self._split_text(head, self.stored_bytes() * most_rows // rows, columns)
            return
        for start in range(0, rows, most_rows):
            stop = min(start + most_rows, rows)
            yield Slice(f"{self.name} after row {start:,}", self.path, start, stop, (stop - start, columns))

    def _split_text(self, head: bytes, size: int, columns: int) -> Iterator[Source]:
        """Cut at line ends outside quotes. Each slice gets the header, and the decimal mark of the file's start."""
        is_table = format_of(named := Path(self.path.name)) in ("csv", "tsv") or named.suffix.lower() == ".txt"
        first = head[: head.find(b"\n") + 1]
        sheet = _first_rows(self.name, head) if is_table else None
        if b"\0" in head or not (format_of(named) == "jsonl" or (sheet and b"\r" not in first[:-2] and first)):
            yield self
            return
        header = first * is_table
        decimal = sheet.decimal if sheet else None
        lines = int(is_table)
        with self.path.open("rb") as file:
            start = file.seek(len(header))
            while block := file.read(size) + file.readline():
                quotes = block.count(b'"') * is_table
                count = block.count(b"\n")
                while quotes % 2 and (line := file.readline()):
                    quotes += line.count(b'"')
                    count += 1
                name = f"{self.name} after line {lines:,}"
                yield Slice(name, self.path, start, file.tell(), (count, columns), header, decimal)
                start = file.tell()
                lines += count


@dataclass(frozen=True)
class Slice(Source):
    """A slice is some rows of a Parquet file or, with a header, some bytes of a text file."""

    name: str
    path: Path | Remote
    start: int
    stop: int
    size: tuple[int, int]
    header: bytes | None = None
    decimal: str | None = None

    def read(self, hints: Hints) -> Sheet:
        _require_visible(self.path)
        if self.header is None:
            rows = _scanned(self.path)[self.start : self.stop].collect()
            return _with_partitions(Sheet(self.name, rows), self.path)
        with self.path.open("rb") as file:
            file.seek(self.start)
            content = self.header + file.read(self.stop - self.start)
        sheet = read_file(self.name, content, replace(hints, decimal=hints.decimal or self.decimal))
        return _with_partitions(sheet, self.path)

    def shape(self) -> tuple[int, int]:
        return self.size


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _scanned(path: Path | Remote) -> pl.LazyFrame:
    return path.scan_parquet() if isinstance(path, Remote) else pl.scan_parquet(path, glob=False)


def _head(path: Path | Remote, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _with_partitions(sheet: Sheet, path: Path | Remote) -> Sheet:
    """In `events/brand=a/part.parquet`, a folder's name holds a column that the file itself leaves out."""
    folders = takewhile(bool, map(_PARTITION.fullmatch, reversed(path.parent.parts)))
    values = {unquote(match[1]): unquote(match[2]) for match in reversed(list(folders)) if match}
    columns = [
        pl.Series(name, [None if value == "__HIVE_DEFAULT_PARTITION__" else value], pl.String)
        for name, value in values.items()
        if name not in sheet.frame.columns
    ]
    return replace(sheet, frame=sheet.frame.hstack([each.new_from_index(0, sheet.frame.height) for each in columns]))


def _files_in(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.is_dir() and _PARTITION.fullmatch(path.name):
            yield from _files_in(path)
        elif _is_data(path):
            yield from _files_in(path) if path.is_dir() else [path]


def _is_data(path: Path) -> bool:
    return not path.name.startswith((".", "_", "~$")) and bool(
        format_of(path) or path.suffix.lower() in (".xlsx", ".zip")
    )


def _require_visible(path: Path | Remote) -> None:
    if isinstance(path, Path) and not path.exists():
        raise AskanceError(f"{path} is gone, or a worker cannot see it. All workers need the files at the same path.")


def _first_rows(name: str, head: bytes) -> Sheet | None:
    """Return the first rows of a table, or None if its first line is not the header."""
    lines = head.splitlines(keepends=True)[:-1][:1000]
    ends = [count for count, quotes in enumerate(accumulate(line.count(b'"') for line in lines), 1) if not quotes % 2]
    with suppress(AskanceError):
        start = read_file(name, b"".join(lines[: max(ends, default=0)]), Hints())
        header = read_file(name, b"".join(lines[:1]), Hints())
        return start if start.frame.columns == header.frame.columns else None
    return None


def _find_paths(source: str | os.PathLike) -> tuple[list[Path], str | None]:
    """Return the files that a path, glob or folder names, and the sheet or member that follows a #."""
    path = Path(source).expanduser()
    whole, mark, part = str(path).rpartition("#")
    if mark and not path.exists() and Path(whole).is_file():
        return [Path(whole)], part
    if path.is_dir():
        found = list(_files_in(path))
    else:
        found = [path] if path.exists() else [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not found:
        raise AskanceError(f"There is no data file at {source}. Check the path.")
    return sorted(found, key=_natural_order), None


def _find_objects(address: str) -> list[tuple[Remote, str | None]]:
    """Do the same in an object store, where a folder is a prefix."""
    whole, _, part = address.partition("#")
    place = cast(Remote, Remote.at(whole))

    def is_in_folder(each: Remote) -> bool:
        *folders, name = each.key.removeprefix(place.key).strip("/").split("/")
        return _is_data(Path(name)) and all(_PARTITION.fullmatch(own) or _is_data(Path(own)) for own in folders)

    if exact := place.existing():
        return [(exact, part or None)]
    if not (found := place.matching() if glob.has_magic(place.key) else list(filter(is_in_folder, place.listed()))):
        raise AskanceError(f"There is no data file at {place}. Check the address.")
    return [(each, part or None) for each in sorted(found, key=_natural_order)]


def _natural_order(file: Path | Remote) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))
