"""Closing the connections that only take up room, so that they cannot shut callers out."""

import asyncio
from contextlib import suppress
from typing import Any

_MOST = 10_000
_SPARE_FILES = 200
_PATIENCE = 30  # Seconds in which a request must arrive whole.
_EVERY = 0.5  # Seconds.


def room_for_connections() -> int:
    """Raise the limit on open files as far as is needed and allowed, and return how many connections fit."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * _MOST if hard < 0 else min(2 * _MOST, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        return min(_MOST, max(wanted - _SPARE_FILES, _SPARE_FILES) // 2)
    return _MOST


async def close_idle(connections: set[Any], room: int) -> None:
    """Close those of uvicorn's connections that are slow to send a request, and the longest idle beyond the room."""
    waits: dict[tuple, float] = {}
    while True:
        await asyncio.sleep(_EVERY)
        unserved = ((each, each.cycle) for each in connections if _is_unserved(each.cycle))
        waits = {pair: waits.get(pair, 0) + _EVERY for pair in unserved}
        surplus = len(connections) - room
        for place, (pair, wait) in enumerate(sorted(waits.items(), key=lambda item: -item[1])):
            if place >= surplus and wait <= _PATIENCE:
                break
            pair[0].transport.close()


def _is_unserved(cycle: Any) -> bool:
    return cycle is None or cycle.response_complete or cycle.more_body
