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
from askance.learners.choice import learner_for
from askance.learners.protocol import checked
from askance.measures.metrics import Curve
from askance.model.facts import describe_rows, describe_split
from askance.model.history import History
from askance.model.judging import Held, calibrated, judge
from askance.model.model import Model
from askance.model.preparation import prepare
from askance.planning.planner import Plan, plan_features
from askance.planning.workbench import Workbench
from askance.spec.spec import Spec


def train_model(source: Any, spec: Spec, join: Any, labels: Any) -> Model:
    prepared = prepare(source, spec, join, labels)
    data = prepared.data
    bench = Workbench(data, prepared.split, prepared.groups)
    plan = Plan(data.spec.features, []) if data.spec.features else plan_features(bench)
    spec, features = data.spec.replace(features=plan.features), list(plan.features.values())
    bench.keep_only(features)

    with step("Tuning"):
        trials = [bench.trial(stage, features) for stage in bench.tuning]
        tuning = learner_for(spec).tune(trials)
        inner = (
            [Held(tuning.raw, *checked(trials), np.concatenate([s.check.rows for s in bench.tuning]))] if trials else []
        )
    with step("Fitting"):
        *trials, shipping = (bench.trial(stage, features) for stage in (*bench.reporting, bench.shipping))
        shipped, *judged = in_threads(tuning.learner.fit, [trial.fit for trial in (shipping, *trials)])
    with step("Judging"):
        outer = [
            Held(fitted.raw(trial.check.matrix), *checked([trial]), stage.check.rows)
            for fitted, trial, stage in zip(judged, trials, bench.reporting, strict=True)
        ]
        judgement, _ = judge(trials, judged, outer, inner, prepared.groups, spec.seed)
        calibration, held = calibrated(shipped, shipping.fit, [*inner, *outer]), Held.joined([*inner, *outer])
        policy = Policy.best_f1(Curve.of(1.0 * (held.outcomes > 0), calibration(held.raw), held.weights))

    importance = dict(sorted(zip(plan.features, shipped.importance().tolist(), strict=True), key=lambda pair: -pair[1]))
    rows, split = describe_rows(data, np.arange(data.table.rows)), describe_split(data, prepared.split)
    data.findings += doubts(spec, judgement["figures"], rows["positive"], split["reported"]["positive"])
    leaders = [plan.features[name] for name in list(importance)[:3]]
    plain = [str(feature.of) for feature in leaders if feature.stat == "value" and feature.of not in spec.keep]
    data.findings += suspiciously_strong(data, bench.reporting[0].fit, plain)
    for finding in data.findings:
        logger.warning("%s", finding)
    metrics = {
        "rows": rows,
        "split": split,
        **judgement,
        "review_from": policy.review_from,
        "findings": [asdict(finding) for finding in data.findings],
        "left_out": {exclusion.column: exclusion.reason for exclusion in prepared.exclusions},
        "importance": importance,
        "planning": [
            {"set": each.title, "features": len(each.importance), "loss": each.loss} for each in plan.attempts
        ],
    }
    tables = bench.shipping.tables
    del bench
    return Model(spec, metrics, shipped, calibration, policy, tables, History.of_training(data, spec))
