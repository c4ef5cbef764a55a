"""How a model knows the rows that it learnt from, where they have no id and time to go by.

Plain rows of few kinds are equal by chance. There, a row counts as learnt only together with its neighbours.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askance.basics.columns import Column, Text
from askance.basics.matching import fingerprints
from askance.events.log import Events
from askance.features.feature_set import FeatureSet

_LONGEST_RUN = 64


class Likeness(NamedTuple):
    chance: float = 0  # The share of new rows that would equal a learnt one anyway.
    run: int = 1  # How many neighbouring rows tell a place in the training file.


def row_fingerprints(events: Events, features: FeatureSet) -> np.ndarray:
    """Give each row a number that is the same in any file and release, which no library's hash is."""

    def stable(column: Column) -> np.ndarray:
        if isinstance(column, Text):
            return column.spread([zlib.crc32(value.encode()) for value in column.values], -1, np.int64)
        return column

    schema = features.task.schema
    names = schema.stored([schema.time, *(name for feature in features.kinds for name in feature.inputs)])
    columns = [*(events.table[name] for name in names), *([] if events.ids is None else [Text.of(events.ids)])]
    return fingerprints(map(stable, columns), events.table.rows)


def to_remember(rows: np.ndarray, is_learnt: np.ndarray) -> tuple[np.ndarray, Likeness]:
    """Return the fingerprints to keep of the training rows, which are in time order."""
    chance = _repeated_share(rows[is_learnt])
    if chance < 0.02:
        return rows[is_learnt], Likeness()
    run = 2
    while run < _LONGEST_RUN and _repeated_share(_runs(rows, run // 2)) > 0.001:
        run *= 2
    return np.r_[rows[is_learnt], _runs(rows, run), _whole(rows)], Likeness(chance, run)


def recognised(rows: np.ndarray, likeness: Likeness, is_kept: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Mark the rows, in time order, that training learnt from. `is_kept` looks fingerprints up."""
    is_equal = is_kept(rows)
    due = (1 - likeness.chance) * len(rows)  # So many new rows would equal none.
    if likeness.run == 1 or is_kept(_whole(rows))[0] or (due > 20 and is_equal.all()):
        return is_equal
    starts = np.zeros(len(rows), int)
    starts[: max(len(rows) - likeness.run + 1, 0)] = is_kept(_runs(rows, likeness.run))
    return is_equal & (np.convolve(starts, np.ones(likeness.run))[: len(rows)] > 0)


def _runs(rows: np.ndarray, length: int) -> np.ndarray:
    count = max(len(rows) - length + 1, 0)
    return fingerprints((rows[start : start + count] for start in range(length)), count)


def _whole(rows: np.ndarray) -> np.ndarray:
    """Return a fingerprint of all the rows, whatever their order."""
    return fingerprints([rows.sum(keepdims=True)], 1)


def _repeated_share(rows: np.ndarray) -> float:
    counts = np.unique(rows, return_counts=True)[1]
    return float(counts[counts > 1].sum() / max(len(rows), 1))
