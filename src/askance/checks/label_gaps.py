"""Spells in which labels are missing: left blank, or all "good" where frauds were due."""

from collections.abc import Iterator

import numpy as np

from askance.basics.errors import Finding
from askance.checks.subjects import SplitData
from askance.metrics.curves import periods
from askance.schema.times import describe_time

_DUE = 15


def label_gaps(subject: SplitData) -> Iterator[Finding]:
    """Look only up to the last label, since later rows are a matter of label maturity."""
    times, outcomes, schema = subject.data.times, subject.data.outcomes, subject.data.schema
    if not schema.row_time:
        return
    end = np.flatnonzero(~np.isnan(outcomes))[-1] + 1
    spells = [rows for _, rows in periods(times[:end], schema, 20) if len(rows) >= 20]
    if len(spells) < 5:
        return
    labelled, frauds = (np.array([part[rows].sum() for rows in spells]) for part in (~np.isnan(outcomes), outcomes > 0))
    shares = labelled / np.array([len(rows) for rows in spells])
    due = labelled * np.median(frauds[labelled > 0] / labelled[labelled > 0])
    is_clean = (frauds == 0) & (due >= _DUE)
    causes = {
        "are mostly blank, so those rows are history only": shares < 0.4 * np.median(shares),
        "show no fraud at all, though many were due; if they were never filled in, blank them": is_clean,
    }
    for cause, is_odd in causes.items():
        odd = np.flatnonzero(is_odd)
        for run in np.split(odd, np.flatnonzero(np.diff(odd) > 1) + 1)[:3] if len(odd) else []:
            start, stop = (describe_time(t, schema) for t in times[[spells[run[0]][0], spells[run[-1]][-1]]])
            yield Finding("missing-labels", f"The labels from {start} to {stop} {cause}. Check that export.")
