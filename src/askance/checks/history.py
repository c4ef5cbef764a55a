"""Whether a model's history has what new rows need: no missing events, and labels that keep coming."""

from collections.abc import Iterator

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY, format_duration
from askance.basics.errors import AskanceError, Finding
from askance.checks.subjects import NewRows
from askance.events.strays import without_strays
from askance.schema.times import describe_time
from askance.spec import Schema


def unused_labels(rows: NewRows) -> Iterator[Finding]:
    if rows.has_label_files and rows.schema.delay is None:
        message = "The labels change nothing: the model was trained without --label-delay or --label-time."
        yield Finding("unused-labels", message)


def history_gaps(rows: NewRows) -> Iterator[Finding]:
    """New rows that follow a long silence in the history would get counts that are silently low."""
    schema, name = rows.schema, rows.name
    new, old = np.sort(without_strays(rows.times)), np.sort(rows.past_times, kind="stable")
    if not len(old):
        return
    before = np.searchsorted(old, new, "right") - 1
    if (before < 0).any():
        first, start = (describe_time(times[0], schema) for times in (new, old))
        message = f"{name} starts at {first}, and the model's history tells nothing before {start}."
        yield Finding("before-history", message)
    gaps = np.flatnonzero((before >= 0) & (np.diff(before, prepend=-1) > 0) & (new - old[before] > rows.longest_pause))
    if not len(gaps):
        return
    cause = describe_gap(int(old[before[gaps[0]]]), int(new[gaps[0]]), f"{name} goes on", schema)
    if not rows.allows_gap:
        remedy = "Add the files in between (or score them first with --remember), or accept that with --allow-gap."
        raise AskanceError(f"{cause} {remedy}")
    yield Finding("history-gap", cause)


def describe_gap(end: int, start: int, going_on: str, schema: Schema) -> str:
    ends, starts = (describe_time(time, schema) for time in (end, start))
    gap = f"ends at {ends}, but {going_on} at {starts}, {format_duration(start - end)} later"
    return f"The model's history {gap}, so counts and sums would be too low."


def stale_labels(rows: NewRows) -> Iterator[Finding]:
    schema, labels = rows.schema, rows.labels
    times = rows.times[rows.times != NO_TIME]
    known = np.sort(without_strays(labels.known_at[labels.is_fraud]))
    if not len(times) or len(known) < 2:
        return
    silence = int(np.quantile(times, 0.9, method="higher")) - int(known[-1])
    if silence > max(DAY, schema.delay or 0, 2 * int(np.diff(known).max())):
        when = f"{describe_time(known[-1], schema)}, {format_duration(silence)} before the latest rows"
        cause = f"The last known fraud was reported at {when}, so keys look cleaner than they are."
        yield Finding("stale-labels", f"{cause} Pass newer labels with --labels.")
