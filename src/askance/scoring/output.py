"""From features to the answers: scores, decisions and reasons, or the features themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError
from askance.decisions.costs import ALLOW
from askance.decisions.policy import Admit, Policy, Verdicts
from askance.expressions.table import Table
from askance.features.standalone import feature_series
from askance.features.standard import every_feature
from askance.model.artifact import Artifact
from askance.scoring.pipeline import Computed, Request, compute
from askance.scoring.predictions import Rows, needs_of_policy
from askance.spec.feature import Feature

Columns = Mapping[Feature, np.ndarray]


@dataclass(frozen=True)
class Job:
    """What to compute for a table of answers, and how to make that table, in one process or for one part of many."""

    features: list[Feature]
    columns: list[str]
    decides: bool
    explain: bool = False
    submission: bool = False

    @classmethod
    def of_scores(cls, model: Artifact, explain: bool = False, submission: bool = False) -> "Job":
        spec, (columns, features) = model.spec, needs_of_policy(model.spec)
        if submission and not (spec.submission and (spec.entity or spec.id)):
            raise AskanceError("This model has no submission format. Train with an id, and a --recipe or [submission].")
        return cls(
            list(dict.fromkeys([*spec.features.values(), *features.values()])), columns, True, explain, submission
        )

    @classmethod
    def of_features(cls, model: Artifact) -> "Job":
        return cls(list(dict.fromkeys(every_feature(model.spec).values())), [], False)

    @property
    def dtype(self) -> type:
        return np.float32 if self.decides else np.float64

    def compute(self, model: Artifact, request: Request) -> Computed:
        return features_for(
            model, replace(request, columns=[*request.columns, *self.columns]), self.features, self.dtype
        )

    def frame(
        self, model: Artifact, ids: dict[str, pl.Series], table: Table, columns: Columns, admit: Admit | None = None
    ) -> pl.DataFrame:
        if not self.decides:
            return pl.DataFrame(ids | {n: feature_series(f, columns[f]) for n, f in every_feature(model.spec).items()})
        rows = Rows(model.spec, table, columns)
        scored, verdicts = _decided(model, rows, admit)
        if self.submission and (names := model.spec.submission):
            values = (verdicts.actions != ALLOW).astype(np.int8) if names.flag else scored.numbers("score")
            return pl.DataFrame({names.id or name: own for name, own in ids.items()} | {names.score: values})
        return pl.DataFrame(ids | rows.answers(model.learner, scored.numbers("score"), verdicts, self.explain))


@dataclass(frozen=True)
class Answered:
    """What evaluating and monitoring look at."""

    computed: Computed
    table: Table  # With the score.
    verdicts: Verdicts
    policy: Policy

    @property
    def scores(self) -> np.ndarray:
        return self.table.numbers("score")


def policy_of(model: Artifact) -> Policy:
    return Policy.of(model.spec, model.baseline.curve, model.baseline.typical_amount)


def features_for(model: Artifact, request: Request, features: Sequence[Feature], dtype: type) -> Computed:
    spec = model.spec.for_new_files(request.reading)
    return compute(request, spec, model.history, model.tables, list(dict.fromkeys(features)), dtype)


def answer(model: Artifact, request: Request) -> Answered:
    computed = Job.of_scores(model).compute(model, request)
    return Answered(computed, *_decided(model, Rows(model.spec, computed.table, computed.columns)), policy_of(model))


def _decided(model: Artifact, rows: Rows, admit: Admit | None = None) -> tuple[Table, Verdicts]:
    table = rows.with_scores(model.calibration(rows.raw(model.learner)))
    return table, policy_of(model).decide(table, admit=admit)
