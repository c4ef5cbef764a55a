"""A store is an ordered log of events and labels, with each event's first answer and the open cases."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal

from askance.basics.background import giving_way
from askance.basics.errors import AskanceError

# Format 1 has no features and no shadows' answers. Format 2 has no listings, and its labels have no author.
FORMAT = 3
PAGE = 250
END = 2**63 - 1
HOLDS = "holds"  # The note that says which analyst has which case.
Kind = Literal["event", "label", "listing"]  # Readers skip any other.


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
    key: str | None = None  # The entity whose event it is.
    position: int = 0  # Rises along the log, from above 0.
    answer: bytes | None = None
    features: bytes | None = None  # Those behind the answer. They are written with it, and read by `features_of`.


@dataclass(frozen=True, slots=True)
class Case:
    subject: str  # What a label would name.
    event: str
    decision: str  # Its queue. With "allow", it only brings an open case up to date.
    priority: float


@dataclass(frozen=True)
class Change:
    """A change is made in one step, and only if the labels and notes that it rests on are still as they were seen."""

    entries: Sequence[Entry] = ()  # Labels and listings.
    cases: Sequence[Case] = ()  # They are opened after the entries are appended.
    notes: Mapping[str, str] = field(default_factory=dict)
    seen_labels: Mapping[str, int] = field(default_factory=dict)  # Each subject's latest label's position, or 0.
    seen_notes: Mapping[str, str | None] = field(default_factory=dict)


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
    def change(self, change: Change) -> bool:
        """Make the change, and say whether it was made."""

    @abstractmethod
    def at(self, positions: Sequence[int]) -> list[Entry]:
        """Return the entries that are still at these positions, in any order."""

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
    def shadow_answers(self, positions: Sequence[int]) -> list[list[str]]:
        """Return the shadows' answers at each of some positions, which lie close together in the log."""

    @abstractmethod
    def latest_of(self, entity: str) -> Entry | None:
        """Return an entity's latest event."""

    @abstractmethod
    def cases_of(self, subjects: Sequence[str]) -> list[Case]:
        """Return the open cases of some events or entities, in any order."""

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
