"""Columns that must not be features: they give the label away, come after the event, or only count rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from askance.basics.columns import Column, Text, factorize, is_missing, kind_of, take_or_missing
from askance.basics.errors import AskanceError, Finding
from askance.basics.kernels import in_parallel
from askance.events.entities import filled_rows
from askance.metrics.binary import Curve
from askance.metrics.sampling import Sample
from askance.tasks.data import TrainingData

_FEWEST_FRAUDS = 4
_PURE = 0.98


@dataclass(frozen=True)
class Exclusion:
    column: str
    code: str
    reason: str

    def finding(self) -> Finding:
        remedy = "If it is known at decision time and means more than that, add it to `keep`."
        return Finding(self.code, f"'{self.column}' {self.reason}, so it is left out. {remedy}")


def find_exclusions(data: TrainingData, sample: Sample) -> list[Exclusion]:
    """`sample` must hold no row that will be reported on."""
    spec = data.spec
    spared = {spec.time, *spec.drop, *spec.keep}
    spared |= {spec.amount, spec.entity, *(spec.context or []), *(part for key in spec.key_columns() for part in key)}
    is_fraud, activity = data.outcomes[sample.rows] > 0, data.activity

    def examine(name: str) -> Exclusion | None:
        is_own = data.table.has(name)
        if is_own:
            column, times = data.table[name][sample.rows], data.times[sample.rows] if spec.row_time else None
        elif activity and activity.table.has(name):  # An entity's last value stands for its events.
            rows = filled_rows(activity.table[name], Text(activity.seen_by(), activity.roster.names))[sample.rows]
            column, times = take_or_missing(activity.table[name], rows), activity.times[rows] if spec.time else None
        else:
            raise AskanceError(f"'{name}' mixes columns of events and of entities. Use --join for the latter.")
        if reason := _gives_label_away(column, is_fraud, sample.weights):
            return Exclusion(name, "label-leak", reason)
        if times is not None and kind_of(column) == "time":
            filled = ~is_missing(column)
            if (later := (column > times)[filled].sum()) > 0.01 * filled.sum():
                return Exclusion(name, "after-the-event", f"lies after the event in {later / filled.sum():.0%} of rows")
        if is_own and kind_of(column) == "number" and follows_order(data, name):
            return Exclusion(name, "row-order", "only follows the time or the order of the rows")
        return None

    names = [name for name in (*spec.types, *spec.derived) if name not in spared]
    return [found for found in in_parallel(examine, names, len(sample.rows)) if found]


def follows_order(data: TrainingData, name: str) -> bool:
    """Whether a number is a counter or a clock. New rows would lie beyond all that was learnt of it."""
    rows = np.arange(0, data.table.rows, data.table.rows // 2000 + 1)
    values = data.table.numbers(name, rows)
    rows, values = rows[~np.isnan(values)], values[~np.isnan(values)]
    distinct, ranks = np.unique(values, return_inverse=True)
    if len(distinct) < 10:
        return False
    is_counter = len(distinct) == len(values) and bool((values == np.floor(values)).all())
    orders = [*([rows] if data.spec.row_time else []), *([data.arrival[rows]] if is_counter else [])]
    return any(abs(np.corrcoef(ranks, order.argsort().argsort())[0, 1]) > 0.99 for order in orders)


def suspiciously_strong(data: TrainingData, sample: Sample, names: list[str]) -> Iterator[Finding]:
    """A measurement may truly decide the label, so this one is the user's call."""
    outcomes = (data.outcomes[sample.rows] > 0).astype(float)
    for name in names:
        values = np.nan_to_num(data.table.numbers(name, sample.rows), nan=-1e300)
        if outcomes.sum() >= 20 and abs(Curve.of(outcomes, values, sample.weights).roc_auc() - 0.5) > 0.499:
            remedy = "Check that it is known at decision time; if not, use --drop."
            yield Finding("too-good", f"'{name}' alone separates the classes almost perfectly. {remedy}")


def _gives_label_away(column: Column, is_fraud: np.ndarray, weights: np.ndarray) -> str | None:
    if min(is_fraud.sum(), (~is_fraud).sum()) < _FEWEST_FRAUDS:
        return None
    codes = (column.codes if isinstance(column, Text) else factorize(column)[0]) + 1  # Missing becomes 0.
    frauds, good = (np.bincount(codes, weights * side) for side in (is_fraud, ~is_fraud))

    def marks_frauds(values: np.ndarray, coverage: float) -> bool:
        caught, alarms = frauds[values].sum(), good[values].sum()
        return bool(caught >= max(coverage * frauds.sum(), _FEWEST_FRAUDS) and caught >= _PURE * (caught + alarms))

    every = np.arange(len(frauds))
    if good[0] and marks_frauds(every[1:], 0.3):
        return "is filled only for frauds"
    if frauds[0] and marks_frauds(every[:1], 0.9):
        return "is blank only for frauds"
    is_word = isinstance(column, Text) and np.count_nonzero(frauds + good) <= min(50, len(codes) / 20)
    telling = [every != good.argmax(), every == frauds.argmax(), *([frauds > good] if is_word else [])]
    return "repeats the label" if any(marks_frauds(values, 0.9) for values in telling) else None
