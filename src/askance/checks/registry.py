"""Every check, under what it looks at. A check is a function that yields findings, and they run in this order."""

from collections.abc import Callable, Iterable
from typing import Any

from askance.basics.errors import Finding
from askance.checks.decay import decaying
from askance.checks.duplicates import duplicates_across
from askance.checks.history import history_gaps, stale_labels, unused_labels
from askance.checks.label_gaps import label_gaps
from askance.checks.leaks import after_the_event, label_leak, row_order, suspiciously_strong
from askance.checks.misreading import amount_scale, blank_columns, new_values
from askance.checks.similar_values import similar_in_training, similar_to_training
from askance.checks.subjects import (
    ColumnSample,
    Measurement,
    NewColumns,
    NewRows,
    SinceTraining,
    SplitData,
    TrainedModel,
)
from askance.checks.ties import sorted_ties
from askance.checks.trust import few_positives, no_better_than_chance, unspent_budget, worse_than_training
from askance.tasks.data import TrainingData

CHECKS: dict[type, list[Callable[[Any], Iterable[Finding]]]] = {
    TrainingData: [sorted_ties, label_gaps, similar_in_training],
    ColumnSample: [label_leak, after_the_event, row_order],
    SplitData: [duplicates_across],
    Measurement: [few_positives, no_better_than_chance],
    SinceTraining: [worse_than_training],
    TrainedModel: [suspiciously_strong, decaying, unspent_budget],
    NewColumns: [blank_columns, new_values, amount_scale, similar_to_training],
    NewRows: [unused_labels, history_gaps, stale_labels],
}


def run_checks(subject: object) -> list[Finding]:
    return [finding for check in CHECKS[type(subject)] for finding in check(subject)]
