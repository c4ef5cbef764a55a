"""A service's recent events against training: misreadings are warnings in the answers, and drift is a metric."""

from collections import deque
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from askance.basics.background import giving_way
from askance.basics.columns import Column, Text
from askance.basics.errors import Finding
from askance.checks.misreading import FEWEST_ROWS
from askance.events.index import HistoryIndex
from askance.expressions.table import Table
from askance.live.reader import Event, Reader
from askance.metrics.results import Answer, DriftReport
from askance.model.artifact import Artifact
from askance.schema.tokens import is_rounded, rounding
from askance.scoring.input_check import check_table
from askance.scoring.monitoring import drift_report

_RECENT = 500
_FOR_DRIFT = 2000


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
        self._types = reader.types
        self._answered: deque[tuple[dict, str, float, bool]] = deque(maxlen=_FOR_DRIFT)
        self._seen, self._due = 0, FEWEST_ROWS
        self._findings: tuple[Finding, ...] = ()

    def see(self, event: Event) -> tuple[Finding, ...]:
        """Return what is wrong with the recent events. They are checked often at first, and then once per window."""
        self._recent.append(event.cells)
        self._seen += 1
        if self._seen == self._due:
            self._due += min(self._due, _RECENT)
            table = self._table(self._recent, self._kinds)
            self._findings = tuple(check_table(self.model, "the recent events", table, self._in_history))
        for name in self._keys:
            if is_rounded(value := event.cells[name]):
                return (*self._findings, rounding(name, "the event", value))
        return self._findings

    def note(self, event: Event, answer: Answer) -> None:
        self._answered.append((event.cells, event.subject, answer["score"], answer["decision"] != "allow"))

    def drift(self, threshold: float) -> DriftReport | None:
        """Return what `monitor` would say of the latest answers. An entity counts once, with its latest score."""
        if not (answered := list(self._answered)):
            return None
        scores, flags = np.array(list({subject: answer for _, subject, *answer in answered}.values())).T
        table = self._table([cells for cells, *_ in answered], self._types)
        return drift_report(self.model, table, scores, flags, self._findings, threshold, self._in_history)

    def _table(self, events: Collection[dict], kinds: Mapping[str, str]) -> Table:
        def column(name: str, kind: str) -> Column:
            cells = [each[name] for each in events]
            return np.array(cells) if kind in ("number", "time") else Text.of(pl.Series(cells, dtype=pl.String))

        columns = {name: column(name, kind) for name, kind in giving_way(kinds.items(), 1)}
        return Table(columns, len(events), self.model.schema.derived, self.model.schema.timezone)

    def _in_history(self, name: str, text: Text) -> np.ndarray | None:
        if name not in self.past.table.columns:
            return None
        known = len(self.past.table.text((name,)).values)
        return np.array(list(map(self.past.tokeniser(name), text.values))) < known
