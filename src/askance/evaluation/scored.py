"""Labelled rows with their scores, as training's validation and `evaluate` both have them."""

from dataclasses import dataclass

import numpy as np

from askance.expressions.table import Table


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

    @property
    def scores(self) -> np.ndarray:
        return self.table.numbers("score")

    @property
    def is_fraud(self) -> np.ndarray:
        return self.outcomes > 0
