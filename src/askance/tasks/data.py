"""The rows that a model learns from, and the outcomes that it is judged on."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from askance.basics.errors import Finding
from askance.events.entities import Activity
from askance.events.labels.log import LabelLog
from askance.events.labels.losses import outcomes_of
from askance.expressions.table import Table
from askance.sources.table import Coverage
from askance.spec.spec import Spec


@dataclass
class TrainingData:
    spec: Spec
    table: Table
    ids: pl.Series | None  # Canonical text.
    times: np.ndarray  # All zero without a time column.
    arrival: np.ndarray  # Each row's place in the input.
    outcomes: np.ndarray  # 1 or 0 for rows to learn from, NaN for those that are only history.
    labels: LabelLog
    findings: list[Finding]
    losses: np.ndarray | None = None
    exposure: np.ndarray | None = None
    activity: Activity | None = None  # Where the rows are entities.
    event_ids: pl.Series | None = None
    coverage: list[Coverage] = field(default_factory=list)
    counts: np.ndarray | None = None  # Where the rows are a cluster's sample, how many each stands for.

    def counts_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.counts is None else self.counts[rows]

    def reorder(self, rows: np.ndarray) -> None:
        """Keep these rows, in this order. Columns move one at a time, to spare memory."""
        if len(rows) == self.table.rows and (rows == np.arange(len(rows))).all():
            return
        new_numbers = np.full(self.table.rows, -1)
        new_numbers[rows] = np.arange(len(rows))
        columns = self.table.columns
        for name in columns:
            columns[name] = columns[name][rows]
        self.table = Table(columns, len(rows), self.table.derived, self.table.timezone)
        self.ids = None if self.ids is None else self.ids.gather(rows)
        self.times, self.arrival, self.outcomes = self.times[rows], self.arrival[rows], self.outcomes[rows]
        self.labels = self.labels.renumbered(new_numbers)
        if self.losses is not None and self.exposure is not None:
            self.losses, self.exposure = self.losses[rows], self.exposure[rows]


@dataclass(frozen=True)
class Truth:
    outcomes: np.ndarray  # 1, 0, or NaN for a row that cannot be judged.
    rates: np.ndarray  # The same, or losses per unit of exposure.
    exposure: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, exposure: np.ndarray) -> "Truth":
        rates = values / np.where(exposure > 0, exposure, np.nan)
        return cls(outcomes_of(rates), rates, exposure)
