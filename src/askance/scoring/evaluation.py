"""How a model does on rows that have been labelled since it was trained."""

from dataclasses import asdict, replace

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.errors import AskanceError, Finding, announce
from askance.checks.registry import run_checks
from askance.checks.subjects import Measurement
from askance.decisions.backtest import caught_by, performance
from askance.metrics.binary import Predictions
from askance.metrics.curves import Scored, first_keys
from askance.metrics.results import EvaluationResult, Measured
from askance.metrics.selection import ORDER_METRICS
from askance.model.artifact import Artifact
from askance.model.baseline import has_identity
from askance.model.fingerprints import recognised, row_fingerprints
from askance.scoring.pipeline import Computed, compute_features, decide
from askance.scoring.request import Request


def evaluate_model(request: Request, baseline: str | None) -> EvaluationResult:
    model, schema, labels = request.model, request.schema, request.inputs.labels
    unit, target = model.task.unit, model.task.target
    policy = model.policy()
    if not target.is_labelled:
        raise AskanceError("This model was trained without labels. Train it with --label to measure it.")
    wanted = [name for name in (schema.amount, baseline) if name and name in schema.row_columns]
    request = replace(request, columns=[*filter(None, [schema.unobserved])], if_present=wanted)
    request = replace(request, inputs=unit.for_evaluation(request.inputs), merges=bool(schema.time))
    computed = compute_features(request.for_decisions())
    table = decide(model, computed.rows)[0]
    findings: list[Finding] = []
    values, exposure, label_counts = unit.truth(computed.batch, table, labels, findings)
    rates = values / np.where(exposure > 0, exposure, np.nan)
    rows, counts = _rows_to_judge(model, computed, rates)

    table = table.take(rows)
    outcomes, weights = rates[rows], exposure[rows]
    amounts = target.stakes(outcomes * weights, policy.amounts(table))
    times = computed.selection.own.times[rows] if schema.row_time else None
    log = computed.merge.events
    trained = np.flatnonzero(log.times[: model.metrics["rows"]["rows"]] != NO_TIME)
    keys = first_keys(log.table, schema, computed.selection.places[rows], trained)
    scored = Scored(table, outcomes, weights, np.ones(len(rows)), amounts, times, *keys)
    groups = np.arange(len(rows)) if scored.keys is None else scored.keys

    def measured(ranking: np.ndarray) -> Measured:
        return target.measure(Predictions(outcomes, scored.scores, ranking, weights), groups, model.settings.seed)

    own = performance(scored, policy, measured(scored.scores))
    findings += run_checks(Measurement(model.task, own["figures"], counts["positive"], counts["positive"]))
    all_findings = [*map(asdict, computed.batch.raw.findings), *announce(findings)]
    before = model.metrics["figures"]
    result = EvaluationResult(
        rows=counts, labels=label_counts, figures_in_training=before, findings=all_findings, **own
    )
    if baseline:
        theirs = unit.numbers(computed.batch, computed.selection.own.table, labels, baseline)[rows]
        alerts = own["decisions"]["flagged"]["rows"]
        metrics = measured(np.nan_to_num(theirs, nan=-1e300))["figures"]
        result["baseline"] = {
            "column": baseline,
            "alerts": alerts,
            "model": caught_by(scored.scores, scored, alerts),
            "baseline": caught_by(theirs, scored, alerts),
            "figures": {name: estimate for name, estimate in metrics.items() if name in ORDER_METRICS},
        }
    return result


def _rows_to_judge(model: Artifact, computed: Computed, rates: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
    """Return the labelled rows that the model has not learnt from, and how many rows there are of each sort."""
    if has_identity(model.schema):
        places = model.task.unit.stored_places(computed.selection, model.history, model.schema)
        is_new = ~model.baseline.has_learnt(places)
    else:
        events = computed.batch.events
        in_order = row_fingerprints(events, model.feature_set)[events.order]
        is_new = np.empty(len(in_order), bool)
        is_new[events.order] = ~recognised(in_order, model.baseline.likeness, model.baseline.has_learnt)
    rows = np.flatnonzero(is_new & ~np.isnan(rates))
    counts = {"given": len(is_new), "trained_on": int((~is_new).sum()), "unlabelled": int(is_new.sum()) - len(rows)}
    counts |= {"judged": len(rows), "positive": int((rates[rows] > 0).sum())}
    if counts["positive"] in (0, len(rows)):
        raise AskanceError(
            f"Of {counts['given']:,} {model.task.nouns[0]}, the model was trained on {counts['trained_on']:,} and "
            f"{counts['unlabelled']:,} have no mature label. The rest lack one class. Give newer labelled data."
        )
    return rows, counts
