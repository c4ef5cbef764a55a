"""From rows to score, and a model's history, to the columns of its features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import take_or_missing
from askance.basics.errors import AskanceError, Finding, counted, logger
from askance.basics.progress import step
from askance.evaluation.staleness import stale_labels
from askance.expressions.table import Table
from askance.features.frozen import Frozen
from askance.features.history.engine import Events, compute_history, reads
from askance.features.matrix import is_history, row_columns
from askance.model.entity_rows import chosen_entities, profile_entities, require_attributes
from askance.model.history import History, logged_columns
from askance.model.merging import Merge
from askance.spec.feature import Feature
from askance.spec.spec import Spec
from askance.tables.entities import Roster
from askance.tables.entity_data import read_entity_labels
from askance.tables.scoring_data import ScoringData, read_scoring_data


@dataclass(frozen=True)
class Request:
    data: Any
    join: Any = None
    labels: Any = None
    entities: Any = None
    allow_gap: bool = False
    remember: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)  # To read beside those of the features.
    if_present: list[str] = field(default_factory=list)
    merges: bool = False  # With the history, even where no feature needs that.

    @classmethod
    def of(cls, data: Any, **options: Any) -> "Request":
        own = {
            name: options.pop(name)
            for name in ("join", "labels", "entities", "allow_gap", "remember")
            if name in options
        }
        return cls(data, **own, reading=options)


@dataclass(frozen=True)
class Computed:
    """One row per answer."""

    ids: dict[str, pl.Series]  # As the user spelled them.
    table: Table
    columns: dict[Feature, np.ndarray]
    remembered: Callable[[], History]
    batch: ScoringData
    merge: Merge | None

    @property
    def findings(self) -> list[Finding]:
        return self.batch.raw.findings


def compute(
    request: Request,
    spec: Spec,
    history: History,
    tables: Mapping[Feature, Frozen],
    features: list[Feature],
    dtype: type,
) -> Computed:
    if request.remember and not (spec.time or spec.entity):
        raise AskanceError("This model has no time column, so it has no history to add to. Leave out --remember.")
    if request.entities is not None and not spec.entity:
        raise AskanceError("This model scores events, not entities. Leave out --entities, or train with --entity.")
    merges = bool(spec.entity) or request.remember or request.merges or any(map(is_history, features))
    inputs = [] if spec.entity else [*request.columns, *(name for feature in features for name in feature.inputs)]
    with step("Reading"):
        batch = read_scoring_data(
            request.data, spec, [*inputs, *(logged_columns(spec) if merges else [])], request.join, request.if_present
        )
    with step("Computing features"):
        merge = Merge.of(history, batch, spec, request.labels) if merges else None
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
    batch: ScoringData,
    merge: Merge | None,
    features: list[Feature],
    dtype: type,
) -> Computed:
    if request.labels is not None and spec.delay is None:
        message = "The labels change nothing: the model was trained without --label-delay or --label-time."
        batch.raw.findings.append(Finding("unused-labels", message))
    columns = {}
    if merge and (from_history := list(filter(is_history, features))):
        merge.check_gap(history, batch, spec, request.allow_gap or spec.allow_gap)
        if merge.events.labels and any(reads(feature) == "labels" for feature in from_history):
            batch.raw.findings += stale_labels(merge.events.labels, batch.times, spec)
        columns = compute_history(merge.events, from_history, merge.places, dtype)
    ids = {spec.id: batch.raw.columns[spec.id]} if spec.id else {}
    return Computed(
        ids, batch.table, columns, lambda: merge.remembered(history, batch, spec) if merge else history, batch, merge
    )


def _of_entities(
    request: Request, spec: Spec, history: History, batch: ScoringData, merge: Merge, features: list[Feature]
) -> Computed:
    known = history.roster or Roster.bare([])
    if request.labels is not None:
        updated = read_entity_labels(request.labels, spec).extended(known)
        as_of = np.maximum(updated.as_of, take_or_missing(known.as_of, known.places(updated.names)))
        known = replace(updated, as_of=as_of)
    listed, rows, spelled = chosen_entities(request.entities, spec, batch)
    require_attributes([*request.columns, *(name for f in features for name in f.inputs)], listed, known, spec)
    table, columns, idle = profile_entities(merge.events, listed, known, rows, features, spec)
    if idle:
        message = f"{idle:,} of {counted(len(rows), 'listed row')} have no events, and are scored on an empty profile."
        batch.raw.findings.append(Finding("no-events", message))

    def remembered() -> History:
        return merge.remembered(history, batch, spec, known.extended(listed))

    return Computed({str(spec.entity): spelled}, table, columns, remembered, batch, merge)
