"""The search for events that are too recent for their labels to have arrived."""

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.durations import ALL_TIME
from askance.basics.errors import AskanceError, Finding, counted
from askance.schema.times import TimeStyle, describe_time, read_times
from askance.spec import Schema

_EVIDENCE = 8.0  # Log-likelihood ratio; about as unlikely as seeing no fraud where 8 were due.


def labels_as_of(schema: Schema) -> int | None:
    if schema.labels_as_of is None:
        return None
    as_of = int(read_times(pl.Series("labels_as_of", [schema.labels_as_of]), TimeStyle.of(schema))[0][0])
    if as_of == NO_TIME:
        raise AskanceError(f"labels_as_of '{schema.labels_as_of}' is not a time. Write it like 2025-06-30.")
    return as_of


def find_immature(
    times: np.ndarray, outcomes: np.ndarray, schema: Schema, as_of: int | None, longest_wait: int = ALL_TIME
) -> tuple[np.ndarray, list[Finding]]:
    """Mark the immature events. `times` are in order. `as_of` is when the labels were gathered, if known.

    A collapse of the fraud rate is put down to late labels for at most the `longest_wait` before the end.
    """
    labelled = ~np.isnan(outcomes) & (times != NO_TIME)
    if not labelled.any():
        return np.zeros(len(times), bool), []
    end = int(times[-1])
    start = end + 1
    cause = ""
    if as_of is not None:
        start = as_of - (schema.delay or 0) + 1
        cause = f"labels take {schema.label_delay or '0s'} and were gathered by {describe_time(as_of, schema)}"
    mature = labelled & (times < start)
    if schema.labels_as_of is None and (collapse := _collapse(times[mature], outcomes[mature], schema.delay, as_of)):
        start, cause = max(collapse[0], end + 1 - longest_wait), collapse[1]
    immature = labelled & (times >= start)
    if not immature.any():
        return immature, []
    if not (labelled & ~immature).any():
        remedy = "Add older data or, if these labels are final, give a later --labels-as-of."
        raise AskanceError(f"No row is old enough to train on or to judge: {cause}. {remedy}")
    span = f"from {describe_time(times[immature][0], schema)} to {describe_time(end, schema)}"
    what = f"{counted(immature.sum(), 'row')} {span} are history only, not trained or judged on: {cause}."
    remedy = "If their labels are final, give a later --labels-as-of."
    return immature, [Finding("immature-labels", f"{what} {remedy}")]


def _collapse(times: np.ndarray, outcomes: np.ndarray, delay: int | None, as_of: int | None) -> tuple[int, str] | None:
    """Find the time from which frauds all but stop or, within the last label delay, fall by half. Say why too."""
    if len(times) < 20:
        return None
    frauds = np.concatenate([[0], np.cumsum(outcomes, dtype=np.float64)])

    def fall(cuts: np.ndarray, share: float) -> np.ndarray:
        """Return the evidence that the rate after each cut is below `share` of the rate before it."""
        cuts = np.maximum(cuts, 1)
        seen = frauds[-1] - frauds[cuts]
        due = frauds[cuts] / cuts * (len(times) - cuts)
        # Frauds come in bursts, so a quiet spell counts for less than independent rows would.
        evidence = (due - seen + seen * np.log(np.maximum(seen, 1e-9) / np.maximum(due, 1e-9))) / burstiness
        return np.where(seen < share * due, evidence, 0)

    earlier = np.diff(frauds[np.linspace(0, len(times) // 2, 21).astype(int)])
    burstiness = max(1.0, float(np.mean(np.diff(earlier) ** 2) / 2 / max(earlier.mean(), 1e-9)))
    cuts = np.unique(np.searchsorted(times, times[np.flatnonzero(outcomes)], "right"))
    cuts = cuts[(cuts >= len(times) // 3) & (cuts < len(times))]
    options = []
    if len(cuts) and (evidence := fall(cuts, 0.1)).max() > _EVIDENCE:
        options.append(int(cuts[evidence.argmax()]))
    if delay and as_of is None:
        recent = np.searchsorted(times, times[-1] - np.array([delay, delay // 2, delay // 4]), "right")
        if recent[0] >= len(times) // 3 and fall(recent, 0.5).max() > _EVIDENCE:
            options.append(int(recent[0]))
    if not options:
        return None
    cut = min(options)
    before, after = frauds[cut] / cut, (frauds[-1] - frauds[cut]) / (len(times) - cut)
    return int(times[cut]), f"the fraud rate falls there from {before:.2%} to {after:.2%}"
