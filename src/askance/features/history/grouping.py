"""Records laid out key by key, in time order within each key."""

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.kernels import kernel, read_only


class Grouping:
    """`bounds` say where each key's records start, and the last one's end. `places` say where each record went."""

    def __init__(self, codes: np.ndarray, times: np.ndarray, order: np.ndarray) -> None:
        """Group the records, which `order` lists by time. One without a key or a time is a key of its own."""
        if len(order) and times[order[0]] == NO_TIME:
            codes = np.where(times == NO_TIME, np.int32(-1), codes)
        self.bounds, self.places = _counting_sort(codes, order)

    def arrange(self, values: np.ndarray) -> np.ndarray:
        return _scatter(read_only(values), self.places)

    def number_within_keys(self, codes: np.ndarray) -> np.ndarray:
        """Arrange the codes, and renumber them from 0 within each key by first appearance."""
        arranged = self.arrange(codes)
        _renumber(arranged, self.bounds, int(codes.max(initial=0)) + 1)
        return arranged

    def shards(self, count: int) -> list[np.ndarray]:
        """Return the bounds of about `count` runs of whole keys, with similar numbers of records."""
        cuts = np.unique(np.searchsorted(self.bounds, np.linspace(0, len(self.places), count + 1).astype(np.int64)))
        return [self.bounds[start : stop + 1] for start, stop in zip(cuts[:-1], cuts[1:], strict=True)]  # noqa: RUF007


@kernel
def gather(values: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Rows of `values` become columns of `out`, a block at a time so that each row is fetched once."""
    for start in range(0, len(places), 512):
        block = places[start : start + 512]
        for stat in range(len(out)):
            column = out[stat, start : start + 512]
            for i in range(len(block)):
                column[i] = values[block[i], stat]


@kernel
def _scatter(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    out = np.empty(len(places), values.dtype)
    for i in range(len(places)):
        out[places[i]] = values[i]
    return out


@kernel
def _counting_sort(codes: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = 0
    for code in codes:
        keys = max(keys, code + 1)
    cursors = np.zeros(keys + 1, np.uint32)  # The last one, at index -1, serves the missing key.
    for code in codes:
        cursors[code] += 1
    bounds = np.empty(keys + cursors[-1] + 1, np.int64)
    filled = 0
    for key in range(keys + 1):
        bounds[key] = filled
        filled += cursors[key]
        cursors[key] = bounds[key]
    for single in range(keys + 1, len(bounds)):
        bounds[single] = bounds[single - 1] + 1
    places = np.empty(len(codes), np.uint32)
    for row in order:
        places[row] = cursors[codes[row]]
        cursors[codes[row]] += 1
    return bounds, places


@kernel
def _renumber(codes: np.ndarray, bounds: np.ndarray, size: int) -> None:
    numbers = np.zeros(size, np.int32)  # They run on across keys, so the table needs no clearing.
    issued = 0
    for key in range(len(bounds) - 1):
        base = issued
        for i in range(bounds[key], bounds[key + 1]):
            code = codes[i]
            if code >= 0:
                number = numbers[code]
                if number <= base:
                    issued += 1
                    number = issued
                numbers[code] = number
                codes[i] = number - base - 1
