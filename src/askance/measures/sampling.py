"""Weighted samples: all of a rare class and a share of a common one."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sample:
    rows: np.ndarray
    weights: np.ndarray  # How many rows each one stands for.


def sample_rows(
    rows: np.ndarray, outcomes: np.ndarray, draws: np.ndarray, frauds: int, good: int, counts: np.ndarray | None = None
) -> Sample:
    """About so many labelled rows of each class at most, by the lowest draws, so that samples nest.

    `counts` say how many rows each already stands for.
    """
    rows = rows[~np.isnan(outcomes[rows])]
    is_fraud = outcomes[rows] > 0
    found = int(is_fraud.sum())
    rates = np.where(is_fraud, min(1, frauds / max(found, 1)), min(1, good / max(len(rows) - found, 1)))
    kept = draws[rows] < rates
    return Sample(rows[kept], (1 if counts is None else counts[rows[kept]]) / rates[kept])
