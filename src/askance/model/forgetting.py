"""Erasing one value of a key, such as a card, from a model."""

import secrets
from dataclasses import replace
from typing import Any

import numpy as np

from askance.basics.columns import Text, take_or_missing
from askance.basics.errors import AskanceError
from askance.basics.files import Stored
from askance.basics.masking import excerpt
from askance.basics.names import require_column
from askance.events.history import History, parquet_bytes, scan_part
from askance.model.artifact import Artifact
from askance.model.baseline import has_identity
from askance.schema.cells import Cell, cell_reader, is_blank, spelling


def read_key(model: Artifact, column: str, value: Any) -> tuple[str, Cell]:
    column = require_column(column, model.schema.types, "The model", "the key to forget")
    if is_blank(cell := cell_reader(column, model.schema.types[column], model.schema)(value)):
        raise AskanceError(f"The value of '{column}' is blank. Give the one to forget.")
    return column, cell


def forget_in_model(model: Artifact, column: str, cell: Cell) -> int:
    """Erase the value's labels and events, and count the events. Its fitted encodings stay, under a random name."""
    history, schema = model.history, model.schema
    text = spelling(cell)
    alias = f"forgotten {secrets.token_hex(8)}"
    is_gone = events_holding(history, column, cell)
    is_left = ~is_gone  # Of the events or, where there is a roster, of the entities.
    history = replace(history, parts=_without(history, is_gone), labels=history.labels.among(np.flatnonzero(is_left)))
    if roster := history.roster:
        is_left = np.array([column != schema.entity or name != text for name in roster.names], bool)
        roster = roster.take(np.flatnonzero(is_left))
        if (own := roster.attributes.get(column)) is not None:
            roster.attributes[column] = take_or_missing(own, np.where(_holds(own, cell), -1, np.arange(len(own))))
        history = replace(history, roster=roster)
    learnt = model.baseline.learnt
    learnt = np.r_[0, np.cumsum(is_left)][learnt] if has_identity(schema) else learnt
    references = {n: _renamed(each, text, alias) if n == column else each for n, each in model.baseline.columns.items()}
    model.history = history
    model.baseline = replace(model.baseline, learnt=learnt, columns=references)
    model.feature_set = model.feature_set.forgetting(column, text, alias)
    if charts := model.metrics.get("charts"):
        shown: Any = {name: part for name, part in charts.items() if name in ("cases", "effects", "ranks")}
        for length in (14, 20, 40, 60):  # As each part of the report shortens it.
            shown = _renamed(shown, excerpt(text, length), "(forgotten)")
        model.metrics = {**model.metrics, "charts": charts | shown}
    return int(is_gone.sum())


def events_holding(history: History, column: str, cell: Cell) -> np.ndarray:
    return _holds(history.columns[column], cell) if column in history.columns else np.zeros(len(history.times), bool)


def _holds(column: Any, cell: Cell) -> np.ndarray:
    if isinstance(column, Text):
        return (column.value_series() == cell).fill_null(False).to_numpy()[column.codes]
    return column.astype(type(cell)) == cell


def _without(history: History, is_gone: np.ndarray) -> tuple[Stored, ...]:
    parts = []
    for part in history.parts:
        frame = scan_part(part).collect()
        gone, is_gone = np.split(is_gone, [frame.height])
        parts.append(parquet_bytes(frame.filter(~gone)) if gone.any() else part)
    return tuple(parts)


def _renamed(data: Any, text: str, alias: str) -> Any:
    if isinstance(data, dict):
        return {name: _renamed(part, text, alias) for name, part in data.items()}
    if isinstance(data, list):
        return [_renamed(part, text, alias) for part in data]
    if not isinstance(data, str):
        return data
    for before, after in (("'", "'"), ("'", ", "), (", ", "'")):
        data = data.replace(before + text + after, before + alias + after)
    return alias if data == text else data
