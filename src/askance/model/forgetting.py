"""Erasing one value of a key, such as a card, from a model."""

import secrets
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from askance.basics.columns import Text, Words, take_or_missing
from askance.basics.errors import AskanceError, logger
from askance.basics.files import Stored
from askance.basics.masking import excerpt
from askance.basics.names import require_column
from askance.events.history import FORGOT, History, parquet_bytes, scan_part
from askance.model.artifact import Artifact
from askance.model.baseline import has_identity
from askance.schema.cells import cell_reader, is_blank
from askance.schema.traces import Trace
from askance.spec import LISTS, Spec


def read_key(model: Artifact, column: str, value: Any) -> Trace:
    """Return the value as the model spells it. One that a rule or another setting spells out is refused."""
    trace = trace_of(model, require_column(column, model.schema.types, "The model", "the key to forget"), value)
    settings = model.settings
    formulas = {"rules": [rule.when for rule in settings.rules], "derived": settings.derived.values()}
    for name, texts in formulas.items():
        if any(trace.unquoted(text) != text for text in texts):
            raise AskanceError(f"'{trace.text}' is spelled out in the model's {name}. Remove it there first.")
    return trace


def trace_of(model: Artifact, column: str, value: Any) -> Trace:
    kind = model.schema.types.get(column, "key")
    if is_blank(cell := cell_reader(column, kind, model.schema)(value)):
        raise AskanceError(f"The value of '{column}' is blank. Give the one to forget.")
    return Trace(tuple(model.schema.columns_like(column)), cell, kind == "key")


def forget_in_model(model: Artifact, trace: Trace) -> int:
    """Erase the value's labels and events, and count the events. Its fitted encodings stay, under a random name."""
    history, schema = model.history, model.schema
    token = secrets.token_hex(8)
    alias = f"forgotten {token}"
    is_gone = events_holding(history, trace)
    is_left = ~is_gone  # Of the events or, where there is a roster, of the entities.
    history = replace(history, parts=_without(history, is_gone), labels=history.labels.among(np.flatnonzero(is_left)))
    if roster := history.roster:
        is_left = ~trace.rows_in(str(schema.entity), Text(np.arange(len(roster.names)), roster.names))
        roster = roster.take(np.flatnonzero(is_left))
        for name, own in roster.attributes.items():
            roster.attributes[name] = take_or_missing(own, np.where(trace.rows_in(name, own), -1, np.arange(len(own))))
        history = replace(history, roster=roster)
    learnt = model.baseline.learnt
    learnt = np.r_[0, np.cumsum(is_left)][learnt] if has_identity(schema) else learnt
    references = {
        name: _renamed(each, trace, trace.text if name in trace.columns else None, alias)
        for name, each in model.baseline.columns.items()
    }
    model.history = replace(history, remembered=(*history.remembered, FORGOT + token))
    model.baseline = replace(model.baseline, learnt=learnt, columns=references)
    model.feature_set = model.feature_set.forgetting(trace, alias)
    model.metrics = _without_mention(model.metrics, trace)
    model.settings = _unlisted(model, trace)
    return int(is_gone.sum())


def events_holding(history: History, trace: Trace) -> np.ndarray:
    ids = {} if trace.pattern is None or (own := history.ids) is None else {"": Text(np.arange(len(own)), Words(own))}
    marks = (trace.rows_in(name, column) for name, column in (history.columns | ids).items())
    return reduce(np.logical_or, marks, np.zeros(len(history.times), bool))


def _without_mention(metrics: Any, trace: Trace) -> Any:
    metrics = _renamed(metrics, trace, None, trace.ALIAS)
    charts = metrics.get("charts") or {}
    for holder, name in [
        (metrics, "findings"),
        *((charts, name) for name in ("cases", "missed", "false_alarms", "segments", "effects", "ranks")),
    ]:
        for length in (14, 20, 40, 60) if name in holder else ():  # As each part of the report shortens it.
            holder[name] = _renamed(holder[name], trace, excerpt(trace.text, length), trace.ALIAS)
    return metrics


def _unlisted(model: Artifact, trace: Trace) -> Spec:
    settings = model.settings
    for side in LISTS:
        lists = getattr(settings, side)
        left = {
            name: [entry for entry in entries if not trace.is_listed_as(entry, name)] for name, entries in lists.items()
        }
        if left != lists:
            logger.warning("The forgotten value is off the %s list too.", side)
            settings = settings.replace(**{side: left})
    return settings


def _without(history: History, is_gone: np.ndarray) -> tuple[Stored, ...]:
    parts = []
    for part in history.parts:
        frame = scan_part(part).collect()
        gone, is_gone = np.split(is_gone, [frame.height])
        parts.append(parquet_bytes(frame.filter(~gone)) if gone.any() else part)
    return tuple(parts)


def _renamed(data: Any, trace: Trace, text: str | None, alias: str) -> Any:
    """Copy some JSON without the distinctive spellings of a value, and without this one where it stands alone."""
    if isinstance(data, dict):
        return {name: _renamed(part, trace, text, alias) for name, part in data.items()}
    if isinstance(data, list):
        return [_renamed(part, trace, text, alias) for part in data]
    if not isinstance(data, str):
        return data
    for before, after in (("'", "'"), ("'", ", "), (", ", "'")) if text else ():
        data = data.replace(f"{before}{text}{after}", before + alias + after)
    return alias if data == text else trace.replaced(data, alias)
