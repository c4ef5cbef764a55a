"""Live scoring: append an event to the log, apply the log up to that entry, and answer."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from askance.basics.background import give_way
from askance.basics.errors import FieldError, logger
from askance.basics.kernels import require_own_process
from askance.live.follower import Featured, Follower
from askance.live.reader import Event, Label, Reader
from askance.live.scorer import Scorer
from askance.live.versions import keep_version
from askance.metrics.results import Answer
from askance.model.artifact import Artifact
from askance.schema.cells import spelling
from askance.stores.labels import Posted
from askance.stores.log import END, Case, Entry, StoreError
from askance.stores.opening import State, folder_of, open_store
from askance.stores.snapshot import discard_snapshots

Check = Callable[[Scorer], object]
_draw = secrets.SystemRandom().random  # Nobody must be able to tell which block will be let through.
_QUIET_SECONDS = 60  # Between two log lines for one kind of warning.


def _accept(scorer: Scorer) -> None:
    pass


class ConflictError(FieldError):
    """An id came again with other content."""


class UnknownIdError(FieldError):
    """A label names no event or entity."""


class Live(AbstractContextManager["Live"]):
    """A scorer follows an event log, and its answers are recorded there. `model.live()` makes this object.

    Threads may share it. A service's shadows are further scorers of the same log, in processes of their own.
    """

    def __init__(self, model: Artifact, state: State = None, check: Check = _accept) -> None:
        self.store = open_store(state)
        self.folder = folder_of(state)
        self.minds_erasures = state is not None  # A service looks for them in the background instead.
        self._depth = 0
        self._quiet_until: dict[str, float] = {}
        try:
            self._put_in_charge(Scorer(model, self.store, self.folder), None, check)
        except BaseException:
            self.store.close()
            raise

    @property
    def name(self) -> str:
        return self.primary.name

    def take_over(self, model: Artifact, check: Check = _accept) -> None:
        """Put another model in charge. It catches up with the log while this one answers, and `check` may refuse it."""
        self._put_in_charge(Scorer(model, self.store, self.folder, self.primary), self.primary, check)

    def _put_in_charge(self, scorer: Scorer, previous: Scorer | None, check: Check) -> None:
        staying: Follower | None = previous.follower if previous else None
        leaving: Follower | None = scorer.follower
        try:
            check(scorer)
            keep_version(self.store, scorer.name, scorer.model.spec, scorer.places)
            with self.store.lock:
                self.store.note("primary", scorer.follower.name)
                self.primary = scorer
                leaving, staying = staying, leaving
        finally:
            if leaving and leaving is not staying:
                leaving.snapshot.close()
        discard_snapshots(self.folder, [scorer.follower.name])

    def is_outdated(self) -> bool:
        """Say whether something was forgotten in the log since the scorers read it."""
        return self.store.note("erasures") != self.primary.follower.erasures

    def score(
        self, events: Mapping | Sequence[Mapping], *, record: bool = True, explain: bool = False, features: bool = False
    ) -> Any:
        """Return an event's `id`, `score`, `decision`, `reasons` and `model`, and any `warnings`; or a list for a list.

        A list is scored in order, or refused whole. A repeated id gets its first answer. With `features`, the answer
        also has the values that the learner and the policy read, by name.
        """
        with self.together():
            first: dict[str, Event] = {}
            typed = _each(partial(self._read, first), events)
            answers = self._record(first, explain, features) if record else self._try(first, explain, features)
        return [answers[event.id] for event in typed] if isinstance(events, list | tuple) else answers[typed[0].id]

    def check_event(self, first: dict[str, Event], given: Any, record: bool = True) -> None:
        """Refuse an event as `score` would, and do nothing else. `first` collects the events of one list."""
        event = self._read(first, given)
        if record and (entry := self.store.find("event", event.id)):
            _require_same(entry.body, event, self.primary.reader)
        event.cells = {}

    def check_label(self, given: Any) -> Label:
        label = self.primary.reader.label(given)
        if not self.primary.follower.knows(label.id):
            noun = self.primary.model.task.unit.noun
            raise UnknownIdError("id", f"No {noun} has the id '{label.id}'. Score it before labelling it.")
        return label

    def features(self, event: Mapping) -> dict[str, float | None]:
        """Return the features that the event would be scored on, by name, without recording it."""
        return self.score(event, record=False, features=True)["features"]

    def label(self, id: Any, label: Any, known_at: Any = None) -> None:
        """Say whether an event or entity was fraud, or what it lost. A later label corrects an earlier one."""
        self.labels({"id": id, "label": label, "known_at": known_at})

    def labels(self, labels: Mapping | Sequence[Mapping]) -> int:
        """Take objects with an `id`, a `label` and perhaps `known_at`. All are kept, or none."""

        def entry_of(given: Mapping) -> Entry:
            label = self.check_label(given)
            known_at = follower.label_time(label.id) if label.known_at is None else label.known_at
            return Posted(label.value, known_at).entry(label.id, time.time_ns())

        with self.together():
            follower = self.primary.follower
            follower.catch_up()
            if entries := _each(entry_of, labels):
                self.store.append(entries)
                follower.catch_up(entries[0].position)
            for entry in entries:
                follower.apply(entry)
        return len(entries)

    def expire(self, received_before: int) -> int:
        """Erase the oldest part of the log, and take it out of history. Return how many entries went."""
        count = 0
        while old := [entry for entry in self.store.page(0) if entry.received < received_before]:
            with self.together():
                self.primary.follower.catch_up()
                self.store.erase(old)
            count += len(old)
            give_way()
        with self.store.lock:
            self.primary.follower.follow_expiry()
        return count

    @contextmanager
    def together(self) -> Iterator[None]:
        """All calls within share one commit. If that fails, none of them counts, here or in the store."""
        require_own_process()
        with self.store.lock:
            if self.minds_erasures and not self._depth and self.is_outdated():
                self.take_over(self.primary.model)
            follower = self.primary.follower
            position = follower.position
            self._depth += 1
            try:
                with self.store.together():
                    yield
            except BaseException as error:
                is_untouched = type(error) is StoreError and follower.position == position
                if self._depth == 1 and not is_untouched and not isinstance(error, FieldError):
                    follower.rewind()
                raise
            finally:
                self._depth -= 1
            if not self._depth:
                follower.tidy()

    def close(self) -> None:
        with self.store.lock:
            self.primary.follower.tidy(now=True)
            self.primary.follower.snapshot.close()
            self.store.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, first: dict[str, Event], given: Any) -> Event:
        reader = self.primary.reader
        event = reader.read(given)
        _require_same(first.setdefault(event.id, event).body, event, reader)
        if self.primary.follower.past.contradicts(event.id, event.cells, event.time):
            raise _conflict(event, reader)
        return event

    def _record(self, events: dict[str, Event], explain: bool, features: bool) -> dict[str, Answer]:
        reader, follower = self.primary.reader, self.primary.follower
        now = time.time_ns()
        fresh = {id: Entry("event", id, event.body, now, event.entity) for id, event in events.items()}
        repeats = []
        while fresh and (taken := self.store.append(list(fresh.values()))):
            for entry in taken:
                _require_same(entry.body, events[entry.id], reader)
                del fresh[entry.id]
            repeats += taken
        follower.catch_up(next(iter(fresh.values())).position if fresh else END)
        answers = {}
        for id, entry in fresh.items():
            answers[id] = self._answer(entry, events[id], follower.add(entry, events[id], True), explain, features)
        for entry in repeats:  # One has no answer yet if the replica that took it is slow, or died.
            answers[entry.id] = self._answer(entry, events[entry.id], None, explain, features)
        return answers

    def _try(self, events: dict[str, Event], explain: bool, features: bool) -> dict[str, Answer]:
        self.primary.follower.catch_up()
        return {id: self._answer(self._entry_of(event), event, None, explain, features) for id, event in events.items()}

    def _entry_of(self, event: Event) -> Entry:
        """Return the event's entry in the log, or else one at the position END."""
        entry = self.store.find("event", event.id)
        if entry and _is_same(entry.body, event.body):
            return entry
        return Entry("event", event.id, event.body, time.time_ns(), position=END)

    def _answer(self, entry: Entry, event: Event, featured: Featured | None, explain: bool, features: bool) -> Answer:
        """Return the entry's first answer, which is made now if it has none."""
        if entry.answer and not features:
            return from_json(entry.answer)
        featured = featured or self.primary.follower.look(entry, event)
        answer = from_json(entry.answer) if entry.answer else self._decide(entry, event, featured, explain)
        return {**answer, "features": self.primary.named_features(featured)} if features else answer

    def _decide(self, entry: Entry, event: Event, featured: Featured, explain: bool) -> Answer:
        admit = _admit_all if entry.position == END else partial(self.primary.admit, self.store.count_review, entry)
        if entry.position != END:
            event.warnings += self.primary.watch.see(event)
        answer = self.primary.answer(event, featured, explain, admit)
        for warning in event.warnings + featured.warnings:
            if time.monotonic() > self._quiet_until.get(warning.code, 0):
                self._quiet_until[warning.code] = time.monotonic() + _QUIET_SECONDS
                logger.warning("%s", warning)
        if entry.position == END:
            return answer
        if "let_through" in answer and _draw() < answer["let_through"]:
            answer["decision"], answer["reasons"] = "allow", f"let through at random; {answer['reasons']}"
        self.primary.watch.note(event, answer)
        entry.features = featured.row.tobytes()
        case = None
        if self.primary.follower.has_case(event, answer["decision"]):
            case = Case(
                event.subject, event.id, answer["decision"], self.primary.expected_loss(featured, answer["score"])
            )
        standing = self.store.settle(entry, own := to_json(answer), case)
        return answer if standing == own else from_json(standing)


def _admit_all(priorities: np.ndarray, days: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.ones(len(days), bool)


def _each(read: Callable[[Any], Any], given: Any) -> list:
    if not isinstance(given, list | tuple):
        return [read(given)]
    results = []
    for place, item in enumerate(given):
        try:
            results.append(read(item))
        except FieldError as error:
            raise of_item(error, place) from None
    return results


def of_item(error: FieldError, place: int) -> FieldError:
    return type(error)(error.field, f"Item {place + 1}: {error} None of the items was recorded.", place)


def _is_same(first: bytes, second: bytes) -> bool:
    """Compare two events. The order of fields, blank fields and quotes around a number make no difference."""
    return first == second or _filled(first) == _filled(second)


def _filled(body: bytes) -> dict[str, Any]:
    values = from_json(body).items()
    return {name: value if isinstance(value, dict) else spelling(value) for name, value in values if value is not None}


def _require_same(body: bytes, event: Event, reader: Reader) -> None:
    if not _is_same(body, event.body):
        raise _conflict(event, reader)


def _conflict(event: Event, reader: Reader) -> ConflictError:
    message = f"The id '{event.id}' already names an event with other content. Give this one its own id."
    return ConflictError(reader.id_field, message)
