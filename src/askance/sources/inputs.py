"""The sources of one job, opened from the arguments that a user gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from askance.basics.errors import AskanceError
from askance.sources.files import File
from askance.sources.frames import Frame
from askance.sources.source import Source

SOURCES: list[type[Source]] = [File, Frame]  # The first that opens an argument takes it.


@dataclass(frozen=True)
class Inputs:
    """A job reads these sources. Those in each list are stacked into one table."""

    events: Sequence[Source]
    joins: Sequence[Sequence[Source]] = ()
    labels: Sequence[Source] = ()
    entities: Sequence[Source] = ()

    @classmethod
    def of(cls, data: Any, join: Any = None, labels: Any = None, entities: Any = None) -> "Inputs":
        if not (events := sources_of(data)):
            raise AskanceError("No data was given. Name at least one file or frame.")
        return cls(events, [sources_of(each) for each in listed(join)], sources_of(labels), sources_of(entities))


def sources_of(given: Any) -> list[Source]:
    return [source for each in listed(given) for source in next(filter(None, (kind.open(each) for kind in SOURCES)))]


def listed(sources: Any) -> list[Any]:
    """Return one source or several as a list. A list of dicts is one source."""
    several = isinstance(sources, list | tuple) and not (sources and isinstance(sources[0], dict))
    return list(sources) if several else [] if sources is None else [sources]
