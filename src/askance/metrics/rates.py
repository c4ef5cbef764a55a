"""Intervals for shares, and for the ratio of two."""

import numpy as np

from askance.metrics.results import Estimate

_Z = 1.96


def share_of(hits: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None) -> Estimate | None:
    """Return a weighted share with Wilson's interval, which is wider where the rows of one group act alike."""
    if not (total := weights.sum()):
        return None
    value = float(weights[hits].sum() / total)
    size = total**2 / (weights**2).sum()
    if groups is not None and (variance := (np.bincount(groups, weights * (hits - value)) ** 2).sum()) > 1e-12:
        size = min(size, value * (1 - value) * total**2 / variance)
    middle = (value + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * np.sqrt(value * (1 - value) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return {
        "value": value,
        "low": float(np.clip(middle - half, 0, value)),
        "high": float(np.clip(middle + half, value, 1)),
    }


def mean_of(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> Estimate | None:
    """Return the weighted mean of some numbers from 0 up, with a normal interval over whole groups."""
    if not (total := weights.sum()):
        return None
    value = float(values @ weights / total)
    half = float(_Z * np.sqrt((np.bincount(groups, weights * (values - value)) ** 2).sum()) / total)
    return {"value": value, "low": max(value - half, 0), "high": value + half}


def ratio_of(top: Estimate | None, bottom: Estimate | None) -> Estimate | None:
    """Return the ratio of two independent estimates, by the method of variance estimates recovery.

    There is none where the second may be 0.
    """
    if not top or not bottom or bottom["low"] <= 0:
        return None
    first, second = top["value"], bottom["value"]

    def limit(upper: float, lower: float, sign: int) -> float:
        own, other = upper * (2 * first - upper), lower * (2 * second - lower)
        root = np.sqrt(max((first * second) ** 2 - own * other, 0))
        return float((first * second + root) / other if sign > 0 else own / (first * second + root) if first else 0)

    low, high = limit(top["low"], bottom["high"], -1), limit(top["high"], bottom["low"], 1)
    return {"value": first / second, "low": low, "high": high}
