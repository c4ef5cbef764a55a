"""The check of new rows against training, on a service's recent events. Its findings are warnings in the answers."""

from collections import deque

import numpy as np
import polars as pl

from askance.basics.columns import Column, Text
from askance.basics.errors import Finding
from askance.checks.misreading import FEWEST_ROWS
from askance.events.index import HistoryIndex
from askance.expressions.table import Table
from askance.live.reader import Event, Reader
from askance.model.artifact import Artifact
from askance.schema.tokens import is_rounded, rounding
from askance.scoring.input_check import check_table

_RECENT = 500


class Watch:
    def __init__(self, model: Artifact, reader: Reader, past: HistoryIndex) -> None:
        self.model = model
        self.past = past
        schema = model.schema
        roles = schema.time, schema.amount, schema.currency, *schema.key_parts()
        watched = (
            name
            for name, kind in reader.types.items()
            if kind != "number" or name in roles or model.metrics["inputs"].get(name, 0) >= 0.05
        )
        self._kinds = {name: reader.types[name] for name in watched}
        self._keys = [name for name in (schema.entity, *schema.key_parts()) if name in reader.types]
        self._recent: deque[dict] = deque(maxlen=_RECENT)
        self._seen, self._due = 0, FEWEST_ROWS
        self._findings: tuple[Finding, ...] = ()

    def see(self, event: Event) -> tuple[Finding, ...]:
        """Return what is wrong with the recent events. They are checked often at first, and then once per window."""
        self._recent.append(event.cells)
        self._seen += 1
        if self._seen == self._due:
            self._due += min(self._due, _RECENT)
            columns = {name: self._column(name, kind) for name, kind in self._kinds.items()}
            table = Table(columns, len(self._recent), self.model.schema.derived, self.model.schema.timezone)
            self._findings = tuple(check_table(self.model, "the recent events", table, self._in_history))
        for name in self._keys:
            if is_rounded(value := event.cells[name]):
                return (*self._findings, rounding(name, "the event", value))
        return self._findings

    def _column(self, name: str, kind: str) -> Column:
        cells = [each[name] for each in self._recent]
        return np.array(cells) if kind in ("number", "time") else Text.of(pl.Series(cells, dtype=pl.String))

    def _in_history(self, name: str, text: Text) -> np.ndarray | None:
        if name not in self.past.table.columns:
            return None
        known = len(self.past.table.text((name,)).values)
        return np.array(list(map(self.past.tokeniser(name), text.values))) < known
