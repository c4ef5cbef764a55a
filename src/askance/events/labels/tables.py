"""Labels from a column of the events or from a file of their own, with the times when they became known."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text
from askance.basics.durations import SECOND, format_duration, parse_duration
from askance.basics.errors import AskanceError, Finding, counted, suggestion
from askance.basics.matching import match_rows
from askance.basics.names import find_column
from askance.basics.text import canonical_series
from askance.events.labels.log import NO_LABELS, LabelLog, known_after
from askance.events.labels.losses import read_amounts
from askance.events.labels.words import are_usual, label_words, looks_like_labels, read_outcomes, settle_positive
from askance.schema.column_types import guess_type, read_column
from askance.sources.source import Source
from askance.sources.table import RawTable, read_table
from askance.spec import Schema


class LabelRows:
    """These rows of a table give labels to events."""

    def __init__(self, raw: RawTable, events: np.ndarray, schema: Schema) -> None:
        self.raw = raw
        self.events = events  # -1 for an unknown id.
        self.words: Text | None = None  # None where being listed is the label.
        self.losses: np.ndarray | None = None
        label = schema.label_name
        if label in raw.columns and schema.target == "loss":
            self.losses = losses = read_amounts(raw, label, schema)
            self.words = Text(np.where(np.isnan(losses), -1, losses > 0).astype(np.int32), ["0", "1"])
        elif label in raw.columns:
            self.words = label_words(raw.columns[label], schema.missing.get(label, []))
        time_column = schema.label_time and find_column(schema.label_time, raw.columns)
        self.stated_times = np.asarray(read_column(raw, time_column, "time", schema)) if time_column else None

    def outcomes(self, positive: str | None) -> np.ndarray:
        return np.ones(self.raw.rows) if self.words is None else read_outcomes(self.words, positive or "1")

    def log(self, schema: Schema, positive: str | None, times: np.ndarray, findings: list[Finding]) -> LabelLog:
        outcomes = self.outcomes(positive)
        rows = np.flatnonzero(~np.isnan(outcomes) & (self.events >= 0))
        events = self.events[rows]
        known_at = known_after(times[events], schema.delay or 0)
        if self.stated_times is not None:
            stated = self.stated_times[rows]
            early = (stated != NO_TIME) & (stated < times[events])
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


def read_label_file(sources: Sequence[Source], schema: Schema) -> RawTable:
    if not schema.id:
        raise AskanceError("A label file is matched to events by their id, but there is none. Train with --id COL.")
    raw = read_table(sources, schema, are_alike=False)
    raw.respell([name for name in (schema.id, schema.label_name, schema.label_time) if name])
    raw.require(schema.id, "the event's id")
    if not with_usual_label(schema, raw).label:
        raw.columns.pop(schema.label_name, None)
    if schema.label_name not in raw.columns:
        refuse_unnamed_label(raw, schema, schema.id)
    mark_listed_frauds(raw, schema)
    return raw


def with_usual_label(schema: Schema, raw: RawTable) -> Schema:
    """Adopt the default label column: a service's export has one even if training had only a list of frauds."""
    column = raw.columns.get(schema.label_name)
    is_label = schema.label is None and column is not None and are_usual(label_words(column))
    return schema.settled(label=schema.label_name) if is_label else schema


def mark_listed_frauds(listing: RawTable, schema: Schema) -> None:
    """Among several files of labels, one without that column lists frauds."""
    if schema.label_name in listing.lacking.keys() & listing.columns.keys() and schema.target != "loss":
        listing.fill_lacking(schema.label_name, pl.Series([schema.positive or "1"]).new_from_index(0, listing.rows))


def refuse_unnamed_label(raw: RawTable, schema: Schema, id_column: str | None) -> None:
    """Refuse a file with labels under another name. As a list of frauds, its good rows would become frauds."""
    for name, series in raw.columns.items():
        if name != id_column and looks_like_labels(label_words(series)):
            problem = f"{raw.name} has no column '{schema.label_name}', but '{name}' looks like one."
            raise AskanceError(f"{problem} Name it with --label, or remove it if every listed row is a fraud.")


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
        has_role = name in (schema.id, schema.label) or name in schema.types
        if has_role or guess_type(name, raw.columns[name], []) != "time":
            return False
        stated = np.asarray(read_column(raw, name, "time", schema))[known]
        return bool((stated > times[events[known]]).sum() > 0.5 * max((stated != NO_TIME).sum(), 1))

    later = list(filter(lies_after, raw.columns))
    if len(later) > 1:
        names = ", ".join(later)
        raise AskanceError(f"{raw.name} has several times ({names}). Say when labels became known with --label-time.")
    return later[0] if later else ""


def settle_label_settings(schema: Schema, sources: list[LabelRows], times: np.ndarray, events: RawTable) -> Schema:
    """Decide which value is fraud and, where labels have their own times, how long an event takes to mature."""
    if not sources:
        if not schema.label:
            raise AskanceError("Say which column holds the label, with --label COL.")
        hint = suggestion(schema.label, [*events.columns, *schema.types])
        raise AskanceError(f"{events.name} has no column '{schema.label}' (the label). {hint}")
    if schema.label_time and all(source.stated_times is None for source in sources):
        sources[-1].raw.require(schema.label_time, "the label time")
    if not schema.time and (schema.label_time or schema.label_delay or schema.labels_as_of):
        raise AskanceError("Label delays and times count from each event's time. Name that column with --time COL.")
    words = [word for source in sources if source.words is not None for word in source.words.values]
    if words and any(source.words is None for source in sources):  # A list has frauds, if the column has none.
        words.append(schema.positive or "1")
    positive, delay = schema.positive, schema.label_delay
    if schema.target != "loss" and (words or all(source.words is not None for source in sources)):
        positive = settle_positive(words, schema.label_name, positive)
    if schema.label_time and delay is None:
        waits = np.concatenate([_waits(source, positive, times) for source in sources])
        if not len(waits):
            raise AskanceError(f"'{schema.label_time}' gives no fraud a time after its event. Use --label-delay.")
        delay = format_duration(max(int(np.quantile(waits, 0.95)), SECOND))
        parse_duration(delay)  # This refuses a delay that is too long.
    return schema.settled(positive=positive, label_delay=delay)


def combined_labels(logs: list[LabelLog]) -> LabelLog:
    """Append a file's records to a column's. "Good" in the column does not withdraw a fraud that the file reports."""
    if len(logs) < 2:
        return logs[0] if logs else NO_LABELS
    column, file = logs
    return column[column.is_fraud | ~np.isin(column.events, file.events[file.is_fraud])] + file


def lists_frauds_only(source: LabelRows, schema: Schema) -> bool:
    """Say whether absence means no: some file has no labels, or every listed event was once called fraud."""
    if schema.label_name in source.raw.lacking:
        return True
    outcomes = source.outcomes(schema.positive)
    return bool(np.isin(source.events[outcomes == 0], source.events[(outcomes == 1) & (source.events >= 0)]).all())


def _waits(source: LabelRows, positive: str | None, times: np.ndarray) -> np.ndarray:
    if source.stated_times is None:
        return np.empty(0, np.int64)
    happened = times[source.events]
    usable = (source.outcomes(positive) == 1) & (source.events >= 0) & (happened != NO_TIME)
    return (source.stated_times - happened)[usable & (source.stated_times >= happened)]
