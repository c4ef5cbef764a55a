"""Typed events in order of arrival."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from askance.basics.columns import time_order
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.expressions.table import Table
from askance.spec import Schema


@dataclass(frozen=True)
class Events:
    table: Table
    times: np.ndarray  # All zero without a time column.
    labels: LabelLog = NO_LABELS
    label_delay: int = 0
    ids: pl.Series | None = None  # Canonical text.
    cache: dict = field(default_factory=dict, init=False, repr=False)  # For what feature kinds derive from the log.

    @classmethod
    def of(cls, table: Table, schema: Schema, labels: LabelLog = NO_LABELS) -> "Events":
        times = np.asarray(table[schema.time]) if schema.time in table.columns else np.zeros(table.rows, np.int64)
        return cls(table, times, labels, schema.delay or 0)

    @cached_property
    def order(self) -> np.ndarray:
        return time_order(self.times)

    def about(self, rows: np.ndarray, keys: Sequence[str]) -> "Events":
        """Return at least the events that bear on these rows through these keys, with the rows at the same places."""
        return self

    def take(self, rows: np.ndarray, names: Iterable[str]) -> "Events":
        """Return some columns of these rows, which are in rising order."""
        return Events(self.table.select(names).take(rows), self.times[rows], self.labels.among(rows), self.label_delay)
