"""Training: plan, tune, judge on rows that no choice has seen, then fit on everything."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from askance.basics.errors import logger
from askance.basics.kernels import in_threads
from askance.basics.progress import step
from askance.decisions.policy import Policy, check_policy
from askance.evaluation.decay import decaying
from askance.evaluation.leaks import suspiciously_strong
from askance.evaluation.trust import doubts
from askance.learners.choice import learner_for
from askance.learners.protocol import checked
from askance.measures.metrics import Curve
from askance.model.assessing import Reported
from askance.model.baseline import Baseline
from askance.model.facts import describe_inputs, describe_rows, describe_split
from askance.model.history import History
from askance.model.judging import Held, calibrated, judge
from askance.model.model import Model
from askance.model.preparation import prepare
from askance.model.scoring import needs_of_policy
from askance.planning.planner import Plan, plan_features
from askance.planning.workbench import Workbench
from askance.spec.spec import Spec


def train_model(source: Any, spec: Spec, join: Any, labels: Any) -> Model:
    prepared = prepare(source, spec, join, labels)
    data, split = prepared.data, prepared.split
    check_policy(data.spec)
    bench = Workbench(data, split, prepared.groups)
    plan = Plan(data.spec.features, []) if data.spec.features else plan_features(bench)
    spec, features = data.spec.replace(features=plan.features), list(plan.features.values())
    bench.keep_only([*features, *needs_of_policy(spec)[1].values()])

    with step("Tuning"):
        trials = [bench.trial(stage, features) for stage in bench.tuning]
        tuning = learner_for(spec).tune(trials)
        inner = (
            [Held(tuning.raw, *checked(trials), np.concatenate([s.check.rows for s in bench.tuning]))] if trials else []
        )
    with step("Fitting"):
        *trials, shipping = (bench.trial(stage, features) for stage in (*bench.reporting, bench.shipping))
        shipped, *judged = in_threads(tuning.learner.fit, [trial.fit for trial in (shipping, *trials)])
    importance = dict(sorted(zip(plan.features, shipped.importance().tolist(), strict=True), key=lambda pair: -pair[1]))
    with step("Judging"):
        outer = [
            Held(fitted.raw(trial.check.matrix), *checked([trial]), stage.check.rows)
            for fitted, trial, stage in zip(judged, trials, bench.reporting, strict=True)
        ]
        judgement, scores = judge(trials, judged, outer, inner, prepared.groups, spec.seed)
        calibration, held = calibrated(shipped, shipping.fit, [*inner, *outer]), Held.joined([*inner, *outer])
        kept = {
            "score": calibration(held.raw),
            "is_fraud": held.outcomes > 0,
            "weight": held.weights,
        }
        baseline = Baseline.of(data, spec, pl.DataFrame(kept))
    with step("Reporting"):
        curve = baseline.curve
        if inner:  # The reported decisions use a threshold that has not seen their rows.
            unseen = calibrated(judged[0], trials[0].fit, inner)(inner[0].raw)
            curve = Curve.of(1.0 * (inner[0].outcomes > 0), unseen, inner[0].weights)
        reported = Reported(bench, spec, Held.joined(outer), scores)
        assessment = reported.assess(Policy.of(spec, curve, baseline.typical_amount), judged[0], list(importance))
        assessment["charts"]["training"] = tuning.curves

    rows, described = describe_rows(data, np.arange(data.table.rows)), describe_split(data, split)
    data.findings += doubts(spec, judgement["figures"], rows["positive"], described["reported"]["positive"])
    leaders = {name: list(plan.features).index(name) for name in list(importance)[:5]}
    plain = [
        str(features[n].of) for n in leaders.values() if features[n].stat == "value" and features[n].of not in spec.keep
    ]
    data.findings += suspiciously_strong(data, bench.reporting[0].fit, plain)
    data.findings += decaying(trials[0], leaders) if split.is_forward else []
    for finding in data.findings:
        logger.warning("%s", finding)
    metrics = {
        "rows": rows,
        "split": described,
        **judgement,
        "findings": [asdict(finding) for finding in data.findings],
        "left_out": {exclusion.column: exclusion.reason for exclusion in prepared.exclusions},
        "inputs": describe_inputs(spec, importance),
        "importance": importance,
        "planning": [
            {"set": each.title, "features": len(each.importance), "loss": each.loss} for each in plan.attempts
        ],
        **assessment,
    }
    tables = bench.shipping.tables
    del bench, reported
    return Model(spec, metrics, shipped, calibration, tables, History.of_training(data, spec), baseline)
