"""The input, cut into parts that a worker can read by itself. Artifact keep the order of files and rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, chain, groupby
from math import ceil
from operator import attrgetter
from pathlib import Path
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError
from askance.sources.formats.content import head_of
from askance.sources.formats.detection import read_content, read_file
from askance.sources.formats.records import read_frame
from askance.sources.formats.sheet import Hints, Sheet, format_of
from askance.sources.memory import shape_of
from askance.sources.table import find_paths, is_path, listed

CELLS_PER_PART = 6_000_000
_SMALLEST_CUT = 200_000  # Cells.


@dataclass(frozen=True)
class Piece:
    """A source for `read_table`."""

    name: str
    rows: int  # Roughly, for text.
    path: Path | None = None
    member: str | None = None
    span: tuple[int, int] | None = None  # Rows of Parquet, or bytes of text.
    header: bytes | None = None
    frame: pl.DataFrame | None = None
    decimal: str | None = None
    width: int = 0
    is_excerpt: bool = False

    def __call__(self, hints: Hints) -> Sheet:
        if self.path is None:
            return Sheet(self.name, self.frame, hints.decimal or self.decimal, is_excerpt=self.is_excerpt)  # type: ignore[arg-type]
        if not self.path.exists():
            raise AskanceError(f"A worker cannot see {self.path}. Put the files where all workers have the same path.")
        if self.span is None:
            return read_file(self.path, self.member, hints)
        start, stop = self.span
        if self.header is None:
            return Sheet(self.name, pl.scan_parquet(self.path, glob=False).slice(start, stop - start).collect())
        with self.path.open("rb") as file:
            file.seek(start)
            content = self.header + file.read(stop - start)
        return read_content(self.name, content, replace(hints, decimal=hints.decimal or self.decimal))


def cut_into_parts(sources: Any) -> list[list[Piece]]:
    """Large files are cut, and small ones are grouped."""
    wholes, columns = [], 1
    for source in listed(sources):
        if not is_path(source):
            frame = read_frame(source)
            wholes.append(Piece("the frame", frame.height, frame=frame, width=frame.width))
            columns = max(columns, frame.width)
            continue
        paths, member = find_paths(source)
        for path in paths:
            if not path.is_file():
                raise AskanceError("Workers cannot read standard input or a pipe. Save the data as files.")
            rows, width = shape_of(path)
            wholes.append(Piece(str(path), rows, path.absolute(), member, width=width))
            columns = max(columns, width)
    if not wholes:
        raise AskanceError("No data was given. Name at least one file or frame.")
    most = max(CELLS_PER_PART // columns, 1)
    wanted = min(most, sum(whole.rows for whole in wholes) // 4 + 1)
    parts: list[list[Piece]] = []
    for _, alike in groupby(wholes, attrgetter("width")):  # A part cannot tell which of its rows lacked a column.
        rows = wanted
        for piece in chain.from_iterable(
            _cut(whole, min(most, max(wanted, _SMALLEST_CUT // columns))) for whole in alike
        ):
            if not parts or rows + piece.rows > wanted:
                parts.append([])
                rows = 0
            parts[-1].append(piece)
            rows += piece.rows
    return parts


def _cut(whole: Piece, most: int) -> Iterator[Piece]:
    if whole.rows <= 1.2 * most:
        yield whole
        return
    most = ceil(whole.rows / ceil(whole.rows / most))  # Even parts, and so no small last one.
    if whole.path and not (head := head_of(whole.path, 2**20)).startswith(b"PAR1"):
        yield from _cut_text(whole, whole.path, head, whole.path.stat().st_size * most // whole.rows)
    else:
        for start in range(0, whole.rows, most):
            name, stop = f"{whole.name} after row {start:,}", min(start + most, whole.rows)
            frame = None if whole.frame is None else whole.frame[start:stop]
            yield Piece(name, stop - start, whole.path, span=(start, stop), frame=frame)


def _start_of(name: str, head: bytes) -> Sheet | None:
    """The first rows of a table, if its first line is the header."""
    lines = head.splitlines(keepends=True)[:-1][:1000]
    ends = [count for count, quotes in enumerate(accumulate(line.count(b'"') for line in lines), 1) if not quotes % 2]
    with suppress(AskanceError):
        start, header = (
            read_content(name, b"".join(part), Hints()) for part in (lines[: max(ends, default=0)], lines[:1])
        )
        return start if start.frame.columns == header.frame.columns else None
    return None


def _cut_text(whole: Piece, path: Path, head: bytes, size: int) -> Iterator[Piece]:
    """At line ends outside quotes. Each piece gets the header, and the decimal mark that the file's start shows."""
    is_table = format_of(path) in ("csv", "tsv") or path.suffix.lower() == ".txt"
    first, sheet = head[: head.find(b"\n") + 1], _start_of(whole.name, head) if is_table else None
    if b"\0" in head or not (format_of(path) == "jsonl" or (sheet and b"\r" not in first[:-2] and first)):
        yield whole
        return
    header, lines, decimal = first * is_table, 0, sheet.decimal if sheet else None
    with path.open("rb") as file:
        start = file.seek(len(header))
        while block := file.read(size) + file.readline():
            quotes, count = block.count(b'"') * is_table, block.count(b"\n")
            while quotes % 2 and (line := file.readline()):
                quotes, count = quotes + line.count(b'"'), count + 1
            name = f"{whole.name} after line {lines + is_table:,}"
            yield Piece(name, count, path, span=(start, file.tell()), header=header, decimal=decimal)
            start, lines = file.tell(), lines + count
