"""A follower keeps one model's live history in step with a store's log, and gives the features of events."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from askance.basics.background import giving_way, without_collections
from askance.basics.errors import AskanceError, Finding, logger
from askance.basics.files import checksum_of
from askance.basics.names import find_column
from askance.events.history import joins_history
from askance.events.identity import find_repeats
from askance.events.index import HistoryIndex
from askance.events.log import Events
from askance.expressions.table import Table
from askance.features.feature_set import FeatureSet
from askance.live.bulk import Bulk
from askance.live.listings import Listings
from askance.live.reader import Event, Label, Reader
from askance.model.artifact import Artifact
from askance.stores.labels import Posted
from askance.stores.log import END, Entry, RewoundError, Store, StoreError
from askance.stores.snapshot import Snapshot

_NO_TIME = Finding("no-time", "The time is blank or absurd, so the event has no history and gives none.")
_AHEAD = Finding("future-time", "The time is over a day ahead of the clock, so the event is kept out of history.")
_SNAPSHOT_FORMAT = 4  # Raise it when the records in a snapshot change, and old snapshots are made again.
_SAVE_EVERY = 256  # Entries.
_FEWEST_IN_BULK, _MOST_IN_BULK = 3000, 250_000  # Entries.


@dataclass(slots=True)
class Featured:
    row: np.ndarray  # It holds each distinct feature, as float32.
    table: Callable[[list[str]], Table]  # It gives the event's own columns, at least those that are named.
    warnings: tuple[Finding, ...] = ()


def snapshot_name(model: Artifact, features: FeatureSet, store: Store) -> str:
    """Return a name that differs wherever a snapshot would."""
    roles = model.schema.model_dump(mode="json", exclude={"join", "labels"})
    facts = (
        _SNAPSHOT_FORMAT,
        store.note("log"),
        store.note("erasures"),
        model.name,
        roles,
        model.history.remembered,
    )
    checksums = (checksum_of(part).encode() for part in model.history.parts)
    return _digest(json.dumps([*facts, *map(asdict, features.kinds)]).encode(), *checksums)


class Follower(ABC):
    """A follower's state is a cache of the log. See `HistoryIndex` for what an event's `arrival` is."""

    reach = 0  # The longest window.
    is_quick = True  # Whether an answer takes too little time to be worth a thread.

    def __init__(self, model: Artifact, features: FeatureSet, store: Store, folder: Path | None) -> None:
        self.model = model
        self.schema = model.schema
        self.features = features
        self.store = store
        self.reader = Reader(model)
        self.past = HistoryIndex(model.history, model.schema)
        self.erasures = store.note("erasures")
        self.name = snapshot_name(model, features, store)
        self.snapshot = Snapshot(folder, self.name)
        self.position = 0  # The position of the last log entry that was applied.
        self._unsaved = self._first = 0
        self._sent: set[str] | None = None  # At a new model's start, the fields of the events that it lacks.
        self._listings: Listings | None = None

    @property
    def listings(self) -> Listings:
        self._listings = self._listings or Listings(self.store, self.reader)
        return self._listings

    @abstractmethod
    def features_at(self, event: Event, arrival: int) -> Featured:
        """Return the features of an event that is not to be remembered, or already is."""

    @abstractmethod
    def knows(self, subject: str) -> bool:
        """Say whether a label may name this."""

    def label_time(self, subject: str) -> int | None:
        """Return when a label that is posted without a time becomes known, or None for the usual delay."""
        return None

    def has_case(self, event: Event, decision: str) -> bool:
        """Say whether an answer opens a case, or brings an open one up to date."""
        return decision != "allow"

    @abstractmethod
    def _add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        """Remember a new event, and return its features if they are `wanted`."""

    @abstractmethod
    def _extend(self, events: Events, arrivals: np.ndarray) -> None:
        """Remember many new events, and drop whatever is cached."""

    def warm_up(self) -> None:  # noqa: B027
        """Load the busy keys, so that no answer waits for one."""

    @abstractmethod
    def _label(self, label: Label) -> None: ...

    @abstractmethod
    def _resume(self, facts: Any) -> None:
        """Forget whatever the snapshot does not hold. `facts` were saved with it."""

    def _before_saving(self) -> Any:
        """Return the facts to save."""
        return None

    def start(self) -> None:
        """Apply the part of the log that the snapshot lacks. A new model is refused if the log lacks its columns."""
        primary = self.store.note("primary")
        self.rewind()
        sent: set[str] = set()
        self._sent = None if primary == self.name else sent
        self.catch_up()
        self._sent = None
        needed = [*self.past.history.logged, *self.reader.required, *self.reader.never_blank]
        absent = [name for name in dict.fromkeys(needed) if not find_column(name, sent)] if sent else []
        if absent and not self._was_in_charge():
            self.rewind(wholly=True)
            self.snapshot.close()
            remedy = "Send that with each event for a while first, train without it, or start a new --state."
            raise AskanceError(f"This model needs {', '.join(absent)}, which no logged event has. {remedy}")
        try:
            self.warm_up()
        except RewoundError:
            self.rewind(wholly=True)
        self.catch_up()

    def _was_in_charge(self) -> bool:
        """Say whether the last answer was this model's, as after an upgrade or an erasure."""
        last = deque((entry.answer for entry in self.store.entries() if entry.answer), 1)
        return bool(last) and from_json(last[0])["model"].startswith(self.model.name)

    def catch_up(self, before: int = END) -> None:
        """Apply what other replicas or earlier runs have logged."""
        while True:
            try:
                return self._replay(before, self.tidy)
            except RewoundError:
                self.rewind(wholly=True)

    def _replay(self, before: int, tidy: Callable[[], object]) -> None:
        entries = self.store.entries(self.position, before)
        while some := list(islice(entries, _FEWEST_IN_BULK)):
            if len(some) == _FEWEST_IN_BULK:
                with without_collections():
                    self._apply_in_bulk([*some, *islice(entries, _MOST_IN_BULK)])
                tidy()
                continue
            for entry in giving_way(some, 5):
                self.apply(entry)
                tidy()

    def _apply_in_bulk(self, entries: list[Entry]) -> None:
        """Type the events and lay out their records with the batch code. The rest follows one by one, in order."""
        is_event = np.fromiter((entry.kind == "event" for entry in giving_way(entries, 2000)), bool)
        is_left = ~is_event
        if is_event.any():
            bulk = Bulk.of(list(compress(entries, is_event.tolist())), self.reader)
            is_plain, is_new = bulk.is_plain, np.ones(len(bulk.is_plain), bool)
            if self.past.identity.by_id:
                is_new = find_repeats(bulk.events, self.past.events, self.past.identity)[0] < 0
            else:  # Copies of the model's events are counted off one at a time.
                is_plain = is_plain & (bulk.events.times > self.past.end)
            rows = np.flatnonzero(is_plain & is_new)
            self._extend(bulk.events.take(rows, self.reader.types), bulk.positions[rows])
            if self._sent is not None:
                self._sent.update(*set(compress(bulk.layouts, (is_plain & is_new).tolist())))
            is_left[is_event] = ~is_plain
        for entry in giving_way(compress(entries, is_left.tolist()), 5):
            self.apply(entry)
        self.position = entries[-1].position
        self._unsaved += len(entries)

    def apply(self, entry: Entry) -> None:
        if entry.kind == "event":
            event = self.reader.logged(entry)
            self.add(entry, event, wanted=False)
            if self._sent is not None and not self.past.matches(event.id, event.cells, event.time):
                self._sent.update(self.reader.fields(event.body))
            return
        if entry.kind == "label":
            posted = Posted.of(entry)
            self._label(Label(entry.id, np.nan if posted.label is None else posted.label, posted.known_at))
        elif entry.kind == "listing":
            self._listings = None
        self._move_to(entry.position)

    def add(self, entry: Entry, event: Event, wanted: bool) -> Featured | None:
        """Apply the log's next event. One that stays out of history, or repeats the model's, is only looked at."""
        if (arrival := self.arrival(entry, event, is_next=True)) == entry.position:
            featured = self._add(event, arrival, wanted)
        else:
            featured = self.features_at(event, arrival) if wanted else None
        if event.label and arrival != END:
            self._label(event.label)
        self._move_to(entry.position)
        return featured

    def look(self, entry: Entry, event: Event) -> Featured:
        """Return the features of an event that is already applied or, with the position END, is not to be."""
        return self.features_at(event, self.arrival(entry, event))

    def arrival(self, entry: Entry, event: Event, is_next: bool = False) -> int:
        """Return the event's place in the order of arrival, or END, with a warning, if it stays out of history."""
        rows = self.past.matches(event.id, event.cells, event.time)
        if rows and not self.past.identity.by_id:  # Each earlier copy in the log has taken one of them.
            key = b"\x7fcopies of %d" % rows[0]
            rows = rows[(np.unique(np.frombuffer(self.snapshot.read(key), np.int64)) < entry.position).sum() :]
            if rows and is_next:
                self.snapshot.add(key, np.int64(entry.position).tobytes())
        if rows:
            return rows[0] - self.past.size
        if not joins_history(event.time, self.schema):
            event.warnings += (_NO_TIME,)
        elif self.reader.is_ahead(event.time, entry.received):
            event.warnings += (_AHEAD,)
        else:
            return entry.position
        return END

    def follow_expiry(self) -> None:
        """Drop expired entries from the snapshot. The oldest chunks that stay may hold some, so they are rebuilt."""
        first = page[0].position if (page := self.store.page(0)) else self.position + 1
        if first == self._first:
            return
        self._save()
        self.rewind()
        try:
            last = self.snapshot.first_saved(first)
            self.position = 0
            self._replay(last + 1, lambda: None)
            self.snapshot.replace_up_to(last)
            self._first = first
        finally:
            self.rewind()
        self.warm_up()

    def rewind(self, wholly: bool = False) -> None:
        """Go back to the last saved position, or to the start."""
        if wholly:
            self.snapshot.clear()
        self._unsaved, self._listings = 0, None
        try:
            self.position, facts = self.snapshot.progress()
            self._resume(facts)
        except RewoundError:
            self.rewind(wholly=True)

    def tidy(self, now: bool = False) -> None:
        """Save the snapshot if that is due. Call it only when all that was applied is safely in the log."""
        try:
            if now or (self._unsaved >= _SAVE_EVERY and not self.snapshot.is_saving):
                self._save(now)
        except StoreError as error:  # The log has it all, so the answers stand.
            logger.warning("%s", error)
            if isinstance(error, RewoundError):
                self.rewind()

    def _save(self, waits: bool = True) -> None:
        self._unsaved = 0
        self.snapshot.save(self.position, self._before_saving())
        if waits:
            self.snapshot.wait()

    def _move_to(self, position: int) -> None:
        self.position = position
        self._unsaved += 1


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]
