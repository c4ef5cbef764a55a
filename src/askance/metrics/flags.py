"""How good some yes-or-no answers are."""

import numpy as np

from askance.metrics.binary import WeightedMetrics

FLAG_METRICS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "false_alarms": "False alarms",
}


def confusion(outcomes: np.ndarray, flags: np.ndarray, weights: np.ndarray) -> list[float]:
    """Return the weights of good rows allowed, false alarms, frauds missed and frauds caught."""
    return np.bincount(2 * (outcomes > 0) + flags, weights, 4).tolist()


def flag_metrics(outcomes: np.ndarray, flags: np.ndarray) -> WeightedMetrics:
    def metrics(weights: np.ndarray) -> list[float]:
        allowed, alarms, missed, caught = confusion(outcomes, flags, weights)
        wholes = allowed + alarms + missed + caught, caught + alarms, caught + missed, caught + (alarms + missed) / 2
        parts = allowed + caught, caught, caught, caught
        return [*(part / whole if whole else 0.0 for part, whole in zip(parts, wholes, strict=True)), alarms]

    return metrics
