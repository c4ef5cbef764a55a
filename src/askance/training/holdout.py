"""What the test set says of a model: metrics, decisions, curves, effects and cases."""

import numpy as np

from askance.basics.columns import Text
from askance.decisions.backtest import performance
from askance.decisions.policy import Policy
from askance.decisions.rules import policy_inputs
from askance.features.feature_set import FeatureSet
from askance.features.profiles.layout import layout_of
from askance.metrics.curves import Scored, first_keys
from askance.metrics.outcomes import Cases
from askance.metrics.results import Performance
from askance.metrics.splits import FOLDS
from askance.scoring.predictions import FeaturedRows
from askance.training.charts import cases, effects, percentile_ranks, route_paths
from askance.training.validation import OutOfFold, Validation
from askance.training.workbench import Stage, Workbench


def on_test_set(validation: Validation, features: FeatureSet, policy: Policy, strongest: list[str]) -> Performance:
    """Measure the test folds, end to end. Decisions count only the first round of repeated folds."""
    bench, prepared = validation.bench, validation.bench.prepared
    data, schema = prepared.data, prepared.task.schema
    predicted = OutOfFold.joined(validation.tested)
    scores = validation.scores()
    groups = prepared.groups[predicted.rows]
    measured = prepared.task.target.measure(predicted.predictions(scores), groups, prepared.spec.seed)
    stages = bench.testing[:FOLDS]
    everyone = _featured(bench, features, stages)
    first = slice(everyone.table.rows)
    rows = predicted.rows[first]
    counts = np.concatenate([stage.check.weights for stage in stages])
    table = everyone.with_scores(scores[first], policy_inputs(prepared.spec, features)[1])
    amounts = policy.amounts(table) if data.losses is None else data.losses[rows]
    times = data.times[rows] if schema.row_time else None
    outcomes, weights = predicted.outcomes[first], predicted.weights[first]
    keys = first_keys(data.table, schema, rows, stages[0].known)
    scored = Scored(table, outcomes, weights, counts, amounts, times, *keys)
    result = performance(scored, policy, measured, _with_unknown(validation, features, policy, scored, rows))

    def names(chosen: np.ndarray) -> list[str]:
        ids = data.ids
        return [f"row {data.arrival[row] + 1:,}" if ids is None else str(ids[int(row)]) for row in rows[chosen]]

    learner = validation.models[0]  # The effects and cases are those of the first fold.
    own = everyone if len(stages) == 1 else _featured(bench, features, stages[:1])
    scores, outcomes = scores[: own.table.rows], outcomes[: own.table.rows]
    result["charts"]["effects"] = effects(own, learner, outcomes, strongest)
    result["charts"]["cases"] = cases(own, learner, scores, outcomes, names)
    if data.activity:
        result["charts"]["ranks"] = percentile_ranks(everyone, scored, names, strongest)
    if schema.trips and schema.trips.latitude and schema.trips.longitude:
        result["charts"]["routes"] = route_paths(data, layout_of(data.events, schema))
    return result


def _with_unknown(
    validation: Validation, features: FeatureSet, policy: Policy, known: Scored, rows: np.ndarray
) -> Cases:
    """Return the test set's rows, and those of its period whose outcome is not known."""
    bench, data = validation.bench, validation.bench.prepared.data
    table, amounts, counts = known.table, known.amounts, known.counts
    for stage, learner, calibration in zip(bench.unknown, validation.models, validation.calibrations, strict=False):
        if len(stage.check.rows):
            own = _featured(bench, features, [stage])
            more = own.with_scores(calibration(own.raw(learner)), policy_inputs(bench.prepared.spec, features)[1])
            table = table.followed_by(more, np.arange(more.rows))
            rows, counts = np.r_[rows, stage.check.rows], np.r_[counts, stage.check.weights]
    if amounts is not None:
        amounts = np.pad(amounts, (0, table.rows - len(amounts)))
    outcomes = np.r_[known.outcomes, np.full(table.rows - known.table.rows, np.nan)]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    return Cases(
        table, outcomes, np.where(np.isnan(outcomes), counts, counts / np.maximum(weights, 1)), weights, amounts
    )


def _featured(bench: Workbench, features: FeatureSet, stages: list[Stage]) -> FeaturedRows:
    data = bench.prepared.data
    for_policy, named = policy_inputs(bench.prepared.spec, features)
    wanted = features.plus(named)
    for stage in stages:
        bench.compute(stage, list(wanted.kinds))
    rows = np.concatenate([stage.check.rows for stage in stages])
    stored = data.schema.stored([data.schema.amount, data.schema.time, *for_policy, *wanted.inputs])
    table = data.table.select(name for name in stored if name in data.table.columns).take(rows)
    if data.activity:  # Lists and rules may name the entity.
        table.columns[str(data.schema.entity)] = Text(rows.astype(np.int32), data.activity.roster.names)
    columns = zip(*(bench.columns(stage, 1, list(wanted.kinds)) for stage in stages), strict=True)
    return FeaturedRows(features, table, dict(zip(wanted.kinds, map(np.concatenate, columns), strict=True)))
