"""JSON in any usual arrangement, and lists of records."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError
from askance.sources.formats.content import Content, head_of
from askance.sources.formats.sheet import DEEPEST_JSON, Sheet, cut_off, require_few_columns, require_modest_growth
from askance.sources.formats.values import cell_text

_SPACE = re.compile(r"\s*")
_SPARSE = "Its rows have few fields in common. Leave out the fields whose names vary."


def read_json(name: str, content: Content) -> Sheet:
    """Read one object a line, an array of objects, or an object around such an array."""
    text = head_of(content).decode("utf-8-sig")
    findings = []
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).raw_decode  # No digit is lost.

    def records() -> Iterator[Any]:
        first = start = _SPACE.match(text).end()  # type: ignore[union-attr]
        while start < len(text):
            try:
                value, end = decode(text, start)
            except json.JSONDecodeError as error:
                if start == first or "\n" in text[start:]:
                    problem = f"{name}, line {error.lineno:,}, column {error.colno:,} is not valid JSON: {error.msg}."
                    raise AskanceError(f"{problem} Remove any comment or trailing comma there.") from None
                findings.append(cut_off(name, error.lineno))
                return
            except RecursionError:
                raise _too_deep(name) from None
            is_first = start == first
            start = _SPACE.match(text, end).end()  # type: ignore[union-attr]
            if is_first and start == len(text) and isinstance(value, dict) and len(value) <= 4:
                arrays = [part for part in value.values() if isinstance(part, list) and part]
                tables = [array for array in arrays if isinstance(array[0], dict)]
                value = tables[0] if len(tables) == 1 else value
            yield from value if isinstance(value, list) else [value]

    return Sheet(name, from_records(records(), name), findings=findings)


def from_records(records: Iterable[Any], name: str) -> pl.DataFrame:
    """A nested object's fields become columns such as `card.country`."""
    columns: dict[str, list[str | None]] = {}
    rows = filled = 0

    def add(record: dict, prefix: str, depth: int) -> None:
        nonlocal filled
        filled += len(record)
        for key, value in record.items():
            if type(value) is not str and value is not None:
                if isinstance(value, dict | list) and _depth(value, DEEPEST_JSON - depth) + depth > DEEPEST_JSON:
                    raise _too_deep(f"{name}, row {rows + 1:,}")
                if isinstance(value, dict):
                    add(value, f"{prefix}{key}.", depth + 1)
                    continue
                value = cell_text(value)
            cells = columns.get(column := f"{prefix}{key}")
            if cells is None:
                cells = columns[column] = []
                require_few_columns(name, len(columns))
            if len(cells) != rows:
                cells[rows:] = [None] * (rows - len(cells))
            cells.append(value)

    for record in records:
        if not isinstance(record, dict):
            raise AskanceError(f"{name}, row {rows + 1:,}: expected an object of column names and values.")
        add(record, "", 1)
        rows += 1
        require_modest_growth(name, 8 * filled, 8 * rows * len(columns), _SPARSE)
    padded = {key: pl.Series(cells + [None] * (rows - len(cells)), dtype=pl.String) for key, cells in columns.items()}
    return pl.DataFrame(padded)


def _depth(value: Any, most: int) -> int:
    if most < 0 or not isinstance(value, dict | list):
        return 0
    parts = value.values() if isinstance(value, dict) else value
    return 1 + max((_depth(part, most - 1) for part in parts), default=0)


def _too_deep(where: str) -> AskanceError:
    return AskanceError(f"{where} nests over {DEEPEST_JSON} levels deep, which is the limit. Flatten it.")
