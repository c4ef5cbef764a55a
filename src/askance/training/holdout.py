"""What training's reported rows say beyond the figures: decisions, curves, effects and cases."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.basics.columns import Text, codes_of
from askance.decisions.backtest import backtest
from askance.decisions.policy import Policy
from askance.learners.protocol import Fitted
from askance.metrics.curves import Scored, curves
from askance.metrics.groups import own_groups
from askance.scoring.predictions import Rows, needs_of_policy
from askance.spec.spec import Spec
from askance.training.charts import effects, highest, percentile_ranks, route_paths, top_cases
from askance.training.validation import OutOfFold
from askance.training.workbench import Stage, Workbench


@dataclass(frozen=True)
class Holdout:
    """The outer folds, end to end."""

    bench: Workbench
    spec: Spec
    held: OutOfFold
    scores: np.ndarray

    def rows_of(self, stages: list[Stage]) -> Rows:
        data, spec = self.bench.data, self.spec
        features = list(dict.fromkeys([*spec.features.values(), *needs_of_policy(spec)[1].values()]))
        for stage in stages:
            self.bench.compute(stage, features)
        rows = np.concatenate([stage.check.rows for stage in stages])
        table = data.table.select(data.table.columns)
        if spec.entity and data.activity:
            table.columns[spec.entity] = Text(np.arange(table.rows, dtype=np.int32), data.activity.roster.names)
        names = {spec.entity, spec.amount, spec.row_time, *needs_of_policy(spec)[0]}
        table = table.select(
            [
                *(name for name in names if name and table.has(name)),
                *(n for f in features if not f.series for n in f.inputs),
            ]
        )
        columns = zip(*(self.bench.columns(stage, 1, features) for stage in stages), strict=True)
        return Rows(spec, table.take(rows), dict(zip(features, map(np.concatenate, columns), strict=True)))

    def assess(self, policy: Policy, learner: Fitted, strongest: list[str]) -> dict[str, Any]:
        """Repeated folds cover each row again, so only the first round counts. `learner` is the first fold's."""
        data, spec, stages = self.bench.data, self.spec, self.bench.reporting[:5]
        everyone = self.rows_of(stages)
        first, counts = slice(everyone.table.rows), np.concatenate([stage.check.weights for stage in stages])
        rows, table = self.held.rows[first], everyone.with_scores(self.scores[first])
        keys = is_new = None
        if spec.row_time and spec.keys:
            codes = codes_of([data.table[part] for part in spec.key_columns()[0]])
            keys, is_new = own_groups(codes[rows]), ~np.isin(codes[rows], codes[stages[0].known], kind="table")
        amounts = data.losses[rows] if data.losses is not None else policy.amounts(table)
        times = data.times[rows] if spec.row_time else None
        scored = Scored(
            table, self.held.outcomes[first], self.held.weights[first], counts, amounts, times, keys, is_new
        )
        charts = curves(scored, policy)

        own = everyone if len(stages) == 1 else self.rows_of(stages[:1])
        scores, outcomes = self.scores[: own.table.rows], self.held.outcomes[: own.table.rows]
        charts["effects"] = effects(own, learner, outcomes, strongest)
        charts["cases"] = top_cases(own, learner, scores, outcomes, self._names(rows[highest(scores)]))
        if spec.entity:
            order = np.argsort(-scored.scores, kind="stable")
            chosen = np.concatenate(
                [order[side[order]][:: max(side.sum() // 6, 1)][:6] for side in (scored.is_fraud, ~scored.is_fraud)]
            )
            charts["ranks"] = percentile_ranks(everyone, chosen, self._names(rows[chosen]), strongest)
            charts["ranks"]["positive"] = scored.is_fraud[chosen].tolist()
        if self.bench.profiler and spec.trips and spec.trips.latitude and spec.trips.longitude:
            charts["routes"] = route_paths(data, self.bench.profiler.layout)
        return {"decisions": backtest(scored, policy, policy.decide(table, counts)), "charts": charts}

    def _names(self, rows: np.ndarray) -> list[str]:
        data = self.bench.data
        return [f"row {data.arrival[row] + 1:,}" if data.ids is None else str(data.ids[int(row)]) for row in rows]
