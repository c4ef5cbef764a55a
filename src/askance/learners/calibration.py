"""Raw scores to probabilities, by a line on the log-odds scale. Its slope is positive, so the ranking stays."""

from dataclasses import dataclass

import numpy as np

_FLATTEST = 0.02
_PULL = 1.0  # Towards a slope of 1. Keeps a perfect separation of a few rows from giving certainty.


@dataclass(frozen=True)
class Calibration:
    slope: float
    intercept: float

    @classmethod
    def fit(cls, raw: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> "Calibration":
        """Newton's method on the weighted log loss, halving any step that overshoots."""
        centre, rate = np.average(raw, weights=weights), np.average(outcomes, weights=weights)
        x = raw - centre

        def cost(slope: float, level: float) -> float:
            return float((weights * _losses(slope * x + level, outcomes)).sum() + _PULL * (slope - 1) ** 2 / 2)

        slope, level = 1.0, float(np.log(rate / (1 - rate)))
        current = cost(slope, level)
        for _ in range(50):
            predicted = _sigmoid(slope * x + level)
            error, curvature = weights * (predicted - outcomes), weights * predicted * (1 - predicted) + 1e-12
            by_slope, by_level = (error * x).sum() + _PULL * (slope - 1), error.sum()
            xx, x1, ones = (curvature * x * x).sum() + _PULL, (curvature * x).sum(), curvature.sum()
            tilt = max(-(by_slope - by_level * x1 / ones) / (xx - x1 * x1 / ones), _FLATTEST - slope)
            shift = -(by_level + x1 * tilt) / ones
            while (trial := cost(slope + tilt, level + shift)) > current and abs(tilt) + abs(shift) > 1e-9:
                tilt, shift = tilt / 2, shift / 2
            slope, level, current = slope + tilt, level + shift, trial
            if abs(tilt) + abs(shift) < 1e-4:
                break
        return cls(float(slope), float(level - slope * centre))

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return _sigmoid(self.slope * raw + self.intercept)

    def losses(self, raw: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        return _losses(self.slope * raw + self.intercept, outcomes)


def calibrated_loss(raw: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> float:
    """The mean loss after calibration, which a shift in the base rate does not disturb."""
    return float(np.average(Calibration.fit(raw, outcomes, weights).losses(raw, outcomes), weights=weights))


def _sigmoid(margin: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(margin, -700)))


def _losses(margin: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin))) - outcomes * margin
