"""What every reader shares: its hints, the sheet that it returns, the limits, and the search for a header row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from askance.basics.errors import AskanceError, Finding
from askance.basics.names import header_form

HEAD_ROWS = 60
_FORMATS = {"pq": "parquet", "ndjson": "jsonl", **{name: name for name in ("parquet", "jsonl", "json", "tsv", "csv")}}
DATE_LIKE = r"^\W{0,2}(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(\b|T)|\d{4}年)"
MOST_COLUMNS = 10_000
LONGEST_CELL = 1_000_000  # Bytes.
DEEPEST_JSON = 32
LARGEST_WORKBOOK = 2_000_000_000  # Bytes, unpacked.
MOST_WORKBOOK_CELLS = 100_000_000
_MOST_GROWTH, _ANY_GROWTH_UP_TO = 100, 256_000_000


@dataclass(frozen=True)
class Hints:
    """Hints are what the spec says about a file before it is opened."""

    text_columns: frozenset[str] = frozenset()  # Header forms of the columns that must keep their spelling.
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    columns: tuple[str, ...] = ()  # The names for a file that has no header.

    def keeps_text(self, name: str) -> bool:
        return header_form(name) in self.text_columns


@dataclass(frozen=True)
class Sheet:
    name: str
    frame: pl.DataFrame
    decimal: str | None = "."  # The decimal mark: "." or ",", "?" if either is likely, None if nothing says.
    is_laid_out: bool = False  # Made by people or for them, so it may have blank, total and shifted rows.
    findings: list[Finding] = field(default_factory=list)
    short_rows: dict[int, int] = field(default_factory=dict)  # The line of each row that had too few cells.
    is_excerpt: bool = False  # Rows picked from the named file, so that their numbers here would mislead.


def format_of(path: Path) -> str:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix[1:], "")


def cut_off(name: str, line: int) -> Finding:
    return Finding("cut-off", f"{name}, line {line:,} is the last and is cut off, so it is left out.")


def find_header(rows: Sequence[Sequence[str | None]], hints: Hints) -> int:
    """Find the first row that names most columns. Titles, notes and group names above it have few cells."""
    filled = [{place for place, cell in enumerate(row) if cell and cell.strip()} for row in rows]
    sizes = sorted(len(cells) for cells in filled if cells)
    if not sizes:
        return 0
    header = next(number for number, cells in enumerate(filled) if len(cells) > 0.6 * sizes[len(sizes) * 3 // 4])

    for number in range(header, min(header + 5, len(rows))):  # The spec's own names settle it.
        is_as_wide = len(filled[number]) >= len(filled[header])
        if is_as_wide and sum(hints.keeps_text(cell or "") for cell in rows[number]) > 1:
            return number

    def is_words(number: int) -> bool:
        return not any(str(rows[number][place]).strip()[0].isdigit() for place in filled[number])

    for number in range(header + 1, min(header + 5, len(rows))):  # In a narrow table, a note may be as wide.
        is_set_apart = not filled[number - 1] and not is_words(header)
        if filled[number] and is_words(number) and (is_set_apart or max(filled[number]) > max(filled[header])):
            return number
    return header


def names_if_headless(name: str, rows: Sequence[Sequence[str | None]], hints: Hints) -> tuple[str, ...]:
    """Return the names from the hints if the first row is an event like those below it, and otherwise none."""
    first, *others = ([(cell or "").strip() for cell in row] for row in rows)
    others = [row for row in others if len(row) == len(first) and row != first]
    if not others or any(map(hints.keeps_text, first)) or first == list(map(str, range(len(first)))):
        return ()

    def is_like_column(pattern: str) -> list[bool]:
        fits = [[bool(re.search(pattern, cell)) for cell in row] for row in (first, *others)]
        return [column[0] and sum(column) > 0.8 * len(column) for column in zip(*fits, strict=True)]

    numbers = is_like_column(r"^-?\d+([.,]\d+)?$")
    has_words = sum(
        bool(re.fullmatch(r"[^\W\d]+", cell)) and cell not in own for cell, *own in zip(first, *others, strict=True)
    )
    if not any(is_like_column(DATE_LIKE)) and (not any(numbers) or has_words):
        return ()
    if len(hints.columns) != len(first):
        remedy = f"Add one, or name its {len(first)} columns with --columns a,b,c."
        raise AskanceError(f"{name} has no header: its first row looks like the others. {remedy}")
    return hints.columns


def require_modest_growth(
    name: str, size: int, unpacked: int, remedy: str = "Unpack it first, if it is meant so."
) -> None:
    """Refuse a file that takes far more memory than any real table of its size."""
    if unpacked > max(_ANY_GROWTH_UP_TO, _MOST_GROWTH * size):
        limit = f"over {_ANY_GROWTH_UP_TO // 10**6} MB and over {_MOST_GROWTH} times its size"
        raise AskanceError(f"{name} would take {limit} in memory, which is the limit. {remedy}")


def require_few_columns(name: str, count: int) -> None:
    if count > MOST_COLUMNS:
        raise AskanceError(f"{name} has over {MOST_COLUMNS:,} columns, which is the limit. Keep those that matter.")


def cell_too_long(where: str) -> AskanceError:
    remedy = "Shorten it, or close its quote."
    return AskanceError(f"{where} has a cell of over {LONGEST_CELL:,} bytes, which is the limit. {remedy}")
