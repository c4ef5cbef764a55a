"""What the test set says of a model: metrics, decisions, curves, effects and cases."""

import numpy as np

from askance.basics.columns import Text
from askance.decisions.backtest import performance
from askance.decisions.policy import Policy
from askance.decisions.rules import policy_inputs
from askance.features.feature_set import FeatureSet
from askance.features.profiles.layout import layout_of
from askance.learners.calibration import Calibration
from askance.metrics.curves import Scored, calibration_bins, first_keys
from askance.metrics.outcomes import Cases
from askance.metrics.results import Performance
from askance.metrics.splits import FOLDS
from askance.scoring.cases import notable_cases
from askance.scoring.predictions import FeaturedRows
from askance.training.charts import effects, percentile_ranks, route_paths
from askance.training.validation import OutOfFold, Validation
from askance.training.workbench import Stage, Workbench


def on_test_set(
    validation: Validation, features: FeatureSet, policy: Policy, final: Calibration, strongest: list[str]
) -> Performance:
    """Measure the test folds, end to end. Where folds are repeated, each round counts for its share of a row."""
    bench, prepared = validation.bench, validation.bench.prepared
    data, schema, stages = prepared.data, prepared.task.schema, bench.testing
    predicted, chances = OutOfFold.joined(validation.tested), validation.scores()
    rows, outcomes, rounds = predicted.rows, predicted.outcomes, -(-len(stages) // FOLDS)
    measured = prepared.task.target.measure(predicted.predictions(chances), prepared.groups[rows], prepared.spec.seed)

    scores = validation.scores_for(policy, final)
    everyone = _featured(bench, features, stages)
    table = everyone.with_scores(scores, policy_inputs(prepared.spec, features)[1])
    amounts = policy.amounts(table) if data.losses is None else data.losses[rows]
    counts = np.concatenate([stage.check.weights for stage in stages]) / rounds
    times, keys = data.times[rows] if schema.row_time else None, first_keys(data.table, schema, rows, stages[0].known)
    scored = Scored(table, outcomes, predicted.weights / rounds, counts, amounts, times, *keys, rounds)
    cases = _with_unknown(validation, features, policy, final, scored, rows)
    result, flags = performance(scored, policy, measured, cases)
    result["charts"]["calibration"] = calibration_bins(chances, outcomes, scored.weights)

    def names(chosen: np.ndarray) -> list[str]:
        ids = data.ids
        return [f"row {data.arrival[row] + 1:,}" if ids is None else str(ids[int(row)]) for row in rows[chosen]]

    folds = np.repeat(np.arange(len(stages)), [len(stage.check.rows) for stage in stages])
    once = np.flatnonzero(folds < FOLDS)  # The first round has every row.
    result["charts"] |= notable_cases(everyone, validation.models, folds, cases.take(once), flags[once], names)
    first = everyone if len(stages) == 1 else _featured(bench, features, stages[:1])
    result["charts"]["effects"] = effects(first, validation.models[0], outcomes[: first.table.rows], strongest)
    if data.activity:
        result["charts"]["ranks"] = percentile_ranks(everyone, cases.take(once), names, strongest)
    if schema.trips and schema.trips.latitude and schema.trips.longitude:
        result["charts"]["routes"] = route_paths(data, layout_of(data.events, schema))
    return result


def _with_unknown(
    validation: Validation,
    features: FeatureSet,
    policy: Policy,
    final: Calibration,
    known: Scored,
    rows: np.ndarray,
) -> Cases:
    """Return the test set's rows, and those of its period whose outcome is not known."""
    bench, data = validation.bench, validation.bench.prepared.data
    table, amounts, counts = known.table, known.amounts, known.counts
    calibrations = validation.calibrations if policy.settings.decisions.has_costs else [final] * FOLDS
    for stage, learner, calibration in zip(bench.unknown, validation.models, calibrations, strict=False):
        if len(stage.check.rows):
            own = _featured(bench, features, [stage])
            more = own.with_scores(calibration(own.raw(learner)), policy_inputs(bench.prepared.spec, features)[1])
            table = table.followed_by(more, np.arange(more.rows))
            rows, counts = np.r_[rows, stage.check.rows], np.r_[counts, stage.check.weights]
    if amounts is not None:
        amounts = np.pad(amounts, (0, table.rows - len(amounts)))
    outcomes = np.r_[known.outcomes, np.full(table.rows - known.table.rows, np.nan)]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    counts = np.where(np.isnan(outcomes), counts, counts / np.maximum(weights, 1))
    return Cases(table, outcomes, counts, weights, amounts, bench.prepared.groups[rows])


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
