"""Many logged events typed a column at a time, for catching up with a long log.

Plain spellings take the readers of files. Any other goes through the reader of single values, so each cell is what the
event had when it was scored.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from askance.basics.background import give_way, giving_way
from askance.basics.columns import NO_TIME, Column
from askance.basics.durations import HOUR, SECOND
from askance.basics.numbers import LARGEST
from askance.basics.text import read_addresses, read_text
from askance.basics.zones import localised, wall_clock
from askance.events.log import Events
from askance.events.tables import fill_times
from askance.expressions.table import Table
from askance.live.reader import Reader
from askance.schema.cells import ISO_TIME, spelling
from askance.schema.money import blank_unknown_amounts
from askance.schema.times import TimeStyle, times_as_written
from askance.stores.log import Entry

_AT_ONCE = 200  # Events between two turns of a running service.


@dataclass(frozen=True)
class Bulk:
    events: Events
    positions: np.ndarray
    layouts: list[tuple[str, ...]]  # The names of each event's fields.
    is_plain: np.ndarray  # The others must be applied one by one: they carry a fraud, or have a doubtful time.

    @classmethod
    def of(cls, entries: list[Entry], reader: Reader) -> "Bulk":
        schema = reader.schema
        pieces: dict[str, list] = {name: [] for name in reader.types}
        layouts, is_plain = [], np.ones(len(entries), bool)
        for start in range(0, len(entries), _AT_ONCE):
            names, rows = reader.fields_of_many(entries[start : start + _AT_ONCE])
            layouts += names
            for name, kind in reader.types.items():
                pieces[name].append(
                    _piece([row.get(name) for row in rows], kind, reader.lenient(name), bool(schema.sentinels(name)))
                )
            if schema.delay is not None and any(schema.label in row for row in rows):
                is_plain[start : start + len(rows)] = [reader.carried("", row) is None for row in rows]
            give_way()
        table = Table(
            {name: _column(name, pieces.pop(name), reader) for name in reader.types},
            len(entries),
            schema.derived,
            schema.timezone,
        )
        blank_unknown_amounts(table, schema)
        fill_times(table, schema)
        ids = pl.concat(
            [
                pl.Series([e.id for e in entries[at : at + 2000]], dtype=pl.String)
                for at in giving_way(range(0, len(entries), 2000), 1)
            ]
        )
        events = replace(Events.of(table, schema), ids=ids)
        positions, received = (
            np.fromiter(map(attrgetter(name), giving_way(entries, 2000)), np.int64) for name in ("position", "received")
        )
        is_plain &= (events.times != NO_TIME) & ~reader.is_ahead(events.times, received)
        is_plain &= ~(
            wall_clock(events.times + HOUR, schema.timezone) - wall_clock(events.times, schema.timezone) < HOUR / SECOND
        )
        return cls(events, positions, layouts, is_plain)


def _piece(values: list, kind: str, read: Callable[[Any], Any], has_sentinels: bool) -> pl.Series | np.ndarray:
    """Return a few values of a column: typed, or as text that is typed with the rest."""
    types = set(map(type, values)) - {type(None)}
    if kind not in ("number", "time"):
        return pl.Series(
            values if types <= {str} else [v if v is None else spelling(v) for v in values], dtype=pl.String
        )
    if kind == "time" and types == {str} and not has_sentinels:
        return pl.Series(values, dtype=pl.String)
    if kind == "number" and types <= {float, int} and not has_sentinels:
        with suppress(OverflowError):
            numbers = np.array(values, np.float64)
            return np.where(np.abs(numbers) > LARGEST, np.nan, numbers)
    return np.array(list(map(read, values)), np.float64 if kind == "number" else np.int64)


def _column(name: str, pieces: list, reader: Reader) -> Column:
    kind, sentinels = reader.types[name], reader.schema.sentinels(name)
    give_way()
    if kind not in ("number", "time"):
        text = pl.concat(pieces, rechunk=True)
        return read_addresses(text, sentinels) if kind == "address" else read_text(text, kind == "category", sentinels)
    is_text = np.repeat([isinstance(piece, pl.Series) for piece in pieces], list(map(len, pieces)))
    column = np.empty(len(is_text), np.float64 if kind == "number" else np.int64)
    column[~is_text] = np.concatenate([column[:0], *(piece for piece in pieces if isinstance(piece, np.ndarray))])
    if is_text.any():
        column[is_text] = _times(pl.concat([p for p in pieces if isinstance(p, pl.Series)], rechunk=True), name, reader)
    return column


def _times(texts: pl.Series, name: str, reader: Reader) -> np.ndarray:
    times = np.full(len(texts), NO_TIME)
    is_iso = texts.str.contains(f"^(?:{ISO_TIME.pattern})$").fill_null(False).to_numpy() & (
        not reader.schema.time_format
    )
    written, is_local, _ = times_as_written(texts.filter(is_iso), TimeStyle())
    local, places = np.unique(written[is_local], return_inverse=True)  # In rising order, no time steps back.
    written[is_local] = localised(local, reader.schema.timezone)[places]
    times[is_iso] = written
    others = np.flatnonzero(times == NO_TIME)
    times[others] = list(map(reader.lenient(name), giving_way(texts.gather(others).to_list(), 20)))
    return times
