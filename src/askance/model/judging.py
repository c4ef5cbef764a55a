"""The reported figures, from rows that no choice has seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.learners.calibration import Calibration
from askance.learners.protocol import Examples, Fitted, Trial
from askance.measures.loss_metrics import loss_curves, measure_losses
from askance.measures.metrics import measure


@dataclass(frozen=True)
class Held:
    """Raw scores of rows that the model behind them was not fitted on."""

    raw: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray
    rows: np.ndarray

    @classmethod
    def joined(cls, parts: list["Held"]) -> "Held":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def calibration(self, is_loss: bool) -> Calibration:
        return Calibration.fit(self.raw, self.outcomes, self.weights, is_loss)


def calibrated(fitted: Fitted, examples: Examples, others: list[Held]) -> Calibration:
    """The slope comes from out-of-sample scores. For losses, the level makes the fitted rows' totals agree."""
    calibration = Held.joined(others).calibration(examples.is_loss)
    return calibration.matching(fitted.raw(examples.matrix), examples) if examples.is_loss else calibration


def judge(
    trials: list[Trial], models: list[Fitted], outer: list[Held], inner: list[Held], groups: np.ndarray, seed: int
) -> tuple[dict[str, Any], np.ndarray]:
    """The figures, and the scores behind them. Without inner folds, each fold is calibrated on the others' rows."""
    scores = []
    for trial, fitted, held in zip(trials, models, outer, strict=True):
        apart = [~np.isin(other.rows, held.rows) for other in outer]
        others = [
            Held(*(part[kept] for part in vars(other).values())) for other, kept in zip(outer, apart, strict=True)
        ]
        scores.append(calibrated(fitted, trial.fit, inner or others)(held.raw))
    held, expected = Held.joined(outer), np.concatenate(scores)
    judged = held.outcomes, expected, held.raw, held.weights
    if trials[0].fit.is_loss:
        return {"figures": measure_losses(*judged, groups[held.rows], seed), **loss_curves(*judged)}, expected
    return {"figures": measure(*judged, groups[held.rows], seed)}, expected
