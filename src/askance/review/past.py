"""The model's own history, by key and with its labels. An event that the log has too is shown from there instead."""

from abc import ABC, abstractmethod

import numpy as np

from askance.basics.matching import finder
from askance.events.entities import Roster
from askance.events.index import HistoryIndex
from askance.events.log import Events
from askance.review.keys import Key
from askance.schema.cells import RowCells
from askance.tasks.per_entity import PerEntity
from askance.tasks.per_event import PerEvent
from askance.tasks.unit import Unit


class Past(ABC):
    def __init__(self, history: HistoryIndex, keys: list[str]) -> None:
        self.history, self.schema = history, history.schema
        self._finders = {name: history.row_finder(name) for name in keys if history.table.has(name)}
        self.stored_labels = self._stored_labels()  # For each event: 1, 0 or NaN.
        self.reset()

    def reset(self) -> None:
        """Forget all that the log has said of these events."""
        self.labels = self.stored_labels.copy()
        self.is_logged = np.zeros(self.history.size, bool)

    def relabel(self, subject: str, label: float | None) -> None:
        rows = self._rows_of_subject(subject)
        self.labels[rows] = self.stored_labels[rows] if label is None else label

    def rows_of(self, key: Key) -> list[np.ndarray]:
        """Return a key's events in time order, apart for each column that can hold it."""
        columns = [name for name in self.schema.columns_like(key.column) if name in self._finders]
        sides = [self._finders[name](key.value) for name in columns]
        if len(sides) == 2 and len(sides[0]):  # A transfer to oneself counts once.
            senders = self.history.table.text((columns[0],)).codes
            sides[1] = sides[1][senders[sides[1]] != senders[sides[0][0]]]
        return [rows[~self.is_logged[rows]] for rows in sides]

    def repeated_by(self, events: Events, ids: list[str]) -> list[int | None]:
        """Return the row here, if any, that each of some logged events repeats, and mark those."""
        history, found = self.history, []
        for place, (id, time) in enumerate(zip(ids, events.times.tolist(), strict=True)):
            if history.identity.by_id:
                rows = [row for row in history.rows_of_id(id) if history.times.item(row) == time]
            else:
                rows = list(history.matches(id, RowCells(events.table, place), time))
            found.append(row := next((row for row in rows if not self.is_logged[row]), None))
            if row is not None:
                self.is_logged[row] = True
        return found

    def id_of(self, row: int) -> str | None:
        return None if (ids := self.history.events.ids) is None else ids[row]

    @abstractmethod
    def subject_of(self, row: int) -> str | None:
        """Return what a label would call the row."""

    def subjects_of(self, ids: list[str], keys: dict[str, list[str]]) -> list[str]:
        """Return what labels would call some logged events."""
        return ids

    def subject_named(self, key: Key) -> str | None:
        """Return what a label would call the key, if it can have one of its own."""
        return None

    def stored_label(self, subject: str) -> float | None:
        labels = self.stored_labels[self._rows_of_subject(subject)[-1:]]
        return next((float(label) for label in labels if label == label), None)

    @abstractmethod
    def _stored_labels(self) -> np.ndarray: ...

    @abstractmethod
    def _rows_of_subject(self, subject: str) -> np.ndarray: ...


class _OfEvents(Past):
    def subject_of(self, row: int) -> str | None:
        return self.id_of(row)

    def _stored_labels(self) -> np.ndarray:
        return self.history.history.labels.outcomes(self.history.size)

    def _rows_of_subject(self, subject: str) -> np.ndarray:
        return np.array(self.history.rows_of_id(subject)[-1:], np.int64)


class _OfEntities(Past):
    """Each event has its entity's label."""

    def __init__(self, history: HistoryIndex, keys: list[str]) -> None:
        self._entity = str(history.schema.entity)
        self._roster = history.history.roster or Roster.bare([])
        self._place_of = finder(self._roster.names)
        super().__init__(history, keys)

    def subject_of(self, row: int) -> str | None:
        return RowCells(self.history.table, row)[self._entity]

    def subjects_of(self, ids: list[str], keys: dict[str, list[str]]) -> list[str]:
        return keys[self._entity]

    def subject_named(self, key: Key) -> str | None:
        return key.value if key.column in self.schema.columns_like(self._entity) else None

    def stored_label(self, subject: str) -> float | None:
        place = self._place_of(subject)
        return None if place is None or np.isnan(label := self._roster.outcomes.item(place)) else label

    def _stored_labels(self) -> np.ndarray:
        names = self.history.table.text((self._entity,))
        return names.spread(
            np.append(self._roster.outcomes, np.nan)[self._roster.places(names.values)], np.nan, np.float32
        )

    def _rows_of_subject(self, subject: str) -> np.ndarray:
        return self._finders[self._entity](subject)


PASTS: dict[type[Unit], type[Past]] = {PerEvent: _OfEvents, PerEntity: _OfEntities}
