"""A logistic regression on a text's n-grams, weighted by their rarity, with one fit for each view.

Its vocabulary holds hashes, and only of n-grams that several different texts have.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from askance.basics.columns import Text
from askance.basics.kernels import in_threads, kernel
from askance.basics.masking import excerpt
from askance.events.labels.log import known_after
from askance.features.encodings.encoding import label_arrivals
from askance.features.kind import Folds
from askance.features.text.grams import BUCKETS, LONGEST, characters, code_points, grams, grams_of_many
from askance.features.views import kept_views, view_ends
from askance.metrics.sampling import row_draws, sample_rows, uniform_hash
from askance.metrics.splits import FOLDS
from askance.tasks.data import TrainingData

_C = 5.0  # The inverse strength of the penalty, as in scikit-learn.
_FEWEST_TEXTS = 2
_MOST_CHARACTERS = 12_000_000  # Of each class. Beyond that the rows are sampled.
_PRIVATE_UP_TO = 50  # An n-gram of a forgotten value goes unless more texts than this have it.
_WORD = re.compile(r"[\u0e00-\u109f\u3040-\u9fff]{1,2}|[^\W\u0e00-\u109f\u3040-\u9fff]+")


@dataclass(frozen=True)
class TextModel:
    column: str
    ends: np.ndarray
    buckets: np.ndarray
    texts: np.ndarray  # How many different texts have each bucket.
    table: np.ndarray  # For each bucket, its rarity and then its weight in each view. The last row is for all others.

    @cached_property
    def places(self) -> np.ndarray:
        """Return each bucket's row in the table."""
        places = np.full(BUCKETS, len(self.buckets), np.int32)
        places[self.buckets] = np.arange(len(self.buckets))
        return places

    def telling_words(self, text: str) -> str:
        """Return the few words that raise the text's score most. They come from its masked form."""
        text = excerpt(text, LONGEST)
        buckets, starts = grams(code_points(text))
        rows, is_letters = self.table[self.places[buckets]], buckets & 1
        lengths = np.sqrt(np.maximum(np.bincount(is_letters, rows[:, 0] ** 2, 2), 1))
        totals = np.r_[0, np.bincount(starts, rows[:, -1] / lengths[is_letters], len(text) + 1).cumsum()].tolist()
        merits: dict[str, float] = {}
        for word in _WORD.finditer(text):
            merits[word[0]] = merits.get(word[0], 0) + totals[word.end()] - totals[word.start()]
        best = sorted(merits, key=lambda word: -merits[word])[:3]
        return ", ".join(word for word in best if merits[word] > max(merits[best[0]] / 4, 0)) or text

    def without(self, text: str) -> "TextModel":
        is_kept = ~np.isin(self.buckets, grams(code_points(text))[0]) | (self.texts > _PRIVATE_UP_TO)
        table = self.table[np.append(is_kept, True)]
        return replace(self, buckets=self.buckets[is_kept], texts=self.texts[is_kept], table=table)

    def to_frame(self) -> pl.DataFrame:
        weights = kept_views(self.ends, self.table[:-1, 1:])
        own = {"bucket": self.buckets, "texts": self.texts, "rarity": self.table[:-1, 0]}
        return pl.DataFrame(own | {f"view{number}": each for number, each in enumerate(weights.T)})

    @classmethod
    def from_frame(cls, column: str, ends: np.ndarray, frame: pl.DataFrame) -> "TextModel":
        table = _with_blank_row(frame[:, 2:].to_numpy())
        return cls(column, ends, frame["bucket"].to_numpy(), frame["texts"].to_numpy(), table)


def fit_text(column: str, data: TrainingData, rows: np.ndarray, folds: Folds) -> TextModel:
    text = data.table.text((column,))
    rows = rows[text.codes[rows] >= 0]
    lengths = text[rows[:: len(rows) // 1000 + 1]].to_series().str.len_chars().clip(1, LONGEST).to_numpy()
    most = int(_MOST_CHARACTERS * max(len(lengths), 1) / max(lengths.sum(), 1))
    rows = sample_rows(rows, data.outcomes, row_draws(data.times, 0), most // 2, most).rows
    own = Text.of(text[rows].to_series())
    buckets, bounds = grams_of_many(*characters(own.values))
    texts = np.bincount(buckets, minlength=BUCKETS)
    kept = np.flatnonzero(texts >= _FEWEST_TEXTS)
    rarity = (np.log((1 + len(own.values)) / (1 + texts[kept])) + 1).astype(np.float32)
    places = np.full(BUCKETS, -1, np.int32)
    places[kept] = np.arange(len(kept))
    design = (own.codes, *_by_kind(buckets, bounds, places, rarity))
    order = np.argsort(uniform_hash(np.arange(len(rows)), 0))

    def fitted(is_seen: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, duals: np.ndarray) -> np.ndarray:
        rate = (outcomes[is_seen].sum() + 0.5) / (is_seen.sum() + 1)
        passes = 8 if len(rows) < 50_000 else 3
        _descend(design, order[is_seen[order]], outcomes, np.log(rate / (1 - rate)), passes, weights, duals)
        return weights[:-1, 0].copy()

    def untrained() -> tuple[np.ndarray, np.ndarray]:
        return np.column_stack([np.zeros(len(kept) + 1, np.float32), np.append(rarity**2, np.float32(0))]), np.zeros(
            len(rows)
        )

    if folds is not None or not len(rows):
        ends, outcomes = np.empty(0, np.int64), data.outcomes[rows].astype(float)
        fold = np.zeros(0, int) if folds is None else folds[rows]
        views = in_threads(lambda number: fitted(fold != number, outcomes, *untrained()), range(FOLDS))
        views.append(np.mean(views, axis=0))
    else:  # Each fit goes on from the one before, with the labels that were known by its end.
        last_ends, about, known_at, _, changes = label_arrivals(data, rows)
        matures_at = known_after(data.times[rows], data.schema.delay or 0)
        ends, progress = np.union1d(view_ends(matures_at), last_ends[-1:]), untrained()
        known = (np.bincount(rows.searchsorted(about), changes * (known_at <= end), len(rows)) for end in ends)
        views = [np.zeros(len(kept), np.float32)]
        views += [fitted(matures_at <= end, each, *progress) for end, each in zip(ends, known, strict=True)]
    table = _with_blank_row(np.column_stack([rarity, *views]))
    return TextModel(column, ends, kept.astype(np.int32), texts[kept].astype(np.int32), table)


def _with_blank_row(table: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.vstack([table, np.zeros(table.shape[1], np.float32)]), np.float32)


@kernel
def _by_kind(
    buckets: np.ndarray, bounds: np.ndarray, places: np.ndarray, rarity: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Renumber the kept buckets in place. Each text becomes two runs, of words and of letters, each with its scale."""
    runs, scales = np.zeros(2 * len(bounds) - 1, np.int64), np.zeros(2 * len(bounds) - 2)
    count = 0
    for text in range(len(bounds) - 1):
        runs[2 * text + 1] = count
        for bucket in buckets[bounds[text] : bounds[text + 1]]:  # Words come first.
            if places[bucket] >= 0:
                buckets[count] = places[bucket]
                scales[2 * text + (bucket & 1)] += rarity[places[bucket]] ** 2
                count += 1
                runs[2 * text + 1] += 1 - (bucket & 1)
        runs[2 * text + 2] = count
    return buckets, runs, 1 / np.sqrt(np.maximum(scales, 1))


@kernel
def _descend(
    design: tuple,
    rows: np.ndarray,
    outcomes: np.ndarray,
    base: float,
    passes: int,
    weights: np.ndarray,
    duals: np.ndarray,
) -> None:
    """Run dual coordinate descent, which needs no step size. The last weight is the intercept's.

    A row of `weights` has a weight and its n-gram's squared rarity, side by side so that one fetch brings both.
    """
    codes, places, runs, scales = design
    for _ in range(passes):
        for row in rows:
            margin, size = base + weights[-1, 0], 0.1
            for run in range(2 * codes[row], 2 * codes[row] + 2):
                total = 0.0
                for place in places[runs[run] : runs[run + 1]]:
                    total += weights[place, 0]
                margin, size = margin + total * scales[run], size + (runs[run + 1] > runs[run])
            rest = margin + size * (_C * outcomes[row] - duals[row])
            best = min(max(0.0, rest - size * _C), rest)  # From the turning point, Newton's steps cannot overshoot.
            chance = 0.5
            for _ in range(6):
                chance = 1 / (1 + np.exp(-best))
                best -= (best - rest + size * _C * chance) / (1 + size * _C * chance * (1 - chance))
            step = _C * (outcomes[row] - chance) - duals[row]
            if abs(step) > 1e-3:
                duals[row] += step
                weights[-1, 0] += 0.1 * step
                for run in range(2 * codes[row], 2 * codes[row] + 2):
                    scaled = np.float32(step * scales[run])
                    for place in places[runs[run] : runs[run + 1]]:
                        weights[place, 0] += scaled * weights[place, 1]
