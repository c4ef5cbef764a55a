"""From one event's features to its score, decision and reasons."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.expressions.table import Table, sources
from askance.live.tracker import Featured
from askance.model.artifact import Artifact
from askance.scoring.output import Job, policy_of
from askance.scoring.predictions import Rows, needs_of_policy
from askance.stores.log import Store


@dataclass(slots=True)
class Decision:
    answer: dict[str, Any]
    expected_loss: float = 0


class Decider:
    def __init__(self, model: Artifact, store: Store) -> None:
        self.model, self.store, self.policy, spec = model, store, policy_of(model), model.spec
        (columns, named), self.features = needs_of_policy(spec), Job.of_scores(model).features
        self._named = {name: self.features.index(feature) for name, feature in named.items()}
        self._for_policy = sources(columns, spec.types, spec.derived)
        inputs = [name for feature in spec.features.values() for name in feature.inputs]
        self._for_reasons = sources([*columns, *inputs, *filter(None, [spec.amount])], spec.types, spec.derived)
        self._by_threshold = not (spec.rules or spec.allow or spec.block or spec.decisions.has_costs)

    def decide(self, featured: Featured, explain: bool, today: int | None) -> Decision:
        """A review uses up the capacity of its event's day, or else of `today`; with None it is only tried."""
        model, spec, row = self.model, self.model.spec, featured.row
        score = float(model.calibration(model.learner.raw(row[None, : len(spec.features)])[0]))
        answer: dict[str, Any] = {"score": score, "decision": "allow", "reasons": None}
        if self._by_threshold and score < self.policy.threshold and not explain:
            return Decision(answer)
        scores = np.array([score])
        own, named = featured.table(self._for_policy), {name: row[at : at + 1] for name, at in self._named.items()}
        table = Table({**named, **own.columns, "score": scores}, 1, spec.derived, spec.timezone)

        def admit(_: np.ndarray, days: np.ndarray, __: np.ndarray) -> np.ndarray:
            """First come, first served."""
            days = days if spec.row_time else np.full(len(days), today)
            return np.array(
                [today is None or self.store.count_review(int(d)) <= (spec.decisions.capacity or 0) for d in days], bool
            )

        verdicts = self.policy.decide(table, admit=admit)
        if not (explain or verdicts.actions[0] or verdicts.causes[0] >= 0):
            return Decision(answer)
        rows = Rows(spec, featured.table(self._for_reasons), dict(zip(self.features, row[:, None], strict=True)))
        answer = {name: column[0] for name, column in rows.answers(model.learner, scores, verdicts, explain).items()}
        costs = self.policy.costs(table)
        stake = costs.missed if costs else None if spec.target == "loss" else self.policy.amounts(rows.table)
        return Decision(answer, score * (1 if stake is None else stake.item()))
