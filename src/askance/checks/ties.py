"""Rows that share a time, in an order that tells the label."""

from collections.abc import Iterator

import numpy as np

from askance.basics.errors import Finding
from askance.tasks.data import TrainingData


def sorted_ties(data: TrainingData) -> Iterator[Finding]:
    """In a file sorted by label, frauds would always follow their key's good rows of the same time."""
    if data.schema.row_time and _order_tells_label(data.times, data.outcomes):
        cause = "Among rows of the same time, the order in the file predicts the label, which it will not do live."
        yield Finding("sorted-ties", f"{cause} Those rows were shuffled. Finer times would give better history.")


def _order_tells_label(times: np.ndarray, outcomes: np.ndarray) -> bool:
    """Run a rank test within each time, and pool the results."""
    labelled = ~np.isnan(outcomes)
    times = times[labelled]
    frauds = np.flatnonzero(outcomes[labelled] > 0)
    tie_starts = np.searchsorted(times, times[frauds])
    starts, first_fraud, counts = np.unique(tie_starts, return_index=True, return_counts=True)
    if not len(starts):
        return False
    sizes = np.searchsorted(times, times[starts], "right") - starts
    pairs = counts * (sizes - counts)
    excess = np.add.reduceat(frauds, first_fraud) - counts * (starts + (sizes - 1) / 2)
    # Each tie is scaled by its size, so that one huge tie does not decide alone.
    shift = abs((excess / sizes).sum())
    most = (pairs / sizes).sum() / 2
    return bool(shift > 0.3 * most and shift > 4 * np.sqrt((pairs * (sizes + 1.0) / sizes**2).sum() / 12))
