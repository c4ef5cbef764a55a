"""Every sender has a piece for every receiver, and Dask moves them.

Dask keeps about 10 KB for each result that it tracks. So where the pairs are many, pieces travel in bundles through
relays, and the results number about N^1.5 rather than N^2.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from math import isqrt
from typing import Any, TypeVar

from askance.cluster.connection import Connection

Item = TypeVar("Item")
Bundles = list[list[Item]]

_MOST_PAIRS = 2000


def shuffled(cluster: Connection, send: Callable, calls: Sequence[tuple], count: int, bulk: int = 1) -> list[list[Any]]:
    """Return, for each receiver, the tasks that give its `Bundles`. Each call of `send` gives `count` pieces.

    A relay is a second trip, so pieces of `bulk` times the usual size go directly for longer.
    """
    span = 1 if len(calls) * count <= _MOST_PAIRS * bulk else isqrt(count)
    runs = _cut(range(count), span)
    sent = [cluster.task(_bundled, span, send, *call, outputs=len(runs)) for call in calls]
    receivers = []
    for number, run in enumerate(runs):
        bundles = [each[number] for each in sent]
        if len(run) == 1:
            receivers.append(bundles)
        else:  # A relay holds about as much as one sender.
            relays = [cluster.task(_regrouped, some, outputs=len(run)) for some in _cut(bundles, len(runs))]
            receivers += _regrouped(relays)
    return receivers


def received(bundles: Bundles[Item]) -> list[Item]:
    """Return the piece from each sender, in the order of the senders."""
    return list(chain.from_iterable(bundles))


def _cut(items: Sequence[Item], size: int) -> Bundles[Item]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def _bundled(span: int, send: Callable, *arguments: Any) -> Bundles:
    return _cut(send(*arguments), span)


def _regrouped(bundles: Bundles[Item]) -> Bundles[Item]:
    return list(map(list, zip(*bundles, strict=True)))
