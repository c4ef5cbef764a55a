"""Events laid out entity by entity, in time order."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np

from askance.basics.columns import Text, time_order
from askance.basics.durations import SECOND
from askance.basics.kernels import kernel
from askance.basics.matching import rows_by_key
from askance.events.entities import Activity
from askance.events.log import Events
from askance.expressions.syntax import quote
from askance.spec import Schema

Shared = TypeVar("Shared")


@dataclass(frozen=True)
class Series:
    """Entity e owns the values from `bounds[e]` up to `bounds[e + 1]`. NaN is skipped."""

    values: np.ndarray
    bounds: np.ndarray

    def where(self, kept: np.ndarray) -> "Series":
        rows = np.flatnonzero(kept)
        return Series(self.values[rows], np.searchsorted(rows, self.bounds))

    def earlier(self, missing: float = np.nan) -> np.ndarray:
        """Return the value before each one, within its entity."""
        before = np.roll(self.values, 1)
        before[self.bounds[:-1][np.diff(self.bounds) > 0]] = missing
        return before


@dataclass(frozen=True)
class Pairs:
    """Pairs are each entity's distinct values of one column, in order of first use."""

    of_event: np.ndarray  # -1 where the value is missing.
    bounds: np.ndarray
    first_event: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, bounds: np.ndarray) -> "Pairs":
        return cls(*_number_pairs(codes, bounds))


class Layout:
    def __init__(self, activity: Activity, schema: Schema) -> None:
        self.activity = activity
        self.schema = schema
        self.order = time_order(activity.times)
        self.rows, self.bounds = rows_by_key(activity.seen_by(), self.order, len(activity.roster.names))
        self.times = activity.times[self.rows]
        self.unit = 1 if schema.time_unit == "ticks" else SECOND
        self._shared: dict[Any, Any] = {}
        self._locks: dict[Any, threading.Lock] = {}

    def series(self, values: np.ndarray) -> Series:
        return Series(values, self.bounds)

    def text(self, name: str, fill: bool = True) -> Text:
        """Lay a column out as text. With `fill`, a blank takes the entity's last value or, failing that, its next."""
        text = self.activity.table.text((name,))[self.rows]
        if fill:
            _fill(text.codes, self.bounds)
        return text

    def provide(self, made: Any, make: Callable, *arguments: Any) -> None:
        """Supply the result that `shared` gives, where `make` would need events that lie elsewhere."""
        self._shared[make, *arguments] = made

    def shared(self, make: Callable[..., Shared], *arguments: Any) -> Shared:
        """Return what `make` gives for this layout. It is made once, whichever thread asks first."""
        key = (make, *arguments)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._shared:
                self._shared[key] = make(self, *arguments)
        return self._shared[key]


@kernel
def _fill(codes: np.ndarray, bounds: np.ndarray) -> None:
    for entity in range(len(bounds) - 1):
        for i in range(bounds[entity] + 1, bounds[entity + 1]):
            if codes[i] < 0:
                codes[i] = codes[i - 1]
        for i in range(bounds[entity + 1] - 2, bounds[entity] - 1, -1):
            if codes[i] < 0:
                codes[i] = codes[i + 1]


@kernel
def _number_pairs(codes: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = 0
    for code in codes:
        size = max(size, code + 1)
    latest = np.full(size, -1, np.int32)  # Pair numbers run on across entities, so the table needs no clearing.
    of_event, first_event = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32)
    counts = np.zeros(len(codes), np.int32)
    pair_bounds = np.zeros(len(bounds), np.int64)
    pairs = 0
    for entity in range(len(bounds) - 1):
        base = pairs
        for i in range(bounds[entity], bounds[entity + 1]):
            code = codes[i]
            pair = -1
            if code >= 0:
                pair = int(latest[code])
                if pair < base:
                    pair = pairs
                    latest[code], first_event[pair] = pair, i
                    pairs += 1
                counts[pair] += 1
            of_event[i] = pair
        pair_bounds[entity + 1] = pairs
    return of_event, pair_bounds, first_event[:pairs], counts[:pairs]


def layout_of(events: Events, schema: Schema, table: str | None = None) -> Layout:
    """Lay an `Activity` out once, for all the kinds that read it. With a `table`, only that one's events count."""
    if (Layout, table) not in events.cache:
        activity = cast(Activity, events)
        if table:
            is_own = activity.table.holds(rows_of_table(table, schema))
            activity = replace(activity, owners=np.where(is_own, activity.owners, np.int32(-1)))
        events.cache[Layout, table] = Layout(activity, schema)
    return events.cache[Layout, table]


def rows_of_table(table: str, schema: Schema) -> str:
    """Return an expression that holds for the events of one table."""
    blank = {name: f"missing({quote(time)})" for name, time in schema.table_times.items()}
    return f"not {blank[table]}" if table in blank else " and ".join(blank.values()) or "true"
