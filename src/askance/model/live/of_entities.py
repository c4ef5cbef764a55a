"""The features of a model that scores entities: the batch profile, on the events that bear on one entity."""

from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column, Text, as_values, factorize
from askance.expressions.table import Table
from askance.features.history.engine import Events
from askance.features.matrix import row_columns
from askance.model.entity_rows import profile_entities
from askance.model.live.behaviour import Behaviour, Featured
from askance.model.live.events import Event, Label
from askance.model.live.past import Past, finder
from askance.model.storing import Parts
from askance.spec.feature import Feature
from askance.tables.cells import Cell, column_of, is_blank
from askance.tables.entities import Roster


class _Growing:
    """A column of the model's history, followed by live events."""

    def __init__(self, column: Column) -> None:
        self.text = column if isinstance(column, Text) else None
        self.new: dict[str, int] = {}
        if isinstance(column, Text):
            self.array, self.old, self.find = column.codes, column.value_series(), finder(column.values)
        else:
            self.array = column if column.dtype == np.int64 else column.astype(np.float64)

    def put(self, row: int, cell: Cell) -> None:
        if row == len(self.array):
            self.array = np.resize(self.array, row + row // 4 + 1000)
        if self.text is not None and (code := -1 if cell is None else self.find(cell)) is None:
            code = self.new.setdefault(cell, len(self.text.values) + len(self.new))
        self.array[row] = cell if self.text is None else code

    def take(self, rows: np.ndarray) -> Column:
        if self.text is None:
            return self.array[rows]
        codes = self.array[rows].astype(np.int64)
        renumbered, firsts = factorize(np.where(codes < 0, NO_TIME, codes))
        values = pl.concat([self.old[:-1], pl.Series(list(self.new), dtype=pl.String)]).gather(codes[firsts])
        return Text(renumbered, as_values(values))


class EntityBehaviour(Behaviour):
    def __init__(self, model: Parts, features: list[Feature], past: Past) -> None:
        self.model, self.features, self.past, self.entity = model, features, past, str(model.spec.entity)
        self.roster = model.history.roster or Roster.bare([])
        self.place_of = finder(self.roster.names)
        shared = {part for f in features if f.series for part in (f.inputs if f.series == "links" else f.by)}
        self.shared_attributes = shared & set(model.spec.attributes)
        self.shared = shared - self.shared_attributes
        self.columns = {name: _Growing(column) for name, column in past.table.columns.items()}
        self.rewind()

    def rewind(self, wholly: bool = False) -> None:
        self.position, self.size, self.labels = 0, self.past.size, dict[str, float]()

    def add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        self._put(event)
        self.size += 1
        return self._featured(event, self.size) if wanted else None

    def look(self, event: Event, arrival: int) -> Featured:
        is_new = arrival > self.position
        self._put(event)
        return self._featured(event, self.size + is_new)

    def label(self, label: Label, event: Event | None, arrival: int) -> None:
        self.labels[label.id] = float(label.value > 0)

    def knows(self, name: str) -> bool:
        owners = self.columns[self.entity]
        return name in owners.new or owners.find(name) is not None or self.place_of(name) is not None

    def _put(self, event: Event) -> None:
        for name, column in self.columns.items():
            column.put(self.size, event.cells[name])

    def _featured(self, event: Event, size: int) -> Featured:
        """`event` lies in the columns after the last remembered one, or is that one."""
        spec, name = self.model.spec, event.cells[self.entity]
        rows = self._rows_that_matter(name, size)
        table = Table({n: c.take(rows) for n, c in self.columns.items()}, len(rows), spec.derived, spec.timezone)
        listed = Roster.bare([name])
        listed.attributes.update(
            {n: column_of(cell) for n in spec.attributes if not is_blank(cell := event.cells.get(n))}
        )
        events = Events(table, table.times(spec.time) if spec.time else np.zeros(len(rows), np.int64))
        known, first = self._known([name, *table.text((self.entity,)).values]), np.zeros(1, np.int64)
        own, columns, _ = profile_entities(events, listed, known, first, self.features, spec)
        columns |= row_columns(Events(own, first), self.features, first, self.model.tables)
        return Featured(np.array([columns[feature][0] for feature in self.features], np.float32), lambda _: own)

    def _rows_that_matter(self, name: str, size: int) -> np.ndarray:
        """Its own, and those that share a context or a link with one of them."""
        if not self.shared <= set(self.columns):  # Derived columns are worked out later.
            return np.arange(size)
        owners = self.columns[self.entity]
        code = owners.find(name)
        matters = owners.array[:size] == (owners.new[name] if code is None else code)
        own = np.flatnonzero(matters)
        for shared in self.shared:
            values = self.columns[shared].array[:size]
            matters |= np.isin(values, values[own])
        return np.flatnonzero(matters)

    def _known(self, names: list[str]) -> Roster:
        """What is known of these entities, or of all where they are linked by their own columns."""
        roster = self.roster
        if not self.shared_attributes:
            roster = roster.take(np.array([at for at in map(self.place_of, set(names)) if at is not None], np.int64))
        if not self.labels:
            return roster
        roster = roster.extended(Roster.bare([name for name in dict.fromkeys(names) if name in self.labels]))
        outcomes = [self.labels.get(name, old) for name, old in zip(roster.names, roster.outcomes, strict=True)]
        return replace(roster, outcomes=np.array(outcomes, np.float32))
