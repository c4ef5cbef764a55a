"""CSV and its relatives."""

import csv
import io
import re
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, Finding
from askance.basics.names import hints_at
from askance.basics.numbers import decimal_marks
from askance.sources.formats.content import Content, chunks_of, head_of, opened
from askance.sources.formats.formulas import as_before_neutralising
from askance.sources.formats.sheet import (
    HEAD_ROWS,
    LONGEST_CELL,
    Hints,
    Sheet,
    cell_too_long,
    cut_off,
    find_header,
    names_if_headless,
    require_few_columns,
)

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 1000
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,11})(\.[0-9]+)?([eE]-[0-9]+)?$"
_LONGEST_PLAIN = 1e12  # Longer numbers may be card numbers or exact times.
_LARGE = 20_000_000  # Bytes. In larger files, repeated text is read as categories to save memory.


@dataclass(frozen=True)
class _Layout:
    separator: str
    title_lines: int
    title_separators: int
    has_quotes: bool
    unnamed: tuple[int, ...]  # The places of the columns whose header is blank.
    names: tuple[str, ...]  # Those of a file without a header.
    is_plain: bool  # Whether Polars can read it without mending.


def read_delimited(name: str, content: Content, hints: Hints) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_CELL))
    layout = _layout(name, content, hints)
    if layout.is_plain:
        try:
            sheet = _parse(name, content, layout, hints)
            if _rows_are_whole(content, layout, sheet.frame):
                return sheet
        except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
            pass  # Going row by row mends the file, or names the line.
    mended, findings, short_rows = _row_by_row(name, content, layout)
    sheet = _parse(name, mended, replace(layout, title_lines=0), hints)
    return replace(sheet, findings=findings, short_rows=short_rows)


def _layout(name: str, content: Content, hints: Hints) -> _Layout:
    import clevercsv

    head = head_of(content, 2 * LONGEST_CELL).decode("utf-8-sig", "ignore").replace("\0", "")
    lines = list(islice(io.StringIO(head, newline=""), HEAD_ROWS))
    require_few_columns(name, max(map(lines[0].count, _SEPARATORS)) + 1)
    shown = max(1, min(20, 10_000 // len(lines[len(lines) // 2])))
    sample = "\n".join(line.rstrip("\r\n")[:20_000] for line in lines[: shown + 5])
    dialect = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    separator = (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    header = find_header([row for row, _ in rows], hints)
    require_few_columns(name, len(rows[header][0]))
    title = lines[: rows[header - 1][1]] if header else []
    is_irregular = re.search(f'\r[^\n]|{re.escape(separator)} +"', "".join(lines))
    names = names_if_headless(name, [row for row, _ in rows[header:]], hints)
    unnamed = tuple(place for place, cell in enumerate(names or rows[header][0]) if not cell.strip())
    is_plain = not is_irregular and not names and '"' not in "".join(title)
    return _Layout(separator, len(title), "".join(title).count(separator), '"' in head, unnamed, names, is_plain)


def _parse(name: str, content: Content, layout: _Layout, hints: Hints) -> Sheet:
    """Plain numbers are parsed on the way in, which a wide file needs to fit in memory. The rest stays text."""

    def scan(numbers: list[str]) -> pl.LazyFrame:
        return pl.scan_csv(
            content,
            separator=layout.separator,
            skip_lines=layout.title_lines,
            infer_schema=False,
            null_values="" if layout.has_quotes else None,
            schema_overrides=dict.fromkeys(numbers, pl.Float64),
            glob=False,
        )

    sample = scan([]).head(_SAMPLE_ROWS).collect()
    marks = decimal_marks(pl.concat([column.alias("") for column in sample[:100]]))
    decimal = hints.decimal or ("," if "," in marks else "." if marks else "?" if layout.separator == ";" else None)
    has_points = sample.select(pl.all().str.contains(".", literal=True).any()).row(0, named=True)
    numbers = _plain_numbers(sample, has_points, hints) if decimal in (".", None) else []
    repeated = []
    if (len(content) if isinstance(content, bytes) else content.stat().st_size) > _LARGE:
        texts = [column for column in sample.drop(numbers) if not hints_at(column.name, "time")]
        repeated = [column.name for column in texts if column.n_unique() < 0.9 * len(sample)]

    def places(names: list[str]) -> pl.Expr:
        return pl.nth([sample.get_column_index(name) for name in names])

    def read(numbers: list[str]) -> pl.DataFrame:
        coded = [places([name]).cast(pl.Categorical(pl.Categories.random())) for name in repeated]
        return scan(numbers).with_columns(coded).collect()

    try:
        frame = read(numbers)
    except pl.exceptions.ComputeError:
        lost = (places(numbers).cast(pl.Float64, strict=False).is_null() & places(numbers).is_not_null()).any()
        numbers = [column.name for column in scan([]).select(lost).collect() if not column.item()]
        frame = read(numbers)
    whole = [name for name in numbers if not has_points[name]]
    if long := [top.name for top in frame.select(places(whole).max()) if (top.item() or 0) >= _LONGEST_PLAIN]:
        frame = frame.with_columns(scan([]).select(places(long)).collect())
    frame = frame.rename(
        {frame.columns[place]: f"__UNNAMED__{place}" for place in layout.unnamed if place < frame.width}
    )
    return Sheet(name, as_before_neutralising(frame), decimal, is_laid_out=True)


def _plain_numbers(sample: pl.DataFrame, has_points: dict[str, bool], hints: Hints) -> list[str]:
    """List the columns of plain numbers. Whole numbers that are named like an id or a key may be codes."""
    is_plain = sample.select(pl.all().str.contains(_PLAIN_NUMBER).all())
    names = [column.name for column in is_plain if column.item() and not hints.keeps_text(column.name)]
    return [name for name in names if has_points[name] or not (hints_at(name, "id") or hints_at(name, "key"))]


def _rows_are_whole(content: Content, layout: _Layout, frame: pl.DataFrame) -> bool:
    """Polars pads a short row in silence, so count the separators outside quotes."""
    if frame.width < 2 or not frame.to_series(-1).has_nulls():
        return True
    found = -layout.title_separators
    is_quoted = False
    for chunk in chunks_of(content):
        raw = np.frombuffer(chunk, np.uint8)
        separators = raw == ord(layout.separator)
        if is_quoted or b'"' in chunk:
            quoted = np.logical_xor.accumulate(raw == ord('"')) ^ is_quoted
            separators &= ~quoted
            is_quoted = bool(quoted[-1])
        found += int(np.count_nonzero(separators))
    rows, odd = divmod(found, frame.width - 1)
    has_values = pl.any_horizontal(pl.all().is_not_null())
    return not odd and (rows > frame.height or rows > frame.select(has_values.sum()).item())


def _row_by_row(name: str, content: Content, layout: _Layout) -> tuple[bytes, list[Finding], dict[int, int]]:
    """Rewrite the table as strict CSV, leaving out a last line that was cut off. Also return the short rows."""
    mended = io.StringIO()
    short = {}
    writer = csv.writer(mended, delimiter=layout.separator)
    line = layout.title_lines
    last_start, width = 0, len(layout.names)
    writer.writerows([layout.names] if layout.names else [])
    text = ""
    with io.TextIOWrapper(opened(content), "utf-8-sig", newline="") as file:
        lines = (text := each for each in islice(file, layout.title_lines, None))
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
        try:
            for number, row in enumerate(reader, bool(layout.names) - 1):
                first, line = line + 1, layout.title_lines + reader.line_num
                width = width or len(row)
                if any(row[width:]):
                    problem = f"{name}, line {first:,} has {len(row)} cells, but the header has {width}."
                    raise AskanceError(f"{problem} Put quotes around cells that hold {layout.separator!r}.")
                if line - first > HEAD_ROWS and len(row) < width:
                    raise AskanceError(f"{name}, line {first:,}: a quote is never closed. Close it, or remove it.")
                if any(row):
                    last_start, last_row = mended.tell(), number
                    short.update({number: first} if len(row) < width else {})
                writer.writerow(row[:width] + [""] * (width - len(row)))
        except csv.Error:
            raise cell_too_long(f"{name}, line {line + 1:,}") from None
    findings = []
    if short and last_row in short and not text.endswith(("\n", "\r")):
        mended.truncate(last_start)
        findings.append(cut_off(name, short.pop(last_row)))
    return mended.getvalue().encode(), findings, short
