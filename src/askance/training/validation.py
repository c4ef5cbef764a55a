"""One learner on one set of features: tuned on the inner folds, then judged on rows that no choice has seen."""

from dataclasses import dataclass

import numpy as np

from askance.learners.calibration import Calibration
from askance.learners.protocol import Examples, Fitted, Learner, Trial, Tuning, checked
from askance.metrics.binary import Curve
from askance.spec.feature import Feature
from askance.training.workbench import Workbench


@dataclass(frozen=True)
class OutOfFold:
    """Raw scores of rows that the model behind them was not fitted on."""

    raw: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray
    rows: np.ndarray

    @classmethod
    def joined(cls, parts: list["OutOfFold"]) -> "OutOfFold":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def without(self, rows: np.ndarray) -> "OutOfFold":
        kept = ~np.isin(self.rows, rows)
        return OutOfFold(*(part[kept] for part in vars(self).values()))


def calibrated(fitted: Fitted, examples: Examples, others: list[OutOfFold]) -> Calibration:
    """The slope comes from out-of-sample scores. For losses, the level makes the fitted rows' totals agree."""
    held = OutOfFold.joined(others)
    calibration = Calibration.fit(held.raw, held.outcomes, held.weights, examples.is_loss)
    return calibration.matching(fitted.raw(examples.matrix), examples) if examples.is_loss else calibration


@dataclass(frozen=True)
class Validation:
    bench: Workbench
    tuning: Tuning
    inner: list[OutOfFold]  # Empty where the split has no inner folds.
    trials: list[Trial]  # The outer folds.

    @classmethod
    def tuned(cls, bench: Workbench, features: list[Feature], learner: Learner) -> "Validation":
        trials = [bench.trial(stage, features) for stage in bench.tuning]
        tuning, rows = learner.tune(trials), [stage.check.rows for stage in bench.tuning]
        inner = [OutOfFold(tuning.raw, *checked(trials), np.concatenate(rows))] if trials else []
        del trials
        return cls(bench, tuning, inner, [bench.trial(stage, features) for stage in bench.reporting])

    def outer(self, models: list[Fitted]) -> list[OutOfFold]:
        """`models` are the tuned learner's fits on the `trials`."""
        return [
            OutOfFold(fitted.raw(trial.check.matrix), *checked([trial]), stage.check.rows)
            for fitted, trial, stage in zip(models, self.trials, self.bench.reporting, strict=True)
        ]

    def scores(self, models: list[Fitted], outer: list[OutOfFold]) -> np.ndarray:
        """Without inner folds, each fold is calibrated on the others' rows."""
        return np.concatenate(
            [
                calibrated(fitted, trial.fit, self.inner or [other.without(held.rows) for other in outer])(held.raw)
                for trial, fitted, held in zip(self.trials, models, outer, strict=True)
            ]
        )

    def unseen_curve(self, models: list[Fitted]) -> Curve | None:
        """For a threshold that has not seen the reported rows."""
        if not self.inner:
            return None
        held = self.inner[0]
        return Curve.of(
            1.0 * (held.outcomes > 0), calibrated(models[0], self.trials[0].fit, [held])(held.raw), held.weights
        )
