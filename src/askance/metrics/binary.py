"""How good some probabilities and some yes-or-no answers are, with bootstrap intervals."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from typing import NamedTuple, Self

import numpy as np

from askance.basics.kernels import in_parallel
from askance.metrics.results import Estimates, Measured

METRICS = {
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "recall_at_1pct_fpr": "Recall at 1% false positives",
    "log_loss": "Log loss",
    "brier": "Brier score",
}
FLAG_METRICS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "false_alarms": "False alarms",
}
_RESAMPLES = 200

WeightedMetrics = Callable[[np.ndarray], list[float]]  # The metrics under some weights of the rows.


class Predictions(NamedTuple):
    outcomes: np.ndarray
    scores: np.ndarray
    ranking: np.ndarray  # It differs from the scores only where folds were calibrated apart.
    weights: np.ndarray


@dataclass(frozen=True)
class Curve:
    """A curve holds the weight of frauds and of good rows at or above each distinct score, from the highest down."""

    thresholds: np.ndarray
    frauds: np.ndarray
    good: np.ndarray
    is_rounded: bool = False  # Whether its thresholds have few digits. Those of models before format 4 have all.

    @classmethod
    def of(cls, outcomes: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Curve":
        negated, levels = np.unique(-scores, return_inverse=True)
        return cls.of_levels(-negated, levels, outcomes, weights)

    @classmethod
    def of_levels(cls, thresholds: np.ndarray, levels: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> Self:
        frauds, good = (np.bincount(levels, weights * share).cumsum() for share in (outcomes, 1 - outcomes))
        return cls(thresholds, frauds, good)

    def best(self, aim: str) -> np.ndarray:
        """Return the step with the best "f1" or "accuracy", or none if flagging nothing is the most accurate."""
        if aim == "accuracy":
            gains = self.frauds - self.good
            return np.flatnonzero(gains >= max(gains.max(), 1e-9))[:1]
        return np.argmax(self.frauds / (self.frauds + self.good + self.frauds[-1]), keepdims=True)

    def threshold(self, steps: np.ndarray) -> float:
        """Return a score just below the last of these steps. Without any, nothing is flagged."""
        if not len(steps):
            return np.inf
        exact, flagged = float(self.thresholds[steps[-1] : steps[-1] + 2].mean()), self.frauds + self.good
        for digits in range(3, 17) if self.is_rounded else ():  # It may flag a hundredth fewer, and never more.
            for rounded in (float(f"{exact:.{digits}g}"), rounded_up(exact, digits)):
                step = np.searchsorted(-self.thresholds, -rounded, "right") - 1
                if 0 <= step <= steps[-1] and flagged[step] >= 0.99 * flagged[steps[-1]] and rounded != 1:
                    return rounded
        return exact

    def roc_auc(self) -> float:
        return float(np.trapezoid(np.r_[0, self.frauds], np.r_[0, self.good]) / (self.frauds[-1] * self.good[-1]))

    def average_precision(self) -> float:
        precision = self.frauds / np.maximum(self.frauds + self.good, 1e-300)
        return float((np.diff(self.frauds, prepend=0) * precision).sum() / self.frauds[-1])

    def recall_at(self, false_positive_rate: float) -> float:
        allowed = self.good <= false_positive_rate * self.good[-1] * (1 + 1e-12)
        return float(self.frauds[allowed].max(initial=0) / self.frauds[-1])


def rounded_up(score: float, digits: int) -> float:
    return float(Context(digits, ROUND_CEILING).create_decimal(repr(score)))


def binary_metrics(outcomes: np.ndarray, probabilities: np.ndarray, ranking: np.ndarray) -> WeightedMetrics:
    """`ranking` orders the rows. It differs from `probabilities` only where folds were calibrated apart."""
    outcomes = outcomes.astype(np.float64)
    negated, levels = np.unique(-ranking, return_inverse=True)
    log_losses = -np.log(np.maximum(np.where(outcomes == 1, probabilities, 1 - probabilities), 1e-15))
    losses = log_losses, (probabilities - outcomes) ** 2
    # Neighbouring scores without a fraud are one step of every curve, which makes resampling cheap.
    has_fraud = np.bincount(levels, outcomes) > 0
    steps = np.r_[0, np.cumsum(has_fraud[1:] | has_fraud[:-1])][levels]

    def metrics(weights: np.ndarray) -> list[float]:
        curve = Curve.of_levels(negated, steps, outcomes, weights)
        total = curve.frauds[-1] + curve.good[-1]
        if not curve.frauds[-1] or not curve.good[-1]:
            return [np.nan] * len(METRICS)
        of_order = [curve.roc_auc(), curve.average_precision(), curve.recall_at(0.01)]
        return [*of_order, *(float(np.einsum("i,i", loss, weights) / total) for loss in losses)]

    return metrics


def measure(scored: Predictions, groups: np.ndarray, seed: int) -> Measured:
    outcomes, scores, ranking, weights = scored
    metrics = binary_metrics(outcomes, scores, ranking)
    rate = float(np.average(outcomes, weights=weights))
    chance = [0.5, rate, 0.01, float(-rate * np.log(rate) - (1 - rate) * np.log(1 - rate)), rate * (1 - rate)]
    return {"figures": with_intervals(dict(zip(METRICS, chance, strict=True)), metrics, weights, groups, seed)}


def with_intervals(
    chance: dict[str, float], metrics: WeightedMetrics, weights: np.ndarray, groups: np.ndarray, seed: int
) -> Estimates:
    """Return each metric with a 95% interval, beside what a constant guess gets."""
    found = intervals(chance, bootstrap(metrics, weights, groups, seed))
    return {name: {**estimate, "chance": float(chance[name])} for name, estimate in found.items()}


def bootstrap(metrics: WeightedMetrics, weights: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Return the metrics of the rows, then of each resample. One seed gives the same resamples, which pairs them.

    Whole `groups` are resampled, since one stolen card's frauds are not independent evidence.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    size = int(groups.max()) + 1

    def sample(number: int) -> list[float]:
        draw = np.bincount(np.random.default_rng([seed, number]).integers(0, size, size), minlength=size)
        return metrics(weights * draw[groups])

    return np.array([metrics(weights), *in_parallel(sample, range(_RESAMPLES), len(weights))])


def intervals(names: Iterable[str], samples: np.ndarray) -> Estimates:
    lows, highs = np.nanquantile(samples[1:], [0.025, 0.975], axis=0)
    return {
        name: {"value": float(value), "low": float(min(low, value)), "high": float(max(high, value))}
        for name, value, low, high in zip(names, samples[0], lows, highs, strict=True)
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
