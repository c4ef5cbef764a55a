"""Platt scaling of raw scores to probabilities or expected losses. The slope is positive, so the ranking stays."""

from dataclasses import dataclass, replace

import numpy as np

from askance.learners.protocol import Examples, link

_FLATTEST = 0.02
_PULL = 1.0  # Towards a slope of 1. Keeps a perfect separation of a few rows from giving certainty.


@dataclass(frozen=True)
class Calibration:
    slope: float
    intercept: float
    is_loss: bool = False

    @classmethod
    def fit(cls, raw: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, is_loss: bool = False) -> "Calibration":
        """Minimise by Newton's method the log loss, or the Poisson deviance, under which the totals agree."""
        if is_loss:  # Scaled to the evidence that the losses hold, which a few large ones make small.
            weights = weights * (outcomes * weights).sum() / ((outcomes * weights) ** 2).sum()
        centre = np.average(raw, weights=weights)
        x = raw - centre

        def cost(slope: float, level: float) -> float:
            losses = cls(slope, level, is_loss).losses(x, outcomes)
            return float((weights * losses).sum() + _PULL * (slope - 1) ** 2 / 2)

        slope, level = 1.0, float(link(np.average(outcomes, weights=weights), is_loss))
        current = cost(slope, level)
        for _ in range(50):
            predicted = cls(slope, level, is_loss)(x)
            error = weights * (predicted - outcomes)
            curvature = weights * predicted * (1 if is_loss else 1 - predicted) + 1e-12
            by_slope, by_level = (error * x).sum() + _PULL * (slope - 1), error.sum()
            xx, x1, ones = (curvature * x * x).sum() + _PULL, (curvature * x).sum(), curvature.sum()
            tilt = max(-(by_slope - by_level * x1 / ones) / (xx - x1 * x1 / ones), _FLATTEST - slope)
            shift = -(by_level + x1 * tilt) / ones
            while (trial := cost(slope + tilt, level + shift)) > current and abs(tilt) + abs(shift) > 1e-9:
                tilt, shift = tilt / 2, shift / 2
            slope, level, current = slope + tilt, level + shift, trial
            if abs(tilt) + abs(shift) < 1e-4:
                break
        return cls(float(slope), float(level - slope * centre), is_loss)

    def matching(self, raw: np.ndarray, examples: Examples) -> "Calibration":
        """Keep the slope, and move the level until these rows' expected losses add up to their observed ones."""
        ratio = (examples.outcomes * examples.weights).sum() / (self(raw) * examples.weights).sum()
        return replace(self, intercept=self.intercept + float(np.log(ratio)))

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        margin = np.minimum(np.maximum(self.slope * raw + self.intercept, -200), 200)  # np.clip is slow on one row.
        return np.exp(margin) if self.is_loss else 1 / (1 + np.exp(-margin))

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """Return the log-odds of some chances, or the logarithms of some expected losses."""
        return np.array([link(max(score, 1e-300), self.is_loss) for score in scores])

    def losses(self, raw: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        margin = self.slope * raw + self.intercept
        if self.is_loss:
            return self(raw) - outcomes * (1 + margin - np.log(np.maximum(outcomes, 1e-300)))
        return np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin))) - outcomes * margin


def calibrated_loss(raw: np.ndarray, checks: list[Examples]) -> float:
    """Return the mean loss after calibration, which a shift in the base rate does not disturb."""
    outcomes = np.concatenate([each.winsorised for each in checks])
    weights = np.concatenate([each.weights for each in checks])
    losses = Calibration.fit(raw, outcomes, weights, checks[0].is_loss).losses(raw, outcomes)
    return float(np.average(losses, weights=weights))
