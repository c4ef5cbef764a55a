"""Rows that must stay on one side of a split."""

from collections.abc import Iterable, Iterator

import numpy as np

from askance.basics.columns import Column, Text, factorize

_LARGEST_SHARE = 0.15  # A bigger group would be most of a fold.


def groupings(keys: list[np.ndarray], columns: Iterable[Column], rows: int) -> Iterator[np.ndarray]:
    """From the strictest: all keys and duplicates together, each key alone, duplicates alone, single rows."""
    duplicates = duplicate_codes(columns, rows)
    finest_first = sorted(keys, key=lambda codes: -codes.max(initial=0))
    for chosen in [*([keys] if len(keys) > 1 else []), *([key] for key in finest_first), []]:
        groups = _connected([duplicates, *chosen])
        if np.bincount(groups).max() <= _LARGEST_SHARE * rows:
            yield groups
    yield np.arange(rows)


def own_groups(codes: np.ndarray) -> np.ndarray:
    """A row without a key is a group of its own."""
    return np.where(codes >= 0, codes, codes.max(initial=0) + np.cumsum(codes < 0))


def fingerprints(columns: Iterable[Column], rows: int) -> np.ndarray:
    """One number per row, the same for equal rows."""
    mixed = np.zeros(rows, np.uint64)
    for column in columns:
        bits = column.codes if isinstance(column, Text) else column
        if bits.dtype.kind == "f":  # One pattern of bits for each of NaN and zero.
            bits = (np.where(np.isnan(bits), np.inf, bits).astype(np.float64) + 0.0).view(np.int64)
        mixed = (mixed ^ bits.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return (mixed >> np.uint64(2)).astype(np.int64)


def duplicate_codes(columns: Iterable[Column], rows: int) -> np.ndarray:
    return factorize(fingerprints(columns, rows))[0]


def _connected(labellings: list[np.ndarray]) -> np.ndarray:
    """Rows that share any code, directly or through other rows."""
    if len(labellings) == 1:
        return labellings[0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = [own_groups(codes) for codes in labellings]
    starts = np.cumsum([0, *(int(part.max()) + 1 for part in nodes)])
    others = np.concatenate([part + start for part, start in zip(nodes[1:], starts[1:], strict=False)])
    links = coo_array((np.ones(len(others), bool), (np.tile(nodes[0], len(nodes) - 1), others)), (starts[-1],) * 2)
    return factorize(connected_components(links, directed=False)[1][nodes[0]].astype(np.int64))[0]
