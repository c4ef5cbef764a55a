"""The live features of a model that scores entities: the batch code, on the events that bear on one entity."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic_core import from_json, to_json

from askance.basics.background import give_way
from askance.basics.columns import time_order
from askance.basics.matching import finder
from askance.events.entities import Roster
from askance.events.index import POSTED_LABEL
from askance.events.log import Events
from askance.expressions.table import Table
from askance.features.feature_set import FeatureSet
from askance.features.kind import Columns, Digest, narrowed
from askance.features.online import Formulas, RelatedEvents
from askance.live.follower import Featured, Follower
from askance.live.reader import Event, Label
from askance.model.artifact import Artifact
from askance.schema.cells import column_of, is_blank
from askance.stores.log import Store
from askance.tasks.per_entity import select_entities

_LABELS = b"labels"
_BUSY, _WARMED = 2000, 20_000  # An entity with so many events gets digests: at its next answer, or at the start.
_RECENT = 500  # At least so many of its events stay out of them, so that a late event need not rebuild them.
_MOST_BUSY = 2000  # Entities.


@dataclass
class _Busy:
    digests: list[Digest]
    recent: Table
    absorbed_until: int
    lines: bytes = b""  # The events since.


class EntityFollower(Follower):
    is_quick = False

    def __init__(self, model: Artifact, features: FeatureSet, store: Store, folder: Path | None) -> None:
        super().__init__(model, features, store, folder)
        self._entity = str(self.schema.entity)
        self._roster = model.history.roster or Roster.bare([])
        self._place_of = finder(self._roster.names)
        self._online, rest = features.keyed.quick_online(features.places, self.past, self.snapshot)
        self._batched = features.where(lambda feature: feature in rest.kinds or not features.keys_of(feature))
        keys = self._batched.partition_keys
        self._links_attributes = not set(keys).isdisjoint(self.schema.attributes)
        self._shared = [key for key in keys if key not in (self._entity, *self.schema.attributes)]
        self._formulas = Formulas(
            [*self._shared, *features.keyed.where(lambda f: f not in rest.kinds).inputs], self.schema
        )
        self._events = RelatedEvents([self._entity, *self._shared], self.past, self.snapshot)
        self._has_digests = bool(rest.digests())
        self._busy: OrderedDict[str, _Busy] = OrderedDict()

    def features_at(self, event: Event, arrival: int) -> Featured:
        self._formulas.add_to(event.cells)
        row = np.empty(len(self.features.places))
        for online in self._online:
            online.look(event.cells, event.time, arrival, row)
        return self._featured(event, row, self._events.line(event.cells, arrival) if arrival > self.position else b"")

    def knows(self, subject: str) -> bool:
        is_listed = self._place_of(subject) is not None or subject in self._busy
        is_listed = is_listed or any(online.knows(subject) for online in self._online)
        return is_listed or self._events.holding([(self._entity, subject)])[0].rows > 0

    def has_case(self, event: Event, decision: str) -> bool:
        """An entity that was cleared gets a new case when it is flagged again. One that was found bad needs none."""
        return self._labels.get(event.subject) != 1

    def _add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        self._formulas.add_to(event.cells)
        self._events.add(event.cells, line := self._events.line(event.cells, arrival))
        if busy := self._busy.get(event.subject):
            busy.lines += line
            if event.time < busy.absorbed_until:
                del self._busy[event.subject]
        row = np.empty(len(self.features.places) * wanted)
        for online in self._online:
            online.add(event.cells, event.time, arrival, row)
        return self._featured(event, row) if wanted else None

    def _extend(self, events: Events, arrivals: np.ndarray) -> None:
        self._events.extend(events.table, arrivals)
        self._busy.clear()
        for online in self._online:
            online.extend(events, arrivals)
            online.evict(0, -1)

    def warm_up(self) -> None:
        for online in self._online:
            online.warm_up()
        names = self.past.table.text((self._entity,))
        for code in np.flatnonzero(names.counts() >= _WARMED).tolist() if self._has_digests else ():
            self._own_events(names.values[code], 0, b"")
            give_way()

    def _label(self, label: Label) -> None:
        outcome = float(label.value > 0)
        if np.isnan(label.value):
            outcome = np.nan if (place := self._place_of(label.id)) is None else self._roster.outcomes.item(place)
        self._labels[label.id] = outcome
        self.snapshot.add(_LABELS, to_json([label.id, outcome]) + b"\n")
        for online in self._online:
            online.label({self._entity: label.id}, POSTED_LABEL.pack(0, 0, -1 if np.isnan(outcome) else int(outcome)))

    def _resume(self, facts: None) -> None:
        for online in self._online:
            online.evict(0, -1)
        self._busy.clear()
        self._labels: dict[str, float] = dict(map(from_json, self.snapshot.read(_LABELS).splitlines()))

    def _featured(self, event: Event, row: np.ndarray, unrecorded: bytes = b"") -> Featured:
        """Complete a row from the entity's own events, and from those that share a value with one of them."""
        values = [(self._entity, event.subject)]
        table, keyed = self._own_events(event.subject, event.time, unrecorded)
        if shared := [(key, value) for key in self._shared for value in table.text((key,)).values]:
            table = self._events.holding(values + shared, unrecorded)[0]
        own = {name: column_of(cell) for name in self.schema.attributes if not is_blank(cell := event.cells.get(name))}
        listed = replace(Roster.bare([event.subject]), attributes=own)
        known = self._known([event.subject, *table.text((self._entity,)).values])
        selection = select_entities(Events.of(table, self.schema), listed, known, np.zeros(1, np.int64), self.schema)
        for feature, column in self._batched.of_selection(selection, np.float32, keyed).items():
            row[self.features.places[feature]] = column[0]
        return Featured(narrowed(row, np.float32), lambda _: selection.own.table)

    def _own_events(self, subject: str, time: int, unrecorded: bytes) -> tuple[Table, Columns | None]:
        """Return an entity's events. For a busy one, return the recent ones and the features that read all."""
        busy = self._busy.get(subject)
        if not busy or (unrecorded and time < busy.absorbed_until):
            table = self._events.holding([(self._entity, subject)], unrecorded)[0]
            if table.rows < _BUSY or unrecorded or not self._has_digests:
                return table, None
            busy = self._busy[subject] = _Busy(self._batched.keyed.digests(), table, 0)
            if len(self._busy) > _MOST_BUSY:
                self._busy.popitem(last=False)
        self._busy.move_to_end(subject)
        busy.recent, busy.lines = self._followed(busy.recent, busy.lines), b""
        if busy.recent.rows > 2 * _RECENT:
            times = Events.of(busy.recent, self.schema).times
            old, recent = np.split(time_order(times), [-_RECENT])
            for digest in busy.digests:
                digest.absorb(busy.recent.take(old))
            busy.recent, busy.absorbed_until = busy.recent.take(recent).compacted(), int(times[old[-1]])
        table = self._followed(busy.recent, unrecorded)
        found = (digest.compute(table).items() for digest in busy.digests)
        return table, {f: narrowed(values, np.float32) for each in found for f, values in each}

    def _followed(self, table: Table, lines: bytes) -> Table:
        added = self._events.table_of(np.empty(0, np.int64), lines)[0]
        return table.followed_by(added, np.arange(added.rows))

    def _known(self, names: list[str]) -> Roster:
        """Return what is known of these entities, or of all where they are linked by their own columns."""
        roster = self._roster
        if not self._links_attributes:
            roster = roster.take(np.array([at for at in map(self._place_of, set(names)) if at is not None], np.int64))
        if not self._labels:
            return roster
        roster = roster.extended(Roster.bare([name for name in dict.fromkeys(names) if name in self._labels]))
        outcomes = [self._labels.get(name, old) for name, old in zip(roster.names, roster.outcomes, strict=True)]
        return replace(roster, outcomes=np.array(outcomes, np.float32))
