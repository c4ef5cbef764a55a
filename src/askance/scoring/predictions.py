"""From computed features to raw scores, reasons and the columns of the answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from askance.basics.columns import Column
from askance.basics.progress import step
from askance.decisions.costs import ACTIONS, ALLOW
from askance.decisions.policy import Verdicts
from askance.expressions.table import Table
from askance.features.feature_set import FeatureSet, stacked
from askance.features.kind import Columns
from askance.learners.protocol import Fitted
from askance.scoring.reasons import Reasons
from askance.spec import Feature

_CELLS_AT_ONCE = 10_000_000


def with_cause(rule: str | None, reasons: str | None) -> str | None:
    """Put the rule or list that decided, if any did, before what raised the score."""
    return f"{rule}; {reasons}" if rule and reasons else rule or reasons


@dataclass(frozen=True)
class FeaturedRows:
    features: FeatureSet  # Those that the learner takes.
    table: Table  # The rows' own columns.
    columns: Columns

    def matrices(self, rows: np.ndarray, title: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield some rows, which are in rising order, in pieces that each come with their matrix."""
        columns = [self.columns[feature] for feature in self.features.named.values()]
        size = _CELLS_AT_ONCE // len(columns)
        with step(title, -(-len(rows) // size)) as advance:
            for start in range(0, len(rows), size):
                part = rows[start : start + size]
                which = slice(part[0], part[-1] + 1) if len(rows) == self.table.rows and part[0] == start else part
                yield part, stacked((column[which] for column in columns), len(part), len(columns))
                advance()

    def take(self, rows: np.ndarray) -> "FeaturedRows":
        if len(rows) == self.table.rows:
            return self
        return FeaturedRows(
            self.features, self.table.take(rows), {f: values[rows] for f, values in self.columns.items()}
        )

    def raw(self, learner: Fitted) -> np.ndarray:
        parts = self.matrices(np.arange(self.table.rows), "Scoring")
        return np.concatenate([np.empty(0), *(learner.raw(matrix) for _, matrix in parts)])

    def reasons(self, learner: Fitted, rows: np.ndarray, lowering: bool = False, are_flagged: bool = True) -> list[str]:
        """Say what raised each row's score, or else what lowered it."""
        texts, reasons = [], Reasons(self.features)
        for part, matrix in self.matrices(rows, "Explaining"):
            weights = reasons.weights(learner, matrix, are_flagged and not lowering)
            texts += reasons.texts(self.table, part, matrix, weights, lowering)
        return texts

    def with_scores(self, scores: np.ndarray, for_policy: Mapping[str, Feature]) -> Table:
        """Return what rules and costs can see."""
        features: dict[str, Column] = {name: self.columns[feature] for name, feature in for_policy.items()}
        columns = {**features, **self.table.columns, "score": scores}
        return Table(columns, len(scores), self.table.derived, self.table.timezone)

    def explained(self, learner: Fitted, verdicts: Verdicts, explain: bool) -> dict[int, str | None]:
        """Return the reasons of each row that has any: the rule or list that decided, and what raised its score."""
        reasons: dict[int, str | None] = {}
        for are_flagged in (True, False) if explain else (True,):
            rows = np.flatnonzero((verdicts.actions != ALLOW) == are_flagged)
            reasons.update(zip(rows.tolist(), self.reasons(learner, rows, are_flagged=are_flagged), strict=True))
        ruled = np.flatnonzero(verdicts.causes >= 0)
        for row, cause in zip(ruled.tolist(), verdicts.causes[ruled].tolist(), strict=True):
            reasons[row] = with_cause(verdicts.hits[cause].name, reasons.get(row))
        return reasons

    def answers(self, learner: Fitted, scores: np.ndarray, verdicts: Verdicts, explain: bool) -> dict[str, pl.Series]:
        reasons = pl.Series(dtype=pl.String).extend_constant(None, len(scores))
        if explained := self.explained(learner, verdicts, explain):
            rows = sorted(explained)
            reasons = reasons.scatter(rows, [explained[row] for row in rows])
        return {"score": pl.Series(scores), "decision": pl.Series(ACTIONS)[verdicts.actions], "reasons": reasons}
