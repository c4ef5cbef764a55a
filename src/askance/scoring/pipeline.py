"""Batch scoring from top to bottom: read, merge with the history, compute features, answer, and remember."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.progress import step
from askance.decisions.costs import ALLOW
from askance.decisions.policy import Admit, Verdicts
from askance.decisions.rules import policy_inputs
from askance.events.batch import Batch, scoring_batch
from askance.events.log import Events
from askance.events.merging import Merge
from askance.events.tables import read_for_scoring
from askance.expressions.table import Table
from askance.features.kind import Columns
from askance.model.artifact import Artifact
from askance.model.fingerprints import row_fingerprints
from askance.scoring.input_check import check_batch
from askance.scoring.predictions import FeaturedRows
from askance.scoring.request import Request
from askance.sources.memory import require_memory
from askance.tasks.data import Selection


@dataclass(frozen=True)
class Computed:
    batch: Batch
    merge: Merge
    selection: Selection
    rows: FeaturedRows


# An output turns computed features into the table that was asked for, in one process or for one part of many.
Output = Callable[[Artifact, Selection, Columns, Admit | None], pl.DataFrame]


changing_history = threading.RLock()  # Threads that remember or forget take turns, so that none undoes another's work.


def run_request(request: Request, output: Output) -> pl.DataFrame:
    model = request.model
    with changing_history if request.remember else nullcontext():
        computed = compute_features(request)
        capacity = request.open_capacity()
        frame = output(model, computed.selection, computed.rows.columns, capacity)
        if request.remember:
            history = computed.merge.remembered_in(model.history, computed.batch, computed.selection.roster)
            request.remember_as(history, capacity)
    return frame


def compute_features(request: Request) -> Computed:
    history, names, labels = request.to_read()
    require_memory("the model's history", history.rows, 2 + len(history.logged))
    with step("Reading"):
        batch = scoring_batch(
            read_for_scoring(request.inputs, request.schema), request.schema, names, request.if_present
        )
    with step("Computing features"):
        merge = Merge.of(history, batch, labels)
        batch.raw.findings += check_batch(request.model, batch)
        request.refuse_misreadings(batch.raw.findings)
        past, new = np.split(merge.events.times, [len(merge.events.times) - len(merge.new_rows)])
        batch.raw.findings += request.check_history(batch.raw.name, new, past, merge.events.labels)
        unit = request.model.task.unit
        selection = unit.select(request.inputs, batch, history, merge, request.names)
        columns = request.computed.of_selection(selection, request.dtype)
    batch.raw.findings += unit.findings_in(columns)
    request.conclude(batch.raw.findings, selection.label_counts)
    return Computed(batch, merge, selection, FeaturedRows(request.model.feature_set, selection.own.table, columns))


def decide(model: Artifact, rows: FeaturedRows, admit: Admit | None = None) -> tuple[Table, Verdicts]:
    """Return the rows' columns with their `score`, and the policy's verdicts."""
    scores = model.calibration(rows.raw(model.learner))
    table = rows.with_scores(scores, policy_inputs(model.settings, model.feature_set)[1])
    return table, model.policy().decide(table, admit=admit)


def _admit_by_fingerprint(
    admit: Admit, model: Artifact, events: Events, priorities: np.ndarray, days: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    ids = None if events.ids is None else events.ids.gather(rows)
    asking = Events(events.table.take(rows), events.times[rows], ids=ids)
    return admit(priorities, days, row_fingerprints(asking, model.feature_set))


def for_scores(request: Request, explain: bool, submission: bool) -> tuple[Request, Output]:
    if submission and not (request.model.settings.submission and request.schema.row_id):
        raise AskanceError("This model has no submission format. Train with an id, and a --recipe or [submission].")

    def output(model: Artifact, selection: Selection, columns: Columns, admit: Admit | None) -> pl.DataFrame:
        rows = FeaturedRows(model.feature_set, selection.own.table, columns)
        table, verdicts = decide(model, rows, admit and partial(_admit_by_fingerprint, admit, model, selection.own))
        if submission and (names := model.settings.submission):
            values = (verdicts.actions != ALLOW).astype(np.int8) if names.flag else table.numbers("score")
            return pl.DataFrame({names.id or name: own for name, own in selection.ids.items()} | {names.score: values})
        return pl.DataFrame(selection.ids | rows.answers(model.learner, table.numbers("score"), verdicts, explain))

    return request.for_decisions(), output


def for_features(request: Request) -> tuple[Request, Output]:
    def output(model: Artifact, selection: Selection, columns: Columns, admit: Admit | None) -> pl.DataFrame:
        return pl.DataFrame(selection.ids | model.feature_set.with_standard().series(columns))

    return replace(request, features=request.features.with_standard(), dtype=np.float64), output


def shap_values(model: Artifact, selection: Selection, columns: Columns, admit: Admit | None) -> pl.DataFrame:
    rows = FeaturedRows(model.feature_set, selection.own.table, columns)
    names = [*model.feature_set.named, "(baseline)"]
    parts = [model.learner.contributions(each) for _, each in rows.matrices(np.arange(rows.table.rows), "Explaining")]
    values = np.concatenate([np.empty((0, len(names))), *parts]) * model.calibration.slope
    values[:, -1] += model.calibration.intercept
    return pl.DataFrame({**selection.ids, **dict(zip(names, values.T, strict=True))})


def bare_scores(model: Artifact, selection: Selection, columns: Columns, admit: Admit | None) -> pl.DataFrame:
    raw = FeaturedRows(model.feature_set, selection.own.table, columns).raw(model.learner)
    return pl.DataFrame({"score": model.calibration(raw)})
