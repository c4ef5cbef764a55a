"""`askance compare`: several methods on the same splits, judged on the same bootstrap samples."""

import time
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial

import numpy as np

from askance.basics.errors import AskanceError, Finding, announce
from askance.basics.kernels import in_threads
from askance.basics.progress import step
from askance.checks.registry import run_checks
from askance.checks.subjects import Measurement
from askance.decisions.policy import Policy
from askance.learners.calibration import Calibration
from askance.learners.choice import coded_for, learner_for
from askance.learners.learning_curve import learning_curve
from askance.learners.protocol import Learner
from askance.metrics.binary import FLAG_METRICS, Curve, bootstrap, confusion, flag_metrics, intervals
from askance.metrics.results import ComparisonResult, ContenderResult, SplitComparison
from askance.metrics.selection import TITLES
from askance.sources.inputs import Inputs
from askance.spec import Contender, Feature, Method, Spec
from askance.tasks.task import Task
from askance.training.description import describe_split
from askance.training.planner import plan_features
from askance.training.preparation import Prepared, prepare
from askance.training.validation import OutOfFold, Validation
from askance.training.workbench import WholeLog, Workbench

_USUAL = ("forest", "logistic", "outlier")


def contenders_of(spec: Spec, learners: Sequence[str], resamplings: Sequence[str]) -> list[Contender]:
    """Pair each learner with each resampling. Without either, use the spec's contenders or the usual learners."""
    if spec.contenders and not learners and not resamplings:
        return [each.model_copy(update={"budget": each.budget or spec.budget}) for each in spec.contenders]
    methods = [
        spec.overridden({"learner": learner, "resampling": resampling})
        for learner in dict.fromkeys(learners or [spec.learner, *_USUAL])
        for resampling in dict.fromkeys(resamplings or [spec.resampling])
    ]
    return [Contender(**{name: getattr(method, name) for name in Method.model_fields}) for method in methods]


def compare_methods(
    inputs: Inputs, spec: Spec, contenders: list[Contender], holdouts: Sequence[float], curves: bool
) -> tuple[Task, ComparisonResult]:
    learners = [learner_for(contender, spec.seed) for contender in contenders]
    splits: list[SplitComparison] = []
    findings: dict[Finding, None] = {}
    hurdle = any(contender.hurdle for contender in contenders)
    for own in [spec.overridden({"holdout": holdout, "hurdle": hurdle}) for holdout in holdouts or [spec.holdout]]:
        prepared = prepare(inputs, own)
        if any(describe_split(prepared.data, prepared.split) == earlier["split"] for earlier in splits):
            message = f"A holdout of {own.holdout} gives the same split as an earlier one, so it is left out."
            findings[Finding("same-split", f"{message} Too few positives without a time are judged by folds.")] = None
            continue
        splits.append(_on_one_split(prepared, zip(contenders, learners, strict=True), curves))
        findings |= dict.fromkeys(prepared.data.findings)
    return prepared.task, {"data": inputs.name, "splits": splits, "findings": announce(findings)}


def _on_one_split(prepared: Prepared, methods: Iterable[tuple[Contender, Learner]], curves: bool) -> SplitComparison:
    data, target = prepared.data, prepared.task.target
    bench = Workbench(prepared, WholeLog(data))
    plan = cache(partial(plan_features, bench))
    names = target.metrics | (FLAG_METRICS if target.is_chance else {})
    results, samples = [], []
    for contender, learner in methods:
        given = prepared.features if contender.inputs == prepared.spec.inputs else {}
        features = _chosen(contender, coded_for(contender, given or plan(contender.inputs)[0]))
        with step(f"Trying {contender.name or contender.title}"):
            result, metrics = _run(bench, contender, learner, features, curves)
        samples.append(metrics)
        result["figures"] = intervals(names, metrics)
        results.append(result)
    main = target.ranking_metrics[0]
    order = sorted(range(len(results)), key=lambda place: -results[place]["figures"][main]["value"])
    for result, metrics in zip(results, samples, strict=True):
        result["difference"] = intervals(names, metrics - samples[order[0]])
    winner, *others = (results[place] for place in order)
    split = describe_split(data, prepared.split)
    positives = int((data.outcomes > 0).sum()), split["reported"]["positive"]
    data.findings.extend(run_checks(Measurement(prepared.task, winner["figures"], *positives)))
    verdict = _verdict(winner, next(iter(others), None), main)
    return SplitComparison(
        holdout=prepared.spec.holdout, split=split, contenders=results, winner=winner["name"], verdict=verdict
    )


def _verdict(winner: ContenderResult, second: ContenderResult | None, metric: str) -> str:
    own = f"{TITLES[metric]} {winner['figures'][metric]['value']:.3f}"
    if not second:
        return f"{winner['name']} is the only method: {own}."
    gap = second["difference"][metric]
    value, low, high = (f"{0 - gap[part]:.3f}" for part in ("value", "high", "low"))
    lead = f"leads {second['name']}, the runner-up, by {value} (95% interval {low} to {high})"
    reading = "That is more than chance." if gap["high"] < 0 else "Chance could explain that, so either will do."
    return f"{winner['name']} is best ({own}). It {lead}. {reading}"


def _run(
    bench: Workbench, contender: Contender, learner: Learner, features: list[Feature], curves: bool
) -> tuple[ContenderResult, np.ndarray]:
    """Return the result, and the metrics under each bootstrap sample. Times leave out the features, which all share."""
    spec, task = bench.prepared.spec, bench.prepared.task
    for stage in (*bench.tuning, *bench.testing):
        bench.compute(stage, features)
    started = time.perf_counter()
    validation = Validation(bench, features, learner)
    tuning, trials = validation.tuning, validation.trials
    models = in_threads(tuning.learner.fit, [trial.fit for trial in trials])
    fitted_at = time.perf_counter()
    validation.predict_test(models)
    result: ContenderResult = {
        "name": contender.name or contender.title,
        "features": len(features),
        "fit_seconds": fitted_at - started,
        "score_seconds": time.perf_counter() - fitted_at,
        "search": tuning.search,
        "training": tuning.curves | models[0].curves(),
        "learning_curve": learning_curve(tuning.learner, trials[0], models[0], spec.seed) if curves else None,
        "figures": {},
        "difference": {},
    }
    test = OutOfFold.joined(validation.tested)
    scores = validation.scores()
    weights = test.weights / np.bincount(test.rows)[test.rows]  # Repeated folds hold each row several times.
    of_flags = []
    if task.target.is_chance:
        curve = validation.curve() or Curve.of(test.outcomes, scores, weights)
        threshold = Policy.of(spec, task, curve, 0).threshold
        if not contender.calibrated:
            own = [part.raw - getattr(model, "shift", 0) for part, model in zip(validation.tested, models, strict=True)]
            scores = Calibration(1, 0)(np.concatenate(own))
            threshold = np.nextafter(0.5, 1)
        result["confusion"] = confusion(test.outcomes, scores >= threshold, weights)
        of_flags = [flag_metrics(test.outcomes, scores >= threshold)]
    parts = [task.target.weighted_metrics(test.outcomes, scores, test.raw), *of_flags]
    groups = bench.prepared.groups[test.rows]
    return result, bootstrap(lambda draw: [x for part in parts for x in part(draw)], weights, groups, spec.seed)


def _chosen(contender: Contender, features: dict[str, Feature]) -> list[Feature]:
    kept = [f for name, f in features.items() if any(fnmatchcase(name, pattern) for pattern in contender.only or ["*"])]
    if not kept:
        examples = ", ".join(list(features)[:9])
        raise AskanceError(f"No feature matches `only` of '{contender.title}'. Some are: {examples}")
    return kept
