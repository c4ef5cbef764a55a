"""From one event's features to its score, decision and reasons."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from askance.decisions.costs import REVIEW
from askance.expressions.syntax import quote
from askance.expressions.table import Table, sources
from askance.model.answering import policy_of
from askance.model.live.behaviour import Featured
from askance.model.scoring import Rows, needs_of_policy
from askance.model.storing import Parts
from askance.stores.log import Store


@dataclass(slots=True)
class Decision:
    answer: dict[str, Any]
    expected_loss: float = 0


class Decider:
    def __init__(self, model: Parts, store: Store) -> None:
        self.model, self.store, self.policy, spec = model, store, policy_of(model), model.spec
        columns, named = needs_of_policy(spec)
        self.features = [
            *spec.features.values(),
            *(f for f in dict.fromkeys(named.values()) if f not in spec.features.values()),
        ]
        self._named = {name: self.features.index(feature) for name, feature in named.items()}
        self._for_policy = sources(columns, spec.types, spec.derived)
        inputs = [name for feature in spec.features.values() for name in feature.inputs]
        self._for_reasons = sources([*columns, *inputs, *filter(None, [spec.amount])], spec.types, spec.derived)
        self._by_threshold = not (spec.rules or spec.allow or spec.block or spec.decisions.has_costs)
        no_reviews = spec.replace(decisions=spec.decisions.model_copy(update={"capacity": 0}))
        self._when_full = replace(self.policy, spec=no_reviews)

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
        verdicts = self.policy.decide(table)
        if verdicts.actions[0] == REVIEW and spec.decisions.capacity is not None and today is not None:
            day = table.numbers(f"day({quote(spec.row_time)})")[0] if spec.row_time else today
            if self.store.count_review(today if np.isnan(day) else int(day)) > spec.decisions.capacity:
                verdicts = self._when_full.decide(table)
        if not (explain or verdicts.actions[0] or verdicts.causes[0] >= 0):
            return Decision(answer)
        rows = Rows(spec, featured.table(self._for_reasons), dict(zip(self.features, row[:, None], strict=True)))
        answer = {name: column[0] for name, column in rows.answers(model.learner, scores, verdicts, explain).items()}
        costs = self.policy.costs(table)
        stake = costs.missed if costs else None if spec.target == "loss" else self.policy.amounts(rows.table)
        return Decision(answer, score * (1 if stake is None else stake.item()))
