"""Whether new rows, without labels, still look like those that the model learnt from."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from askance.basics.columns import Text
from askance.basics.errors import AskanceError, Finding
from askance.checks.misreading import MISREADINGS
from askance.decisions.costs import ALLOW
from askance.expressions.table import Table
from askance.metrics.drift import drift_of, reference_of_scores
from askance.metrics.results import DriftReport, MonitoringResult
from askance.model.artifact import Artifact
from askance.scoring.input_check import InHistory
from askance.scoring.pipeline import compute_features, decide
from askance.scoring.request import Request


def monitor_model(request: Request) -> MonitoringResult:
    model = request.model
    computed = compute_features(
        replace(request, if_present=list(model.baseline.columns), only_reports=True).for_decisions()
    )
    table, verdicts = decide(model, computed.rows)
    if not table.rows:
        raise AskanceError(f"{computed.batch.raw.name} has no rows. Give the rows to check.")
    events, found = computed.batch.events, computed.batch.raw.findings
    misreadings = [finding for finding in found if finding.code in MISREADINGS]
    answers = table.numbers("score"), verdicts.actions != ALLOW
    report = drift_report(model, events.table, *answers, misreadings, model.policy().threshold, model.history.holding)
    notes = [asdict(finding) for finding in found if finding not in misreadings]
    return MonitoringResult(**report, **request.subject(events.times), notes=notes)


def drift_report(
    model: Artifact,
    events: Table,
    scores: np.ndarray,
    flags: np.ndarray,
    misreadings: Sequence[Finding],
    threshold: float,
    in_history: InHistory,
) -> DriftReport:
    """Compare some events and their rows' scores with training's. A service does so for its recent traffic."""
    usual, weights = (model.baseline.out_of_fold[name].to_numpy() for name in ("score", "weight"))
    edges = model.task.target.raised_scores(np.average(usual, weights=weights))
    of_scores, alarms = drift_of("score", scores, reference_of_scores(usual, weights, edges))
    alarms[:0] = misreadings
    columns, independent = [], min(len(scores), model.metrics["rows"]["rows"])  # An entity's events are alike.
    for name, reference in model.baseline.columns.items():
        if name in events.columns and events.rows:
            drift, found = drift_of(name, column := events[name], reference, independent)
            if (
                isinstance(column, Text)
                and "values" not in reference
                and (is_known := in_history(name, column)) is not None
            ):
                drift["unseen_rows"] = int(column.counts()[~is_known].sum())  # New values of a key raise no alarm.
                drift["unseen_share"] = drift["unseen_rows"] / events.rows
            columns.append(drift)
            alarms += found
    columns.sort(key=lambda drift: -(drift["psi"] or 0) - 5 * abs(drift["missing_now"] - drift["missing_before"]))

    # Costs and rules need more than the kept scores, so the rate is compared at the policy's threshold.
    before = float(np.average(usual >= threshold, weights=weights))
    now = float((scores >= threshold).mean())
    noise = np.sqrt(max(before, 1 / len(scores)) / len(scores))
    if not before / 2.5 <= now <= 2.5 * before and abs(now - before) > 4 * noise:
        remedy = "Look for an attack, or a change in the data."
        alarms.append(Finding("alert-rate", f"High scores went from {before:.2%} to {now:.2%} of rows. {remedy}"))
    return {
        "ok": not alarms,
        "rows": len(scores),
        "findings": [asdict(finding) for finding in alarms],
        "alert_rate": {"before": before, "now": now, "flagged": float(flags.mean())},
        "score": of_scores,
        "columns": columns,
    }
