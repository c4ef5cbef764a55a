"""One file or frame to a Polars frame whose values have lost nothing."""

import csv
import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from askance.basics.errors import AskanceError, masked
from askance.tables.names import hints_at

# Says of a column's name whether its values must keep their spelling.
KeepsText = Callable[[str], bool]

_SAMPLE_ROWS = 1000
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,11})(\.[0-9]+)?([eE]-[0-9]+)?$"
_LONGEST_PLAIN = 1e12  # Longer numbers may be card numbers or exact times.


def format_of(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    known = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}
    return {**known, ".tsv": "tsv", ".csv": "csv"}.get(suffix, "")


def read_file(path: Path, keeps_text: KeepsText) -> pl.DataFrame:
    try:
        if format_of(path) == "parquet":
            return pl.read_parquet(path, glob=False)
        if format_of(path) in ("json", "jsonl"):
            return _read_json_lines(path)
        return _read_delimited(path, keeps_text)
    except pl.exceptions.NoDataError:
        raise AskanceError(f"{path} is empty. Give a file with a header and at least one row.") from None
    except UnicodeError:
        raise AskanceError(f"{path} is not UTF-8 text. Save it as UTF-8 CSV, Parquet or JSON Lines.") from None
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = masked(getattr(error, "strerror", None) or str(error).split("\n")[0], 200)
        raise AskanceError(f"Cannot read {path}: {cause}. Check that the file is whole, and readable.") from None


def read_frame(frame: Any) -> pl.DataFrame:
    """A Polars, pandas or Arrow frame, or plain rows or columns."""
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if isinstance(frame, pl.DataFrame):
        return frame
    if type(frame).__module__.startswith("pandas"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        return pl.DataFrame({str(name): _from_pandas(column) for name, column in frame.items()})
    if isinstance(frame, list):
        return _from_records(frame)
    try:
        return pl.DataFrame(frame, strict=False)
    except (TypeError, pl.exceptions.PolarsError) as error:
        raise AskanceError(f"Cannot read a {type(frame).__name__} as a table. Give a path or a data frame.") from error


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype != object:
        return pl.Series(column.reset_index(drop=True).rename(""), nan_to_null=True)
    return pl.Series([_cell(value) for value in column.where(column.notna(), None)], dtype=pl.String)


def _open(path: Path) -> IO[str]:
    opener: Callable = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")


def _read_delimited(path: Path, keeps_text: KeepsText) -> pl.DataFrame:
    """Parse plain numbers on the way in, which a wide file needs to fit in memory; leave the rest as text."""
    with _open(path) as file:
        header = file.readline()
    try:
        separator = csv.Sniffer().sniff(header, ",;\t|").delimiter
    except csv.Error:
        separator = ","  # A single column.

    def scan(numbers: list[str]) -> pl.LazyFrame:
        types = dict.fromkeys(numbers, pl.Float64)
        return pl.scan_csv(path, separator=separator, infer_schema=False, schema_overrides=types, glob=False)

    sample = scan([]).head(_SAMPLE_ROWS).collect()
    numbers = [column.name for column in sample if not keeps_text(column.name) and _is_plain_number(column)]
    try:
        frame = scan(numbers).collect()
    except pl.exceptions.ComputeError:
        parses = pl.nth([sample.get_column_index(name) for name in numbers])
        lost = (parses.cast(pl.Float64, strict=False).is_null() & parses.is_not_null()).any()
        numbers = [column.name for column in scan([]).select(lost).collect() if not column.item()]
        frame = scan(numbers).collect()
    long = [name for name in numbers if (frame[name].abs().max() or 0) >= _LONGEST_PLAIN]  # type: ignore[operator]
    return (
        frame.with_columns(scan([]).select(pl.nth([*map(frame.get_column_index, long)])).collect()) if long else frame
    )


def _is_plain_number(sample: pl.Series) -> bool:
    values = sample.drop_nulls()
    may_be_code = hints_at(sample.name, "id") or hints_at(sample.name, "key")
    if may_be_code and not values.str.contains(".", literal=True).any():
        return False
    return bool(values.str.contains(_PLAIN_NUMBER).all())


def _read_json_lines(path: Path) -> pl.DataFrame:
    # Numbers stay as written: an id may have more digits than any number type.
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode

    def records() -> Iterator[Any]:
        with _open(path) as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield decode(line)
                except (json.JSONDecodeError, RecursionError):
                    raise AskanceError(f"{path}, line {number}: not valid JSON. Write one object a line.") from None

    return _from_records(records(), str(path))


def _from_records(records: Any, name: str = "The list") -> pl.DataFrame:
    columns: dict[str, list[str | None]] = {}
    rows = 0

    def add(record: dict, prefix: str) -> None:
        for key, value in record.items():
            if isinstance(value, dict):
                add(value, f"{prefix}{key}.")
                continue
            cells = columns.setdefault(f"{prefix}{key}", [])
            if len(cells) != rows:
                cells[rows:] = [None] * (rows - len(cells))
            cells.append(value if type(value) is str else _cell(value))

    for record in records:
        if not isinstance(record, dict):
            raise AskanceError(f"{name}, row {rows + 1}: expected an object of column names and values.")
        add(record, "")
        rows += 1
    return pl.DataFrame(
        {key: pl.Series(cells + [None] * (rows - len(cells)), dtype=pl.String) for key, cells in columns.items()}
    )


def _cell(value: Any) -> str | None:
    return None if value is None else str(value)
