"""What the test set says of a model: metrics, decisions, curves, effects and cases."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from askance.basics.columns import Text, codes_of
from askance.decisions.backtest import performance
from askance.decisions.policy import Policy
from askance.decisions.rules import policy_inputs
from askance.features.feature_set import FeatureSet
from askance.features.profiles.layout import layout_of
from askance.learners.protocol import Fitted
from askance.metrics.curves import Scored
from askance.metrics.groups import own_groups
from askance.metrics.results import Performance
from askance.metrics.splits import FOLDS
from askance.scoring.predictions import FeaturedRows
from askance.tasks.data import TrainingData
from askance.training.charts import effects, percentile_ranks, route_paths, top_cases
from askance.training.validation import OutOfFold
from askance.training.workbench import Stage, Workbench


@dataclass(frozen=True)
class Holdout:
    """The test folds, end to end."""

    bench: Workbench
    features: FeatureSet
    predicted: OutOfFold
    scores: np.ndarray

    def performance(self, policy: Policy, learner: Fitted, strongest: list[str]) -> Performance:
        """Repeated folds cover each row again, so decisions count the first round. `learner` is the first fold's."""
        prepared, predicted, stages = self.bench.prepared, self.predicted, self.bench.testing[:FOLDS]
        data, schema, target = prepared.data, prepared.task.schema, prepared.task.target
        measured = target.measure(
            predicted.predictions(self.scores), prepared.groups[predicted.rows], prepared.spec.seed
        )
        everyone = self._featured(stages)
        first = slice(everyone.table.rows)
        rows = predicted.rows[first]
        counts = np.concatenate([stage.check.weights for stage in stages])
        table = everyone.with_scores(self.scores[first], policy_inputs(prepared.spec, self.features)[1])
        keys = is_new = None
        if schema.row_time and schema.keys:
            codes = codes_of([data.table[part] for part in schema.key_columns()[0]])
            keys, is_new = own_groups(codes[rows]), ~np.isin(codes[rows], codes[stages[0].known], kind="table")
        amounts = policy.amounts(table) if data.losses is None else data.losses[rows]
        times = data.times[rows] if schema.row_time else None
        scored = Scored(
            table, predicted.outcomes[first], predicted.weights[first], counts, amounts, times, keys, is_new
        )
        result = performance(scored, policy, measured, policy.decide(table, counts))

        own = everyone if len(stages) == 1 else self._featured(stages[:1])
        scores, outcomes = self.scores[: own.table.rows], predicted.outcomes[: own.table.rows]
        names = partial(_row_names, data, rows)
        result["charts"]["effects"] = effects(own, learner, outcomes, strongest)
        result["charts"]["cases"] = top_cases(own, learner, scores, outcomes, names)
        if data.activity:
            result["charts"]["ranks"] = percentile_ranks(everyone, scored, names, strongest)
        if schema.trips and schema.trips.latitude and schema.trips.longitude:
            result["charts"]["routes"] = route_paths(data, layout_of(data.events, schema))
        return result

    def _featured(self, stages: list[Stage]) -> FeaturedRows:
        data, schema = self.bench.prepared.data, self.features.task.schema
        for_policy, named = policy_inputs(self.bench.prepared.spec, self.features)
        wanted = self.features.plus(named)
        for stage in stages:
            self.bench.compute(stage, list(wanted.kinds))
        rows = np.concatenate([stage.check.rows for stage in stages])
        stored = schema.stored([schema.amount, schema.time, *for_policy, *wanted.inputs])
        table = data.table.select(name for name in stored if name in data.table.columns).take(rows)
        if data.roster:  # Lists and rules may name the entity.
            table.columns[str(schema.entity)] = Text(rows.astype(np.int32), data.roster.names)
        columns = zip(*(self.bench.columns(stage, 1, list(wanted.kinds)) for stage in stages), strict=True)
        return FeaturedRows(self.features, table, dict(zip(wanted.kinds, map(np.concatenate, columns), strict=True)))


def _row_names(data: TrainingData, rows: np.ndarray, chosen: np.ndarray) -> list[str]:
    return [f"row {data.arrival[row] + 1:,}" if data.ids is None else str(data.ids[int(row)]) for row in rows[chosen]]
