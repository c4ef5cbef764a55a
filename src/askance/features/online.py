"""What live scoring shares among the kinds: expressions on one event, and the events that bear on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl
from pydantic_core import to_json

from askance.basics.background import giving_way
from askance.basics.columns import NO_TIME, Text
from askance.basics.zones import CLOCK_STEP
from askance.events.history import as_column
from askance.events.index import HistoryIndex
from askance.events.labels.log import NO_LABELS
from askance.events.log import Events
from askance.expressions.syntax import clock_columns, parse
from askance.expressions.table import Table
from askance.features.kind import Cells, Columns, Online, Records, Scope
from askance.schema.cells import Cell, cell_of, key_text, one_row
from askance.spec import Feature, Schema


class Formulas:
    """Formulas add the values of expressions to an event's cells. Each remembers its latest inputs."""

    def __init__(self, names: Iterable[str], schema: Schema) -> None:
        self._formulas = [(name, _formula(name, schema)) for name in dict.fromkeys(names) if name not in schema.types]

    def add_to(self, cells: dict[str, Cell]) -> None:
        for name, formula in self._formulas:
            cells[name] = formula(cells)


def _formula(name: str, schema: Schema) -> Callable[[Mapping[str, Cell]], Cell]:
    """Cache an expression. A time that is only read as a clock or a date is rounded down, so that it repeats."""
    read = schema.stored([name])
    expression = parse(schema.derived.get(name, name))
    rounded = clock_columns(expression) if set(expression.columns) == set(read) else set()
    steps = [(source, CLOCK_STEP * (source in rounded)) for source in read]

    @lru_cache(maxsize=20_000)
    def value(*inputs: Cell) -> Cell:
        return cell_of(one_row(dict(zip(read, inputs, strict=True)), read, schema)[name], 0)

    def rounded_down(cell: Cell, step: int) -> Cell:
        return cell if cell == NO_TIME else cell - cell % step

    return lambda cells: value(*[rounded_down(cells[n], step) if step else cells[n] for n, step in steps])


class RelatedEvents:
    """This finds events by their values of some keys. A logged event is kept as a line of JSON under each value."""

    def __init__(self, keys: Sequence[str], past: HistoryIndex, log: Records) -> None:
        self.past = past
        self.log = log
        self.indexes = {name: past.row_finder(name) for name in keys}
        self._fields = {name: str(place) for place, name in enumerate(past.table.columns)}
        self._texts = {name: c.value_series() for name, c in past.table.columns.items() if isinstance(c, Text)}
        types = self._of_past(np.empty(0, np.int64)).schema
        self._types = {name: pl.Float64() if kind.is_float() else kind for name, kind in types.items()}

    def values_in(self, cells: Cells) -> list[tuple[str, str]]:
        """List an event's keys with their values, leaving out the blank ones."""
        return [(name, value) for name in self.indexes if (value := key_text([cells[name]])) is not None]

    def add(self, cells: Cells, content: bytes, shelf: str = "") -> None:
        for name, value in self.values_in(cells):
            self.log.add(f"{name}\0{shelf}{value}".encode(), content)

    def extend(self, table: Table, arrivals: np.ndarray) -> None:
        """Do what `add` does with each row's `line`."""
        columns = {field: table[name] for name, field in self._fields.items()}
        series = {
            field: c.to_series() if isinstance(c, Text) else pl.Series(c, nan_to_null=True)
            for field, c in columns.items()
        }
        lines = pl.DataFrame({"arrival": arrivals, **series}).select(pl.struct(pl.all()).struct.json_encode() + "\n")
        for name in self.indexes:
            keyed = pl.DataFrame({"value": table.text((name,)).to_series(), "line": lines.to_series()}).drop_nulls()
            for value, joined in giving_way(keyed.group_by("value").agg(pl.col("line").str.join("")).iter_rows()):
                self.log.add(f"{name}\0{value}".encode(), joined.encode())

    def read(self, values: Iterable[tuple[str, str]], shelf: str = "") -> bytes:
        return b"".join(self.log.read(f"{name}\0{shelf}{value}".encode()) for name, value in values)

    def line(self, cells: Cells, arrival: int) -> bytes:
        fields = {field: cells[name] for name, field in self._fields.items()}
        return to_json({"arrival": arrival, **fields}, inf_nan_mode="null") + b"\n"

    def holding(self, values: list[tuple[str, str]], unrecorded: bytes = b"") -> tuple[Table, np.ndarray]:
        """Return the events that hold any of these values, and their arrivals, in that order."""
        rows = [self.indexes[name](value) for name, value in values]
        return self.table_of(np.unique(np.concatenate([np.empty(0, np.int64), *rows])), self.read(values) + unrecorded)

    def table_of(self, rows: np.ndarray, lines: bytes) -> tuple[Table, np.ndarray]:
        """Return some rows of the model's history and then some logged events, and their arrivals."""
        frame = self._of_past(rows)
        if lines:
            logged = pl.read_ndjson(lines, schema=self._types)
            logged = logged[np.unique(logged["arrival"].to_numpy(), return_index=True)[1]]
            frame = pl.concat([frame, logged], how="vertical_relaxed")
        columns = {name: as_column(frame[field]) for name, field in self._fields.items()}
        return replace(self.past.table.select([]), columns=columns, rows=frame.height), frame["arrival"].to_numpy()

    def _of_past(self, rows: np.ndarray) -> pl.DataFrame:
        columns = {
            self._fields[name]: self._texts[name].gather(c.codes[rows]) if isinstance(c, Text) else c[rows]
            for name, c in self.past.table.columns.items()
        }
        return pl.DataFrame({"arrival": rows - self.past.size, **columns})


@dataclass(frozen=True)
class Recomputed(Online):
    """This runs the batch code on one event and the earlier ones that share its key. It serves any kind, slowly."""

    run: Callable[[Scope], Columns]
    inputs: list[str]
    places: Mapping[Feature, int]
    related: RelatedEvents

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        related = self.related
        schema = self.related.past.schema
        table = one_row(cells, schema.stored([schema.time, *self.inputs]), schema)
        labels = NO_LABELS
        if (values := related.values_in(cells)) and time != NO_TIME:
            others, arrivals = related.holding(values)
            times = Events.of(others, schema).times
            earlier = np.flatnonzero((times < time) | ((times == time) & (arrivals < arrival)))
            table = others.select(table.columns).take(earlier).followed_by(table, np.zeros(1, np.int64))
            labels = related.past.labels_among(np.r_[arrivals[earlier], 0], related.read(values, "\0"))
        scope = Scope(schema, Events.of(table, schema, labels), np.array([table.rows - 1]))
        for feature, column in self.run(scope).items():
            row[self.places[feature]] = column[0]

    def add(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        if len(row):
            self.look(cells, time, arrival, row)
        self.related.add(cells, self.related.line(cells, arrival))

    def extend(self, events: Events, arrivals: np.ndarray) -> None:
        self.related.extend(events.table, arrivals)

    def label(self, cells: Cells, posted: bytes) -> None:
        self.related.add(cells, posted, "\0")
