"""The live scorer: append to the log, apply the log up to that entry, answer."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from askance.basics.durations import DAY
from askance.basics.errors import FieldError, logger
from askance.live.follower import Follower, model_name, snapshot_name
from askance.live.reader import Event, Reader
from askance.live.scorer import Decider
from askance.live.tracker import Featured
from askance.model.artifact import Artifact
from askance.schema.cells import spelling
from askance.stores.log import END, Case, Entry, Store, StoreError
from askance.stores.opening import State, folder_of, open_store

_QUIET_SECONDS = 60  # Between two log lines for one kind of warning.


class ConflictError(FieldError):
    """An id came again with other content."""


class UnknownIdError(FieldError):
    """A label names no event or entity."""


class Live:
    """Made by `model.live()`. Threads may share it."""

    def __init__(
        self, model: Artifact, store: Store, folder: Path | None = None, earlier: "Live | None" = None
    ) -> None:
        """`folder` is for snapshots. An `earlier` scorer's history is shared where only the policy differs."""
        self.model, self.spec, self.store, self.folder, self.name = model, model.spec, store, folder, model_name(model)
        self.reader, self.decider = Reader(model), Decider(model, store)
        self._depth, self._told = 0, dict[str, float]()
        self.follower: Follower
        if earlier and earlier.follower.name == snapshot_name(model, self.decider.features, store):
            self.follower = earlier.follower
        else:
            self.follower = Follower(model, self.reader, self.decider.features, store, folder)

    @classmethod
    def open(cls, model: Artifact, state: State) -> "Live":
        store = open_store(state)
        try:
            return cls(model, store, folder_of(state))
        except BaseException:
            store.close()
            raise

    def score(
        self, events: Mapping | Sequence[Mapping], *, record: bool = True, explain: bool = False, features: bool = False
    ) -> Any:
        """An event's `id`, `score`, `decision`, `reasons` and `model`, and any `warnings`; or a list for a list.

        A list is scored in order, or refused whole. A repeated id gets its first answer.
        """
        typed, first = _each(self.reader.read, events), dict[str, Event]()
        for event in typed:
            _require_same(first.setdefault(event.id, event).body, event, self.reader)
        with self.together():
            answers = self._record(first, explain, features) if record else self._try(first, explain, features)
        return [answers[event.id] for event in typed] if isinstance(events, list | tuple) else answers[typed[0].id]

    def features(self, event: Mapping) -> dict[str, float | None]:
        """Return the features that the event would be scored on, by name, without recording it."""
        return self.score(event, record=False, features=True)["features"]

    def label(self, id: Any, label: Any, known_at: Any = None) -> None:
        """Say whether an event or entity was fraud, or what it lost. A later label corrects an earlier one."""
        self.labels({"id": id, "label": label, "known_at": known_at})

    def labels(self, labels: Mapping | Sequence[Mapping]) -> int:
        """Objects with an `id`, a `label` and perhaps `known_at`. All are kept, or none."""
        follower = self.follower

        def entry_of(given: Mapping) -> Entry:
            label = self.reader.label(given)
            if not follower.knows(label.id):
                noun = "entity" if self.spec.entity else "event"
                raise UnknownIdError("id", f"No {noun} has the id '{label.id}'. Score it before labelling it.")
            known_at = follower.now(label.id) if label.known_at is None else label.known_at
            return Entry("label", label.id, to_json({"label": label.value, "known_at": known_at}), time.time_ns())

        with self.together():
            follower.catch_up()
            if entries := _each(entry_of, labels):
                self.store.append(entries)
                follower.catch_up(entries[0].position)
            for entry in entries:
                follower.apply(entry)
        return len(entries)

    def expire(self, received_before: int) -> int:
        """Erase the oldest part of the log, and take it out of history. Returns how many entries went."""
        with self.store.lock:
            with self.together():
                self.follower.catch_up()
                count = self.follower.expire(received_before)
            self.follower.follow_expiry()
        return count

    @contextmanager
    def together(self) -> Iterator[None]:
        """All calls within share one commit. If that fails, none of them counts, here or in the store."""
        tracker = self.follower.tracker
        with self.store.lock:
            self._depth, position = self._depth + 1, tracker.position
            try:
                with self.store.together():
                    yield
            except BaseException as error:
                is_untouched = type(error) is StoreError and tracker.position == position
                if self._depth == 1 and not is_untouched and not isinstance(error, FieldError):
                    tracker.rewind()
                raise
            finally:
                self._depth -= 1
            if not self._depth:
                self.follower.tidy()

    def close(self) -> None:
        with self.store.lock:
            self.follower.tidy(now=True)
            self.follower.tracker.snapshot.close()
            self.store.close()

    def __enter__(self) -> "Live":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _record(self, events: dict[str, Event], explain: bool, features: bool) -> dict[str, dict]:
        now, key_of, repeats = time.time_ns(), self.reader.timeline_key, []
        fresh = {id: Entry("event", id, event.body, now, key_of(event)) for id, event in events.items()}
        while fresh and (taken := self.store.append(list(fresh.values()))):
            for entry in taken:
                _require_same(entry.body, events[entry.id], self.reader)
                del fresh[entry.id]
            repeats += taken
        self.follower.catch_up(next(iter(fresh.values())).position if fresh else END)
        answers = {}
        for id, entry in fresh.items():
            featured = self.follower.add(entry, events[id], wanted=True)
            assert featured is not None
            answers[id] = self._answer(entry, events[id], featured, explain) | (
                self._named(featured) if features else {}
            )
        for entry in repeats:  # One has no answer yet if the replica that took it is slow, or died.
            answers[entry.id] = self._first_answer(entry, events[entry.id], explain, features)
        return answers

    def _try(self, events: dict[str, Event], explain: bool, features: bool) -> dict[str, dict]:
        self.follower.catch_up()
        answers = {}
        for id, event in events.items():
            entry = self.store.find("event", id)
            if not entry or not _is_same(entry.body, event.body):
                entry = Entry("event", id, event.body, time.time_ns(), position=END)
            answers[id] = self._first_answer(entry, event, explain, features)
        return answers

    def _first_answer(self, entry: Entry, event: Event, explain: bool, features: bool) -> dict:
        if entry.answer and not features:
            return from_json(entry.answer)
        featured = self.follower.look(entry, event)
        answer = from_json(entry.answer) if entry.answer else self._answer(entry, event, featured, explain)
        return answer | (self._named(featured) if features else {})

    def _named(self, featured: Featured) -> dict:
        values = (None if value != value else value for value in featured.row.tolist())
        return {"features": dict(zip(self.spec.features, values, strict=False))}

    def _answer(self, entry: Entry, event: Event, featured: Featured, explain: bool) -> dict:
        is_recorded = entry.position != END
        decision = self.decider.decide(featured, explain, entry.received // DAY if is_recorded else None)
        answer = {"id": event.shown_id, **decision.answer, "model": self.name}
        if warnings := event.warnings + featured.warnings:
            answer["warnings"] = [str(warning) for warning in warnings]
            for warning in warnings:
                if time.monotonic() > self._told.get(warning.code, 0):
                    self._told[warning.code] = time.monotonic() + _QUIET_SECONDS
                    logger.warning("%s", warning)
        if not is_recorded:
            return answer
        case, subject = None, event.cells[self.spec.entity] if self.spec.entity else event.id
        if answer["decision"] != "allow" and not (self.spec.entity and self.store.find("label", subject)):
            case = Case(subject, event.id, answer["decision"], decision.expected_loss)
        standing = self.store.settle(entry, own := to_json(answer), case)
        return answer if standing == own else from_json(standing)


def _each(read: Callable[[Any], Any], given: Any) -> list:
    if not isinstance(given, list | tuple):
        return [read(given)]
    results = []
    for place, item in enumerate(given):
        try:
            results.append(read(item))
        except FieldError as error:
            raise type(error)(
                error.field, f"Item {place + 1}: {error} None of the items was recorded.", place
            ) from None
    return results


def _is_same(first: bytes, second: bytes) -> bool:
    """The order of fields, one that is blank, and quotes around a number make no difference."""
    return first == second or _filled(first) == _filled(second)


def _filled(body: bytes) -> dict[str, Any]:
    values = from_json(body).items()
    return {name: value if isinstance(value, dict) else spelling(value) for name, value in values if value is not None}


def _require_same(body: bytes, event: Event, reader: Reader) -> None:
    if not _is_same(body, event.body):
        message = f"The id '{event.id}' already names an event with other content. Give this one its own id."
        raise ConflictError(reader.id_field, message)
