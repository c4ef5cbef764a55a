"""An entity model's events, from its own history and from the snapshot, found by the values that they hold."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import polars as pl
from pydantic_core import to_json

from askance.basics.columns import Text
from askance.basics.matching import finder, rows_by_key
from askance.events.history import as_column
from askance.events.index import HistoryIndex
from askance.expressions.table import Table
from askance.features.online import Formulas
from askance.schema.cells import Cell, key_text
from askance.stores.snapshot import Snapshot


class _Index:
    """The events that hold each value of one column."""

    def __init__(self, name: str, past: HistoryIndex, snapshot: Snapshot) -> None:
        text = past.table.text((name,))
        self.prefix, self.snapshot, self.find = name.encode() + b"\0", snapshot, finder(text.values)
        self.rows, self.bounds = rows_by_key(text.codes, np.arange(past.size), len(text.values))

    def add(self, value: str | None, line: bytes) -> None:
        if value is not None:
            self.snapshot.add(self.prefix + value.encode(), line)

    def events(self, value: str) -> tuple[np.ndarray, bytes]:
        """Rows of the model's history, and archived lines."""
        code = self.find(value)
        rows = self.rows[:0] if code is None else self.rows[self.bounds[code] : self.bounds[code + 1]]
        return rows, self.snapshot.read(self.prefix + value.encode())


class EntityEvents:
    """A logged event is archived as a line of JSON, under its entity and under each of its `shared` values."""

    def __init__(self, shared: Iterable[str], past: HistoryIndex, snapshot: Snapshot) -> None:
        self.past, self.entity, self.shared = past, str(past.spec.entity), sorted(shared)
        self.formulas = Formulas(self.shared, past.spec)
        self.indexes = {name: _Index(name, past, snapshot) for name in (self.entity, *self.shared)}
        self._fields = {name: str(place) for place, name in enumerate(past.table.columns)}
        self._texts = {name: c.value_series() for name, c in past.table.columns.items() if isinstance(c, Text)}
        types = self._of_past(np.empty(0, np.int64)).schema
        self._schema = {name: pl.Float64() if kind.is_float() else kind for name, kind in types.items()}

    def add(self, cells: dict[str, Cell], arrival: int) -> None:
        self.formulas.add_to(cells)
        line = self.line(cells, arrival)
        for name, index in self.indexes.items():
            index.add(key_text([cells[name]]), line)

    def line(self, cells: Mapping[str, Cell], arrival: int) -> bytes:
        fields = {field: cells[name] for name, field in self._fields.items()}
        return to_json({"arrival": arrival, **fields}, inf_nan_mode="null") + b"\n"

    def has(self, entity: str) -> bool:
        rows, lines = self.indexes[self.entity].events(entity)
        return bool(len(rows) or lines)

    def bearing_on(self, entity: str, unrecorded: bytes = b"") -> Table:
        """Its own events, and those that share a value with one of them, in order of arrival."""
        found = [self.indexes[self.entity].events(entity), (np.empty(0, np.int64), unrecorded)]
        own = self._table(found)
        found += chain.from_iterable(map(self.indexes[name].events, own.text((name,)).values) for name in self.shared)
        return self._table(found) if self.shared else own

    def _table(self, found: list[tuple[np.ndarray, bytes]]) -> Table:
        frame = self._of_past(np.unique(np.concatenate([rows for rows, _ in found])))
        if lines := b"".join(lines for _, lines in found):
            logged = pl.read_ndjson(lines, schema=self._schema)
            logged = logged[np.unique(logged["arrival"].to_numpy(), return_index=True)[1]]
            frame = pl.concat([frame, logged], how="vertical_relaxed")
        columns = {name: as_column(frame[field]) for name, field in self._fields.items()}
        return Table(columns, frame.height, self.past.spec.derived, self.past.spec.timezone)

    def _of_past(self, rows: np.ndarray) -> pl.DataFrame:
        columns = {
            self._fields[name]: self._texts[name].gather(c.codes[rows]) if isinstance(c, Text) else c[rows]
            for name, c in self.past.table.columns.items()
        }
        return pl.DataFrame({"arrival": rows, **columns})
