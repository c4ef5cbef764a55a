"""One pass from a request to scores and decisions, which scoring, evaluating and monitoring share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from askance.decisions.costs import ALLOW
from askance.decisions.policy import Policy, Verdicts
from askance.expressions.table import Table
from askance.model.computing import Computed, Request, compute
from askance.model.scoring import Rows, needs_of_policy
from askance.model.storing import Parts
from askance.spec.feature import Feature


@dataclass(frozen=True)
class Answered:
    computed: Computed
    rows: Rows
    table: Table  # With the score.
    policy: Policy
    verdicts: Verdicts

    @property
    def scores(self) -> np.ndarray:
        return self.table.numbers("score")

    def submission(self) -> pl.DataFrame:
        columns, ((name, ids),) = self.policy.spec.submission, self.computed.ids.items()
        assert columns is not None
        values = (self.verdicts.actions != ALLOW).astype(np.int8) if columns.flag else self.scores
        return pl.DataFrame({columns.id or name: ids, columns.score: values})


def policy_of(model: Parts) -> Policy:
    return Policy.of(model.spec, model.baseline.curve, model.baseline.typical_amount)


def features_for(model: Parts, request: Request, features: Sequence[Feature], dtype: type) -> Computed:
    spec = model.spec.for_new_files(request.reading)
    return compute(request, spec, model.history, model.tables, list(dict.fromkeys(features)), dtype)


def answer(model: Parts, request: Request) -> Answered:
    policy, (columns, features) = policy_of(model), needs_of_policy(model.spec)
    request = replace(request, columns=[*request.columns, *columns])
    computed = features_for(model, request, [*model.spec.features.values(), *features.values()], np.float32)
    rows = Rows(model.spec, computed.table, computed.columns)
    table = rows.with_scores(model.calibration(rows.raw(model.learner)))
    return Answered(computed, rows, table, policy, policy.decide(table))
