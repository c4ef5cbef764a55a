"""Stacking: several learners, weighted by a regression on their out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from askance.learners.calibration import calibrated_loss
from askance.learners.linear_solvers import Cost
from askance.learners.protocol import Examples, Fitted, Learner, Trial, Tuning, checked, link, own_trials
from askance.learners.sums import Sum

_PULL = 3.0  # Towards equal weights, which a few frauds cannot outvote.
_LITTLE_DATA = 20_000
_CLEAR_GAIN = 0.998


@dataclass(frozen=True)
class Stack:
    USUAL: ClassVar = ("boosting", "forest", "logistic")

    members: dict[str, Learner]
    seed: int
    weights: Sequence[float] | None = None

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        if not trials:
            return Tuning(self, np.empty(0))
        tunings = {name: member.tune(trials) for name, member in self.members.items()}
        return blended(tunings, _weights(tunings, trials), self.seed)

    def fit(self, examples: Examples) -> Sum:
        if self.weights is None and (trials := own_trials(examples, self.seed)):
            return self.tune(trials).learner.fit(examples)  # type: ignore[return-value]
        weights = self.weights or [1 / len(self.members)] * len(self.members)
        return Sum({name: member.fit(examples) for name, member in self.members.items()}, weights)


@dataclass(frozen=True)
class Assisted:
    """This is the default. On little data, smoother learners join boosting where that validates better."""

    main: Learner
    helpers: dict[str, Learner]
    seed: int

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        alone = self.main.tune(trials)
        if not trials or len(trials[-1].fit.outcomes) > _LITTLE_DATA:
            return alone
        tunings = {"boosting": alone, **{name: helper.tune(trials) for name, helper in self.helpers.items()}}
        together = blended(tunings, _weights(tunings, trials), self.seed)
        together_loss, alone_loss = (calibrated_loss(each.raw, [t.check for t in trials]) for each in (together, alone))
        return together if together_loss < _CLEAR_GAIN * alone_loss else alone

    def fit(self, examples: Examples) -> Fitted:
        return self.main.fit(examples)


def blended(tunings: dict[str, Tuning], weights: np.ndarray, seed: int) -> Tuning:
    """Combine the tunings into one stack, and leave out members without weight."""
    kept = {name: float(weight) for name, weight in zip(tunings, weights, strict=True) if weight > 0}
    stack = Stack({name: tunings[name].learner for name in kept}, seed, list(kept.values()))
    raw = np.sum([weight * tunings[name].raw for name, weight in kept.items()], axis=0)
    return Tuning(stack, raw, {title: curve for name in kept for title, curve in tunings[name].curves.items()})


def _weights(tunings: dict[str, Tuning], trials: Sequence[Trial]) -> np.ndarray:
    """Fit the members' weights. No weight is negative, so that each member's reasons keep their sign."""
    from scipy.optimize import minimize

    raw = np.column_stack([tuning.raw for tuning in tunings.values()])
    outcomes, weights = checked(trials)
    is_loss = trials[0].check.is_loss
    exposure = weights / np.concatenate([trial.check.counts for trial in trials]) if is_loss else None
    outcomes, weights = Examples(raw, outcomes, weights, [], exposure).in_units()
    centred = (raw - np.average(raw, axis=0, weights=weights)).astype(np.float32)
    cost = Cost(centred, outcomes, weights, is_loss, 0, 0)
    equal = np.full(raw.shape[1], 1 / raw.shape[1])

    def pulled(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = cost.smooth(coefficients)
        away = np.r_[coefficients[:-1] - equal, 0]
        return value + _PULL * away @ away, gradient + 2 * _PULL * away

    start = np.r_[equal, link(np.average(outcomes, weights=weights), is_loss)]
    found = minimize(pulled, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(equal) + [(None, None)]).x
    return found[:-1] if found[:-1].any() else equal
