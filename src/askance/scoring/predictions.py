"""From features to scores, decisions and reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from askance.basics.columns import Column
from askance.basics.progress import step
from askance.decisions.costs import ACTIONS, ALLOW
from askance.decisions.policy import Verdicts
from askance.decisions.rules import policy_inputs
from askance.expressions.table import Table
from askance.features.matrix import stacked
from askance.features.standard import every_feature
from askance.learners.protocol import Fitted
from askance.scoring.reasons import reasons_for
from askance.spec.feature import Feature
from askance.spec.spec import Spec

_CELLS_AT_ONCE = 10_000_000


@dataclass(frozen=True)
class Rows:
    """Rows with their features computed."""

    spec: Spec
    table: Table
    columns: Mapping[Feature, np.ndarray]

    def matrices(self, rows: np.ndarray, title: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        size = _CELLS_AT_ONCE // len(self.spec.features)
        with step(title, -(-len(rows) // size)) as advance:
            for start in range(0, len(rows), size):
                part = rows[start : start + size]
                which = slice(part[0], part[-1] + 1) if len(rows) == self.table.rows and part[0] == start else part
                yield (
                    part,
                    stacked(
                        (self.columns[f][which] for f in self.spec.features.values()),
                        len(part),
                        len(self.spec.features),
                    ),
                )
                advance()

    def raw(self, learner: Fitted) -> np.ndarray:
        parts = self.matrices(np.arange(self.table.rows), "Scoring")
        return np.concatenate([np.empty(0), *(learner.raw(matrix) for _, matrix in parts)])

    def reasons(self, learner: Fitted, rows: np.ndarray) -> list[str]:
        """`rows` are in rising order."""
        parts = self.matrices(rows, "Explaining")
        return [
            text
            for part, matrix in parts
            for text in reasons_for(self.spec, self.table, part, matrix, learner.contributions(matrix))
        ]

    def with_scores(self, scores: np.ndarray) -> Table:
        """What rules and costs can see."""
        features: dict[str, Column] = {
            name: self.columns[feature] for name, feature in needs_of_policy(self.spec)[1].items()
        }
        return Table(
            {**features, **self.table.columns, "score": scores}, len(scores), self.table.derived, self.table.timezone
        )

    def answers(
        self, learner: Fitted, scores: np.ndarray, verdicts: Verdicts, explain_all: bool
    ) -> dict[str, pl.Series]:
        explained = np.flatnonzero(explain_all | (verdicts.actions != ALLOW))
        reasons = pl.Series(dtype=pl.String).extend_constant(None, len(scores))
        if len(explained):
            reasons = reasons.scatter(explained, self.reasons(learner, explained))
        if verdicts.hits:
            causes = pl.Series([*(hits.name for hits in verdicts.hits), None]).gather(verdicts.causes)
            reasons = (causes + "; " + reasons).fill_null(causes).fill_null(reasons)
        return {"score": pl.Series(scores), "decision": pl.Series(ACTIONS)[verdicts.actions], "reasons": reasons}


def needs_of_policy(spec: Spec) -> tuple[list[str], dict[str, Feature]]:
    return policy_inputs(spec, every_feature(spec))
