"""One sheet of an Excel workbook."""

import io
import logging
import re
import zipfile
from functools import reduce
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError, Finding
from askance.basics.names import find_column
from askance.sources.formats.content import Content
from askance.sources.formats.sheet import (
    HEAD_ROWS,
    LARGEST_WORKBOOK,
    MOST_WORKBOOK_CELLS,
    Hints,
    Sheet,
    find_header,
    names_if_headless,
    require_few_columns,
    require_modest_growth,
)

_RARE_ERROR = re.compile(rb"<v>#(NAME\?|SPILL!|CALC!|FIELD!|BLOCKED!|GETTING_DATA)</v>")  # The library fails on these.
_SHARED_CELL = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d+)""")


def read_workbook(name: str, content: Content, archive: zipfile.ZipFile, chosen: str | None, hints: Hints) -> Sheet:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every blank column.
    if _check_sheets(name, archive):
        content = _with_usual_errors(archive)
    try:
        book = fastexcel.read_excel(content)
        heads = {sheet: head for sheet in book.sheet_names if (head := _head(book, sheet, chosen or hints.sheet))}
        title, findings = _choose(name, heads, chosen, hints)
        header = find_header(heads[title], hints)
        given = names_if_headless(name, heads[title][header:], hints)
        start = header if given else header + 1
        body = book.load_sheet(title, header_row=None, skip_rows=start, schema_sample_rows=None).to_polars()
    except fastexcel.FastExcelError as error:
        raise AskanceError(f"Cannot read {name}: {error}. Save it again as .xlsx or CSV.") from None
    names = [cell or f"__UNNAMED__{place}" for place, cell in enumerate(given or heads[title][header])]
    names = [f"{cell}_duplicated_{place}" if cell in names[:place] else cell for place, cell in enumerate(names)]
    columns = {cell: _whole_if_exact(column) for cell, column in zip(names, body, strict=False)}
    return Sheet(f"{name}, sheet '{title}'", pl.DataFrame(columns), is_laid_out=True, findings=findings)


def _head(book: Any, title: str, chosen: str | None) -> list[tuple[str | None, ...]]:
    sheet = book.load_sheet(title, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
    return sheet.to_polars().rows() if sheet.width and (sheet.visible == "visible" or title == chosen) else []


def _choose(name: str, heads: dict[str, list], chosen: str | None, hints: Hints) -> tuple[str, list[Finding]]:
    if not heads:
        raise pl.exceptions.NoDataError
    if title := find_column(chosen or hints.sheet or "", heads):
        return title, []
    if len(heads) == 1 and not chosen:
        return next(iter(heads)), []
    headers = {title: rows[find_header(rows, hints)] for title, rows in heads.items()}
    fitting = [title for title, header in headers.items() if any(hints.keeps_text(cell or "") for cell in header)]
    if len(fitting) == 1 and not (chosen or hints.sheet):
        message = f"Of the sheets of {name}, only '{fitting[0]}' has the named columns, so it is read."
        return fitting[0], [Finding("sheet", message)]
    titles = ", ".join(f"'{title}'" for title in heads)
    raise AskanceError(f"{name} has the sheets {titles}. Choose one with --sheet NAME, or as in '{name}#NAME'.")


def _whole_if_exact(column: pl.Series) -> pl.Series:
    """Excel has only floats, but an id should come back as 17, not 17.0."""
    is_whole = column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**63)).all()
    return column.cast(pl.Int64) if is_whole else column


def _with_usual_errors(archive: zipfile.ZipFile) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as mended:
        for entry in archive.namelist():
            mended.writestr(entry, _RARE_ERROR.sub(b"<v>#N/A</v>", archive.read(entry)))
    return file.getvalue()


def _long_shared_texts(archive: zipfile.ZipFile) -> dict[bytes, int]:
    """Return the length of each long text that cells may share, by its place."""
    tables = [archive.read(entry) for entry in archive.namelist() if entry.lower().endswith("sharedstrings.xml")]
    texts = re.split(rb"<(?:\w+:)?si[ />]", b"".join(tables))[1:]
    return {b"%d" % place: len(text) for place, text in enumerate(texts) if len(text) > 100}


def _check_sheets(name: str, archive: zipfile.ZipFile) -> bool:
    """Refuse a workbook that is too large, and say whether it has rare errors.

    A sheet is laid out whole in memory, so one far-away cell can ask for gigabytes.
    """
    has_rare_errors = False
    remedy = "which is the limit. Delete stray cells, or save the sheet as CSV."
    if (unpacked := sum(entry.file_size for entry in archive.infolist())) > LARGEST_WORKBOOK:
        raise AskanceError(f"{name} unpacks to over {LARGEST_WORKBOOK / 1e9:g} GB, {remedy}")
    packed = sum(entry.compress_size for entry in archive.infolist())
    require_modest_growth(name, packed, unpacked, "Save the sheet as CSV.")
    long_texts = _long_shared_texts(archive)
    for entry in archive.namelist():
        if entry.endswith(".xml") and not entry.lower().endswith("sharedstrings.xml"):
            rows = 1
            letters = {b"Z"}
            overlap = b""
            with archive.open(entry) as sheet:
                while chunk := sheet.read(2**22):
                    text = overlap + chunk
                    overlap = chunk[-40:]
                    has_rare_errors |= bool(_RARE_ERROR.search(text))
                    if long_texts:  # Each cell that shares a text gets a copy of its own.
                        unpacked += sum(long_texts.get(place, 0) for place in _SHARED_CELL.findall(chunk))
                        require_modest_growth(name, packed, unpacked, "Delete its long, repeated texts.")
                    rows = max([rows, *map(int, re.findall(rb'row r="(\d{1,12})"', text))])
                    letters.update(re.findall(rb' r="([A-Z]{2,6})\d', text))
            columns = max(reduce(lambda number, letter: number * 26 + letter - 64, word, 0) for word in letters)
            require_few_columns(name, columns)
            if rows * columns > MOST_WORKBOOK_CELLS:
                raise AskanceError(f"{name} spans over {MOST_WORKBOOK_CELLS:,} cells, {remedy}")
    return has_rare_errors
