"""From rows to score, and a model's history, to the columns of its features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import take_or_missing
from askance.basics.errors import AskanceError, Finding, counted, logger
from askance.basics.progress import step
from askance.checks.history import stale_labels
from askance.events.batch import Batch, type_batch
from askance.events.entities import Roster
from askance.events.history import History, logged_columns
from askance.events.joins import read_joined
from askance.events.labels.log import LabelLog
from askance.events.merging import Merge, check_gap
from askance.expressions.table import Table
from askance.features.encodings import Encoding
from askance.features.history.engine import Events, compute_history, reads
from askance.features.matrix import is_history, row_columns
from askance.features.profiles.profiler import Profiler
from askance.sources.inputs import Inputs
from askance.sources.memory import require_memory
from askance.spec.feature import Feature
from askance.spec.spec import Spec
from askance.tasks.entity_data import read_entity_labels
from askance.tasks.per_entity import chosen_entities, profile_entities, require_attributes


@dataclass(frozen=True)
class Request:
    inputs: Inputs
    allow_gap: bool = False
    remember: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)  # To read beside those of the features.
    if_present: list[str] = field(default_factory=list)
    merges: bool = False  # With the history, even where no feature needs that.

    @classmethod
    def of(cls, data: Any, **options: Any) -> "Request":
        inputs = Inputs.of(data, *(options.pop(name, None) for name in ("join", "labels", "entities")))
        return cls(inputs, options.pop("allow_gap", False), options.pop("remember", False), options)


@dataclass(frozen=True)
class Computed:
    """One row per answer."""

    ids: dict[str, pl.Series]  # As the user spelled them.
    table: Table
    columns: dict[Feature, np.ndarray]
    remembered: Callable[[], History]
    batch: Batch
    merge: Merge | None

    @property
    def findings(self) -> list[Finding]:
        return self.batch.raw.findings


def check_request(request: Request, spec: Spec, features: list[Feature]) -> tuple[list[str], bool]:
    """The columns and expressions to read, and whether the rows must be merged with the history."""
    if request.remember and not (spec.time or spec.entity):
        raise AskanceError("This model has no time column, so it has no history to add to. Leave out --remember.")
    if request.inputs.entities and not spec.entity:
        raise AskanceError("This model scores events, not entities. Leave out --entities, or train with --entity.")
    merges = bool(spec.entity) or request.remember or request.merges or any(map(is_history, features))
    inputs = [] if spec.entity else [*request.columns, *(name for feature in features for name in feature.inputs)]
    return [*inputs, *(logged_columns(spec) if merges else [])], merges


def check_history(
    request: Request,
    spec: Spec,
    history: History,
    features: list[Feature],
    old: np.ndarray,
    new: np.ndarray,
    labels: LabelLog,
    name: str,
) -> list[Finding]:
    """Whether the history has what these features need, given the times of its events and of the new ones."""
    findings = []
    if request.inputs.labels and spec.delay is None:
        message = "The labels change nothing: the model was trained without --label-delay or --label-time."
        findings.append(Finding("unused-labels", message))
    if features:
        findings += check_gap(old, new, history.longest_pause(spec), name, spec, request.allow_gap or spec.allow_gap)
    if any(reads(feature) == "labels" for feature in features):
        findings += stale_labels(labels, new, spec)
    return findings


def compute(
    request: Request,
    spec: Spec,
    history: History,
    tables: Mapping[Feature, Encoding],
    features: list[Feature],
    dtype: type,
) -> Computed:
    inputs, merges = check_request(request, spec, features)
    if merges:
        require_memory("the model's history", history.rows, 2 + len(logged_columns(spec)))
    with step("Reading"):
        batch = type_batch(read_joined(request.inputs, spec), spec, inputs, request.if_present)
    with step("Computing features"):
        merge = Merge.of(history, batch, spec, request.inputs.labels) if merges else None
        if spec.entity and merge:
            computed = _of_entities(request, spec, history, batch, merge, features)
        else:
            computed = _of_events(request, spec, history, batch, merge, features, dtype)
        table = computed.table
        times = np.zeros(table.rows, np.int64) if spec.entity else batch.times
        computed.columns.update(row_columns(Events(table, times), features, np.arange(table.rows), tables, dtype=dtype))
    for finding in batch.raw.findings:
        logger.warning("%s", finding)
    return computed


def _of_events(
    request: Request,
    spec: Spec,
    history: History,
    batch: Batch,
    merge: Merge | None,
    features: list[Feature],
    dtype: type,
) -> Computed:
    from_history, columns = list(filter(is_history, features)), {}
    times = (history.times, batch.times[merge.new_rows]) if merge else (batch.times[:0],) * 2
    labels = (merge.events.labels if merge else None) or LabelLog.empty()
    batch.raw.findings += check_history(
        request, spec, history, from_history, times[0], times[1], labels, batch.raw.name
    )
    if merge:
        columns = compute_history(merge.events, from_history, merge.places, dtype)
    ids = {spec.id: batch.raw.columns[spec.id]} if spec.id else {}
    return Computed(
        ids, batch.table, columns, lambda: merge.remembered(history, batch, spec) if merge else history, batch, merge
    )


def _of_entities(
    request: Request, spec: Spec, history: History, batch: Batch, merge: Merge, features: list[Feature]
) -> Computed:
    ids, table, columns, roster = entity_columns(request, spec, history, batch, merge.events, features)
    return Computed(ids, table, columns, lambda: merge.remembered(history, batch, spec, roster), batch, merge)


def entity_columns(
    request: Request,
    spec: Spec,
    history: History,
    batch: Batch,
    events: Events,
    features: list[Feature],
    profiler_for: Callable = Profiler,
) -> tuple[dict[str, pl.Series], Table, dict[Feature, np.ndarray], Roster]:
    """The entities as the user spelled them, their own columns, their profiles, and everyone now known."""
    known = history.roster or Roster.bare([])
    if request.inputs.labels:
        updated = read_entity_labels(request.inputs.labels, spec).extended(known)
        as_of = np.maximum(updated.as_of, take_or_missing(known.as_of, known.places(updated.names)))
        known = replace(updated, as_of=as_of)
    listed, rows, spelled = chosen_entities(request.inputs.entities, spec, batch)
    require_attributes([*request.columns, *(name for f in features for name in f.inputs)], listed, known, spec)
    table, columns, idle = profile_entities(events, listed, known, rows, features, spec, profiler_for)
    if idle:
        message = f"{idle:,} of {counted(len(rows), 'listed row')} have no events, and are scored on an empty profile."
        batch.raw.findings.append(Finding("no-events", message))
    return {str(spec.entity): spelled}, table, columns, known.extended(listed)
