"""Columns that must not be features: they give the label away, come after the event, or only count rows."""

import re
from collections.abc import Iterator

import numpy as np

from askance.basics.columns import Text, factorize, is_missing, kind_of
from askance.basics.errors import Finding
from askance.checks.subjects import ColumnSample, TrainedModel
from askance.metrics.binary import Curve
from askance.schema.cells import cell_of, spelling
from askance.tasks.data import TrainingData

_FEWEST_FRAUDS = 4
_PURE = 0.98
_FILLER = re.compile(r"(?i)-\d+|9{3,}|-|\?|na|unknown|missing|empty|not[ _]applicable")


def after_the_event(sample: ColumnSample) -> Iterator[Finding]:
    if sample.times is not None and kind_of(sample.column) == "time":
        filled = ~is_missing(sample.column)
        if (later := (sample.column > sample.times)[filled].sum()) > 0.01 * filled.sum():
            yield Finding("after-the-event", f"lies after the event in {later / filled.sum():.0%} of rows")


def row_order(sample: ColumnSample) -> Iterator[Finding]:
    is_own_number = sample.data.table.has(sample.name) and kind_of(sample.column) == "number"
    if is_own_number and follows_order(sample.data, sample.name):
        yield Finding("row-order", "only follows the time or the order of the rows")


def follows_order(data: TrainingData, name: str) -> bool:
    """Say whether a number is a counter or a clock. New rows would lie beyond all that was learnt of it."""
    rows = np.arange(0, data.table.rows, data.table.rows // 2000 + 1)
    values = data.table.numbers(name, rows)
    rows, values = rows[~np.isnan(values)], values[~np.isnan(values)]
    distinct, ranks = np.unique(values, return_inverse=True)
    if len(distinct) < 10:
        return False
    is_counter = len(distinct) == len(values) and bool((values == np.floor(values)).all())
    orders = [*([rows] if data.schema.row_time else []), *([data.arrival[rows]] if is_counter else [])]
    return any(abs(np.corrcoef(ranks, order.argsort().argsort())[0, 1]) > 0.99 for order in orders)


def suspiciously_strong(model: TrainedModel) -> Iterator[Finding]:
    """A measurement may truly decide the label, so this one is the user's call."""
    data, sample = model.data, model.sample
    names = [str(f.of) for _, f in model.strongest.values() if f.stat == "value" and f.of not in data.schema.keep]
    outcomes = (data.outcomes[sample.rows] > 0).astype(float)
    for name in names:
        values = np.nan_to_num(data.table.numbers(name, sample.rows), nan=-1e300)
        if outcomes.sum() >= 20 and abs(Curve.of(outcomes, values, sample.weights).roc_auc() - 0.5) > 0.499:
            remedy = "Check that it is known at decision time; if not, use --drop."
            yield Finding("too-good", f"'{name}' alone separates the classes almost perfectly. {remedy}")


def label_leak(sample: ColumnSample) -> Iterator[Finding]:
    column, is_fraud, weights = sample.column, sample.is_fraud, sample.weights
    if min(is_fraud.sum(), (~is_fraud).sum()) < _FEWEST_FRAUDS:
        return
    codes = (column.codes if isinstance(column, Text) else factorize(column)[0]) + 1  # Missing becomes 0.
    frauds, good = (np.bincount(codes, weights * side) for side in (is_fraud, ~is_fraud))

    def marks_frauds(values: np.ndarray, coverage: float) -> bool:
        caught, alarms = frauds[values].sum(), good[values].sum()
        return bool(caught >= max(coverage * frauds.sum(), _FEWEST_FRAUDS) and caught >= _PURE * (caught + alarms))

    every = np.arange(len(frauds))
    is_word = isinstance(column, Text) and np.count_nonzero(frauds + good) <= min(50, len(codes) / 20)
    telling = [every != good.argmax(), every == frauds.argmax(), *([frauds > good] if is_word else [])]
    if good[0] and marks_frauds(every[1:], 0.3):
        yield Finding("label-leak", "is filled only for frauds")
    elif frauds[0] and marks_frauds(every[:1], 0.9):
        yield Finding("label-leak", "is blank only for frauds")
    elif any(marks_frauds(values, 0.9) for values in telling):
        yield Finding("label-leak", "repeats the label")
    elif marks_frauds(is_real := (every != good.argmax()) & (every > 0), 0.3):
        filler = cell_of(column, int((codes == good.argmax()).argmax()))
        if np.count_nonzero(frauds[is_real]) > 2 or _FILLER.fullmatch(spelling(filler)):  # A rare flag may be honest.
            yield Finding("label-leak", "has a real value only for frauds, and otherwise a filler")
