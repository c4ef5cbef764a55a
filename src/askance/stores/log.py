"""A store is an ordered log of events and labels, with each event's first answer and the open cases."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from askance.basics.background import giving_way
from askance.basics.errors import AskanceError

FORMAT = 2  # Format 1 has no features and no shadows' answers.
PAGE = 250
TIMELINE = 50
END = 2**63 - 1
Kind = Literal["event", "label"]  # Readers skip any other.


class StoreError(AskanceError):
    """The store cannot do its work now. Nothing was answered, so the request may be sent again."""


class RewoundError(StoreError):
    """What this reader has applied no longer holds, so it starts again from the first entry."""


@dataclass(slots=True)
class Entry:
    kind: Kind
    id: str  # A label has that of its event or entity.
    body: bytes  # JSON, as it was sent.
    received: int  # Nanoseconds since 1970.
    key: str | None = None  # Whose timeline shows it.
    position: int = 0  # Rises along the log, from above 0.
    answer: bytes | None = None
    features: bytes | None = None  # Those behind the answer. They are written with it, and read by `features_of`.


@dataclass(frozen=True, slots=True)
class Case:
    subject: str  # What a label would name.
    event: str
    decision: str
    priority: float


class Store(ABC):
    def __init__(self) -> None:
        self.lock = threading.RLock()

    def together(self) -> AbstractContextManager:
        """Admit one thread at a time. Where the store can, all that the block writes is kept whole or not at all."""
        return self.lock

    @abstractmethod
    def append(self, entries: Sequence[Entry]) -> list[Entry]:
        """Give entries consecutive positions; a label closes its case. If event ids are taken, return those instead."""

    @abstractmethod
    def page(self, after: int, before: int = END) -> list[Entry]:
        """Return the next entries, or none at the end."""

    @abstractmethod
    def settle(self, entry: Entry, answer: bytes, case: Case | None) -> bytes:
        """Keep the answer, the features and any case, unless the event has an answer. Return the one that stands."""

    @abstractmethod
    def find(self, kind: Kind, id: str) -> Entry | None:
        """Return the event with this id, or its latest label."""

    @abstractmethod
    def labels_of(self, id: str) -> list[Entry]:
        """Return every label of an event or entity, the earliest first."""

    @abstractmethod
    def features_of(self, entry: Entry) -> bytes | None:
        """Return the features that an event was answered on."""

    @abstractmethod
    def add_shadow_answers(self, model: str, answers: Sequence[tuple[int, str]]) -> None:
        """Keep one shadow's first answer, a line of JSON, for each of these positions that is still in the log."""

    @abstractmethod
    def shadow_answers(self, entries: Sequence[Entry]) -> list[list[str]]:
        """Return the shadows' answers to each of some entries, which lie close together in the log."""

    @abstractmethod
    def timeline(self, key: str) -> list[Entry]:
        """Return the key's latest events, newest first."""

    @abstractmethod
    def cases(self, decision: str, limit: int) -> tuple[int, list[Case]]:
        """Return how many cases are open, and those of the highest priority."""

    @abstractmethod
    def count_review(self, day: int) -> int:
        """Count one more review, and return how many the day has."""

    @abstractmethod
    def erase(self, entries: Sequence[Entry]) -> None:
        """Delete the entries, with their answers and cases."""

    @abstractmethod
    def forget(self, entries: Sequence[Entry], notes: Mapping[str, str]) -> None:
        """Erase entries and replace notes so that no file keeps the old bytes, even in a full store.

        The note "erasures" changes too.
        """

    @abstractmethod
    def note(self, name: str, value: str | None = None) -> str | None:
        """Read a fact about the log, or set it."""

    @abstractmethod
    def note_names(self) -> list[str]: ...

    @abstractmethod
    def close(self) -> None: ...

    def _require_known_format(self, found: int, place: str) -> None:
        if found > FORMAT:
            raise AskanceError(f"{place} has format {found}, and this askance reads up to {FORMAT}. Upgrade it.")

    def entries(self, after: int = 0, before: int = END) -> Iterator[Entry]:
        while page := self.page(after, before):
            yield from giving_way(page, 10)
            after = page[-1].position if len(page) == PAGE else END
