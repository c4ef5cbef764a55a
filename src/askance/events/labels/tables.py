"""Labels from a column of the events or from a file of their own, with the times when they became known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text
from askance.basics.durations import SECOND, format_duration, parse_duration
from askance.basics.errors import AskanceError, Finding, counted, suggestion
from askance.basics.matching import match_rows
from askance.basics.names import find_column, require_column
from askance.basics.text import canonical_series
from askance.events.labels.log import LabelLog, known_after
from askance.events.labels.losses import read_amounts
from askance.events.labels.words import are_usual, label_words, looks_like_labels, read_outcomes, settle_positive
from askance.schema.column_types import guess_type, read_column
from askance.sources.source import Source
from askance.sources.table import RawTable, read_table
from askance.spec.spec import Spec


@dataclass(frozen=True)
class LabelRows:
    """Rows of a table that say something about events."""

    raw: RawTable
    events: np.ndarray  # -1 for an unknown id.
    words: Text | None  # None where being listed is the label.
    stated_times: np.ndarray | None
    losses: np.ndarray | None = None

    def outcomes(self, positive: str | None) -> np.ndarray:
        return np.ones(self.raw.rows) if self.words is None else read_outcomes(self.words, positive or "1")

    def log(self, spec: Spec, times: np.ndarray, findings: list[Finding]) -> LabelLog:
        outcomes = self.outcomes(spec.positive)
        rows = np.flatnonzero(~np.isnan(outcomes) & (self.events >= 0))
        events = self.events[rows]
        known_at = known_after(times[events], spec.delay or 0)
        if self.stated_times is not None:
            stated = self.stated_times[rows]
            early = (stated != NO_TIME) & (stated < times[events])
            if early.any():
                message = (
                    f"{counted(early.sum(), 'label')} dated before the event itself (first: "
                    f"{self.raw.where(rows[early][0])}); taken as known {spec.label_delay} after it."
                )
                findings.append(Finding("early-labels", message))
            usable = (stated != NO_TIME) & ~early & (times[events] != NO_TIME)
            known_at = np.where(usable, np.maximum(stated, known_after(times[events], 0)), known_at)
        return LabelLog(events, known_at, outcomes[rows] == 1)


def label_column(raw: RawTable, spec: Spec, events: np.ndarray) -> LabelRows | None:
    """The labels that the events carry, if any. `events` numbers the table's rows."""
    if not spec.label or spec.label not in raw.columns:
        return None
    return _label_rows(raw, events, spec)


def read_label_file(sources: Sequence[Source], spec: Spec) -> RawTable:
    if not spec.id:
        raise AskanceError("A label file is matched to events by their id, but there is none. Train with --id COL.")
    raw = read_table(sources, spec, are_alike=False)
    raw.respell([name for name in (spec.id, spec.label_name, spec.label_time) if name])
    require_column(spec.id, raw.columns, raw.name, "the event's id")
    if not with_usual_label(spec, raw).label:
        raw.columns.pop(spec.label_name, None)
    if spec.label_name not in raw.columns:
        refuse_unnamed_label(raw, spec, spec.id)
    mark_listed_frauds(raw, spec)
    return raw


def with_usual_label(spec: Spec, raw: RawTable) -> Spec:
    """A service's export carries labels even if its model knew them only from a list of frauds."""
    column = raw.columns.get(spec.label_name)
    is_label = spec.label is None and column is not None and are_usual(label_words(column))
    return spec.replace(label=spec.label_name) if is_label else spec


def mark_listed_frauds(listing: RawTable, spec: Spec) -> None:
    """Among several files of labels, one without that column lists frauds."""
    if spec.label_name in listing.lacking.keys() & listing.columns.keys() and spec.target != "loss":
        listing.fill_lacking(spec.label_name, pl.Series([spec.positive or "1"]).new_from_index(0, listing.rows))


def refuse_unnamed_label(raw: RawTable, spec: Spec, id_column: str | None) -> None:
    """Taking such a file for a list of frauds would make frauds of its good rows."""
    for name, series in raw.columns.items():
        if name != id_column and looks_like_labels(label_words(series)):
            raise AskanceError(
                f"{raw.name} has no column '{spec.label_name}', but '{name}' looks like one. "
                "Name it with --label, or remove it if every listed row is a fraud."
            )


def label_file(raw: RawTable, spec: Spec, ids: pl.Series, findings: list[Finding], latest: bool = False) -> LabelRows:
    """`ids` are the canonical ids of the events. Where one is used twice, a label is for the first or the `latest`."""
    listed = canonical_series(raw.columns[str(spec.id)])
    from_end = match_rows([listed], [ids.reverse()]) if latest else None
    events = match_rows([listed], [ids]) if from_end is None else np.where(from_end < 0, -1, len(ids) - 1 - from_end)
    if len(strangers := np.flatnonzero(events < 0)):
        first = int(strangers[0])
        message = (
            f"{counted(len(strangers), 'label')} for an id that no event has, left out "
            f"(first: {raw.where(first)}, '{listed[first]}')."
        )
        findings.append(Finding("unknown-ids", message))
    rows = _label_rows(raw, events, spec)
    findings += raw.findings
    return rows


def guess_label_time(raw: RawTable, spec: Spec, ids: pl.Series, times: np.ndarray) -> str:
    """The one time column of a label file that lies after the events."""
    events = match_rows([canonical_series(raw.columns[str(spec.id)])], [ids])
    known = events >= 0

    def lies_after(name: str) -> bool:
        if name in (spec.id, spec.label) or name in spec.types or guess_type(name, raw.columns[name], []) != "time":
            return False
        stated = np.asarray(read_column(raw, name, "time", spec))[known]
        return bool((stated > times[events[known]]).sum() > 0.5 * max((stated != NO_TIME).sum(), 1))

    later = list(filter(lies_after, raw.columns))
    if len(later) > 1:
        names = ", ".join(later)
        raise AskanceError(f"{raw.name} has several times ({names}). Say when labels became known with --label-time.")
    return later[0] if later else ""


def settle_label_settings(spec: Spec, sources: list[LabelRows], times: np.ndarray, events: RawTable) -> Spec:
    """Decide which value is fraud and, where labels have their own times, how long an event takes to mature."""
    if not sources:
        if not spec.label:
            raise AskanceError("Say which column holds the label, with --label COL.")
        hint = suggestion(spec.label, [*events.columns, *spec.types])
        raise AskanceError(f"{events.name} has no column '{spec.label}' (the label). {hint}")
    if spec.label_time and all(source.stated_times is None for source in sources):
        require_column(spec.label_time, sources[-1].raw.columns, sources[-1].raw.name, "the label time")
    if not spec.time and (spec.label_time or spec.label_delay or spec.labels_as_of):
        raise AskanceError("Label delays and times count from each event's time. Name that column with --time COL.")
    words = [word for source in sources if source.words is not None for word in source.words.values]
    if words and any(source.words is None for source in sources):  # A list has frauds, if the column has none.
        words.append(spec.positive or "1")
    if spec.target != "loss" and (words or all(source.words is not None for source in sources)):
        spec = spec.replace(positive=settle_positive(words, spec.label_name, spec.positive))
    if spec.label_time and spec.label_delay is None:
        waits = np.concatenate([_waits(source, spec, times) for source in sources])
        if not len(waits):
            raise AskanceError(f"'{spec.label_time}' gives no fraud a time after its event. Use --label-delay.")
        delay = format_duration(max(int(np.quantile(waits, 0.95)), SECOND))
        parse_duration(delay)
        spec = spec.replace(label_delay=delay)
    return spec


def combined(logs: list[LabelLog]) -> LabelLog:
    """A column's records, then a file's. "Good" in the column is no withdrawal of a fraud that the file reports."""
    if len(logs) < 2:
        return logs[0] if logs else LabelLog.empty()
    column, file = logs
    return column[column.is_fraud | ~np.isin(column.events, file.events[file.is_fraud])] + file


def lists_frauds_only(source: LabelRows, spec: Spec) -> bool:
    """Whether some file has no labels, or every listed event was called fraud at some time. Absence then means no."""
    if spec.label_name in source.raw.lacking:
        return True
    outcomes = source.outcomes(spec.positive)
    return bool(np.isin(source.events[outcomes == 0], source.events[(outcomes == 1) & (source.events >= 0)]).all())


def _waits(source: LabelRows, spec: Spec, times: np.ndarray) -> np.ndarray:
    if source.stated_times is None:
        return np.empty(0, np.int64)
    happened = times[source.events]
    usable = (source.outcomes(spec.positive) == 1) & (source.events >= 0) & (happened != NO_TIME)
    return (source.stated_times - happened)[usable & (source.stated_times >= happened)]


def _label_rows(raw: RawTable, events: np.ndarray, spec: Spec) -> LabelRows:
    label, words, losses = spec.label_name, None, None
    if label in raw.columns and spec.target == "loss":
        losses = read_amounts(raw, label, spec)
        words = Text(np.where(np.isnan(losses), -1, losses > 0).astype(np.int32), ["0", "1"])
    elif label in raw.columns:
        words = label_words(raw.columns[label], spec.missing.get(label, []))
    return LabelRows(raw, events, words, _stated_times(raw, spec), losses)


def _stated_times(raw: RawTable, spec: Spec) -> np.ndarray | None:
    name = spec.label_time and find_column(spec.label_time, raw.columns)
    return np.asarray(read_column(raw, name, "time", spec)) if name else None
