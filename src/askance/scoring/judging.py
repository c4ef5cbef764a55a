"""One model's scores of some rows, beside what is known of their outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from askance.basics.columns import NO_TIME, Column
from askance.basics.errors import AskanceError, Finding
from askance.decisions.policy import Policy
from askance.metrics.binary import Predictions
from askance.metrics.curves import Scored, first_keys
from askance.metrics.outcomes import Cases
from askance.metrics.results import Measured
from askance.model.artifact import Artifact
from askance.model.baseline import has_identity
from askance.model.fingerprints import recognised, row_fingerprints
from askance.schema.cells import cell_reader
from askance.scoring.pipeline import Computed, compute_features, decide
from askance.scoring.request import Request
from askance.spec import ColumnType
from askance.tasks.unit import Truth


@dataclass(frozen=True)
class Judged:
    request: Request  # With the label files.
    policy: Policy
    computed: Computed
    truth: Truth
    cases: Cases  # One for each given row or entity.
    findings: list[Finding]

    @property
    def model(self) -> Artifact:
        return self.request.model

    @cached_property
    def is_new(self) -> np.ndarray:
        """Mark the rows that the model has not learnt from."""
        model, computed = self.model, self.computed
        if has_identity(model.schema):
            places = model.task.unit.stored_places(computed.selection, model.history, model.schema)
            return ~model.baseline.has_learnt(places)
        events = computed.batch.events
        in_order = row_fingerprints(events, model.feature_set)[events.order]
        is_new = np.empty(len(in_order), bool)
        is_new[events.order] = ~recognised(in_order, model.baseline.likeness, model.baseline.has_learnt)
        return is_new

    def column(self, name: str, kind: ColumnType | None = None) -> Column:
        batch, own = self.computed.batch, self.computed.selection.own.table
        return self.model.task.unit.column(batch, own, self.request.inputs.labels, name, kind)

    def scored(self, rows: np.ndarray) -> Scored:
        """Return some rows whose outcomes are known."""
        cases = self.cases.take(rows)
        times = self.computed.selection.own.times[rows] if self.model.schema.row_time else None
        weights = self.truth.exposure[rows] * cases.known
        return Scored(cases.table, cases.outcomes, weights, cases.known, cases.amounts, times, *self._keys(rows))

    def times(self, rows: np.ndarray) -> np.ndarray:
        """Return the times of some rows or, where those have none, of all the events behind them."""
        times = self.computed.batch.events.times
        return times[rows] if self.model.schema.row_time else times

    def names(self, rows: np.ndarray) -> list[str]:
        ids = next(iter(self.computed.selection.ids.values()), None)
        return [f"row {row + 1:,}" if ids is None else str(ids[row]) for row in rows.tolist()]

    def groups(self, rows: np.ndarray) -> np.ndarray:
        """Number some rows so that those which are not independent of each other have one number."""
        keys = self._keys(rows)[0]
        return np.arange(len(rows)) if keys is None else keys

    def measured(self, scored: Scored, ranking: np.ndarray) -> Measured:
        groups = np.arange(len(ranking)) if scored.keys is None else scored.keys
        predictions = Predictions(scored.outcomes, scored.scores, ranking, scored.weights)
        return self.model.task.target.measure(predictions, groups, self.model.settings.seed)

    def _keys(self, rows: np.ndarray) -> tuple:
        log = self.computed.merge.events
        trained = np.flatnonzero(log.times[: self.model.metrics["rows"]["rows"]] != NO_TIME)
        return first_keys(log.table, self.model.schema, self.computed.selection.places[rows], trained)


def judge(request: Request, columns: Sequence[str], beside: Judged | None = None) -> Judged:
    """Score the rows, and read their outcomes and these further columns. A second model shares the first's outcomes."""
    model, schema = request.model, request.schema
    unit, target = model.task.unit, model.task.target
    if not target.is_labelled and not beside:
        raise AskanceError("This model was trained without labels. Train it with --label to measure it.")
    wanted = [name for name in (schema.amount, *columns) if name and name in schema.row_columns]
    derived = [*filter(None, [schema.unobserved]), *(name for name in columns if name in schema.derived)]
    scoring = replace(request, columns=derived, if_present=wanted, merges=bool(schema.time))
    computed = compute_features(replace(scoring, inputs=unit.for_evaluation(request.inputs)).for_decisions())
    table, policy = decide(model, computed.rows)[0], model.policy()
    if beside:
        return Judged(request, policy, computed, beside.truth, replace(beside.cases, table=table), [])
    findings: list[Finding] = []
    truth = unit.truth(computed.batch, table, request.inputs.labels, findings)
    rates = truth.values / np.where(truth.exposure > 0, truth.exposure, np.nan)
    weights = np.ones(table.rows) if truth.weights is None else truth.weights
    amounts = target.stakes(np.nan_to_num(truth.values), policy.amounts(table))
    return Judged(
        request, policy, computed, truth, Cases(table, rates, np.ones(table.rows), weights, amounts), findings
    )


def rows_from(judged: Judged, start: object) -> np.ndarray:
    """Mark the rows from a time on. Without one, mark all."""
    times, schema = judged.computed.selection.own.times, judged.request.schema
    if start is None:
        return np.ones(len(times), bool)
    if not schema.row_time:
        raise AskanceError("This model's rows have no time of their own. Leave out --from.")
    if (first := cell_reader("--from", "time", schema)(start)) == NO_TIME:
        raise AskanceError(f"--from '{start}' is not a time. Write it like 2025-06-30.")
    return times >= first
