"""The interface that every source of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from askance.sources.formats.sheet import Hints, Sheet


class Source(ABC):
    """A source is one table, such as a file or a frame. It must pickle, since a cluster sends it to a worker."""

    name: str  # Messages show it, so it holds no password.
    is_excerpt = False  # Whether it holds rows that a cluster picked from a table that was already read and matched.

    @classmethod
    def open(cls, given: Any) -> Sequence["Source"]:
        """Return the sources that a user's argument stands for, or none if it is not of this kind."""
        return []

    @abstractmethod
    def read(self, hints: Hints) -> Sheet:
        """Return its rows as raw columns, whose values have lost nothing."""

    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Estimate its rows and columns without reading it all."""

    def stored_bytes(self) -> int:
        """Return its size outside memory, which decides whether to check that it fits."""
        return 0

    def split(self, most_rows: int) -> Iterator["Source"]:
        """Yield partitions of about so many rows, in order, which workers can read by themselves."""
        yield self
