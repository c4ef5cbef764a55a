"""Rows to score, merged with a model's history so that no event counts twice."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, codes_of, concatenate, factorize
from askance.basics.durations import format_duration
from askance.basics.errors import AskanceError, Finding, counted
from askance.basics.matching import fingerprints, match_rows, rows_by_key
from askance.events.batch import Batch
from askance.events.entities import Roster
from askance.events.history import History
from askance.events.identity import first_copies
from askance.events.labels.log import LabelLog
from askance.events.labels.tables import combined, label_column, label_file, read_label_file
from askance.events.labels.words import positive_among
from askance.features.history.engine import Events
from askance.schema.times import describe_time
from askance.sources.source import Source
from askance.spec.spec import Spec


@dataclass(frozen=True)
class Merge:
    events: Events  # The history, then the rows that are new to it.
    places: np.ndarray  # Each given row's event.
    new_rows: np.ndarray

    @classmethod
    def of(cls, history: History, batch: Batch, spec: Spec, labels: Sequence[Source]) -> "Merge":
        rows, past = np.arange(batch.table.rows), len(history.times)
        first = rows if batch.ids is None else first_copies(batch.ids, batch.table, spec, batch.raw.where)
        places = _in_history(history, batch, spec)
        new_rows = np.flatnonzero((places < 0) & (first == rows))
        places[new_rows] = past + np.arange(len(new_rows))
        places = np.where(places < 0, places[first], places)
        table = history.followed_by(spec, batch.table, new_rows)
        times = table.times(spec.time) if spec.time else np.zeros(table.rows, np.int64)
        log = history.labels
        if spec.delay is not None:
            ids = None if batch.ids is None else pl.concat([history.ids, batch.ids.gather(new_rows)])  # type: ignore[type-var]
            log = (log + _new_labels(batch, spec, labels, places, ids, times)).about_frauds()
        return cls(Events(table, times, log, spec.delay or 0), places, new_rows)

    def remembered(self, history: History, batch: Batch, spec: Spec, roster: Roster | None = None) -> History:
        """The history with the new rows and labels. An event without a time counts only for an entity."""
        timed = (self.events.times != NO_TIME) | bool(spec.entity)
        labels = self.events.labels or LabelLog.empty()
        labels = labels.renumbered(np.where(timed, np.cumsum(timed) - 1, -1)).without_repeats()
        rows = self.new_rows[timed[len(history.times) :]]
        if not len(rows) and labels.same_as(history.labels) and roster is None:
            return history
        longer = history.extended(spec, batch.table, batch.ids, batch.times, rows)
        return replace(longer, labels=labels, roster=roster, remembered=(*history.remembered, secrets.token_hex(8)))


def check_gap(old: np.ndarray, new: np.ndarray, limit: int, name: str, spec: Spec, allowed: bool) -> Iterator[Finding]:
    """New rows that follow a long silence in the history would get counts that are silently low."""
    new, old = np.sort(new[new != NO_TIME]), np.sort(old, kind="stable")
    if not len(old):
        return
    before = np.searchsorted(old, new, "right") - 1
    if (before < 0).any():
        first, start = (describe_time(times[0], spec.time_unit, spec.timezone) for times in (new, old))
        yield Finding(
            "before-history", f"{name} starts at {first}, and the model's history tells nothing before {start}."
        )
    gaps = np.flatnonzero((before >= 0) & (np.diff(before, prepend=-1) > 0) & (new - old[before] > limit))
    if not len(gaps):
        return
    cause = describe_gap(int(old[before[gaps[0]]]), int(new[gaps[0]]), f"{name} goes on", spec)
    if not allowed:
        remedy = "Add the files in between (or score them first with --remember), or accept that with --allow-gap."
        raise AskanceError(f"{cause} {remedy}")
    yield Finding("history-gap", cause)


def describe_gap(end: int, start: int, going_on: str, spec: Spec) -> str:
    ends, starts = (describe_time(time, spec.time_unit, spec.timezone) for time in (end, start))
    return (
        f"The model's history ends at {ends}, but {going_on} at {starts}, {format_duration(start - end)} later, "
        "so counts and sums would be too low."
    )


def _in_history(history: History, batch: Batch, spec: Spec) -> np.ndarray:
    """For each row, the event of the history that it repeats, or -1."""
    if not len(history.times):
        return np.full(batch.table.rows, -1)
    if batch.ids is None or (known := history.ids) is None:
        return _by_content(history, batch, spec)
    if spec.entity:
        owners = codes_of([concatenate(history.columns[spec.entity], batch.table[spec.entity])])
        theirs, ours, places = owners[: len(known)], owners[len(known) :], match_rows([batch.ids], [known])
        if len(moved := np.flatnonzero((places >= 0) & (theirs[places] != ours))):
            places[moved] = match_rows([batch.ids.gather(moved), pl.Series(ours[moved])], [known, pl.Series(theirs)])
        return places
    places = match_rows([batch.ids], [known])
    moved = np.flatnonzero((places >= 0) & (history.times[places] != batch.times))
    if not len(moved):
        return places
    # As within a file, the same id at another time is the same event only on the same keys. Row numbers restart.
    ids, past = batch.ids.gather(moved), len(history.times)
    found = match_rows([ids, pl.Series(batch.times[moved])], [known, pl.Series(history.times)])
    both = history.followed_by(spec, batch.table, moved)
    keys = [pl.Series(codes_of([both[part]])) for key in spec.key_columns() for part in key]
    alike = match_rows([ids, *(key[past:] for key in keys)], [known, *(key[:past] for key in keys)])
    places[moved] = np.where(found >= 0, found, alike if keys else -1)
    if len(reused := moved[places[moved] < 0]):
        message = (
            f"{counted(len(reused), 'row')} with the id of a past event, but another time and other keys; "
            f"taken as new (first: {batch.raw.where(reused[0])})."
        )
        batch.raw.findings.append(Finding("reused-ids", message))
    return places


def _by_content(history: History, batch: Batch, spec: Spec) -> np.ndarray:
    """Without ids, the n-th row with some time and logged values is the n-th such event."""
    places, rows, past = np.full(batch.table.rows, -1), np.arange(batch.table.rows), len(history.times)
    if spec.entity:
        owners = codes_of([concatenate(history.columns[spec.entity], batch.table[spec.entity])])
        rows = np.flatnonzero(np.isin(owners[past:], owners[:past], kind="table"))
    rows = rows[batch.times[rows] <= history.times.max(initial=NO_TIME)]
    if len(rows):
        both = history.followed_by(spec, batch.table, rows)
        content = fingerprints(both.columns.values(), both.rows)
        theirs, ours = (
            pl.Series(fingerprints([part, _occurrences(part)], len(part))) for part in np.split(content, [past])
        )
        places[rows] = match_rows([ours], [theirs])
    return places


def _occurrences(values: np.ndarray) -> np.ndarray:
    """How often each value has come before."""
    codes, firsts = factorize(values)
    rows, bounds = rows_by_key(codes, np.arange(len(codes)), len(firsts))
    counts = np.empty(len(codes), np.int64)
    counts[rows] = np.arange(len(codes)) - bounds[codes[rows]]
    return counts


def _new_labels(
    batch: Batch, spec: Spec, sources: Sequence[Source], places: np.ndarray, ids: pl.Series | None, times: np.ndarray
) -> LabelLog:
    findings = batch.raw.findings
    parts = [label_column(batch.raw, spec, places)]
    if sources:
        listing = read_label_file(sources, spec)
        assert ids is not None  # read_label_file insists on an id.
        parts.append(label_file(listing, spec, ids, findings, latest=True))
    logs = [
        part.log(spec.replace(positive=positive_among(part.words, spec.positive)), times, findings)
        for part in parts
        if part is not None
    ]
    return combined(logs)
