"""The rows that a model learns from, and the outcomes that it is judged on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from askance.basics.columns import in_new_order
from askance.basics.errors import Finding
from askance.events.entities import Activity, Roster
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.labels.tables import LabelCount
from askance.events.log import Events
from askance.events.strays import ALWAYS, Span
from askance.expressions.table import Table
from askance.sources.table import Coverage
from askance.spec import Schema


@dataclass(frozen=True)
class TrainingData:
    """Training data has one row for each event, in time order, or one for each entity."""

    schema: Schema
    table: Table
    ids: pl.Series | None  # Canonical text.
    times: np.ndarray  # All zero where the rows have no time.
    arrival: np.ndarray  # Each row's place in the input.
    outcomes: np.ndarray  # 1 or 0 for rows to learn from, NaN for those that are only history.
    findings: list[Finding]
    coverage: list[Coverage]
    labels: LabelLog = NO_LABELS
    losses: np.ndarray | None = None
    exposure: np.ndarray | None = None
    activity: Activity | None = None  # Where the rows are entities.
    counts: np.ndarray | None = None  # Where the rows are a cluster's sample, how many each stands for.
    label_counts: Sequence[LabelCount] = ()
    weights: np.ndarray | None = None  # Where some blocks were let through, how many outcomes each row's stands for.
    importance: np.ndarray | None = None  # The user's weights.
    span: Span = ALWAYS  # Events outside it have stray times, and were left out.

    @cached_property
    def events(self) -> Events:
        """Return the event log behind the rows."""
        return self.activity or Events(self.table, self.times, self.labels, self.schema.delay or 0, self.ids)

    def counts_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.counts is None else self.counts[rows]

    def reordered(self, rows: np.ndarray) -> "TrainingData":
        """Return these rows in this order. Columns move one at a time to spare memory, which uses this object up."""
        if len(rows) == self.table.rows and (rows == np.arange(len(rows))).all():
            return self
        new_numbers = np.full(self.table.rows, -1)
        new_numbers[rows] = np.arange(len(rows))
        columns = {name: in_new_order(self.table.columns.pop(name), rows) for name in list(self.table.columns)}
        table = Table(columns, len(rows), self.table.derived, self.table.timezone)
        names = "ids", "times", "arrival", "outcomes", "losses", "exposure", "weights", "importance"
        parts = {name: getattr(self, name) for name in names}
        moved = {name: part[rows] for name, part in parts.items() if part is not None}
        return replace(self, table=table, labels=self.labels.renumbered(new_numbers), **moved)


@dataclass(frozen=True)
class Selection:
    """A selection holds the rows to score, one for each answer, and the log that their features may read."""

    ids: dict[str, pl.Series]  # As the user spelled them.
    own: Events  # The rows' own columns and times.
    log: Events
    places: np.ndarray  # Each row's place in the log or, for entities, in its roster.
    roster: Roster | None = None  # Every entity that is now known.
    label_counts: Sequence[LabelCount] = ()  # Of the labels that came with the rows.
