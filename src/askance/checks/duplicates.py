"""Rows of the test set that the model has seen before, under another id or time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from askance.basics.errors import AskanceError, Finding, counted
from askance.basics.matching import fingerprints
from askance.checks.subjects import SplitData
from askance.metrics.splits import Fold, Split
from askance.tasks.data import TrainingData


def duplicates_across(subject: SplitData) -> Iterator[Finding]:
    """Only frauds are compared, as they decide the metrics. Where plain rows often coincide, a copy means nothing."""
    data, split = subject
    if not (split.is_forward and data.schema.row_time):
        return
    fit, check = (rows[data.outcomes[rows] > 0] for rows in (split.test[0].fit, split.test[0].check))
    codes = _contents(data, np.concatenate([fit, check]))
    copies = int(np.isin(codes[len(fit) :], codes[: len(fit)]).sum())
    by_chance = 1 - len(np.unique(codes[: len(fit)])) / len(fit)
    if copies >= 3 and copies / len(check) > 0.05 + 3 * by_chance:
        cause = f"{counted(copies, 'fraud')} of the test set's {len(check):,} equal an earlier one"
        remedy = "If rows were exported twice, remove the copies."
        message = f"{cause} in all but id and time, so the test set leaves all such copies out. {remedy}"
        yield Finding("duplicates-across-split", message)


def without_copies(data: TrainingData, split: Split) -> Split:
    fit, check = split.test[0].fit, split.test[0].check
    check = check[~np.isin(_contents(data, check), _contents(data, fit))]
    if len(np.unique(data.outcomes[check] > 0)) < 2:
        raise AskanceError("The latest rows only repeat earlier ones under other ids and times. Remove the copies.")
    return replace(split, test=[Fold(fit, check)])


def _contents(data: TrainingData, rows: np.ndarray) -> np.ndarray:
    names = [name for name, kind in data.schema.types.items() if kind != "time" and name not in data.schema.drop]
    return fingerprints([data.outcomes[rows], *(data.table[name][rows] for name in names)], len(rows))
