"""Files are unpacked here, and their format is told from their first bytes."""

import gzip
import io
import sys
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError
from askance.sources.formats.content import Content, as_utf8, head_of, opened, size_of
from askance.sources.formats.delimited import read_delimited
from askance.sources.formats.records import read_json
from askance.sources.formats.sheet import Hints, Sheet, format_of, require_modest_growth
from askance.sources.formats.workbook import read_workbook


def read_file(name: str, content: Content, hints: Hints, part: str | None = None) -> Sheet:
    """Read bytes, a file, or standard input for the path `-`. `part` names a workbook's sheet or a zip's member."""
    try:
        if isinstance(content, Path) and str(content) == "-":
            content = _drained(sys.stdin.buffer)
        elif isinstance(content, Path) and not content.is_file():  # A pipe can be read only once.
            content = content.read_bytes()
        return _read(name, content, part, hints)
    except pl.exceptions.NoDataError:
        raise AskanceError(f"{name} is empty. Give a file with a header and at least one row.") from None
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "UTF-8")
        raise AskanceError(f"{name} is not all {encoding} text. Name its --encoding, or save it as UTF-8.") from None
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).split("\n")[0]
        raise AskanceError(f"Cannot read {name}: {cause}. Check that the file is whole, and readable.") from None


@lru_cache(maxsize=1)
def _drained(stream: Any) -> bytes:
    return stream.read()


def _read(name: str, content: Content, part: str | None, hints: Hints, depth: int = 0, packed: int = 0) -> Sheet:
    packed = packed or size_of(content)
    magic = head_of(content, 4)
    named_as = format_of(Path(name))
    if magic[:2] == b"\x1f\x8b" and depth < 2:
        with opened(content) as file, gzip.open(file) as unpacked:
            return _read(name, _unpacked(name, unpacked, packed), part, hints, depth + 1, packed)
    if magic in (b"PK\x03\x04", b"PK\x05\x06") and depth < 2:
        with opened(content) as file, zipfile.ZipFile(file) as archive:
            if "[Content_Types].xml" in archive.namelist():
                return read_workbook(name, content, archive, part, hints)
            member = _member(name, archive, part)
            with archive.open(member) as entry:
                return _read(f"{name}#{member}", _unpacked(name, entry, packed), None, hints, depth + 1, packed)
    if magic == b"\xd0\xcf\x11\xe0":
        raise AskanceError(f"{name} is an old or password-protected workbook. Save it as a plain .xlsx or CSV.")
    if magic == b"PAR1" or named_as == "parquet":
        return Sheet(name, pl.read_parquet(io.BytesIO(content) if isinstance(content, bytes) else content, glob=False))
    text = as_utf8(name, content, hints.encoding)
    start = head_of(text, 4096).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise pl.exceptions.NoDataError
    if named_as in ("json", "jsonl") or start[:1] == b"{" or (start[:1] == b"[" and start[1:].lstrip()[:1] == b"{"):
        return read_json(name, text)
    if len(start.translate(None, bytes(range(1, 9)) + b"\0")) < 0.98 * len(start):
        remedy = "Use CSV, xlsx, Parquet or JSON, plain, gzip or zip."
        raise AskanceError(f"{name} is not a table that askance reads. {remedy}")
    return read_delimited(name, text, hints)


def _unpacked(name: str, stream: Any, packed: int) -> bytes:
    content = io.BytesIO()
    while content.write(stream.read(2**24)):
        require_modest_growth(name, packed, content.tell())
    return content.getvalue()


def _member(name: str, archive: zipfile.ZipFile, chosen: str | None) -> str:
    files = [entry for entry in archive.namelist() if not entry.endswith("/")]
    members = [entry for entry in files if not Path(entry).name.startswith(".")]
    tables = [entry for entry in members if format_of(Path(entry)) or entry.lower().endswith(".xlsx")] or members
    fitting = [entry for entry in members if chosen in (entry, Path(entry).name)] if chosen else tables
    if len(fitting) != 1:
        example = f"{name}#{tables[0] if tables else 'data.csv'}"
        raise AskanceError(f"{name} holds {', '.join(tables) or 'nothing'}. Name one file in it, as in '{example}'.")
    return fitting[0]
