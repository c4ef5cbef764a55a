"""Stacking: several learners, weighted by a regression on their out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from askance.learners.calibration import calibrated_loss
from askance.learners.linear_solvers import Cost
from askance.learners.protocol import Examples, Fitted, Learner, Trial, Tuning, link, own_trials
from askance.learners.sums import Sum

_PULL = 3.0  # Towards equal weights, which a few frauds cannot outvote.
_LITTLE, _CLEAR_GAIN = 20_000, 0.99


@dataclass(frozen=True)
class Stack:
    USUAL: ClassVar = ("boosting", "forest", "logistic")

    members: dict[str, Learner]
    seed: int
    weights: Sequence[float] | None = None

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        if not trials:
            return Tuning(self, np.empty(0))
        return _stacked({name: member.tune(trials) for name, member in self.members.items()}, trials, self.seed)

    def fit(self, examples: Examples) -> Sum:
        if self.weights is None and (trials := own_trials(examples, self.seed)):
            return self.tune(trials).learner.fit(examples)  # type: ignore[return-value]
        weights = self.weights or [1 / len(self.members)] * len(self.members)
        return Sum({name: member.fit(examples) for name, member in self.members.items()}, weights)


@dataclass(frozen=True)
class Assisted:
    """The default. On little data, smoother learners may add to boosting: they join it where that validates better."""

    main: Learner
    helpers: dict[str, Learner]
    seed: int

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        alone, checks = self.main.tune(trials), [trial.check for trial in trials]
        if not trials or len(trials[-1].fit.outcomes) > _LITTLE:
            return alone
        tunings = {"boosting": alone, **{name: helper.tune(trials) for name, helper in self.helpers.items()}}
        together = _stacked(tunings, trials, self.seed)
        return (
            together
            if calibrated_loss(together.raw, checks) < _CLEAR_GAIN * calibrated_loss(alone.raw, checks)
            else alone
        )

    def fit(self, examples: Examples) -> Fitted:
        return self.main.fit(examples)


def _stacked(tunings: dict[str, Tuning], trials: Sequence[Trial], seed: int) -> Tuning:
    return blended(tunings, _weights(np.column_stack([tuning.raw for tuning in tunings.values()]), trials), seed)


def blended(tunings: dict[str, Tuning], weights: np.ndarray, seed: int) -> Tuning:
    """Members without weight are left out."""
    kept = {name: float(weight) for name, weight in zip(tunings, weights, strict=True) if weight > 0}
    return Tuning(
        Stack({name: tunings[name].learner for name in kept}, seed, list(kept.values())),
        np.sum([weight * tunings[name].raw for name, weight in kept.items()], axis=0),
        {title: curve for name in kept for title, curve in tunings[name].curves.items()},
    )


def _weights(raw: np.ndarray, trials: Sequence[Trial]) -> np.ndarray:
    """None is negative, so that each member's reasons keep their sign."""
    from scipy.optimize import minimize

    parts = [np.concatenate([getattr(t.check, name) for t in trials]) for name in ("outcomes", "weights", "counts")]
    is_loss = trials[0].check.is_loss
    outcomes, weights = Examples(raw, parts[0], parts[1], [], parts[1] / parts[2] if is_loss else None).in_units()
    centred = (raw - np.average(raw, axis=0, weights=weights)).astype(np.float32)
    cost, equal = Cost(centred, outcomes, weights, is_loss, 0, 0), np.full(raw.shape[1], 1 / raw.shape[1])

    def pulled(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        (value, gradient), away = cost.smooth(coefficients), np.r_[coefficients[:-1] - equal, 0]
        return value + _PULL * away @ away, gradient + 2 * _PULL * away

    start = np.r_[equal, link(np.average(outcomes, weights=weights), is_loss)]
    found = minimize(pulled, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(equal) + [(None, None)]).x
    return found[:-1] if found[:-1].any() else equal
