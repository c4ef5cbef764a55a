"""Writing results, in the format that the file's extension names."""

import gzip
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.files import replacing, require_new_or_ours
from askance.tables.formats.sheet import format_of

_FORMULA = r"^\s*[=+@-]|^[\t\r]"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"


def require_output(path: Path, inputs: Iterable[str | None] = ()) -> None:
    if str(path) == "-":
        return
    if path.is_dir():
        raise AskanceError(f"{path} is a folder. Give --out a file name, such as {path / 'scores.csv'}.")
    if not format_of(path):
        raise AskanceError(f"Cannot tell the format of {path}. End it in .csv, .tsv, .parquet, .jsonl or .json.")
    require_new_or_ours(path, inputs)


def write_table(frame: pl.DataFrame, path: Path, private: bool = False) -> None:
    """`-` is CSV on standard output."""
    require_output(path)
    if str(path) == "-":
        write_stream(frame, sys.stdout.buffer, "csv")
        sys.stdout.buffer.flush()
        return
    with replacing(path, private) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile(filename="", fileobj=file, mode="wb", compresslevel=3, mtime=0) as packed:
                write_stream(frame, packed, format_of(path))
        else:
            write_stream(frame, file, format_of(path))


def write_stream(frame: pl.DataFrame, file: Any, format: str) -> None:
    if format == "parquet":
        frame.write_parquet(file)
    elif format == "jsonl":
        frame.write_ndjson(file)
    elif format == "json":
        frame.write_json(file)
    else:
        headers = _neutralised(pl.Series(frame.columns, dtype=pl.String))
        columns = [_neutralised(column) if column.dtype == pl.String else column for column in frame]
        safe = pl.DataFrame([column.alias(header) for column, header in zip(columns, headers, strict=True)])
        safe.write_csv(file, separator="\t" if format == "tsv" else ",")


def _neutralised(text: pl.Series) -> pl.Series:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(text.name) if runs.any() else text
