"""The input, cut into parts that a worker can read by itself."""

from collections.abc import Sequence
from math import ceil

from askance.sources.source import Source

CELLS_PER_PART = 6_000_000
_SMALLEST_CUT = 200_000  # Cells.
Parts = list[list[Source]]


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
