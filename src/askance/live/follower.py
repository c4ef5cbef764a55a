"""Keeps one model's live history in step with a store's log."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from askance.basics.columns import NO_TIME
from askance.basics.errors import AskanceError, Finding, logger
from askance.basics.files import checksum_of
from askance.basics.names import find_column
from askance.events.history import logged_columns
from askance.events.index import HistoryIndex
from askance.learners.storage import store as learner_files
from askance.live.entity_tracker import EntityTracker
from askance.live.event_tracker import EventTracker
from askance.live.reader import Event, Label, Reader
from askance.live.tracker import Featured, Tracker
from askance.model.artifact import Artifact
from askance.spec.feature import Feature
from askance.spec.policy import POLICY
from askance.stores.log import END, Entry, RewoundError, Store, StoreError
from askance.stores.snapshot import Snapshot, discard_snapshots

_NO_TIME = Finding("no-time", "The time is blank or absurd, so the event has no history and gives none.")
_AHEAD = Finding("future-time", "The time is over a day ahead of the clock, so the event is kept out of history.")
_SNAPSHOT_FORMAT = 1  # Raise it when archived records change, and old snapshots are made again.


class Remembered(NamedTuple):
    event: Event | None  # None for one of the model's own history.
    arrival: int
    time: int


def model_name(model: Artifact) -> str:
    return _digest(*learner_files(model.learner).values(), repr(model.calibration).encode())


def snapshot_name(model: Artifact, features: list[Feature], store: Store) -> str:
    """It differs wherever a snapshot would."""
    settings = {name: value for name, value in model.spec.settings().items() if name not in (*POLICY, "join", "labels")}
    facts = _SNAPSHOT_FORMAT, store.note("log"), model_name(model), settings, model.history.remembered
    return _digest(
        json.dumps([*facts, *map(asdict, features)]).encode(),
        *(checksum_of(part).encode() for part in model.history.parts),
    )


class Follower:
    def __init__(
        self, model: Artifact, reader: Reader, features: list[Feature], store: Store, folder: Path | None
    ) -> None:
        """It applies whatever part of the log its snapshot in `folder` lacks."""
        self.spec, self.reader, self.store, self.past = (
            model.spec,
            reader,
            store,
            HistoryIndex(model.history, model.spec),
        )
        self.name, self._erasures, self._first = snapshot_name(model, features, store), 0, 0
        kind = EntityTracker if self.spec.entity else EventTracker
        self.tracker: Tracker = kind(model, features, self.past, Snapshot(folder, self.name))
        self._take_over()
        discard_snapshots(folder, keep=self.name)

    def _take_over(self) -> None:
        store, stored = self.store, set[str]()
        self._erasures, is_new = int(store.note("erasures") or 0), store.note("model") not in (None, self.name)
        self.catch_up(seen=(lambda event: stored.update(self.reader.fields(event.body))) if is_new else None)
        needed = [*logged_columns(self.spec), *self.reader.required, *self.reader.never_blank]
        if stored and (absent := [name for name in dict.fromkeys(needed) if not find_column(name, stored)]):
            self.tracker.rewind(wholly=True)
            self.tracker.snapshot.close()
            raise AskanceError(
                f"This model needs {', '.join(absent)}, which no logged event has. Send that with each "
                "event for a while first, train without it, or start a new --state."
            )
        store.note("model", self.name)

    def catch_up(self, before: int = END, seen: Callable[[Event], object] | None = None) -> None:
        """Apply what other replicas or earlier runs have logged. `seen` is shown events that the model lacks."""
        while True:
            try:
                for entry in self.store.entries(self.tracker.position, before):
                    self.apply(entry, seen)
                    self.tidy()
                return
            except RewoundError:
                self.tracker.rewind(wholly=True)
                self._erasures = int(self.store.note("erasures") or 0)

    def apply(self, entry: Entry, seen: Callable[[Event], object] | None = None) -> None:
        if entry.kind == "event":
            event = self.reader.typed(entry.body, entry.id)
            self.add(entry, event, wanted=False)
            if seen and self.past.row_of(event) is None:
                seen(event)
        elif entry.kind == "erasure" and int(entry.id) > self._erasures:
            raise RewoundError
        elif entry.kind == "label":
            label = from_json(entry.body)
            if about := Remembered(None, 0, 0) if self.spec.entity else self.remembered(entry.id):
                self.tracker.label(Label(entry.id, label["label"], label["known_at"]), about.event, about.arrival)
        self.tracker.move_to(entry.position)

    def add(self, entry: Entry, event: Event, wanted: bool) -> Featured | None:
        """The next entry of the log. One that stays out of history, or is in the model's, is only looked at."""
        if (arrival := self._arrival(entry, event)) == entry.position:
            featured = self.tracker.add(event, arrival, wanted)
        else:
            featured = self.tracker.look(event, arrival) if wanted else None
        if event.label and arrival != END:
            self.tracker.label(event.label, event, arrival)
        self.tracker.move_to(entry.position)
        return featured

    def look(self, entry: Entry, event: Event) -> Featured:
        """At an event that is already applied or, with the position END, is not to be."""
        return self.tracker.look(event, self._arrival(entry, event))

    def remembered(self, id: str) -> Remembered | None:
        if entry := self.store.find("event", id):
            event = self.reader.typed(entry.body, id)
            return None if (arrival := self._arrival(entry, event)) == END else Remembered(event, arrival, event.time)
        row = self.past.row_of_id(id)
        return None if row is None else Remembered(None, row - self.past.size, self.past.times.item(row))

    def knows(self, id: str) -> bool:
        """Whether a label may name this."""
        if isinstance(self.tracker, EntityTracker):
            return self.tracker.knows(id)
        return self.store.find("event", id) is not None or self.past.row_of_id(id) is not None

    def now(self, id: str) -> int | None:
        """When a label that is posted without a time becomes known, if not a label delay after its event.

        That is never before a label that it corrects.
        """
        if self.spec.delay is None or not isinstance(self.tracker, EventTracker) or not (about := self.remembered(id)):
            return None
        labels, posted = self.past.history.labels, self.store.find("label", id)
        earlier = labels.known_at[labels.events == self.past.size + about.arrival].tolist() if about.arrival < 0 else []
        earlier += [
            posted and from_json(posted.body)["known_at"],
            about.event and about.event.label and about.event.label.known_at,
        ]
        latest = max(filter(None, earlier), default=about.time)
        if self.spec.label_time:
            return max(self.tracker.clock.now(), about.time, latest)
        return latest if latest > about.time + max(self.spec.delay, 1) else None

    def expire(self, received_before: int) -> int:
        count = 0
        while old := [entry for entry in self.store.page(0) if entry.received < received_before]:
            self.store.erase(old)
            count += len(old)
        return count

    def follow_expiry(self) -> None:
        """The oldest chunks that stay may hold erased entries too, so they are made again from the log."""
        tracker = self.tracker
        first = page[0].position if (page := self.store.page(0)) else tracker.position + 1
        if first == self._first:
            return
        tracker.tidy(now=True)
        tracker.rewind()
        try:
            last = tracker.snapshot.first_saved(first)
            for entry in self.store.entries(0, last + 1):
                self.apply(entry)
            tracker.snapshot.replace_up_to(last)
            self._first = first
        finally:
            tracker.rewind()

    def tidy(self, now: bool = False) -> None:
        try:
            self.tracker.tidy(now)
        except StoreError as error:  # The log has it all, so the answers stand.
            logger.warning("%s", error)
            if isinstance(error, RewoundError):
                self.tracker.rewind()

    def _arrival(self, entry: Entry, event: Event) -> int:
        """END for an event that stays out of history, which is then warned of."""
        if (row := self.past.row_of(event)) is not None:
            return row - self.past.size
        if event.time == NO_TIME and not self.spec.entity:
            event.warnings += (_NO_TIME,)
        elif self.reader.is_ahead(event, entry.received):
            event.warnings += (_AHEAD,)
        else:
            return entry.position
        return END


def _digest(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:12]
