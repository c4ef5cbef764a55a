"""How good some expected losses are. `rates` are losses per unit of exposure, and `weights` include the exposure."""

import numpy as np

from askance.metrics.binary import Predictions, WeightedMetrics, with_intervals
from askance.metrics.results import Measured

LOSS_METRICS = {
    "gini": "Normalised Gini",
    "deviance": "Tweedie deviance",
    "total_ratio": "Predicted over observed total",
}


def tweedie_deviances(rates: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return each row's Tweedie deviance, with power 1.5."""
    return 4 * (np.sqrt(rates) - np.sqrt(expected)) ** 2 / np.sqrt(expected)


def _levels(scores: np.ndarray) -> np.ndarray:
    return np.unique(-scores, return_inverse=True)[1]


def _lorenz(levels: np.ndarray, rates: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cumulative shares of exposure and of losses, from the highest score down. Ties are one step."""
    exposure, losses = (np.r_[0, np.bincount(levels, part).cumsum()] for part in (weights, weights * rates))
    return exposure / exposure[-1], losses / losses[-1]


def loss_metrics(rates: np.ndarray, expected: np.ndarray, ranking: np.ndarray) -> WeightedMetrics:
    ours, perfect = _levels(ranking), _levels(rates)
    deviances = tweedie_deviances(rates, expected)

    def metrics(weights: np.ndarray) -> list[float]:
        observed = (rates * weights).sum()
        if not observed:
            return [np.nan] * len(LOSS_METRICS)
        area, best = (np.trapezoid(*_lorenz(levels, rates, weights)[::-1]) - 0.5 for levels in (ours, perfect))
        gini = area / best if best > 0 else np.nan
        return [gini, (deviances * weights).sum() / weights.sum(), (expected * weights).sum() / observed]

    return metrics


def measure_losses(scored: Predictions, groups: np.ndarray, seed: int) -> Measured:
    rates, expected, ranking, weights = scored
    metrics = loss_metrics(rates, expected, ranking)
    flat = np.average(tweedie_deviances(rates, np.average(rates, weights=weights)), weights=weights)
    figures = with_intervals(dict(zip(LOSS_METRICS, [0, flat, 1], strict=True)), metrics, weights, groups, seed)
    lorenz, deciles = loss_curves(scored)
    return {"figures": figures, "lorenz": lorenz, "deciles": deciles}


def loss_curves(scored: Predictions) -> tuple[list[float], list[dict[str, float]]]:
    """Return the Lorenz curve at each hundredth of exposure, and each tenth's rates, highest scores first."""
    rates, expected, ranking, weights = scored
    levels = _levels(ranking)
    exposure, losses = _lorenz(levels, rates, weights)
    predicted = _lorenz(levels, expected, weights)[1]
    tenths = np.linspace(0, 1, 11)
    lift, predicted_lift = (np.diff(np.interp(tenths, exposure, shares)) * 10 for shares in (losses, predicted))
    observed_mean, predicted_mean = (np.average(part, weights=weights) for part in (rates, expected))
    deciles = [
        {"lift": float(own), "observed": float(own * observed_mean), "predicted": float(other * predicted_mean)}
        for own, other in zip(lift, predicted_lift, strict=True)
    ]
    return np.interp(np.linspace(0, 1, 101), exposure, losses).tolist(), deciles
