"""Balancing the classes for any learner. Only the rows of a fit are resampled, never those that check it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from askance.basics.errors import AskanceError
from askance.learners.encoder import Encoder
from askance.learners.protocol import Examples, Learner, Trial, Tuning
from askance.learners.sums import Sum

_NEIGHBOURS = 5
_MOST_SEEDS = 20_000  # The search for neighbours grows with the square of this.


@dataclass(frozen=True)
class Resampled:
    """Raw scores are shifted back by the change in the classes' odds, so that they hold for the real rows."""

    learner: Learner
    method: str
    ratio: float  # Positives per negative.
    seed: int

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        pairs = [(self._balanced(trial.fit), trial) for trial in trials]
        tuning = self.learner.tune([Trial(fit, trial.check) for fit, trial in pairs])
        shifts = [np.full(len(trial.check.matrix), trial.fit.base_margin - fit.base_margin) for fit, trial in pairs]
        raw = tuning.raw + np.concatenate([np.empty(0), *shifts])
        return replace(tuning, learner=replace(self, learner=tuning.learner), raw=raw)

    def fit(self, examples: Examples) -> Sum:
        balanced = self._balanced(examples)
        return Sum({"resampled": self.learner.fit(balanced)}, [1], examples.base_margin - balanced.base_margin)

    def _balanced(self, examples: Examples) -> Examples:
        if examples.is_loss:
            raise AskanceError("Resampling balances two classes, and a loss has none. Add --hurdle, or leave it out.")
        random = np.random.default_rng(self.seed)
        positives, negatives = np.flatnonzero(examples.outcomes > 0), np.flatnonzero(~(examples.outcomes > 0))
        if self.method == "undersample":
            kept = random.permutation(negatives)[: max(round(len(positives) / self.ratio), 1)]
            examples = examples.take(np.sort(np.r_[positives, kept]))
        elif self.method == "smote":
            examples = _with_synthetic(examples, positives, round(self.ratio * len(negatives)) - len(positives), random)
        is_positive = examples.outcomes > 0
        boost = self.ratio * examples.weights[~is_positive].sum() / examples.weights[is_positive].sum()
        weights = examples.weights * np.where(is_positive, boost, 1)
        return replace(examples, weights=weights / weights.mean())


def _with_synthetic(examples: Examples, positives: np.ndarray, count: int, random: np.random.Generator) -> Examples:
    """Add SMOTE rows, each between a positive and a near one, with the first one's categories and blanks.

    imbalanced-learn's SMOTE takes neither blanks nor weights, and spreads each category over a column per value.
    """
    if count <= 0:
        return examples
    numbers = [column for column in range(examples.matrix.shape[1]) if column not in examples.categories]
    seeds = random.permutation(positives)[:_MOST_SEEDS]
    points = Encoder.fit(examples.matrix, numbers, [], "robust", marks_blanks=False)(examples.matrix[seeds])
    nearest = _nearest(points, min(_NEIGHBOURS, len(seeds) - 1))
    first = random.integers(0, len(seeds), count)
    second = seeds[nearest[first, random.integers(0, nearest.shape[1], count)]]
    grown = examples.take(np.r_[np.arange(len(examples.outcomes)), seeds[first]])
    added = grown.matrix[len(examples.outcomes) :]
    steps = random.random(count, np.float32)
    for column in numbers:
        own, other = added[:, column], examples.matrix[second, column]
        added[:, column] = np.where(np.isnan(other), own, (1 - steps) * own + steps * other)
    return grown


def _nearest(points: np.ndarray, count: int) -> np.ndarray:
    """Return each point's nearest neighbours. A lone point is its own neighbour."""
    squared_norms = (points**2).sum(axis=1)
    parts = []
    for start in range(0, len(points), 500):
        distances = squared_norms - 2 * points[start : start + 500] @ points.T
        np.fill_diagonal(distances[:, start:], np.inf)
        parts.append(np.argpartition(distances, count, axis=1)[:, : max(count, 1)].copy())
    return np.concatenate(parts)
