"""The columns in which a service's export says what it decided. They are never inputs, and two of them weigh rows."""

from typing import NamedTuple

import numpy as np

from askance.basics.errors import AskanceError
from askance.basics.numbers import read_numbers
from askance.sources.table import RawTable

WEIGHT, IMMATURE = "askance_weight", "askance_immature"


class Weighing(NamedTuple):
    """A block that was let through stands for all that had the same chance, and so those have the weight 0."""

    weights: np.ndarray | None  # None where all are 1.
    is_unfit: np.ndarray  # Whether a row's outcome must not be counted, though it may have a label.


def weighing_in(raw: RawTable) -> Weighing:
    def numbers(name: str, blank: float) -> np.ndarray:
        if name not in raw.columns:
            return np.full(raw.rows, blank)
        read = read_numbers(raw.columns[name])
        if len(odd := np.r_[read.strays, np.flatnonzero(read.values < 0)]):
            raise AskanceError(f"{raw.where(int(odd[0]), name)}: '{name}' is not a number from 0 up. Export it again.")
        return np.nan_to_num(read.values, nan=blank)

    weights = numbers(WEIGHT, 1.0)
    return Weighing(None if (weights == 1).all() else weights, (weights == 0) | (numbers(IMMATURE, 0.0) > 0))
