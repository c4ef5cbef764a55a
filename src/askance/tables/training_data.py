"""From sources and a partial spec to typed, time-ordered, labelled events."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, time_order
from askance.basics.errors import AskanceError, Finding, counted
from askance.expressions.table import Table, sources
from askance.spec.spec import Spec
from askance.tables import labels as labelling
from askance.tables.column_types import type_table
from askance.tables.entities import Activity
from askance.tables.identity import first_copies
from askance.tables.joins import read_joined
from askance.tables.label_log import LabelLog
from askance.tables.losses import read_amounts, settle_target, without_exposure
from askance.tables.maturity import find_immature, labels_as_of
from askance.tables.raw import Coverage, RawTable
from askance.tables.roles import settle_roles
from askance.tables.values import canonical_series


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
class TypedEvents:
    spec: Spec
    table: Table
    times: np.ndarray
    ids: pl.Series | None
    first: np.ndarray  # The first row with each row's id.

    @property
    def is_first(self) -> np.ndarray:
        return self.first == np.arange(len(self.first))


def type_events(raw: RawTable, spec: Spec) -> TypedEvents:
    if not raw.rows:
        raise AskanceError(f"{raw.name} has no rows. Give a file with events to learn from.")
    spec = settle_roles(raw, spec)
    table = type_table(raw, spec, [name for name in spec.types if name not in spec.attributes])
    spec = spec.replace(signs=dict(sorted(raw.currencies.items())))
    sources([*spec.derived, *filter(None, [spec.unobserved])], [*table.columns, *spec.attributes], spec.derived)
    times = table.times(spec.time) if spec.time else np.zeros(raw.rows, np.int64)
    if (times == NO_TIME).all():
        raise AskanceError(f"'{spec.time}' holds no times. Name another column with --time.")
    ids = canonical_series(raw.columns[spec.id]) if spec.id else None
    events = TypedEvents(
        spec, table, times, ids, np.arange(raw.rows) if ids is None else first_copies(ids, table, spec, raw.where)
    )
    if spec.id:
        raw.coverage.append(Coverage(f"rows whose {spec.id} is new", int(events.is_first.sum()), raw.rows))
    if len(repeats := np.flatnonzero(~events.is_first)):
        message = f"{counted(len(repeats), 'row')} with a repeated id, counted once (first: {raw.where(repeats[0])})."
        raw.findings.append(Finding("repeated-ids", message))
    return events


def read_training_data(data: Any, spec: Spec, join: Any = None, labels: Any = None) -> TrainingData:
    raw = read_joined(data, join, spec)
    events = type_events(raw, spec if labels is None else labelling.with_usual_label(spec, raw))
    table, times, ids, first, rows = events.table, events.times, events.ids, events.first, np.arange(raw.rows)
    findings: list[Finding] = []
    spec, log, outcomes, losses, as_of = read_labels(raw, labels, events.spec, ids, times, first, findings)
    exposure = None
    if losses is not None:
        exposure = read_amounts(raw, spec.exposure, spec) if spec.exposure else np.ones(raw.rows)
        outcomes[without_exposure(exposure, outcomes, findings)] = np.nan
    findings = [*raw.findings, *findings]
    if len(untimed := np.flatnonzero(times == NO_TIME)):
        message = f"{counted(len(untimed), 'row')} without a time, left out (first: {raw.where(untimed[0])})."
        findings.append(Finding("no-time", message))
    if spec.unobserved:
        outcomes[table.holds(spec.unobserved)] = np.nan

    result = TrainingData(
        spec, table, ids, times, rows, outcomes, log, findings, losses, exposure, coverage=raw.coverage
    )
    kept = np.flatnonzero((first == rows) & (times != NO_TIME))
    result.reorder(kept[time_order(times[kept])])
    if spec.time:
        immature, notes = find_immature(result.times, result.outcomes, spec, as_of)
        result.outcomes[immature] = np.nan
        findings += notes
    return result


def read_labels(
    raw: RawTable,
    source: Any,
    spec: Spec,
    ids: pl.Series | None,
    times: np.ndarray,
    events: np.ndarray,
    findings: list[Finding],
) -> tuple[Spec, LabelLog, np.ndarray, np.ndarray | None, int | None]:
    """The settled spec, the label records, each event's outcome and loss, and when the labels were gathered."""
    if spec.is_unlabelled:
        return spec.replace(target="fraud"), LabelLog.empty(), np.zeros(raw.rows, np.float32), None, None
    listing = None if source is None else labelling.read_label_file(source, spec)
    spec = settle_target(spec, [raw, *filter(None, [listing])])
    column, file = labelling.label_column(raw, spec, events), None
    if listing is not None:
        assert ids is not None  # read_label_file insists on an id.
        if spec.label_time is None and spec.time and (name := labelling.guess_label_time(listing, spec, ids, times)):
            spec = spec.replace(label_time=name)
        file = labelling.label_file(listing, spec, ids, findings)
        raw.coverage.append(
            Coverage(f"labels in {listing.name} that have an event", int((file.events >= 0).sum()), listing.rows)
        )
        if (file.events < 0).all():
            raise AskanceError(f"No id in {listing.name} is in {raw.name}. Check that both spell '{spec.id}' alike.")
    parts = [part for part in (column, file) if part is not None]
    spec = labelling.settle_label_settings(spec, parts, times, raw)
    log = labelling.combined([part.log(spec, times, findings) for part in parts])
    outcomes = log.outcomes(raw.rows)
    if column is not None and file is not None:  # The file has the last word, whatever its times.
        listed = file.log(spec, times, []).outcomes(raw.rows)
        outcomes = np.where(np.isnan(listed), outcomes, listed)
    if file is not None and labelling.lists_frauds_only(file, spec):
        is_silent = np.isnan(outcomes) & raw.lacking.get(spec.label_name, column is None)  # A blank cell is unknown.
        is_silent[file.events[file.events >= 0]] = False
        outcomes[is_silent] = 0
    losses = None
    if spec.target == "loss":  # A file may list several claims for one event; they add up.
        losses = np.zeros(raw.rows) if column is None or column.losses is None else column.losses
        losses = np.where(raw.lacking.get(spec.label_name, False), 0, losses)
        if file is not None and file.losses is not None:
            stated_rows = (file.events >= 0) & ~np.isnan(file.losses)
            totals = np.bincount(file.events[stated_rows], file.losses[stated_rows], raw.rows)
            losses = np.where(np.isin(np.arange(raw.rows), file.events[stated_rows]), totals, losses)
        outcomes = np.where(np.isnan(outcomes) | np.isnan(losses), np.nan, losses > 0).astype(np.float32)
    as_of = labels_as_of(spec)
    stated = [part.stated_times for part in parts if part.stated_times is not None]
    if as_of is None and stated:
        as_of = max(int(part.max()) for part in (times, *stated))
    return spec, log, outcomes, losses, as_of
