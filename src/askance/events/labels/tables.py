"""Labels from a column of the events or from a file of their own, with the times when they became known."""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text
from askance.basics.durations import DAY, SECOND, format_duration, parse_duration
from askance.basics.errors import AskanceError, Finding, counted, suggestion
from askance.basics.matching import match_rows
from askance.basics.names import find_column, hints_at
from askance.basics.text import canonical_series
from askance.events.labels.files import are_unlisted_good
from askance.events.labels.log import NO_LABELS, LabelLog, known_after
from askance.events.labels.losses import outcomes_of, read_amounts
from askance.events.labels.words import label_words, meanings, read_outcomes, settle_words
from askance.schema.column_types import guess_type, read_column
from askance.schema.times import TimeStyle, guess_unit, read_times
from askance.sources.table import RawTable
from askance.spec import Schema

_LONGEST_WAIT = 1000 * DAY  # A number that lies further after its event is something else.
_MEANINGS = {1.0: "fraud", 0.0: "good"}


class LabelCount(TypedDict):
    """This says how many rows had one value of the label, or none, and what that was taken to mean."""

    value: str
    rows: int
    meaning: str


class LabelRows:
    """These rows of a table give labels to events."""

    def __init__(self, raw: RawTable, events: np.ndarray, schema: Schema) -> None:
        self.raw = raw
        self.events = events  # -1 for an unknown id.
        self.words: Text | None = None  # None where being listed is the label.
        self.losses: np.ndarray | None = None
        label = schema.label_name
        if label in raw.columns and schema.target == "loss":
            self.losses = read_amounts(raw, label, schema)
        elif label in raw.columns:
            self.words = label_words(raw.columns[label])
        time_column = schema.label_time and find_column(schema.label_time, raw.columns)
        self.stated_times = np.asarray(read_column(raw, time_column, "time", schema)) if time_column else None

    def outcomes(self, schema: Schema) -> np.ndarray:
        if self.losses is not None:
            return outcomes_of(self.losses)
        return np.ones(self.raw.rows) if self.words is None else read_outcomes(self.words, schema)

    def counts(self, schema: Schema) -> list[LabelCount]:
        """Count each value among the rows that have an event."""
        rows = np.flatnonzero(self.events >= 0)
        if self.words is None:
            return [LabelCount(value="(listed)", rows=len(rows), meaning="fraud")] if self.losses is None else []
        words = self.words[rows]
        known = {"(blank)": np.nan, **meanings(words.values, schema)}
        counts = [*zip(words.values, words.counts().tolist(), strict=True), ("(blank)", int((words.codes < 0).sum()))]
        listed = [(word, count, _MEANINGS.get(known[word], "unknown")) for word, count in sorted(counts) if count]
        return [LabelCount(value=word, rows=count, meaning=meaning) for word, count, meaning in listed]

    def leaves_rest_good(self, unlisted: int, schema: Schema) -> bool:
        """Say whether absence means no: as stated, in a file of disputes, or where all were once called fraud."""
        outcomes = self.outcomes(schema)
        is_list = schema.label_name in self.raw.lacking
        is_list |= bool(np.isin(self.events[outcomes == 0], self.events[(outcomes == 1) & (self.events >= 0)]).all())
        return schema.unlisted != "unknown" if is_list else are_unlisted_good(self.raw, outcomes, unlisted, schema)

    def log(self, schema: Schema, times: np.ndarray, findings: list[Finding]) -> LabelLog:
        outcomes = self.outcomes(schema)
        rows = np.flatnonzero(~np.isnan(outcomes) & (self.events >= 0))
        events = self.events[rows]
        known_at = known_after(times[events], schema.delay or 0)
        if self.stated_times is not None:
            stated = self.stated_times[rows]
            early = (stated != NO_TIME) & (stated < times[events])
            if (early & (stated < times[events] - DAY)).sum() > max((stated != NO_TIME).sum() / 2, 4):
                first = self.raw.where(rows[early][0])
                problem = f"Most of '{schema.label_time}' lies days before the events (first: {first})."
                raise AskanceError(f"{problem} Check its spelling, or name another column with --label-time.")
            if early.any():
                first = self.raw.where(rows[early][0])
                what = f"{counted(early.sum(), 'label')} dated before the event itself (first: {first})"
                findings.append(Finding("early-labels", f"{what}; taken as known {schema.label_delay} after it."))
            usable = (stated != NO_TIME) & ~early & (times[events] != NO_TIME)
            known_at = np.where(usable, np.maximum(stated, known_after(times[events], 0)), known_at)
        return LabelLog(events, known_at, outcomes[rows] == 1)


def label_column(raw: RawTable, schema: Schema, events: np.ndarray) -> LabelRows | None:
    """Return the labels that the events carry, if any. `events` numbers the table's rows."""
    return LabelRows(raw, events, schema) if schema.label and schema.label in raw.columns else None


def label_file(
    raw: RawTable, schema: Schema, ids: pl.Series, findings: list[Finding], latest: bool = False
) -> LabelRows:
    """Match labels to the events' canonical `ids`. Where one is used twice, a label is for the first or `latest`."""
    listed = canonical_series(raw.columns[str(schema.id)])
    from_end = match_rows([listed], [ids.reverse()]) if latest else None
    events = match_rows([listed], [ids]) if from_end is None else np.where(from_end < 0, -1, len(ids) - 1 - from_end)
    if len(strangers := np.flatnonzero(events < 0)):
        first = int(strangers[0])
        what = f"{counted(len(strangers), 'label')} for an id that no event has"
        findings.append(Finding("unknown-ids", f"{what}, left out (first: {raw.where(first)}, '{listed[first]}')."))
    rows = LabelRows(raw, events, schema)
    findings += raw.findings
    return rows


def guess_label_time(raw: RawTable, schema: Schema, ids: pl.Series, times: np.ndarray) -> str:
    """Return the one time column of a label file that lies after the events, or "" if there is none."""
    events = match_rows([canonical_series(raw.columns[str(schema.id)])], [ids])
    known = events >= 0

    def lies_after(name: str) -> bool:
        series = raw.columns[name]
        is_dated = guess_type(name, series, schema) == "time"
        is_named = hints_at(name, "later") or hints_at(name, "time")
        is_counted = is_named and not hints_at(name, "id") and not hints_at(name, "amount") and guess_unit(series)
        if name in (schema.id, schema.label) or not (is_dated or is_counted):
            return False
        stated = read_times(series.alias(name), TimeStyle.of(schema))[0][known]
        waits = (stated - times[events[known]])[stated != NO_TIME]
        return bool(((waits > 0) & (is_dated | (waits < _LONGEST_WAIT))).sum() > 0.5 * max(len(waits), 1))

    later = list(filter(lies_after, raw.columns))
    if len(later) > 1:
        names = ", ".join(later)
        raise AskanceError(f"{raw.name} has several times ({names}). Say when labels became known with --label-time.")
    return later[0] if later else ""


def with_words_of(sources: Iterable[LabelRows], schema: Schema, needs_frauds: bool = False) -> Schema:
    """Settle the meaning of every word that these labels use."""
    worded = [source.words for source in sources if source.words is not None]
    return settle_words((word for words in worded for word in words.values), schema, needs_frauds) if worded else schema


def unlisted_count(rows: int, are_good: bool) -> list[LabelCount]:
    meaning = "good once mature (--unlisted good)" if are_good else "unknown (--unlisted unknown)"
    return [LabelCount(value="(not listed)", rows=rows, meaning=meaning)] if rows else []


def describe_counts(counts: Iterable[LabelCount]) -> list[list[str]]:
    return [[each["value"], counted(each["rows"], "row"), each["meaning"]] for each in counts]


def settle_label_settings(
    schema: Schema, sources: list[LabelRows], times: np.ndarray, events: RawTable, needs_frauds: bool = True
) -> Schema:
    """Decide which value is fraud and, where labels have their own times, how long an event takes to mature."""
    if not sources:
        if not schema.label:
            raise AskanceError(
                "Say which column holds the label, with --label COL. Without labels, use --learner anomaly."
            )
        hint = suggestion(schema.label, [*events.columns, *schema.types])
        raise AskanceError(f"{events.name} has no column '{schema.label}' (the label). {hint}")
    if schema.label_time and all(source.stated_times is None for source in sources):
        sources[-1].raw.require(schema.label_time, "the label time")
    if not schema.time and (schema.label_time or schema.label_delay or schema.labels_as_of):
        raise AskanceError("Label delays and times count from each event's time. Name that column with --time COL.")
    has_list = any(source.words is None for source in sources)  # A list has frauds, if the column has none.
    schema = with_words_of(sources, schema, needs_frauds and not has_list)
    delay = schema.label_delay
    if schema.label_time and delay is None:
        waits = np.concatenate([_waits(source, schema, times) for source in sources])
        if not len(waits):
            raise AskanceError(f"'{schema.label_time}' gives no fraud a time after its event. Use --label-delay.")
        delay = format_duration(max(int(np.quantile(waits, 0.95)), SECOND))
        parse_duration(delay)  # This refuses a delay that is too long.
    return schema.settled(label_delay=delay)


def combined_labels(logs: list[LabelLog]) -> LabelLog:
    """Append a file's records to a column's. "Good" in the column does not withdraw a fraud that the file reports."""
    if len(logs) < 2:
        return logs[0] if logs else NO_LABELS
    column, file = logs
    return column[column.is_fraud | ~np.isin(column.events, file.events[file.is_fraud])] + file


def _waits(source: LabelRows, schema: Schema, times: np.ndarray) -> np.ndarray:
    if source.stated_times is None:
        return np.empty(0, np.int64)
    happened = times[source.events]
    usable = (source.outcomes(schema) == 1) & (source.events >= 0) & (happened != NO_TIME)
    return (source.stated_times - happened)[usable & (source.stated_times >= happened)]
