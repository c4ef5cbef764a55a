"""The numbers behind the charts of performance. Their size does not grow with the data."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.basics.columns import codes_of
from askance.basics.durations import DAY
from askance.expressions.table import Table
from askance.metrics.binary import Curve, rounded_up
from askance.metrics.groups import own_groups, within_capacity
from askance.metrics.results import Charts, Quality
from askance.schema.times import describe_time
from askance.spec import Schema

_POINTS = 150
_PERIODS = 10


@dataclass(frozen=True)
class Scored:
    table: Table  # The score, and what the policy reads.
    outcomes: np.ndarray  # 1 or 0, or a loss per unit of exposure.
    weights: np.ndarray  # With the exposure.
    counts: np.ndarray  # How many rows each one stands for.
    amounts: np.ndarray | None
    times: np.ndarray | None
    keys: np.ndarray | None  # Codes of the first key.
    is_new_key: np.ndarray | None
    rounds: int = 1  # How often repeated folds hold each row. The counts are divided by it.

    @property
    def scores(self) -> np.ndarray:
        return self.table.numbers("score")

    @property
    def is_fraud(self) -> np.ndarray:
        return self.outcomes > 0


def first_keys(table: Table, schema: Schema, rows: np.ndarray, known: np.ndarray) -> tuple[Any, Any]:
    """Return the rows' groups by the first key and whether the `known` rows lack each, or None without a key."""
    if not (schema.row_time and schema.keys):
        return None, None
    codes = codes_of([table[part] for part in schema.key_columns()[0]])
    return own_groups(codes[rows]), ~np.isin(codes[rows], codes[known], kind="table")


def curves(scored: Scored, schema: Schema, threshold: float, savings: np.ndarray | None) -> Charts:
    """`savings` is the money that flagging each row would save, if that is known."""
    charts: Charts = {
        "thresholds": _thresholds(scored, threshold, savings),
        "calibration": calibration_bins(scored.scores, scored.outcomes, scored.weights),
    }
    if scored.times is not None:
        charts["over_time"] = [{"from": name, **_quality(scored, rows)} for name, rows in periods(scored.times, schema)]
    if scored.is_new_key is not None:
        sides = {"new": scored.is_new_key, "known": ~scored.is_new_key}
        charts["by_key"] = {name: _quality(scored, np.flatnonzero(rows)) for name, rows in sides.items()}
    if scored.times is not None and scored.keys is not None and schema.time_unit != "ticks":
        charts["top_keys"] = _top_keys(scored, scored.times, scored.keys)
    return charts


def periods(times: np.ndarray, schema: Schema, count: int = _PERIODS) -> list[tuple[str, np.ndarray]]:
    """Cut time into equal spans, each with its start and its rows. A few absurd times do not stretch them."""
    low, high = np.quantile(times, [0.001, 0.999], method="nearest")
    length = (int(high) - int(low)) // count + 1
    numbers = np.clip((times - low) // length, 0, count - 1)
    names = [describe_time(int(low) + number * length, schema) for number in range(count)]
    names = [re.sub(r" \d\d:\d\d$", "", name) if length >= DAY else name for name in names]
    return [(name, np.flatnonzero(numbers == number)) for number, name in enumerate(names)]


def _thresholds(scored: Scored, threshold: float, savings: np.ndarray | None) -> dict[str, list[float]]:
    """Accumulate from the highest score down the rows flagged, the frauds among them, and the money saved."""
    negated, levels = np.unique(-scored.scores, return_inverse=True)
    parts = {"alerts": np.ones(len(levels)), "frauds": scored.is_fraud * 1.0}
    if savings is not None:
        parts["saved"] = savings
    totals = {name: np.bincount(levels, scored.counts * part).cumsum() for name, part in parts.items()}
    by_volume = np.searchsorted(totals["alerts"], np.geomspace(1, totals["alerts"][-1], _POINTS))
    by_recall = np.searchsorted(totals["frauds"], np.linspace(0, totals["frauds"][-1], _POINTS))
    wanted = -negated[np.clip([*by_volume, *by_recall], 0, len(negated) - 1)]
    plain = sorted({*map(_rounded_down, wanted.tolist()), *filter(np.isfinite, [threshold])}, reverse=True)
    steps = np.searchsorted(negated, -np.array(plain), "right")  # Each point is exact for its threshold as written.
    return {"score": plain, **{name: np.r_[0, total][steps].round(2).tolist() for name, total in totals.items()}}


def _rounded_down(score: float) -> float:
    """Keep three digits, and more of a chance that is close to 1."""
    digits = 3 + (int(-np.log10(1 - score)) if 0 < score < 1 else 0)
    return -rounded_up(-score, min(digits, 8))


def calibration_bins(scores: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> list[dict[str, float]]:
    """Use bins that each expect about as many frauds, since most rows score near zero."""
    order = np.argsort(scores, kind="stable")
    expected = np.cumsum((scores * weights)[order])
    count = int(np.clip((outcomes > 0).sum() // 15, 3, 10))
    bins = np.split(order, np.unique(np.searchsorted(expected, np.linspace(0, expected[-1], count + 1)[1:-1])))
    parts = {"predicted": scores, "observed": outcomes}
    return [
        {name: float(np.average(part[rows], weights=weights[rows])) for name, part in parts.items()}
        for rows in filter(len, bins)
    ]


def _quality(scored: Scored, rows: np.ndarray) -> Quality:
    """Rows of one class get no metrics."""
    is_fraud, counts = scored.is_fraud[rows], scored.counts[rows]
    precision = auc = None
    if is_fraud.any() and not is_fraud.all():
        curve = Curve.of(is_fraud * 1.0, scored.scores[rows], counts)
        precision, auc = curve.average_precision(), curve.roc_auc()
    frauds = float(counts[is_fraud].sum())
    return Quality(rows=float(counts.sum()), frauds=frauds, average_precision=precision, roc_auc=auc)


def _top_keys(scored: Scored, times: np.ndarray, keys: np.ndarray) -> list[dict[str, float]]:
    """Each day, analysts check the k keys with the highest scores. How many of those had a fraud that day?"""
    days = times // DAY - times.min() // DAY
    pairs, pair_of = np.unique(days * (int(keys.max()) + 1) + keys, return_inverse=True)
    order = np.argsort(scored.scores, kind="stable")
    best = np.zeros(len(pairs), np.int64)
    np.maximum.at(best, pair_of[order], np.arange(len(order)))
    leaders = order[best]
    had_fraud = np.bincount(pair_of, scored.is_fraud) > 0
    result = []
    for size in (5, 10, 20, 50, 100, 200):
        is_checked = within_capacity(
            scored.scores[leaders], days[leaders], scored.counts[leaders] * scored.rounds, size
        )
        counts = scored.counts[leaders] * is_checked
        if counts.any():
            result.append({"k": size, "precision": float(np.average(had_fraud, weights=counts))})
    return result


def decile_edges(values: np.ndarray) -> np.ndarray:
    """Return the upper ends of about ten equally filled bins. Blanks sort past the last."""
    filled = np.sort(values[~np.isnan(values)])
    return np.unique(np.r_[filled[len(filled) // 10 :: len(filled) // 10 + 1], filled[-1:]])
