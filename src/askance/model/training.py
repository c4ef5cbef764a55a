"""Training: plan, tune, judge on rows that no choice has seen, then fit on everything."""

from dataclasses import asdict
from typing import Any

import numpy as np

from askance.basics.errors import logger
from askance.basics.kernels import in_threads
from askance.basics.progress import step
from askance.decisions.policy import Policy
from askance.evaluation.leaks import suspiciously_strong
from askance.evaluation.trust import doubts
from askance.learners.boosting import Boosting
from askance.learners.calibration import Calibration
from askance.learners.protocol import checked
from askance.measures.metrics import Curve, measure
from askance.model.history import History
from askance.model.model import Model
from askance.model.preparation import Prepared, prepare
from askance.planning.planner import Plan, plan_features
from askance.planning.workbench import Workbench
from askance.spec.spec import Spec
from askance.tables.label_log import LabelLog
from askance.tables.times import describe_time
from askance.tables.training_data import TrainingData


def train_model(source: Any, spec: Spec, join: Any, labels: Any) -> Model:
    prepared = prepare(source, spec, join, labels)
    data = prepared.data
    bench = Workbench(data, prepared.split, prepared.groups)
    plan = Plan(data.spec.features, []) if data.spec.features else plan_features(bench)
    spec, features = data.spec.replace(features=plan.features), list(plan.features.values())
    bench.keep_only(features)

    with step("Tuning"):
        trials = [bench.trial(stage, features) for stage in bench.tuning]
        tuning = Boosting(spec.seed).tune(trials)
        inner = (tuning.raw, *checked(trials))
    with step("Fitting"):
        reporting, shipping = bench.trial(bench.reporting, features), bench.trial(bench.shipping, features)
        judged, shipped = in_threads(tuning.learner.fit, [reporting.fit, shipping.fit])
    with step("Judging"):
        raw, outcomes, weights = outer = judged.raw(reporting.check.matrix), *checked([reporting])
        groups = prepared.groups[bench.reporting.check.rows]
        figures = measure(outcomes, Calibration.fit(*inner)(raw), weights, groups, spec.seed)
        data.findings += doubts(figures, int((data.outcomes > 0).sum()), int((outcomes > 0).sum()))
        raw, outcomes, weights = (np.concatenate(parts) for parts in zip(inner, outer, strict=True))
        calibration = Calibration.fit(raw, outcomes, weights)
        policy = Policy.best_f1(Curve.of(outcomes, calibration(raw), weights))

    importance = dict(sorted(zip(plan.features, shipped.importance().tolist(), strict=True), key=lambda pair: -pair[1]))
    leaders = [plan.features[name] for name in list(importance)[:3]]
    plain = [str(feature.of) for feature in leaders if feature.stat == "value" and feature.of not in spec.keep]
    data.findings += suspiciously_strong(data, bench.reporting.fit, plain)
    for finding in data.findings:
        logger.warning("%s", finding)
    metrics = {
        "rows": _describe_rows(data, np.arange(data.table.rows)),
        "split": _describe_split(prepared),
        "figures": figures,
        "review_from": policy.review_from,
        "findings": [asdict(finding) for finding in data.findings],
        "left_out": {exclusion.column: exclusion.reason for exclusion in prepared.exclusions},
        "importance": importance,
        "planning": [
            {"set": each.title, "features": len(each.importance), "loss": each.loss} for each in plan.attempts
        ],
    }
    return Model(spec, metrics, shipped, calibration, policy, bench.shipping.tables, _history(data, spec))


def _history(data: TrainingData, spec: Spec) -> History:
    labels = LabelLog.empty() if spec.delay is None else data.labels.about_frauds().without_repeats()
    history = History((), labels, int(np.diff(data.times).max(initial=0)))
    return history.extended(spec, data.table, data.ids, data.times, np.arange(data.table.rows))


def _describe_rows(data: TrainingData, rows: np.ndarray) -> dict[str, Any]:
    outcomes, spec = data.outcomes[rows], data.spec
    facts: dict[str, Any] = {
        "rows": len(rows),
        "labelled": int((~np.isnan(outcomes)).sum()),
        "positive": int((outcomes > 0).sum()),
    }
    if spec.time:
        facts["from"], facts["to"] = (
            describe_time(t, spec.time_unit, spec.timezone) for t in data.times[rows[[0, -1]]]
        )
    return facts


def _describe_split(prepared: Prepared) -> dict[str, Any]:
    data, split = prepared.data, prepared.split
    return {
        "kind": "forward" if split.is_forward else "grouped",
        "gap_seconds": split.gap / 1e9,
        "fit": _describe_rows(data, split.outer.fit),
        "reported": _describe_rows(data, split.outer.check),
    }
