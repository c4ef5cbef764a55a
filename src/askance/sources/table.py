"""Sources are stacked into one table of raw columns that knows where each row came from."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, Finding, counted
from askance.basics.names import header_form, is_decided, is_unnamed, require_column, respellings
from askance.sources.formats.sheet import LONGEST_CELL, Hints, Sheet, cell_too_long, require_few_columns
from askance.sources.formats.values import plain_columns
from askance.sources.memory import require_memory_for
from askance.sources.source import Source
from askance.sources.tidying import blank_shifted_rows, event_rows
from askance.spec import Schema, split_key


class Coverage(TypedDict):
    what: str
    found: int
    of: int


@dataclass
class RawTable:
    """A raw table holds columns as they were read, before anything is known of their meaning."""

    name: str
    columns: dict[str, pl.Series]
    rows: int
    locate: Callable[[int], str]
    joined: dict[str, Callable[[int], str]] = field(default_factory=dict)  # How to locate a joined column's rows.
    findings: list[Finding] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    decimals: dict[str, str | None] = field(default_factory=dict)  # What each column's file says of its decimal mark.
    currencies: dict[str, str] = field(default_factory=dict)  # The sign that a column was found to have.
    lacking: dict[str, np.ndarray] = field(default_factory=dict)  # The rows whose file has no such column.
    files: list[tuple[str, int, int]] = field(default_factory=list)  # Each stacked one's name, first row and end.
    links: dict[str, list[str]] = field(default_factory=dict)  # The columns that each join's match brought.
    unmatched: list[str] = field(default_factory=list)  # The columns of joins that matched next to nothing.

    def where(self, row: int, column: str = "") -> str:
        return self.joined.get(column, self.locate)(int(row))

    def finding(self, code: str, rows: np.ndarray, what: str) -> list[Finding]:
        """Return a finding about these rows, if there are any."""
        if not len(rows):
            return []
        return [Finding(code, f"{counted(len(rows), 'row')} {what} (first: {self.where(rows[0])}).")]

    def require(self, name: str, purpose: str) -> str:
        """Return this table's spelling of a column that it must have."""
        return require_column(name, self.columns, self.name, purpose)

    def note_coverage(self, what: str, found: int, of: int) -> None:
        self.coverage.append(Coverage(what=what, found=found, of=of))

    def respell(self, wanted: Collection[str]) -> None:
        self.rename(respellings(self.columns, wanted))

    def rename(self, renaming: Mapping[str, str]) -> None:
        self.columns = {renaming.get(name, name): column for name, column in self.columns.items()}
        self.decimals = {renaming.get(name, name): mark for name, mark in self.decimals.items()}
        self.joined = {renaming.get(name, name): locate for name, locate in self.joined.items()}
        self.lacking = {renaming.get(name, name): rows for name, rows in self.lacking.items()}

    def fill_lacking(self, name: str, values: pl.Series) -> None:
        """Give these values to the rows whose file has no such column."""
        rows = np.arange(self.rows) + self.rows * self.lacking[name]
        self.columns[name] = _stacked([self.columns[name], values]).gather(rows)


def read_table(
    sources: Sequence[Source], schema: Schema, as_text: Iterable[str] = (), are_alike: bool = True
) -> RawTable:
    """Stack the sources in the order given. Columns with a role, and those named `as_text`, keep their spelling."""
    keys = [part for key in [*(schema.keys or []), schema.time or ""] for part in (key, *split_key(key, ()))]
    typed = [name for name, kind in schema.types.items() if kind != "number"]
    label = None if schema.target == "loss" else schema.label
    roles = [schema.id, label, schema.label_time, schema.entity, schema.as_of, schema.label_id, *schema.time_columns]
    roles += [name for link in (*schema.join_on, *schema.joined) for name in re.split("[=+]", link)]
    forms = frozenset(header_form(name) for name in (*roles, *keys, *typed, *as_text) if name)
    hints = Hints(forms, schema.sheet, schema.encoding, schema.decimal, tuple(schema.columns))
    require_memory_for(sources)
    return stack([_table_of(source.read(hints)) for source in sources], are_alike)


def stack(tables: list[RawTable], are_alike: bool = True) -> RawTable:
    """Stack tables by column name. If they `are_alike`, as files of events are, report any that lacks a column."""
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
        if are_alike and (absent := [name for name in names if name not in table.columns and not is_decided(name)]):
            if len(table.columns.keys() & tables[0].columns) < min(len(table.columns), len(tables[0].columns)) / 2:
                raise AskanceError(
                    f"{table.name} shares few columns with {tables[0].name}. "
                    "To add columns, use --join. For other events of the same entities, use --events."
                )
            findings.append(Finding("absent-columns", f"{table.name} lacks {', '.join(absent)}; read as missing."))
    starts = np.cumsum([0, *(table.rows for table in tables)])

    def locate(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return tables[part].locate(row - int(starts[part]))

    absences = {name: [name not in table.columns for table in tables] for name in names}
    lacking = {name: np.repeat(absent, np.diff(starts)) for name, absent in absences.items() if any(absent)}
    columns = {}
    decimals = {}
    for name in names:
        parts = [table.columns.pop(name, pl.Series([None]).new_from_index(0, table.rows)) for table in tables]
        columns[name] = _stacked(parts)
        marks = {table.decimals.get(name) for table in tables}
        decimals[name] = marks.pop() if len(marks) == 1 else "?" if marks & {",", "?"} else None
    title = f"{first.name} (and other files)"
    files = [(table.name, int(start), int(start) + table.rows) for table, start in zip(tables, starts, strict=False)]
    rows = int(starts[-1])
    return RawTable(title, columns, rows, locate, findings=findings, decimals=decimals, lacking=lacking, files=files)


def _stacked(parts: list[pl.Series]) -> pl.Series:
    if any(part.dtype == pl.String for part in parts):  # Else 1.234 could pass for thousands among the text.
        parts = [
            part.cast(pl.String).str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}e0") if part.dtype.is_float() else part
            for part in parts
        ]
    types = {part.dtype for part in parts} - {pl.Null}
    common = types.pop() if len(types) == 1 else pl.String  # Text loses no digit.
    return pl.concat([part.cast(common) for part in parts])


def _table_of(sheet: Sheet) -> RawTable:
    name, is_excerpt = sheet.name, sheet.is_excerpt  # `locate` must not keep the sheet's frame alive.
    findings = list(sheet.findings)
    columns = {}
    for column in plain_columns(name, sheet.frame):
        header = column.name.strip()
        if is_unnamed(header):
            continue
        original = re.sub(r"_duplicated_\d+$", "", header)
        if original in columns:
            raise AskanceError(f"{name} has two columns named '{original}'. Rename or remove one.")
        texts = column.dtype.categories.to_series() if isinstance(column.dtype, pl.Categorical) else column
        if len(header) > LONGEST_CELL or (texts.dtype == pl.String and (texts.str.len_bytes() > LONGEST_CELL).any()):
            raise cell_too_long(f"{name}, column '{header}',")
        columns[header] = column
    require_few_columns(name, len(columns))
    kept = None  # The rows that are events, unless all are.
    if sheet.is_laid_out and columns:
        events = event_rows(name, columns, findings)
        if len(events) < sheet.frame.height:
            kept = events
            columns = {header: column.gather(events) for header, column in columns.items()}
        blank_shifted_rows(name, columns, events, findings)
        if short := [line for row, line in sheet.short_rows.items() if len(events) and row <= events[-1]]:
            message = (
                f"{counted(len(short), 'row')} with fewer cells than the header (first: {name}, line {short[0]:,})."
            )
            findings.append(Finding("short-rows", f"{message} The last columns are taken to be blank there."))

    def locate(row: int) -> str:
        return name if is_excerpt else f"{name}, row {(row if kept is None else kept[row]) + 1:,}"

    rows = sheet.frame.height if kept is None else len(kept)
    return RawTable(name, columns, rows, locate, findings=findings, decimals=dict.fromkeys(columns, sheet.decimal))
