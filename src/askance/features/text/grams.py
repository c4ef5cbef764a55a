"""Text as hashed n-grams: words and pairs of words, and runs of 3 to 5 characters between spaces.

In scripts without spaces, such as Chinese, each character is a word. Only whether a text has an n-gram counts.
"""

from collections.abc import Sequence

import numpy as np

from askance.basics.kernels import kernel

BUCKETS = 2**20  # A word's bucket is even, and that of a run of characters is odd.
LONGEST = 5000  # Characters. The rest of a text is not read.
SHAPES = ("text_length", "text_words", "text_digits", "text_entropy")
_SPACE, _MARK, _LETTER, _IDEOGRAPH = range(4)
_PRIME = np.uint64(0x9E3779B97F4A7C15)


def characters(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the code points of some texts, end to end, and where each starts."""
    texts = [text[:LONGEST] for text in texts]
    return code_points("".join(texts)), np.cumsum([0, *map(len, texts)])


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


@kernel
def _class_of(point: int) -> int:
    if point <= 32 or point == 0x3000:
        return _SPACE
    if point < 0xC0:
        return _LETTER if 48 <= point <= 57 or 97 <= (point | 32) <= 122 else _MARK
    if 0x2000 <= point < 0x2C00 or 0x3000 <= point < 0x3040 or 0xFE30 <= point < 0xFF10 or 0xFF1A <= point < 0xFF21:
        return _MARK
    is_unspaced = 0x0E00 <= point < 0x10A0 or 0x1780 <= point < 0x1800 or 0x3040 <= point < 0xA000 or point >= 0x1F000
    return _IDEOGRAPH if is_unspaced else _LETTER


@kernel
def _mixed(code: np.uint64, point: int) -> np.uint64:
    code = (code ^ np.uint64(point | 32 if 65 <= point <= 90 else point)) * _PRIME
    return code ^ code >> np.uint64(29)


@kernel
def _bucket(code: np.uint64, is_letters: int) -> int:
    return int(np.int64((code * _PRIME) >> np.uint64(45))) * 2 + is_letters


@kernel
def grams(text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct buckets of a text, and the place where each first starts."""
    size = len(text)
    found, starts = np.empty(5 * size + 1, np.int32), np.empty(5 * size + 1, np.int32)
    count = start = 0
    word = before = np.uint64(0)
    for at in range(size):
        own = _class_of(text[at])
        if own >= _LETTER:
            start = start if word else at
            word = _mixed(word, text[at])
            if own == _IDEOGRAPH or at + 1 == size or _class_of(text[at + 1]) != _LETTER:
                found[count], found[count + 1] = _bucket(word, 0), _bucket(before * _PRIME + word + np.uint64(1), 0)
                starts[count] = starts[count + 1] = start
                count += 2 if before else 1
                before, word = word, np.uint64(0)
    for at in range(-1, size - 1):
        code = _mixed(np.uint64(1), 32 if at < 0 else max(text[at], 32))
        for ahead in range(at + 1, min(at + 5, size + 1)):
            is_end = ahead == size or text[ahead] <= 32
            code = _mixed(code, 32 if is_end else text[ahead])
            if ahead - at >= 2:
                found[count], starts[count] = _bucket(code, 1), at + 1
                count += 1
            if is_end:
                break
    room = 16
    while room < 2 * count:
        room *= 2
    seen, kept = np.full(room, -1, np.int32), 0
    for place in range(count):
        slot = (found[place] >> 1) & (room - 1)
        while seen[slot] >= 0 and seen[slot] != found[place]:
            slot = (slot + 1) & (room - 1)
        if seen[slot] < 0:
            seen[slot] = found[kept] = found[place]
            starts[kept] = starts[place]
            kept += 1
    return found[:kept], starts[:kept]


@kernel
def grams_of_many(points: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the buckets of each text, end to end, and where each text's begin."""
    found, ends = np.empty(5 * len(points), np.int32), np.zeros(len(bounds), np.int64)
    for text in range(len(bounds) - 1):
        own = grams(points[bounds[text] : bounds[text + 1]])[0]
        ends[text + 1] = ends[text] + len(own)
        for place in range(len(own)):
            found[ends[text] + place] = own[place]
    return found[: ends[-1]], ends


@kernel
def score(text: np.ndarray, places: np.ndarray, table: np.ndarray, view: int) -> float:
    """Return a text's score. A row of `table` has an n-gram's rarity, then its weight in each view."""
    buckets = grams(text)[0]
    column = 1 + view if view >= 0 else table.shape[1] - 1
    for at in range(len(buckets)):  # Fetched first, so that their cache misses overlap.
        buckets[at] = places[buckets[at]] * 2 + (buckets[at] & 1)
    totals = np.zeros((2, 2))
    for bucket in buckets:
        totals[bucket & 1, 0] += table[bucket >> 1, column]
        totals[bucket & 1, 1] += table[bucket >> 1, 0] ** 2
    return totals[0, 0] / np.sqrt(max(totals[0, 1], 1)) + totals[1, 0] / np.sqrt(max(totals[1, 1], 1))


@kernel
def scores(
    points: np.ndarray, bounds: np.ndarray, places: np.ndarray, table: np.ndarray, views: np.ndarray
) -> np.ndarray:
    out = np.empty(len(views))
    for text in range(len(views)):
        out[text] = score(points[bounds[text] : bounds[text + 1]], places, table, views[text])
    return out


@kernel
def shape(text: np.ndarray, out: np.ndarray) -> None:
    """Put the `SHAPES` of a text in `out`. Digits are a share, and entropy is in bits per character."""
    counts = np.zeros(256, np.int32)  # Beyond ASCII, characters share counters.
    words = digits = 0
    last = _SPACE
    for point in text:
        own = _class_of(point)
        words += own == _IDEOGRAPH or (own == _LETTER and last != _LETTER)
        digits += 48 <= point <= 57
        counts[point if point < 128 else 128 + point % 128] += 1
        last = own
    entropy = 0.0
    for count in counts:
        if count:
            entropy -= count / len(text) * np.log2(count / len(text))
    out[0], out[1], out[2], out[3] = len(text), words, digits / len(text), entropy


@kernel
def shapes(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    out = np.empty((len(bounds) - 1, len(SHAPES)))
    for text in range(len(out)):
        shape(points[bounds[text] : bounds[text + 1]], out[text])
    return out
