"""Long work beside a service that is answering. Python runs one thread at a time, so such work takes turns."""

import gc
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

_TURN = 0.0003  # Seconds of work between two pauses.
_ITEMS_A_TURN = 4000


@dataclass
class Pace:
    has_requests: Callable[[], bool]
    longest_pause: float = 0.01  # Under a full load the work still goes on, slowly.
    resumed: float = 0.0


pace: ContextVar[Pace | None] = ContextVar("pace", default=None)  # Set only for background work.


def give_way() -> None:
    """In background work, let waiting requests go first. Elsewhere this does nothing."""
    if (own := pace.get()) and (now := time.perf_counter()) > own.resumed + _TURN:
        time.sleep(0)
        while own.has_requests() and time.perf_counter() < now + own.longest_pause:
            time.sleep(_TURN)
        own.resumed = time.perf_counter()


@contextmanager
def always_giving_way() -> Iterator[None]:
    """Give way at every call in the block, for libraries' loops. It slows them down, and must hold no shared lock."""
    own, before = pace.get(), sys.getprofile()
    if own:
        sys.setprofile(lambda *_: give_way() if own.has_requests() else None)
    try:
        yield
    finally:
        sys.setprofile(before)


@contextmanager
def without_collections() -> Iterator[None]:
    """Pause the garbage collector, which would walk a bulk's many objects again and again, and hold up every thread."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def giving_way(items: Iterable[Item], every: int = 200) -> Iterable[Item]:
    """Return the items, with a call of `give_way` after every so many."""

    def in_turns(remaining: Iterator[Item]) -> Iterator[Item]:
        while some := list(islice(remaining, every)):
            yield from some
            give_way()

    return in_turns(iter(items)) if pace.get() else items


def json_in_turns(value: object) -> str:
    """Return what `json.dumps` does. That would hold up every thread while it wrote a long list.

    >>> json_in_turns({"a": [1] * 6000, "b": {}}) == json.dumps({"a": [1] * 6000, "b": {}})
    True
    """
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)}: {json_in_turns(part)}" for name, part in value.items()) + "}"
    if not isinstance(value, list):
        return json.dumps(value)
    starts = giving_way(range(0, len(value), _ITEMS_A_TURN), 1)
    return "[" + ", ".join(json.dumps(value[start : start + _ITEMS_A_TURN])[1:-1] for start in starts) + "]"
