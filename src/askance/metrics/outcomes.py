"""How many frauds some rows hold, where not every outcome is known."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from askance.expressions.table import Table
from askance.metrics.rates import share_of
from askance.metrics.results import Estimate


class Frauds(NamedTuple):
    """Those found are among the `settled` outcomes, both weighted. The bounds take the rest to either extreme."""

    found: float
    settled: float
    low: float
    high: float


@dataclass(frozen=True)
class Cases:
    """These are all the rows that a policy decides on, whether their outcome is known or not."""

    table: Table  # The score, and what the policy reads.
    outcomes: np.ndarray  # NaN where unknown.
    counts: np.ndarray  # How many rows each one stands for.
    weights: np.ndarray  # 1, unless it was a block with a chance of being let through: then 0, or 1 over that chance.
    amounts: np.ndarray | None
    groups: np.ndarray | None = None  # Rows that are not independent of each other have one number.

    @cached_property
    def is_fraud(self) -> np.ndarray:
        return self.outcomes > 0

    @cached_property
    def known(self) -> np.ndarray:
        """Return how many outcomes each row's stands for, which is none if it is unknown."""
        return self.counts * self.weights * ~np.isnan(self.outcomes)

    def take(self, rows: np.ndarray) -> "Cases":
        parts = self.outcomes, self.counts, self.weights, self.amounts, self.groups
        return Cases(self.table.take(rows), *(None if part is None else part[rows] for part in parts))  # type: ignore[arg-type]

    def share(self, hits: np.ndarray, among: np.ndarray, by_amount: bool = False) -> Estimate | None:
        """Return the share of hits among some of the rows whose outcome is known."""
        rows = np.flatnonzero(among & (self.known > 0))
        weights = self.known[rows] * (
            np.nan_to_num(self.amounts[rows]) if by_amount and self.amounts is not None else 1
        )
        return share_of(hits[rows], weights, None if self.groups is None else self.groups[rows])

    def frauds_in(self, rows: np.ndarray) -> Frauds:
        """The blocks that were let through give a 95% interval for all that had that chance."""
        found, settled = (float(self.known[each].sum()) for each in (rows & self.is_fraud, rows))
        plain, drawn = rows & (self.weights == 1), rows & (self.weights != 1)
        low = float(self.known[plain & self.is_fraud].sum())
        high = low + float(self.counts[plain & np.isnan(self.outcomes)].sum())
        share = share_of(self.is_fraud[drawn], self.known[drawn]) or {"value": 0, "low": 0, "high": 1}
        size = float(self.counts[drawn].sum())
        return Frauds(found, settled, low + size * share["low"], high + size * share["high"])
