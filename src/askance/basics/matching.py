"""Finding the rows that have equal values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from askance.basics.background import giving_way
from askance.basics.columns import NO_TIME, Column, Text, codes_of, factorize
from askance.basics.kernels import kernel


def match_rows(wanted: list[pl.Series], among: list[pl.Series]) -> np.ndarray:
    """Return, for each wanted row, the first row with the same canonical values, or -1."""
    size = len(among[0])
    parts = [pl.concat([theirs.alias(""), ours.alias("")]) for ours, theirs in zip(wanted, among, strict=True)]
    codes, firsts = factorize(parts[0] if len(parts) == 1 else _combination(parts))
    rows = np.append(firsts, size)[codes[size:]]
    return np.where(rows < size, rows, -1)


def _combination(parts: list[pl.Series]) -> np.ndarray:
    codes = codes_of([Text(factorize(part)[0], ()) for part in parts]).astype(np.int64)
    codes[codes < 0] = NO_TIME
    return codes


def fingerprints(columns: Iterable[Column], rows: int) -> np.ndarray:
    """Return one number per row, which is the same for equal rows."""
    mixed = np.zeros(rows, np.uint64)
    for column in columns:
        bits = column.codes if isinstance(column, Text) else column
        if bits.dtype.kind == "f":  # One pattern of bits for each of NaN and zero.
            bits = (np.where(np.isnan(bits), np.inf, bits).astype(np.float64) + 0.0).view(np.int64)
        mixed = (mixed ^ bits.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return (mixed >> np.uint64(2)).astype(np.int64)


def finder(values: Sequence[str]) -> Callable[[str], int | None]:
    """Return a lookup of each distinct value's place."""
    if len(values) < 200_000:
        return {value: place for place, value in enumerate(giving_way(values))}.get
    find_all = places_finder(values)
    return lambda value: next(iter(find_all(value)), None)


def places_finder(values: Sequence[str]) -> Callable[[str], list[int]]:
    """Return a lookup of all of a value's places. Millions of values stay in Polars, behind their sorted hashes."""
    hashes = np.fromiter(map(hash, giving_way(values)), np.int64, len(values))
    order = np.argsort(hashes, kind="stable")
    hashes = hashes[order]

    def find_all(value: str) -> list[int]:
        start = stop = int(hashes.searchsorted(wanted := hash(value)))
        while stop < len(hashes) and hashes.item(stop) == wanted:
            stop += 1
        return [place for place in order[start:stop].tolist() if values[place] == value]

    return find_all


@kernel
def rows_by_key(codes: np.ndarray, order: np.ndarray, keys: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of each key in the given order, and their bounds. Code -1 is left out."""
    bounds = np.zeros(keys + 1, np.int64)
    for code in codes:
        bounds[code + 1] += code >= 0
    for key in range(keys):
        bounds[key + 1] += bounds[key]
    cursors = bounds.copy()
    rows = np.empty(bounds[-1], np.int64)
    for row in order:
        code = codes[row]
        if code >= 0:
            rows[cursors[code]] = row
            cursors[code] += 1
    return rows, bounds


def grouped(items: Iterable, by: Callable) -> dict:
    groups = defaultdict(list)
    for item in items:
        groups[by(item)].append(item)
    return groups
