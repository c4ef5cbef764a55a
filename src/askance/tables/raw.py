"""Sources (paths, globs, folders, frames) to one table that knows where each row came from."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import header_form
from askance.basics.errors import AskanceError, Finding, masked
from askance.tables.formats import format_of, read_file, read_frame
from askance.tables.names import is_unnamed, respellings


@dataclass
class RawTable:
    """Columns as they were read, before anything is known of their meaning."""

    name: str
    columns: dict[str, pl.Series]
    rows: int
    locate: Callable[[int], str]
    joined: dict[str, Callable[[int], str]] = field(default_factory=dict)  # How to locate a joined column's rows.
    findings: list[Finding] = field(default_factory=list)

    def where(self, row: int, column: str = "") -> str:
        return self.joined.get(column, self.locate)(int(row))

    def respell(self, wanted: Collection[str]) -> None:
        renaming = respellings(self.columns, wanted)
        self.columns = {renaming.get(name, name): column for name, column in self.columns.items()}
        self.joined = {renaming.get(name, name): locate for name, locate in self.joined.items()}


def listed(sources: Any) -> list[Any]:
    """One source or several. A list of dicts is one source."""
    several = isinstance(sources, list | tuple) and not (sources and isinstance(sources[0], dict))
    return list(sources) if several else [] if sources is None else [sources]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def read_table(sources: Any, text_columns: Iterable[str] = ()) -> RawTable:
    """Stack the sources in the order given. The `text_columns` keep their spelling, digit for digit."""
    forms = {header_form(name) for name in text_columns}
    parts = []
    for source in listed(sources):
        if is_path(source):
            parts += [(str(path), read_file(path, lambda name: header_form(name) in forms)) for path in _paths(source)]
        else:
            parts.append(("the frame", read_frame(source)))
    if not parts:
        raise AskanceError("No data was given. Name at least one file or frame.")
    return stack([_table_of(name, frame) for name, frame in parts])


def stack(tables: list[RawTable]) -> RawTable:
    first = tables[0]
    if len(tables) == 1:
        return first
    tables = [table for table in tables if table.rows] or [first]
    names: dict[str, None] = {}
    for table in tables:
        table.respell(names)
        names |= dict.fromkeys(table.columns)
    findings = [finding for table in tables for finding in table.findings]
    for table in tables:
        if absent := [masked(name) for name in names if name not in table.columns]:
            if len(absent) > len(names) / 2:
                raise AskanceError(f"{table.name} lacks most columns of the other files. To add columns, use --join.")
            findings.append(Finding("absent-columns", f"{table.name} lacks {', '.join(absent)}; read as missing."))
    starts = np.cumsum([0, *(table.rows for table in tables)])

    def locate(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return tables[part].locate(row - int(starts[part]))

    columns = {
        name: _stacked([t.columns.pop(name, pl.Series([None]).new_from_index(0, t.rows)) for t in tables])
        for name in names
    }
    return RawTable(f"{first.name} (and other files)", columns, int(starts[-1]), locate, findings=findings)


def _stacked(parts: list[pl.Series]) -> pl.Series:
    types = {part.dtype for part in parts} - {pl.Null}
    common = types.pop() if len(types) == 1 else pl.String  # Text loses no digit.
    return pl.concat([part.cast(common) for part in parts])


def _table_of(name: str, frame: pl.DataFrame) -> RawTable:
    columns = {}
    for column in _flattened(frame):
        header = column.name.strip()
        if is_unnamed(header):
            continue
        original = re.sub(r"_duplicated_\d+$", "", header)
        if original in columns:
            raise AskanceError(f"{name} has two columns named '{masked(original)}'. Rename or remove one.")
        columns[header] = column
    kept = np.arange(frame.height)
    if name != "the frame" and columns and all(column.has_nulls() for column in columns.values()):
        kept = np.flatnonzero(np.logical_or.reduce([column.is_not_null().to_numpy() for column in columns.values()]))
        if len(kept) < frame.height:  # Blank lines.
            columns = {header: column.gather(kept) for header, column in columns.items()}
    return RawTable(name, columns, len(kept), lambda row: f"{name}, row {kept[row] + 1:,}")


def _flattened(frame: pl.DataFrame) -> Iterable[pl.Series]:
    for column in frame:
        if column.dtype == pl.Struct:
            yield from (inner.alias(f"{column.name}.{inner.name}") for inner in _flattened(column.struct.unnest()))
        elif column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            yield pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
        else:
            yield column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum, pl.Time) else column


def _paths(source: str | os.PathLike) -> list[Path]:
    path = Path(source).expanduser()
    if path.is_dir():
        found = [file for file in path.iterdir() if format_of(file) and not file.name.startswith((".", "_"))]
    else:
        found = [path] if path.exists() else [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not found:
        raise AskanceError(f"There is no data file at {source}. Check the path.")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
