"""The features of a model that scores entities: the batch profile, on the events that bear on one entity."""

from dataclasses import replace

import numpy as np
from pydantic_core import from_json, to_json

from askance.basics.matching import finder
from askance.events.entities import Roster
from askance.events.index import HistoryIndex
from askance.features.history.engine import Events
from askance.features.matrix import row_columns
from askance.features.related import EntityEvents
from askance.live.reader import Event, Label
from askance.live.tracker import Featured, Tracker
from askance.model.artifact import Artifact
from askance.schema.cells import column_of, is_blank
from askance.spec.feature import Feature
from askance.stores.snapshot import Snapshot
from askance.tasks.per_entity import profile_entities

_LABELS = b"labels"


class EntityTracker(Tracker):
    def __init__(self, model: Artifact, features: list[Feature], past: HistoryIndex, snapshot: Snapshot) -> None:
        self.model, self.features, self.entity = model, features, str(model.spec.entity)
        self.roster = model.history.roster or Roster.bare([])
        self.place_of = finder(self.roster.names)
        shared = {part for f in features if f.series for part in (f.inputs if f.series == "links" else f.by)}
        self.shared_attributes = shared & set(model.spec.attributes)
        self.events = EntityEvents(shared - self.shared_attributes, past, snapshot)
        super().__init__(snapshot)

    def add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        self.events.add(event.cells, arrival)
        return self._featured(event) if wanted else None

    def look(self, event: Event, arrival: int) -> Featured:
        return self._featured(event, self.events.line(event.cells, arrival) if arrival > self.position else b"")

    def label(self, label: Label, event: Event | None, arrival: int) -> None:
        self.labels[label.id] = float(label.value > 0)
        self.snapshot.add(_LABELS, to_json([label.id, self.labels[label.id]]) + b"\n")

    def knows(self, name: str) -> bool:
        return self.place_of(name) is not None or self.events.has(name)

    def _resume(self, facts: None) -> None:
        self.labels: dict[str, float] = dict(map(from_json, self.snapshot.read(_LABELS).splitlines()))

    def _featured(self, event: Event, unrecorded: bytes = b"") -> Featured:
        spec, name = self.model.spec, event.cells[self.entity]
        table, listed = self.events.bearing_on(name, unrecorded), Roster.bare([name])
        listed.attributes.update(
            {n: column_of(cell) for n in spec.attributes if not is_blank(cell := event.cells.get(n))}
        )
        events = Events(table, table.times(spec.time) if spec.time else np.zeros(table.rows, np.int64))
        known, first = self._known([name, *table.text((self.entity,)).values]), np.zeros(1, np.int64)
        own, columns, _ = profile_entities(events, listed, known, first, self.features, spec)
        columns |= row_columns(Events(own, first), self.features, first, self.model.tables)
        return Featured(np.array([columns[feature][0] for feature in self.features], np.float32), lambda _: own)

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
