"""A loss as its chance times its size, each learnt by any learner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askance.learners.protocol import Examples, Learner, Trial, Tuning
from askance.learners.sums import Sum


@dataclass(frozen=True)
class Hurdle:
    chance: Learner
    size: Learner

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        chance = self.chance.tune([Trial(_occurrences(trial.fit), _occurrences(trial.check)) for trial in trials])
        sized = [Trial(_sizes(trial.fit), _sizes(trial.check)) for trial in trials if trial.check.outcomes.any()]
        tuned = Hurdle(chance.learner, self.size.tune(sized).learner)
        raw = [tuned.fit(trial.fit).raw(trial.check.matrix) for trial in trials]
        return Tuning(tuned, np.concatenate([np.empty(0), *raw]), chance.curves)

    def fit(self, examples: Examples) -> Sum:
        """Both raw scores are logarithms, so they add."""
        return Sum({"chance": self.chance.fit(_occurrences(examples)), "size": self.size.fit(_sizes(examples))}, [1, 1])


def _occurrences(examples: Examples) -> Examples:
    """Count every row as a "no" with the weight of its exposure, and each loss once more as a "yes".

    The odds of a "yes" are then losses per unit of exposure.
    """
    hit = np.flatnonzero(examples.outcomes)
    matrix = np.concatenate([examples.matrix, examples.matrix[hit]])
    outcomes = np.concatenate([np.zeros(len(examples.outcomes)), np.ones(len(hit))])
    weights = np.concatenate([examples.weights, examples.counts[hit]])
    sizes = _sizes(examples).outcomes
    grades = outcomes.astype(np.int32)
    grades[len(examples.outcomes) :] += sizes * len(sizes) > sizes.sum()
    return Examples(matrix, outcomes, weights, examples.categories, grades=grades)


def _sizes(examples: Examples) -> Examples:
    hit = np.flatnonzero(examples.outcomes)
    counts = examples.counts[hit]
    sizes = examples.outcomes[hit] * examples.weights[hit] / counts
    return Examples(examples.matrix[hit], sizes, counts, examples.categories, np.ones(len(hit)))
