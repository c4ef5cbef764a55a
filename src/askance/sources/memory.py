"""An estimate of whether a job fits in memory, made before its files are read."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from askance.basics.errors import AskanceError, logger
from askance.sources.source import Source

_SMALLEST_CHECKED = 20_000_000  # Bytes.
# The fewest and the most bytes that a job has been seen to need, per cell and per row.
_PER_CELL = (8, 14)
_PER_ROW = (100, 700)


def memory_size() -> float:
    """Return the machine's memory in bytes, or less where a container or `ulimit -v` limits it."""
    sizes = [float("inf")]
    with suppress(AttributeError, ImportError, ValueError):
        import resource

        sizes += [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            sizes.append(int(Path("/sys/fs/cgroup", file).read_text()))
    return min(size for size in sizes if size > 0)


def require_memory_for(sources: Sequence[Source]) -> None:
    stored = [source for source in sources if source.stored_bytes()]
    if sum(source.stored_bytes() for source in stored) > _SMALLEST_CHECKED:
        shapes = [source.shape() for source in stored]
        require_memory("the data", sum(rows for rows, _ in shapes), max(columns for _, columns in shapes))


def require_memory(what: str, rows: int, columns: int) -> None:
    least, most = (rows * (row + columns * cell) for cell, row in zip(_PER_CELL, _PER_ROW, strict=True))
    size = memory_size()
    need = f"With about {rows:,} rows, {what} takes {least / 1e9:.1f} to {most / 1e9:.1f} GB"
    remedy = "`train`, `score` and `features` can work through it in parts, with --cluster local."
    message = f"{need}, and this machine has {size / 1e9:.1f}. {remedy}"
    if least > size:
        raise AskanceError(message)
    if most > size:
        logger.warning("%s", message)
