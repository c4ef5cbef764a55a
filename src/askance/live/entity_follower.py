"""The live features of a model that scores entities: the batch code, on the events that bear on one entity."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic_core import from_json, to_json

from askance.basics.matching import finder
from askance.events.entities import Roster
from askance.events.log import Events
from askance.features.feature_set import FeatureSet
from askance.features.online import Formulas, RelatedEvents
from askance.live.follower import Featured, Follower
from askance.live.reader import Event, Label
from askance.model.artifact import Artifact
from askance.schema.cells import column_of, is_blank
from askance.stores.log import Store
from askance.tasks.per_entity import select_entities

_LABELS = b"labels"


class EntityFollower(Follower):
    is_quick = False

    def __init__(self, model: Artifact, features: FeatureSet, store: Store, folder: Path | None) -> None:
        super().__init__(model, features, store, folder)
        self._entity = str(self.schema.entity)
        self._roster = model.history.roster or Roster.bare([])
        self._place_of = finder(self._roster.names)
        self._links_attributes = not set(features.partition_keys).isdisjoint(self.schema.attributes)
        self._shared = [key for key in features.partition_keys if key not in (self._entity, *self.schema.attributes)]
        self._formulas = Formulas(self._shared, self.schema)
        self._events = RelatedEvents([self._entity, *self._shared], self.past, self.snapshot)

    def features_at(self, event: Event, arrival: int) -> Featured:
        return self._featured(event, self._events.line(event.cells, arrival) if arrival > self.position else b"")

    def knows(self, subject: str) -> bool:
        return self._place_of(subject) is not None or self._events.holding([(self._entity, subject)])[0].rows > 0

    def opens_case(self, event: Event) -> bool:
        return not self.store.find("label", event.subject)

    def _add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        self._formulas.add_to(event.cells)
        self._events.add(event.cells, self._events.line(event.cells, arrival))
        return self._featured(event) if wanted else None

    def _label(self, label: Label) -> None:
        self._labels[label.id] = float(label.value > 0)
        self.snapshot.add(_LABELS, to_json([label.id, self._labels[label.id]]) + b"\n")

    def _resume(self, facts: None) -> None:
        self._labels: dict[str, float] = dict(map(from_json, self.snapshot.read(_LABELS).splitlines()))

    def _featured(self, event: Event, unrecorded: bytes = b"") -> Featured:
        """Compute an entity's features from its own events, and from those that share a value with one of them."""
        values = [(self._entity, event.subject)]
        table = self._events.holding(values, unrecorded)[0]
        if shared := [(key, value) for key in self._shared for value in table.text((key,)).values]:
            table = self._events.holding(values + shared, unrecorded)[0]
        own = {name: column_of(cell) for name in self.schema.attributes if not is_blank(cell := event.cells.get(name))}
        listed = replace(Roster.bare([event.subject]), attributes=own)
        known = self._known([event.subject, *table.text((self._entity,)).values])
        selection = select_entities(Events.of(table, self.schema), listed, known, np.zeros(1, np.int64), self.schema)
        columns = self.features.of_selection(selection, np.float32)
        return Featured(np.concatenate([columns[f] for f in self.features.kinds]), lambda _: selection.own.table)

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
