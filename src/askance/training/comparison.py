"""`askance compare`: several methods on the same splits, judged on the same bootstrap samples."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any

import numpy as np

from askance.basics.errors import AskanceError, Finding, logger
from askance.basics.kernels import in_threads
from askance.basics.progress import step
from askance.checks.trust import doubts
from askance.decisions.policy import Policy
from askance.learners.calibration import Calibration
from askance.learners.choice import coded_for, learner_for
from askance.learners.learning_curve import learning_curve
from askance.learners.protocol import Learner
from askance.metrics.binary import METRICS, Curve, bootstrap, intervals, probability_figures
from askance.metrics.flags import FLAG_METRICS, confusion, flag_figures
from askance.metrics.losses import LOSS_METRICS, loss_figures
from askance.sources.inputs import Inputs
from askance.spec.feature import Feature
from askance.spec.learning import Contender, Method
from askance.spec.spec import Spec
from askance.training.description import describe_split
from askance.training.planner import plan_features
from askance.training.preparation import Prepared, prepare
from askance.training.validation import OutOfFold, Validation
from askance.training.workbench import Workbench

_USUAL = ("forest", "logistic", "outlier")


def contenders_of(spec: Spec, learners: Sequence[str], resamplings: Sequence[str]) -> list[Contender]:
    """Each learner with each resampling; without either, the spec's contenders or else the usual learners."""
    if spec.contenders and not learners and not resamplings:
        return [each.model_copy(update={"budget": each.budget or spec.budget}) for each in spec.contenders]
    methods = [
        spec.overridden({"learner": learner, "resampling": resampling})
        for learner in dict.fromkeys(learners or [spec.learner, *_USUAL])
        for resampling in dict.fromkeys(resamplings or [spec.resampling])
    ]
    return [Contender(**{name: getattr(method, name) for name in Method.model_fields}) for method in methods]


def compare_methods(
    inputs: Inputs,
    spec: Spec,
    contenders: list[Contender],
    holdouts: Sequence[float],
    curves: bool,
) -> tuple[Spec, dict[str, Any]]:
    learners = [learner_for(contender, spec.seed) for contender in contenders]
    splits, findings = list[dict[str, Any]](), dict[Finding, None]()
    hurdle = any(contender.hurdle for contender in contenders)
    for own in [spec.overridden({"holdout": holdout, "hurdle": hurdle}) for holdout in holdouts or [spec.holdout]]:
        prepared = prepare(inputs, own)
        if any(describe_split(prepared.data, prepared.split) == earlier["split"] for earlier in splits):
            message = f"A holdout of {own.holdout} gives the same split as an earlier one, so it is left out."
            findings[Finding("same-split", f"{message} Too few positives without a time are judged by folds.")] = None
            continue
        splits.append(_on_one_split(prepared, contenders, learners, curves))
        findings |= dict.fromkeys(prepared.data.findings)
    for finding in findings:
        logger.warning("%s", finding)
    return prepared.data.spec, {"splits": splits, "findings": [asdict(finding) for finding in findings]}


def _on_one_split(prepared: Prepared, contenders: list[Contender], learners: list[Learner], curves: bool) -> dict:
    data, spec = prepared.data, prepared.data.spec
    bench, results, samples = Workbench(data, prepared.split, prepared.groups), [], []
    plan, names = (
        cache(partial(plan_features, bench)),
        LOSS_METRICS if spec.target == "loss" else METRICS | FLAG_METRICS,
    )
    for contender, learner in zip(contenders, learners, strict=True):
        given = spec.features if contender.inputs == spec.inputs else {}
        features = _chosen(contender, coded_for(contender, given or plan(contender.inputs).features))
        with step(f"Trying {_name(contender)}"):
            result, figures = _run(bench, contender, learner, features, curves)
        samples.append(figures)
        results.append(
            result | {"figures": intervals(names, figures), "difference": intervals(names, figures - samples[0])}
        )
    split = describe_split(data, prepared.split)
    first, chance = next(iter(results[0]["figures"].items())), 0 if spec.target == "loss" else 0.5
    positives = int((data.outcomes > 0).sum()), split["reported"]["positive"]
    data.findings += doubts(spec, {first[0]: {**first[1], "chance": chance}}, *positives)
    return {"holdout": spec.holdout, "split": split, "contenders": results}


def _run(
    bench: Workbench, contender: Contender, learner: Learner, features: list[Feature], curves: bool
) -> tuple[dict[str, Any], np.ndarray]:
    """The facts, and the figures under each bootstrap sample. Times leave out the features, which all share."""
    spec = bench.data.spec
    for stage in (*bench.tuning, *bench.reporting):
        bench.compute(stage, features)
    started = time.perf_counter()
    validation = Validation.tuned(bench, features, learner)
    tuning = validation.tuning
    models, fitted_at = in_threads(tuning.learner.fit, [trial.fit for trial in validation.trials]), time.perf_counter()
    outer, scored_at = validation.outer(models), time.perf_counter()
    held, scores = OutOfFold.joined(outer), validation.scores(models, outer)
    weights = held.weights / np.bincount(held.rows)[held.rows]  # Repeated folds hold each row several times.
    result = {
        "name": _name(contender),
        "features": len(features),
        "fit_seconds": fitted_at - started,
        "score_seconds": scored_at - fitted_at,
        "search": tuning.search,
        "training": tuning.curves | models[0].curves(),
        "learning_curve": learning_curve(tuning.learner, validation.trials[0], models[0], spec.seed)
        if curves
        else None,
    }
    if spec.target == "loss":
        parts = [loss_figures(held.outcomes, scores, held.raw)]
    else:
        curve = validation.unseen_curve(models) or Curve.of(held.outcomes, scores, weights)
        threshold = Policy.of(spec, curve, 0).threshold
        if not contender.calibrated:
            own = [part.raw - getattr(model, "shift", 0) for part, model in zip(outer, models, strict=True)]
            scores, threshold = Calibration(1, 0)(np.concatenate(own)), np.nextafter(0.5, 1)
        flags = scores >= threshold
        result["confusion"] = confusion(held.outcomes, flags, weights)
        parts = [probability_figures(held.outcomes, scores, held.raw), flag_figures(held.outcomes, flags)]
    return result, bootstrap(
        lambda w: [x for part in parts for x in part(w)], weights, bench.groups[held.rows], spec.seed
    )


def _chosen(contender: Contender, features: dict[str, Feature]) -> list[Feature]:
    kept = [f for name, f in features.items() if any(fnmatchcase(name, pattern) for pattern in contender.only or ["*"])]
    if not kept:
        raise AskanceError(f"No feature matches `only` of '{_name(contender)}'. Some are: {', '.join(features)}")
    return kept


def _name(contender: Contender) -> str:
    return contender.name or contender.title
