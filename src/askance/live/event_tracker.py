"""The features of a model that scores each event."""

from functools import partial

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import ALL_TIME, DAY, parse_window
from askance.basics.errors import Finding
from askance.basics.numbers import LARGEST
from askance.events.index import HistoryIndex
from askance.events.labels.log import known_after
from askance.events.merging import describe_gap
from askance.features.history.engine import grouped
from askance.features.history.online import KeyHistory
from askance.features.history.stream import NOWHERE
from askance.features.matrix import is_history
from askance.features.online import Formulas, RowFeatures
from askance.live.clock import Clock
from askance.live.reader import Event, Label
from askance.live.tracker import Featured, Tracker
from askance.model.artifact import Artifact
from askance.schema.cells import Cell, one_row
from askance.spec.feature import Feature
from askance.stores.snapshot import Snapshot


class EventTracker(Tracker):
    def __init__(self, model: Artifact, features: list[Feature], past: HistoryIndex, snapshot: Snapshot) -> None:
        self.spec, self.past, self.count = model.spec, past, len(features)
        places = {feature: place for place, feature in enumerate(features)}
        of_rows = {feature: place for feature, place in places.items() if not is_history(feature)}
        of_history = [feature for feature in features if is_history(feature)]
        self.row_features = RowFeatures(of_rows, model.tables)
        self.formulas = Formulas((name for feature in features for name in feature.inputs), model.spec)
        self.history_formulas = Formulas((name for feature in of_history for name in feature.inputs), model.spec)
        self.keys = [
            KeyHistory(number, {feature: places[feature] for feature in own}, past, snapshot)
            for number, own in enumerate(grouped(of_history, lambda feature: feature.by).values())
        ]
        windows = {parse_window(feature.window or "all") for feature in of_history} - {ALL_TIME}
        self.reach = max(windows, default=DAY)
        super().__init__(snapshot)

    def add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        cells, row = event.cells, np.empty(self.count) if wanted else NOWHERE
        (self.formulas if wanted else self.history_formulas).add_to(cells)
        for key in self.keys:
            key.add(cells, event.time, arrival, row)
        self.clock.add(event.time)
        return self._featured(event, row) if wanted else None

    def look(self, event: Event, arrival: int) -> Featured:
        self.formulas.add_to(event.cells)
        row, (cells, time) = np.empty(self.count), self._as_remembered(event, arrival)
        for key in self.keys:
            key.look(cells, time, arrival, row)
        return self._featured(event, row)

    def label(self, label: Label, event: Event | None, arrival: int) -> None:
        """A label is known at its own time, if that is not before its event, or else the label delay after it."""
        if self.spec.delay is None or not self.keys:
            return
        cells, time = self._as_remembered(event, arrival)
        is_dated = label.known_at is not None and label.known_at >= time
        known_at = max(label.known_at or 0, time + 1) if is_dated else int(known_after(np.array(time), self.spec.delay))
        for key in self.keys:
            key.label(cells, arrival, known_at, label.value > 0)

    def _resume(self, facts: list | None) -> None:
        self.clock = Clock(self.past.end, self.past.history.longest_pause(self.spec), facts)
        for key in self.keys:
            key.streams.clear()

    def _before_saving(self) -> list:
        oldest, newest = self.clock.bulk() - self.reach, self.clock.now() + self.reach
        for key in self.keys:
            key.evict(oldest, newest)
        return self.clock.saved()

    def _as_remembered(self, event: Event | None, arrival: int) -> tuple[dict[str, Cell], int]:
        """An event of the model's history keeps its time and values there."""
        if arrival < 0 or event is None:
            row = self.past.size + arrival
            cells, time = self.past.cells(row), self.past.times.item(row)
        else:
            cells, time = event.cells, event.time
        self.history_formulas.add_to(cells)
        return cells, time

    def _featured(self, event: Event, row: np.ndarray) -> Featured:
        self.row_features.fill(event.cells, event.time, row)
        row = np.minimum(np.maximum(row, -LARGEST), LARGEST).astype(np.float32)
        featured = Featured(row, partial(one_row, event.cells, spec=self.spec))
        if self.keys and event.time != NO_TIME and (gap := self.clock.gap_before(event.time, self.reach)):
            featured.warnings = (Finding("history-gap", describe_gap(*gap, "the events go on", self.spec)),)
        return featured
