"""Training: plan, tune, judge on rows that no choice has seen, then fit on everything."""

from typing import Any

import numpy as np
import polars as pl

from askance.api.model import Model
from askance.basics.kernels import in_threads
from askance.basics.masking import masked_data
from askance.basics.progress import step
from askance.checks.decay import decaying
from askance.checks.leaks import suspiciously_strong
from askance.checks.trust import doubts
from askance.decisions.policy import Policy, check_policy
from askance.events.history import History
from askance.learners.calibration import Calibration
from askance.learners.choice import coded_for
from askance.learners.protocol import Learner
from askance.learners.stack import Stack
from askance.learners.sums import Sum
from askance.metrics.binary import measure
from askance.metrics.losses import loss_curves, measure_losses
from askance.model.artifact import Artifact
from askance.model.baseline import Baseline
from askance.scoring.predictions import needs_of_policy
from askance.sources.inputs import Inputs
from askance.spec.spec import Spec
from askance.training.description import describe_model, describe_split, ranked_importance, too_few_to_search
from askance.training.holdout import Holdout
from askance.training.planner import Plan, plan_features
from askance.training.preparation import Prepared, prepare
from askance.training.validation import OutOfFold, Validation, calibrated
from askance.training.workbench import Workbench

_UNLABELLED_ALERTS = 0.01


def train_model(inputs: Inputs, spec: Spec, learner: Learner) -> Model:
    prepared = prepare(inputs, spec)
    data = prepared.data
    parts = train_on(prepared, Workbench(data, prepared.split, prepared.groups), learner)
    parts.history = History.of_training(data, parts.spec)
    return Model(**vars(parts))


def train_on(prepared: Prepared, bench: Workbench, learner: Learner) -> Artifact:
    """All of a model but its history."""
    check_policy(spec := prepared.data.spec)
    plan = Plan(spec.features, []) if spec.features else plan_features(bench, spec.inputs)
    spec = spec.replace(features=coded_for(spec, plan.features))
    bench.keep_only([*spec.features.values(), *needs_of_policy(spec)[1].values()])
    if spec.is_unlabelled:
        return _without_labels(prepared, bench, spec, learner)
    parts = _with_labels(prepared, bench, spec, learner)
    parts.metrics["planning"] = [{"set": a.title, "features": len(a.importance), "loss": a.loss} for a in plan.attempts]
    return parts


def _with_labels(prepared: Prepared, bench: Workbench, spec: Spec, learner: Learner) -> Artifact:
    data, features = prepared.data, list(spec.features.values())
    with step("Tuning"):
        validation = Validation.tuned(bench, features, learner)
        tuning, trials, everything = validation.tuning, validation.trials, bench.trial(bench.shipping, features).fit
    with step("Fitting"):
        shipped, *judged = in_threads(tuning.learner.fit, [everything, *(trial.fit for trial in trials)])
        importance = ranked_importance(spec, shipped.importance(everything.matrix))
    with step("Judging"):
        outer = validation.outer(judged)
        reported = Holdout(bench, spec, OutOfFold.joined(outer), validation.scores(judged, outer))
        judgement = _judge(reported, prepared.groups)
        held = OutOfFold.joined([*validation.inner, *outer])
        calibration = calibrated(shipped, everything, [held])
        baseline = Baseline.of(data, spec, _kept(calibration(held.raw), held.outcomes, held.weights))
    with step("Reporting"):
        policy = Policy.of(spec, validation.unseen_curve(judged) or baseline.curve, baseline.typical_amount)
        assessment = reported.assess(policy, judged[0], list(importance))
        assessment["charts"]["training"] = tuning.curves | shipped.curves()

    split = describe_split(data, prepared.split)
    data.findings += doubts(spec, judgement["figures"], int((data.outcomes > 0).sum()), split["reported"]["positive"])
    leaders = {name: list(spec.features).index(name) for name in list(importance)[:5]}
    plain = [str(f.of) for f in map(spec.features.__getitem__, leaders) if f.stat == "value" and f.of not in spec.keep]
    data.findings += suspiciously_strong(data, bench.reporting[0].fit, plain)
    data.findings += decaying(trials[0], leaders) if prepared.split.is_forward else []
    data.findings += too_few_to_search(spec, prepared.split)
    metrics = {**describe_model(prepared, spec, importance), "split": split, **judgement, **assessment}
    metrics |= {"search": tuning.search} if tuning.search else {}
    if isinstance(tuning.learner, Stack) and isinstance(shipped, Sum) and not tuning.search:
        metrics["blend"] = dict(zip(shipped.parts, shipped.weights, strict=True))
    return Artifact(spec, masked_data(metrics), shipped, calibration, bench.shipping.tables, History(), baseline)


def _without_labels(prepared: Prepared, bench: Workbench, spec: Spec, learner: Learner) -> Artifact:
    """Nothing can be measured. The score only orders rows, and is 0.5 where the highest hundredth begins."""
    if spec.decisions.false_positive_rate is None:
        spec = spec.replace(decisions=spec.decisions.model_copy(update={"false_positive_rate": _UNLABELLED_ALERTS}))
    examples = bench.trial(bench.shipping, list(spec.features.values())).fit
    fitted = learner.tune([]).learner.fit(examples)
    raw = fitted.raw(examples.matrix)
    calibration = Calibration(4 / max(float(np.quantile(raw, 1 - _UNLABELLED_ALERTS)), 1), -4)
    baseline = Baseline.of(prepared.data, spec, _kept(calibration(raw), examples.outcomes, examples.weights))
    metrics = describe_model(prepared, spec, ranked_importance(spec, fitted.importance(examples.matrix)))
    return Artifact(spec, masked_data(metrics), fitted, calibration, bench.shipping.tables, History(), baseline)


def _judge(reported: Holdout, groups: np.ndarray) -> dict[str, Any]:
    held, spec = reported.held, reported.spec
    judged = held.outcomes, reported.scores, held.raw, held.weights
    if spec.target == "loss":
        return {"figures": measure_losses(*judged, groups[held.rows], spec.seed), **loss_curves(*judged)}
    return {"figures": measure(*judged, groups[held.rows], spec.seed)}


def _kept(scores: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"score": scores, "is_fraud": outcomes > 0, "weight": weights})
