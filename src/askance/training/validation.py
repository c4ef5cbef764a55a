"""One learner on one set of features: tuned on the validation folds, then judged on the test set."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from askance.decisions.policy import Policy
from askance.learners.calibration import Calibration
from askance.learners.protocol import Examples, Fitted, Learner, checked
from askance.metrics.binary import Curve, Predictions
from askance.metrics.splits import FOLDS
from askance.spec import Feature
from askance.training.workbench import Workbench

_ENOUGH_FOR_A_THRESHOLD = 100  # Positives.


@dataclass(frozen=True)
class OutOfFold:
    """These are raw scores of rows that the model behind them was not fitted on."""

    raw: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray
    rows: np.ndarray

    @classmethod
    def joined(cls, parts: list["OutOfFold"]) -> "OutOfFold":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def predictions(self, scores: np.ndarray) -> Predictions:
        return Predictions(self.outcomes, scores, self.raw, self.weights)

    def without(self, rows: np.ndarray) -> "OutOfFold":
        kept = ~np.isin(self.rows, rows)
        return OutOfFold(*(part[kept] for part in vars(self).values()))


def calibrated(fitted: Fitted, examples: Examples, others: list[OutOfFold]) -> Calibration:
    """Calibrate on out-of-fold scores. For losses, the level is set so that the fitted rows' totals agree."""
    part = OutOfFold.joined(others)
    calibration = Calibration.fit(part.raw, part.outcomes, part.weights, examples.is_loss)
    return calibration.matching(fitted.raw(examples.matrix), examples) if examples.is_loss else calibration


class Validation:
    def __init__(self, bench: Workbench, features: list[Feature], learner: Learner) -> None:
        """Tune the learner. Where the split has no validation folds, nothing is `validated`."""
        trials = [bench.trial(stage, features) for stage in bench.tuning]
        rows = [stage.check.rows for stage in bench.tuning]
        self.bench = bench
        self.tuning = learner.tune(trials)
        self.validated = [OutOfFold(self.tuning.raw, *checked(trials), np.concatenate(rows))] if trials else []
        del trials
        self.trials = [bench.trial(stage, features) for stage in bench.testing]

    def predict_test(self, models: list[Fitted]) -> None:
        """Score each test fold, which the methods below need. `models` are the tuned learner's fits on the `trials`."""
        self.models = models
        self.tested = [
            OutOfFold(fitted.raw(trial.check.matrix), *checked([trial]), stage.check.rows)
            for fitted, trial, stage in zip(models, self.trials, self.bench.testing, strict=True)
        ]

    @cached_property
    def calibrations(self) -> list[Calibration]:
        """Return each test fold's calibration. Without validation folds, that comes from the other folds' rows."""
        return [
            calibrated(fitted, trial.fit, self.validated or [other.without(part.rows) for other in self.tested])
            for trial, fitted, part in zip(self.trials, self.models, self.tested, strict=True)
        ]

    def scores(self) -> np.ndarray:
        return np.concatenate([own(part.raw) for own, part in zip(self.calibrations, self.tested, strict=True)])

    @property
    def threshold_rows(self) -> int:
        """Return how many validated rows set the threshold by themselves. Too few positives cannot, which gives 0."""
        return sum(len(part.raw) for part in self.validated if (part.outcomes > 0).sum() >= _ENOUGH_FOR_A_THRESHOLD)

    def scores_for(self, policy: Policy, final: Calibration) -> np.ndarray:
        """Return the test rows' scores for decisions, such that no row had a say in how it is decided.

        A threshold from the validation folds is on the `final` scale. Where the test rows had to help set it, each
        part of them gets the threshold that the other rows give: its scores are shifted to put that at the policy's.
        """
        if policy.settings.decisions.has_costs:
            return self.scores()
        test, every = OutOfFold.joined(self.tested), OutOfFold.joined([*self.validated, *self.tested])
        parts = np.repeat(np.arange(len(self.tested)), [len(part.rows) for part in self.tested])
        parts = self.bench.prepared.groups[test.rows] % FOLDS if self.validated else parts
        scores = final(test.raw)
        for part in () if self.threshold_rows else np.unique(parts):
            others = every.without(test.rows[parts == part])
            curve = Curve.of(1.0 * (others.outcomes > 0), final(others.raw), others.weights)
            thresholds = np.array([policy.threshold, Policy.of(policy.settings, policy.task, curve, 0).threshold])
            if thresholds[0] != thresholds[1] and np.isfinite(thresholds).all():
                shift = float(np.subtract(*final.margins(thresholds)))
                scores[parts == part] = replace(final, intercept=final.intercept + shift)(test.raw[parts == part])
        return scores

    def curve(self) -> Curve | None:
        """Return the validation folds' curve, from which a threshold is set without seeing the test set."""
        if not self.validated:
            return None
        part = self.validated[0]
        calibration = calibrated(self.models[0], self.trials[0].fit, [part])
        return Curve.of(1.0 * (part.outcomes > 0), calibration(part.raw), part.weights)
