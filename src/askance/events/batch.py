"""Rows to score, typed as the training rows were."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.errors import AskanceError, Finding, counted, suggestion
from askance.basics.text import canonical_series
from askance.events.identity import first_copies
from askance.expressions.table import Table, sources
from askance.schema.column_types import type_table
from askance.schema.roles import settle_roles
from askance.sources.table import Coverage, RawTable
from askance.spec.spec import Spec


@dataclass(frozen=True)
class Batch:
    raw: RawTable  # What was not typed: the id as it was spelled, and any labels.
    table: Table
    ids: pl.Series | None  # Canonical text.
    times: np.ndarray
    entity_type: pl.DataType


def type_batch(raw: RawTable, spec: Spec, inputs: Iterable[str], if_present: Iterable[str]) -> Batch:
    """`inputs` are the columns and expressions that will be asked for."""
    raw.respell(
        [*spec.types, *filter(None, [spec.id, spec.label, spec.label_time, spec.as_of, spec.clock, spec.exposure])]
    )
    needed = sources([*filter(None, [spec.time]), *inputs], spec.types, spec.derived)
    if absent := [name for name in [*filter(None, [spec.id]), *needed] if name not in raw.columns]:
        names = ", ".join(f"'{name}'" for name in absent[:8]) + (", …" if len(absent) > 8 else "")
        spare = [name for name in raw.columns if name not in spec.types and name != spec.id]
        hint = (
            "Training had joined files: pass theirs with --join."
            if spec.join and not raw.joined
            else "Add what is missing."
        )
        if spare and (nearest := suggestion(absent[0], spare)).startswith("Did"):
            hint = f"{nearest} Rename it."
        if not raw.columns:
            raise AskanceError(f"{raw.name} is empty. Give a file with rows to score.")
        raise AskanceError(f"{raw.name} lacks {counted(len(absent), 'column')} that the model needs: {names}. {hint}")
    if spec.id and isinstance(raw.columns[spec.id].dtype, pl.Categorical):
        raw.columns[spec.id] = raw.columns[spec.id].cast(pl.String)
    entity_type = raw.columns[spec.entity].dtype if spec.entity else pl.Null()
    table = type_table(raw, spec, dict.fromkeys([*needed, *(name for name in if_present if name in raw.columns)]))
    times = table.times(spec.time) if spec.time else np.zeros(raw.rows, np.int64)
    if len(untimed := np.flatnonzero(times == NO_TIME)):
        first = raw.where(untimed[0])
        message = f"{counted(len(untimed), 'row')} without a time, and so without history (first: {first})."
        raw.findings.append(Finding("no-time", message))
    return Batch(raw, table, canonical_series(raw.columns[spec.id]) if spec.id else None, times, entity_type)


@dataclass(frozen=True)
class TypedEvents:
    spec: Spec
    table: Table
    times: np.ndarray
    ids: pl.Series | None
    first: np.ndarray  # The first row with each row's id.

    @property
    def is_first(self) -> np.ndarray:
        return self.first == np.arange(len(self.first))


def type_events(raw: RawTable, spec: Spec) -> TypedEvents:
    if not raw.rows:
        raise AskanceError(f"{raw.name} has no rows. Give a file with events to learn from.")
    spec = settle_roles(raw, spec)
    table = type_table(raw, spec, [name for name in spec.types if name not in spec.attributes])
    spec = spec.replace(signs=dict(sorted(raw.currencies.items())))
    sources([*spec.derived, *filter(None, [spec.unobserved])], [*table.columns, *spec.attributes], spec.derived)
    times = table.times(spec.time) if spec.time else np.zeros(raw.rows, np.int64)
    if (times == NO_TIME).all():
        raise AskanceError(f"'{spec.time}' holds no times. Name another column with --time.")
    ids = canonical_series(raw.columns[spec.id]) if spec.id else None
    events = TypedEvents(
        spec, table, times, ids, np.arange(raw.rows) if ids is None else first_copies(ids, table, spec, raw.where)
    )
    if spec.id:
        raw.coverage.append(Coverage(f"rows whose {spec.id} is new", int(events.is_first.sum()), raw.rows))
    if len(repeats := np.flatnonzero(~events.is_first)):
        message = f"{counted(len(repeats), 'row')} with a repeated id, counted once (first: {raw.where(repeats[0])})."
        raw.findings.append(Finding("repeated-ids", message))
    return events
