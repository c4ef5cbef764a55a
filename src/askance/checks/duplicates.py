"""Rows of the test set that the model has seen before, under another id or time."""

from collections.abc import Iterator

import numpy as np

from askance.basics.errors import Finding, counted
from askance.basics.matching import fingerprints
from askance.checks.subjects import SplitData


def duplicates_across(subject: SplitData) -> Iterator[Finding]:
    """Only frauds are compared, as they decide the metrics. Where plain rows often coincide, a copy means nothing."""
    data, split = subject
    if not split.is_forward:
        return
    fit, check = (rows[data.outcomes[rows] > 0] for rows in (split.test[0].fit, split.test[0].check))
    rows = np.concatenate([fit, check])
    names = [name for name, kind in data.schema.types.items() if kind != "time" and name not in data.schema.drop]
    codes = fingerprints((data.table[name][rows] for name in names), len(rows))
    copies = int(np.isin(codes[len(fit) :], codes[: len(fit)]).sum())
    by_chance = 1 - len(np.unique(codes[: len(fit)])) / len(fit)
    if copies >= 3 and copies / len(check) > 0.05 + 3 * by_chance:
        cause = f"{counted(copies, 'fraud')} of the test set's {len(check):,} equal an earlier one"
        remedy = "If rows were exported twice, remove the copies."
        message = f"{cause} in all but id and time, which flatters the metrics. {remedy}"
        yield Finding("duplicates-across-split", message)
