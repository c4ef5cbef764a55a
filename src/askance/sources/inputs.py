"""From the arguments that users give to the sources of one job, and to parts that a cluster's workers can read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from askance.basics.errors import AskanceError
from askance.basics.kernels import require_own_process
from askance.sources.files import File
from askance.sources.frames import Frame
from askance.sources.source import Source
from askance.sources.sql import Query, with_query

SOURCES: list[type[Source]] = [Query, File, Frame]  # The first that opens an argument takes it.
CELLS_PER_PART = 6_000_000
_SMALLEST_CUT = 200_000  # Cells.
Parts = list[list[Source]]


@dataclass(frozen=True)
class Inputs:
    """A job reads these sources. Those in each list are stacked into one table."""

    events: Sequence[Source]
    joins: Sequence[Sequence[Source]] = ()
    labels: Sequence[Source] = ()
    entities: Sequence[Source] = ()
    tables: Mapping[str, Sequence[Source]] = field(
        default_factory=dict
    )  # Further events of the same entities, by name.

    @classmethod
    def of(
        cls,
        data: Any,
        join: Any = None,
        labels: Any = None,
        entities: Any = None,
        events: Mapping[str, Any] | None = None,
        query: str | None = None,
    ) -> "Inputs":
        if not (main := sources_of(with_query(data, query))):
            raise AskanceError("No data was given. Name at least one file or frame.")
        tables = {name: sources_of(each) for name, each in (events or {}).items()}
        return cls(main, [sources_of(each) for each in listed(join)], sources_of(labels), sources_of(entities), tables)

    def in_parts(self) -> Parts:
        """Cut the events up for a cluster."""
        if self.tables:
            raise AskanceError("A cluster takes one table of events. Leave out --cluster, or --events.")
        return cut_into_parts(self.events)

    @property
    def name(self) -> str:
        """Return what pages call the events."""
        return self.events[0].name + f" and {len(self.events) - 1:,} more" * (len(self.events) > 1)


def sources_of(given: Any) -> list[Source]:
    require_own_process()
    return [source for each in listed(given) for source in next(filter(None, (kind.open(each) for kind in SOURCES)))]


def listed(sources: Any) -> list[Any]:
    """Return one source or several as a list. A list of dicts is one source."""
    several = isinstance(sources, list | tuple) and not (sources and isinstance(sources[0], dict))
    return list(sources) if several else [] if sources is None else [sources]


def cut_into_parts(sources: Sequence[Source]) -> Parts:
    """Group small sources and split large ones, into parts of similar size that keep the order of the rows."""
    shapes = [source.shape() for source in sources]
    columns = max(1, *(width for _, width in shapes))
    most = max(CELLS_PER_PART // columns, 1)
    wanted = min(most, sum(rows for rows, _ in shapes) // 4 + 1)
    largest = min(most, max(wanted, _SMALLEST_CUT // columns))
    parts: Parts = []
    filled = last_width = -1
    for source, (rows, width) in zip(sources, shapes, strict=True):
        even = ceil(rows / ceil(rows / largest)) if rows > 1.2 * largest else 0  # It leaves no small last piece.
        for piece in source.split(even) if even else [source]:
            size = piece.shape()[0] if even else rows
            if width != last_width or filled + size > wanted:  # A part cannot tell which of its rows lacked a column.
                parts.append([])
                filled = 0
            parts[-1].append(piece)
            filled += size
            last_width = width
    return parts
