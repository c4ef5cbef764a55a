"""Groups of rows: those that must stay on one side of a split, and the best of each day."""

from collections.abc import Iterable, Iterator

import numpy as np

from askance.basics.columns import Column, factorize
from askance.basics.matching import fingerprints

_LARGEST_SHARE = 0.15  # A bigger group would be most of a fold.


def groupings(keys: list[np.ndarray], columns: Iterable[Column], rows: int) -> Iterator[np.ndarray]:
    """Yield groupings, strictest first: all keys and duplicates, each key alone, duplicates alone, single rows."""
    duplicates = factorize(fingerprints(columns, rows))[0]
    finest_first = sorted(keys, key=lambda codes: -codes.max(initial=0))
    for chosen in [*([keys] if len(keys) > 1 else []), *([key] for key in finest_first), []]:
        groups = _connected([duplicates, *chosen])
        if np.bincount(groups).max() <= _LARGEST_SHARE * rows:
            yield groups
    yield np.arange(rows)


def own_groups(codes: np.ndarray) -> np.ndarray:
    """A row without a key is a group of its own."""
    return np.where(codes >= 0, codes, codes.max(initial=0) + np.cumsum(codes < 0))


def _connected(labellings: list[np.ndarray]) -> np.ndarray:
    """Group the rows that share any code, directly or through other rows."""
    if len(labellings) == 1:
        return labellings[0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = [own_groups(codes) for codes in labellings]
    starts = np.cumsum([0, *(int(part.max()) + 1 for part in nodes)])
    others = np.concatenate([part + start for part, start in zip(nodes[1:], starts[1:], strict=False)])
    links = coo_array((np.ones(len(others), bool), (np.tile(nodes[0], len(nodes) - 1), others)), (starts[-1],) * 2)
    return factorize(connected_components(links, directed=False)[1][nodes[0]].astype(np.int64))[0]


def within_capacity(priority: np.ndarray, days: np.ndarray, weights: np.ndarray, capacity: int) -> np.ndarray:
    """Say which rows fit when each day takes the highest priorities first. Ties go to the earlier row."""
    order = np.lexsort((-priority, days))
    taken = np.cumsum(weights[order])
    before_the_day = (taken - weights[order])[np.searchsorted(days[order], days[order])]
    fits = np.empty(len(order), bool)
    fits[order] = taken - before_the_day <= capacity + 1e-6
    return fits
