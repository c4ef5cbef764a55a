"""A loss as its chance times its size, each learnt by any learner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askance.learners.protocol import Examples, Fitted, Learner, Trial, Tuning


@dataclass(frozen=True)
class Hurdle:
    chance: Learner
    size: Learner

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        chance = self.chance.tune([Trial(_occurrences(trial.fit), _occurrences(trial.check)) for trial in trials])
        sized = [Trial(_sizes(trial.fit), _sizes(trial.check)) for trial in trials if trial.check.outcomes.any()]
        tuned = Hurdle(chance.learner, self.size.tune(sized).learner)
        raw = [tuned.fit(trial.fit).raw(trial.check.matrix) for trial in trials]
        return Tuning(tuned, np.concatenate([np.empty(0), *raw]), chance.importance, chance.curves)

    def fit(self, examples: Examples) -> "FittedHurdle":
        return FittedHurdle(self.chance.fit(_occurrences(examples)), self.size.fit(_sizes(examples)))


def _occurrences(examples: Examples) -> Examples:
    """Every row as a "no" with the weight of its exposure, and each loss once more as a "yes".

    The odds of a "yes" are then losses per unit of exposure.
    """
    hit = np.flatnonzero(examples.outcomes)
    matrix = np.concatenate([examples.matrix, examples.matrix[hit]])
    outcomes = np.concatenate([np.zeros(len(examples.outcomes)), np.ones(len(hit))])
    return Examples(matrix, outcomes, np.concatenate([examples.weights, examples.counts[hit]]), examples.categories)


def _sizes(examples: Examples) -> Examples:
    hit = np.flatnonzero(examples.outcomes)
    counts = examples.counts[hit]
    sizes = examples.outcomes[hit] * examples.weights[hit] / counts
    return Examples(examples.matrix[hit], sizes, counts, examples.categories, np.ones(len(hit)))


@dataclass(frozen=True)
class FittedHurdle:
    """Both raw scores are logarithms, so they add."""

    chance: Fitted
    size: Fitted

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.chance.raw(matrix) + self.size.raw(matrix)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        return self.chance.contributions(matrix) + self.size.contributions(matrix)

    def importance(self) -> np.ndarray:
        return (self.chance.importance() + self.size.importance()) / 2

    def to_files(self) -> dict[str, bytes]:
        parts = {"chance": self.chance, "size": self.size}
        return {f"{part}_{name}": data for part, fitted in parts.items() for name, data in fitted.to_files().items()}
