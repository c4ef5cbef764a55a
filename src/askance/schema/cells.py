"""Readers of single values, which type each as its column would be typed.

Plain spellings take a short cut, since a call into Polars costs more than a whole live score may. Any other goes
through the reader of files.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column, Text, number_text
from askance.basics.errors import AskanceError, FieldError
from askance.basics.numbers import LARGEST, read_numbers
from askance.basics.text import canonical, canonical_address, folded
from askance.basics.zones import zone_named
from askance.expressions.table import Table
from askance.schema.column_types import read_column
from askance.schema.times import EARLIEST, LATEST, TimeStyle, scale_of, strptime_formats
from askance.sources.table import RawTable
from askance.spec import ColumnType, Schema

Cell = Any  # Text or None; a float, NaN if missing; or a time as an int, NO_TIME if missing.
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")
ISO_TIME = re.compile(r"[0-9]{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_MOST_TRIES = 5
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def cell_reader(name: str, kind: ColumnType, schema: Schema) -> Callable[[Any], Cell]:
    """Return a reader of any value that JSON can hold. A time may also be a tuple, with its `time_columns`."""
    readers: dict[str, Callable] = {"number": _number_reader, "time": TimeReader}
    return readers.get(kind, _text_reader)(name, kind, schema)


def spelling(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return number_text(value) if isinstance(value, float) else str(value)


def cell_of(column: Column, row: int) -> Cell:
    if isinstance(column, Text):
        return column.values[code] if (code := column.codes[row]) >= 0 else None
    return column.item(row)


@dataclass(frozen=True)
class RowCells(Mapping[str, Cell]):
    """These are one row's cells, and the values of any expressions over them."""

    table: Table
    row: int

    def __getitem__(self, name: str) -> Cell:
        return cell_of(self.table[name], self.row)

    def __iter__(self) -> Iterator[str]:
        return iter(self.table.columns)

    def __len__(self) -> int:
        return len(self.table.columns)


def column_of(cell: Cell) -> Column:
    if isinstance(cell, float | int):
        return np.array([cell])
    return Text(np.full(1, -1, np.int32), []) if cell is None else Text(np.zeros(1, np.int32), [cell])


def one_row(cells: Mapping[str, Cell], names: Iterable[str], schema: Schema) -> Table:
    return Table({name: column_of(cells[name]) for name in names}, 1, schema.derived, schema.timezone)


def is_blank(cell: Cell) -> bool:
    return cell is None or cell != cell or (cell == NO_TIME and isinstance(cell, int))


def key_text(cells: list[Cell]) -> str | None:
    """Join the cells of a key as `Table.text` does."""
    if len(cells) == 1 and type(cells[0]) is str:
        return cells[0]
    return None if any(map(is_blank, cells)) else "\x1f".join(map(spelling, cells))


def _text_reader(name: str, kind: ColumnType, schema: Schema) -> Callable[[Any], Cell]:
    absent = {str(canonical(sentinel)).casefold() for sentinel in schema.sentinels(name)}

    @lru_cache(maxsize=2048, typed=True)
    def read(value: Any) -> Cell:
        text = None if value is None else canonical(spelling(value))
        if text is None or (absent and folded(text) in absent):
            return None
        return canonical_address(text) if kind == "address" else folded(text) if kind == "category" else text

    return lambda value: read(str(value) if isinstance(value, list | dict) else value)


def _number_reader(name: str, kind: ColumnType, schema: Schema) -> Callable[[Any], Cell]:
    absent = set(read_numbers(pl.Series(sentinels)).values.tolist()) if (sentinels := schema.sentinels(name)) else set()
    as_in_files = _file_reader(name, kind, schema)

    def read(value: Any) -> Cell:
        if value is None:
            return np.nan
        if type(value) is float and not absent and -LARGEST <= value <= LARGEST:
            return value
        if not isinstance(value, float | int):
            if not _PLAIN_NUMBER.fullmatch(value := str(value)):
                return as_in_files(value)
            value = float(value)
        return np.nan if abs(value) > LARGEST or value in absent else float(value)

    return read


class TimeReader:
    """This reader learns the spelling in use: the first `strptime` format that agrees with the reader of files."""

    def __init__(self, name: str, kind: ColumnType, schema: Schema, fold: int = 0) -> None:
        """With a `fold` of 1, a time in the hour that autumn repeats is read as the second of the two."""
        self.schema = schema
        self.zone = zone_named(schema.timezone)
        self.fold = fold
        self.as_in_files = _file_reader(name, kind, schema)
        self.is_plain = not schema.sentinels(name)
        self.needs_parts = name == schema.time and bool(schema.time_parts)
        self._counts = partial(scale_of, unit=schema.time_unit) if self.is_plain and not schema.time_format else None
        self.format = ""
        self.tries = 0

    def __call__(self, value: Any) -> Cell:
        if self.needs_parts:
            return self._of_parts(value if type(value) is tuple else (value,))
        if type(value) is int and self._counts and (scale := self._counts(value)):
            return value * scale
        if type(value) is str and self.is_plain and (time := self._date(value, self.format)) is not None:
            return time
        parts = [None if part is None else spelling(part) for part in (value if type(value) is tuple else [value])]
        if None in parts:
            return NO_TIME
        text = " ".join(parts)  # type: ignore[arg-type]
        is_number = not self.schema.time_format and (type(value) in (int, float) or _PLAIN_NUMBER.fullmatch(text))
        if self.is_plain and (time := self._count(text) if is_number else self._date(text, self.format)) is not None:
            return time
        try:
            time = self.as_in_files(*parts)
        except FieldError:
            if is_number:  # An absurd time, rather than something else.
                return NO_TIME
            raise
        if not is_number and time != NO_TIME and (tries := self.tries) < _MOST_TRIES:
            fitting = (each for each in strptime_formats(TimeStyle.of(self.schema)) if self._date(text, each) == time)
            self.format = next(fitting, self.format)
            self.tries = tries + 1
        return time

    def _of_parts(self, values: tuple) -> int:
        """Take the short cut where the parts make an ISO time."""
        if None in values:
            return NO_TIME
        texts = [spelling(value) for value in values]
        names = ["day", *["clock"] * bool(self.schema.clock), *self.schema.time_parts]
        parts = dict(zip(names, (text.zfill(2) for text in texts), strict=False))
        date = f"{parts['year']}-{parts['month']}-{parts['day']}" if "year" in parts else parts["day"]
        clock = ":".join(parts.get(part, "00") for part in ("hour", "minute", "second")) if "hour" in parts else ""
        text = f"{date} {parts.get('clock', clock)}".strip() + parts.get("zone", "")
        time = self._date(text, "") if len(texts) == len(names) and self.is_plain else None
        return self.as_in_files(*texts) if time is None else time

    def _count(self, text: str) -> int | None:
        if len(text) > 30 or not (scale := scale_of(number := float(text), self.schema.time_unit)):
            return None
        return (int(text) if text.isdecimal() else int(number // 1)) * scale + round(number % 1 * scale / 1000) * 1000

    def _date(self, text: str, format: str) -> int | None:
        if not (is_iso := ISO_TIME.fullmatch(text)) and not format:
            return None
        try:
            instant = datetime.fromisoformat(text) if is_iso else datetime.strptime(text, format)
        except (ValueError, re.error):
            return None
        instant = instant if instant.tzinfo else instant.replace(tzinfo=self.zone, fold=self.fold)
        time = (instant - _EPOCH) // _MICROSECOND * 1000
        return time if EARLIEST <= time <= LATEST else NO_TIME


def _file_reader(name: str, kind: ColumnType, schema: Schema) -> Callable[..., Cell]:
    @lru_cache(maxsize=1024)
    def read(text: str | None, *parts: str | None) -> Cell:
        texts = zip((name, *schema.time_columns), (text, *parts), strict=False)
        raw = RawTable("the event", {n: pl.Series([t], dtype=pl.String) for n, t in texts}, 1, lambda _: "the event")
        try:
            cell = cell_of(read_column(raw, name, kind, schema), 0)
        except AskanceError as error:
            raise FieldError(name, str(error)) from None
        if any(finding.code == "unreadable-values" for finding in raw.findings):
            raise FieldError(name, f"'{name}' is '{text}', which is not a {kind}. Correct it, or send null.")
        return cell

    return read
