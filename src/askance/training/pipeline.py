"""Training from top to bottom: prepare, plan, tune, measure on the test set, and fit on everything."""

import time
from dataclasses import replace
from typing import cast

import numpy as np

from askance.basics.durations import SECOND, parse_duration
from askance.basics.kernels import in_threads
from askance.basics.masking import masked_data
from askance.basics.progress import step
from askance.checks.registry import run_checks
from askance.checks.subjects import Measurement, TrainedModel
from askance.decisions.policy import UNLABELLED_ALERTS, Policy, check_policy
from askance.decisions.rules import policy_inputs
from askance.events.history import History
from askance.features.feature_set import FeatureSet
from askance.learners.calibration import Calibration
from askance.learners.choice import coded_for
from askance.learners.protocol import Examples, Learner
from askance.learners.search import Search
from askance.learners.stack import Stack
from askance.learners.sums import Sum
from askance.metrics.binary import Predictions
from askance.metrics.results import PlanningStep, TrainingResult
from askance.model.artifact import Artifact
from askance.model.baseline import Baseline
from askance.sources.inputs import Inputs
from askance.spec import Spec
from askance.training.description import describe_model, describe_split, highest_first
from askance.training.holdout import on_test_set
from askance.training.planner import plan_features
from askance.training.preparation import Prepared, prepare
from askance.training.validation import OutOfFold, Validation, calibrated
from askance.training.workbench import WholeLog, Workbench

_BUDGET_FOR_FEATURES = 0.25


def train_model(inputs: Inputs, spec: Spec, learner: Learner) -> Artifact:
    prepared = prepare(inputs, spec)
    return train_on(prepared, WholeLog(prepared.data), learner)


def train_on(prepared: Prepared, log: WholeLog, learner: Learner) -> Artifact:
    spec, task = prepared.spec, prepared.task
    check_policy(spec.decisions, task)
    bench = Workbench(prepared, log)
    chosen, planning = prepared.features, list[PlanningStep]()
    if not chosen:
        started, budget = time.monotonic_ns(), parse_duration(spec.budget) if spec.budget else 0
        chosen, planning = plan_features(bench, spec.inputs, _BUDGET_FOR_FEATURES * budget / SECOND)
        if budget and isinstance(learner, Search):
            learner = replace(learner, budget=max(budget - (time.monotonic_ns() - started), budget // 2))
    features = FeatureSet(task, coded_for(spec, chosen))
    bench.keep_only(features.plus(policy_inputs(spec, features)[1]).kinds)
    if task.target.is_labelled:
        model = _fit_with_labels(bench, features, learner, planning)
    else:
        model = _fit_without_labels(bench, features, learner)
    del bench  # Its matrices need not be held while the history is written.
    log.store_in(model)
    model.metrics = masked_data(model.metrics)
    return model


def _fit_with_labels(bench: Workbench, features: FeatureSet, learner: Learner, steps: list[PlanningStep]) -> Artifact:
    prepared = bench.prepared
    spec, task, data = prepared.spec, prepared.task, prepared.data
    columns = list(features.named.values())
    with step("Tuning"):
        validation = Validation(bench, columns, learner)
        tuning, trials = validation.tuning, validation.trials
        everything = bench.trial(bench.final, columns).fit
        features = _fitted(features, bench, everything)
    with step("Fitting"):
        final, *test_models = in_threads(tuning.learner.fit, [everything, *(trial.fit for trial in trials)])
        importance = highest_first(features.named, final.importance(everything.matrix))
    with step("Judging"):
        validation.predict_test(test_models)
        out_of_fold = OutOfFold.joined([*validation.validated, *validation.tested])
        calibration = calibrated(final, everything, [out_of_fold])
        baseline = Baseline.of(
            data, features, out_of_fold.predictions(calibration(out_of_fold.raw)), validation.threshold_rows
        )
    with step("Reporting"):
        policy = Policy.of(spec, task, baseline.curve, baseline.typical_amount)
        result = on_test_set(validation, features, policy, calibration, list(importance))
        result["charts"]["training"] = tuning.curves | final.curves()

    split = describe_split(data, prepared.split)
    positives = int((data.outcomes > 0).sum()), split["reported"]["positive"]
    data.findings.extend(run_checks(Measurement(task, result["figures"], *positives)))
    strongest = {name: (list(features.named).index(name), features.named[name]) for name in list(importance)[:5]}
    trained = TrainedModel(data, prepared.split, bench.testing[0].fit, trials[0], strongest, bool(spec.budget))
    data.findings.extend(run_checks(trained))
    metrics = TrainingResult(**describe_model(prepared, features, importance), split=split, **result, planning=steps)
    if tuning.search:
        metrics["search"] = tuning.search
    elif isinstance(tuning.learner, Stack) and isinstance(final, Sum):
        metrics["blend"] = dict(zip(final.parts, final.weights, strict=True))
    return Artifact(spec, features, metrics, final, calibration, History(), baseline)


def _fit_without_labels(bench: Workbench, features: FeatureSet, learner: Learner) -> Artifact:
    """Fit without measuring anything. The score only orders rows, and is 0.5 where the highest hundredth begins."""
    prepared = bench.prepared
    examples = bench.trial(bench.final, list(features.named.values())).fit
    features = _fitted(features, bench, examples)
    fitted = learner.tune([]).learner.fit(examples)
    raw = fitted.raw(examples.matrix)
    calibration = Calibration(4 / max(float(np.quantile(raw, 1 - UNLABELLED_ALERTS)), 1), -4)
    scored = Predictions(examples.outcomes, calibration(raw), raw, examples.weights)
    importance = highest_first(features.named, fitted.importance(examples.matrix))
    metrics = cast(TrainingResult, describe_model(prepared, features, importance))
    baseline = Baseline.of(prepared.data, features, scored)
    return Artifact(prepared.spec, features, metrics, fitted, calibration, History(), baseline)


def _fitted(features: FeatureSet, bench: Workbench, everything: Examples) -> FeatureSet:
    good = np.flatnonzero(everything.outcomes == 0)
    return replace(features, learnt=bench.final.learnt).with_usual(everything.matrix, good)
