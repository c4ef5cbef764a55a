"""Random draws that depend on what a row is, and not on how the data was cut into files."""

import numpy as np


def uniform_hash(numbers: np.ndarray, seed: int) -> np.ndarray:
    """A fixed number in [0, 1) for each integer (the SplitMix64 finaliser)."""
    x = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((x ^ (x >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


def row_draws(times: np.ndarray, seed: int) -> np.ndarray:
    """A draw for each of some time-ordered rows, from its time and its place among the rows of that time."""
    rows = np.arange(len(times))
    first_of_time = np.maximum.accumulate(np.where(np.diff(times, prepend=times[:1]) != 0, rows, 0))
    return uniform_hash(times + (rows - first_of_time) * 0x2545F491, seed)
