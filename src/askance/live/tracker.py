"""What a live scorer remembers, for models of events and of entities alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.basics.errors import Finding
from askance.expressions.table import Table
from askance.live.reader import Event, Label
from askance.stores.log import RewoundError
from askance.stores.snapshot import Snapshot

_SAVE_EVERY = 256  # Entries. Few enough that no answer waits long for it.


@dataclass(slots=True)
class Featured:
    row: np.ndarray  # float32: the model's features, then any that only the policy reads.
    table: Callable[[list[str]], Table]  # With at least these columns.
    warnings: tuple[Finding, ...] = ()


class Tracker(ABC):
    reach = 0  # The longest window.

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.unsaved = snapshot, 0
        self.position = 0  # Of the last entry of the log that it has seen.
        self.rewind()

    @abstractmethod
    def add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        """Remember a new event, and give its features if they are `wanted`."""

    @abstractmethod
    def look(self, event: Event, arrival: int) -> Featured:
        """The features of an event that is not to be remembered, or already is. See `KeyHistory` for arrivals."""

    @abstractmethod
    def label(self, label: Label, event: Event | None, arrival: int) -> None: ...

    @abstractmethod
    def _resume(self, facts: Any) -> None:
        """Forget whatever the snapshot does not hold. `facts` were saved with it."""

    def _before_saving(self) -> Any:
        """Returns the facts to save."""
        return None

    def rewind(self, wholly: bool = False) -> None:
        """Go back to the last saved position, or to the start."""
        if wholly:
            self.snapshot.clear()
        self.snapshot.unsaved, self.unsaved = {}, 0
        try:
            self.position, facts = self.snapshot.progress()
            self._resume(facts)
        except RewoundError:
            self.rewind(wholly=True)

    def tidy(self, now: bool = False) -> None:
        """Called whenever all that it has seen is safely in the log."""
        if self.unsaved >= _SAVE_EVERY or now:
            self.unsaved = 0
            self.snapshot.save(self.position, self._before_saving())

    def move_to(self, position: int) -> None:
        self.position, self.unsaved = position, self.unsaved + 1
