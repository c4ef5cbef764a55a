"""Scores to decisions."""

from dataclasses import dataclass

import numpy as np

from askance.measures.metrics import Curve


@dataclass(frozen=True)
class Policy:
    """Nothing is blocked; scores from the threshold up go to review."""

    review_from: float

    @classmethod
    def best_f1(cls, curve: Curve) -> "Policy":
        best = int(np.argmax(curve.frauds / (curve.frauds + curve.good + curve.frauds[-1])))
        return cls(float(curve.thresholds[best : best + 2].mean()))

    def flags(self, scores: np.ndarray) -> np.ndarray:
        return scores >= self.review_from
