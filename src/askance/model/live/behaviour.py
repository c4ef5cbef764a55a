"""What a live scorer remembers, for models of events and of entities alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from askance.basics.errors import Finding
from askance.expressions.table import Table
from askance.model.live.events import Event, Label


@dataclass(slots=True)
class Featured:
    row: np.ndarray  # float32: the model's features, then any that only the policy reads.
    table: Callable[[list[str]], Table]  # With at least these columns.
    warnings: tuple[Finding, ...] = ()


class Behaviour(ABC):
    position = 0  # Of the last entry of the log that it has seen.
    reach = 0  # The longest window.

    @abstractmethod
    def add(self, event: Event, arrival: int, wanted: bool) -> Featured | None:
        """Remember a new event, and give its features if they are `wanted`."""

    @abstractmethod
    def look(self, event: Event, arrival: int) -> Featured:
        """The features of an event that is not to be remembered, or already is. See `KeyHistory` for arrivals."""

    @abstractmethod
    def label(self, label: Label, event: Event | None, arrival: int) -> None: ...

    @abstractmethod
    def rewind(self, wholly: bool = False) -> None:
        """Go back to the last saved position, or to the start."""

    def tidy(self, now: bool = False) -> None:  # noqa: B027
        """Called whenever all that it has seen is safely in the log."""

    def drop_before(self, position: int) -> None:
        self.rewind(wholly=True)

    def close(self) -> None:  # noqa: B027
        pass
