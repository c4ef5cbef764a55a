"""Spells in which labels are missing: left blank, or all "good" where frauds were due."""

from collections.abc import Iterator

import numpy as np

from askance.basics.errors import Finding
from askance.metrics.curves import periods
from askance.schema.times import describe_time
from askance.tasks.data import TrainingData

_DUE = 15


def label_gaps(data: TrainingData) -> Iterator[Finding]:
    spells, is_blank, is_clean = _spells(data)
    effect = (
        "are learnt as good" if data.schema.trust_input else "are history only; if they are right, give --trust-input"
    )
    causes = {
        "are mostly blank, so those rows are history only": is_blank,
        f"show no fraud at all, though many were due. Those rows {effect}": is_clean,
    }
    for cause, is_odd in causes.items():
        odd = np.flatnonzero(is_odd)
        for run in np.split(odd, np.flatnonzero(np.diff(odd) > 1) + 1)[:3] if len(odd) else []:
            start, stop = (describe_time(t, data.schema) for t in data.times[[spells[run[0]][0], spells[run[-1]][-1]]])
            yield Finding("missing-labels", f"The labels from {start} to {stop} {cause}. Check that export.")


def never_filled_in(data: TrainingData) -> np.ndarray:
    """Return the rows of the spells that are all "good" where many frauds were due."""
    spells, _, is_clean = _spells(data)
    return np.concatenate([np.empty(0, np.int64), *(spells[at] for at in np.flatnonzero(is_clean))])


def _spells(data: TrainingData) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Cut time up to the last label, since later rows are a matter of maturity. Mark the blank and the clean spells."""
    times, outcomes = data.times, data.outcomes
    end = np.flatnonzero(~np.isnan(outcomes))[-1] + 1
    spells = (
        [rows for _, rows in periods(times[:end], data.schema, 20) if len(rows) >= 20] if data.schema.row_time else []
    )
    if len(spells) < 5:
        return [], np.zeros(0, bool), np.zeros(0, bool)
    labelled, frauds = (np.array([part[rows].sum() for rows in spells]) for part in (~np.isnan(outcomes), outcomes > 0))
    shares = labelled / np.array([len(rows) for rows in spells])
    due = labelled * np.median(frauds[labelled > 0] / labelled[labelled > 0])
    return spells, shares < 0.4 * np.median(shares), (frauds == 0) & (due >= _DUE)
