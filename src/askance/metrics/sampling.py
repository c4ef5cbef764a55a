"""Weighted samples, from random draws that depend on what a row is and not on how the data was cut into files."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sample:
    rows: np.ndarray
    weights: np.ndarray  # How many rows each one stands for.


def sample_rows(
    rows: np.ndarray, outcomes: np.ndarray, draws: np.ndarray, frauds: int, good: int, counts: np.ndarray | None = None
) -> Sample:
    """Keep at most about so many labelled rows of each class, by the lowest draws, so that samples nest.

    `counts` say how many rows each already stands for.
    """
    rows = rows[~np.isnan(outcomes[rows])]
    is_fraud = outcomes[rows] > 0
    found = int(is_fraud.sum())
    rates = np.where(is_fraud, min(1, frauds / max(found, 1)), min(1, good / max(len(rows) - found, 1)))
    kept = draws[rows] < rates
    return Sample(rows[kept], (1 if counts is None else counts[rows[kept]]) / rates[kept])


def uniform_hash(numbers: np.ndarray, seed: int) -> np.ndarray:
    """Return a fixed number in [0, 1) for each integer (the SplitMix64 finaliser)."""
    x = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((x ^ (x >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


def row_draws(times: np.ndarray, seed: int) -> np.ndarray:
    """Return a draw for each time-ordered row, from its time and its place among the rows of that time."""
    rows = np.arange(len(times))
    first_of_time = np.maximum.accumulate(np.where(np.diff(times, prepend=times[:1]) != 0, rows, 0))
    return uniform_hash(times + (rows - first_of_time) * 0x2545F491, seed)
