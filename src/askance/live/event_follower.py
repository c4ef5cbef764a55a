"""The live features of a model that scores each event."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import ALL_TIME, DAY, parse_window
from askance.basics.errors import Finding
from askance.basics.numbers import LARGEST
from askance.checks.history import describe_gap
from askance.events.index import POSTED_LABEL
from askance.events.labels.log import known_after
from askance.events.log import Events
from askance.features.feature_set import FeatureSet
from askance.features.history.stream import NOWHERE
from askance.features.online import Formulas
from askance.live.clock import Clock
from askance.live.follower import Featured, Follower
from askance.live.reader import Event, Label
from askance.model.artifact import Artifact
from askance.schema.cells import Cell, one_row
from askance.stores.labels import Posted
from askance.stores.log import END, Store


class _Known(NamedTuple):
    event: Event | None  # None for one of the model's own history.
    arrival: int
    time: int


class EventFollower(Follower):
    def __init__(self, model: Artifact, features: FeatureSet, store: Store, folder: Path | None) -> None:
        super().__init__(model, features, store, folder)
        places = features.places
        self.keyed = features.keyed.online(places, self.past, self.snapshot)
        self.rowwise = features.rowwise.online(places, self.past, self.snapshot)
        self._reads_labels = any(map(features.reads_labels, features.keyed.kinds))
        self._width = len(places)
        self._formulas = Formulas(features.inputs, self.schema)
        self._keyed_formulas = Formulas(features.keyed.inputs, self.schema)
        windows = {parse_window(feature.window or "all") for feature in features.keyed.kinds} - {ALL_TIME}
        self.reach = max(windows, default=DAY)

    def features_at(self, event: Event, arrival: int) -> Featured:
        self._formulas.add_to(event.cells)
        cells, time = self._as_remembered(event, arrival)
        row = np.empty(self._width)
        for online in self.keyed:
            online.look(cells, time, arrival, row)
        return self._featured(event, arrival, row)

    def knows(self, subject: str) -> bool:
        return self.store.find("event", subject) is not None or bool(self.past.rows_of_id(subject))

    def label_time(self, subject: str) -> int | None:
        """Return when an undated label becomes known, which is never before a label that it corrects."""
        if self.schema.delay is None or not (about := self._known(subject)):
            return None
        posted = self.store.find("label", subject)
        earlier = self.past.labels_of(np.array([about.arrival]), b"").known_at.tolist()
        earlier += [Posted.of(posted).known_at] if posted else []
        earlier += [about.event.label.known_at] if about.event and about.event.label else []
        latest = max(filter(None, earlier), default=about.time)
        if self.schema.label_time:
            return max(self.clock.now(), about.time, latest)
        return latest if latest > about.time + max(self.schema.delay, 1) else None

    def _add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        row = np.empty(self._width) if wanted else NOWHERE
        (self._formulas if wanted else self._keyed_formulas).add_to(event.cells)
        for online in self.keyed:
            online.add(event.cells, event.time, arrival, row)
        self.clock.add(event.time)
        return self._featured(event, arrival, row) if wanted else None

    def _extend(self, events: Events, arrivals: np.ndarray) -> None:
        for online in self.keyed:
            online.extend(events, arrivals)
            online.evict(0, -1)
        self.clock.extend(events.times)

    def warm_up(self) -> None:
        for online in self.keyed:
            online.warm_up()

    def _label(self, label: Label) -> None:
        """A label is known at its own time, if that is not before its event, or else the label delay after it."""
        if self.schema.delay is None or not self._reads_labels or not (about := self._known(label.id)):
            return
        cells, time = self._as_remembered(about.event, about.arrival)
        known_at = int(known_after(np.array(time), self.schema.delay))
        if label.known_at is not None and label.known_at >= time:
            known_at = max(label.known_at, time + 1)
        is_fraud = self._is_fraud_by_itself(about) if np.isnan(label.value) else label.value > 0
        for online in self.keyed:
            online.label(cells, POSTED_LABEL.pack(about.arrival, known_at, is_fraud))

    def _is_fraud_by_itself(self, about: _Known) -> bool:
        """Say whether the event carries a report of fraud, or the model's history has one."""
        stored = self.past.labels_of(np.array([about.arrival]), b"").is_fraud
        return bool(about.event and about.event.label) or bool(stored[-1:].any())

    def _resume(self, facts: list | None) -> None:
        self.clock = Clock(self.past.usual_end, self.past.history.longest_pause(self.schema), facts)
        for online in self.keyed:
            online.evict(0, -1)  # No time lies in this range.

    def _before_saving(self) -> list:
        oldest, newest = self.clock.median() - self.reach, self.clock.now() + self.reach
        for online in self.keyed:
            online.evict(oldest, newest)
        return [self.clock.spans, self.clock.median()]

    def _known(self, id: str) -> _Known | None:
        if entry := self.store.find("event", id):
            event = self.reader.logged(entry)
            return None if (arrival := self.arrival(entry, event)) == END else _Known(event, arrival, event.time)
        rows = self.past.rows_of_id(id)
        return _Known(None, rows[-1] - self.past.size, self.past.times.item(rows[-1])) if rows else None

    def _as_remembered(self, event: Event | None, arrival: int) -> tuple[dict[str, Cell], int]:
        """Return an event's cells and time. One of the model's history keeps those that it has there."""
        if arrival < 0 or event is None:
            cells, time = self.past.cells(self.past.size + arrival), self.past.times.item(arrival)
        else:
            cells, time = event.cells, event.time
        self._keyed_formulas.add_to(cells)
        return cells, time

    def _featured(self, event: Event, arrival: int, row: np.ndarray) -> Featured:
        for online in self.rowwise:
            online.look(event.cells, event.time, arrival, row)
        row = np.minimum(np.maximum(row, -LARGEST), LARGEST).astype(np.float32)  # np.clip is slow on one row.
        featured = Featured(row, partial(one_row, event.cells, schema=self.schema))
        if self.keyed and event.time != NO_TIME and (gap := self.clock.gap_before(event.time, self.reach)):
            featured.warnings = (Finding("history-gap", describe_gap(*gap, "the events go on", self.schema)),)
        return featured
