"""Whether new rows, without labels, still look like those that the model learnt from."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, Finding
from askance.decisions.costs import ALLOW
from askance.metrics.drift import compare, reference_of_scores
from askance.model.artifact import Artifact
from askance.scoring.output import answer
from askance.scoring.pipeline import Request


def monitor_model(model: Artifact, request: Request) -> dict[str, Any]:
    answered = answer(model, replace(request, if_present=list(model.baseline.columns)))
    events, scores = answered.computed.batch.table, answered.scores
    if not len(scores):
        raise AskanceError(f"{answered.computed.batch.raw.name} has no rows. Give the rows to check.")
    held = model.baseline.held
    usual, weights = held["score"].to_numpy(), held["weight"].to_numpy()
    of_scores, alarms = compare("score", scores, reference_of_scores(usual, weights, model.spec.target == "loss"))
    columns = []
    for name, reference in model.baseline.columns.items():
        if name in events.columns and events.rows:
            facts, found = compare(name, events[name], reference)
            columns.append(facts)
            alarms += found
    # Costs and rules need more than the kept scores, so the rate is compared at the policy's threshold.
    threshold = answered.policy.threshold
    before, now = (
        float(held.select((pl.col("score") >= threshold).dot("weight")).item() / weights.sum()),
        float((scores >= threshold).mean()),
    )
    if not before / 2.5 <= now <= 2.5 * before and abs(now - before) > 4 * np.sqrt(
        max(before, 1 / len(scores)) / len(scores)
    ):
        message = (
            f"High scores went from {before:.2%} to {now:.2%} of rows. Look for an attack, or a change in the data."
        )
        alarms.append(Finding("alert-rate", message))
    return {
        "ok": not alarms,
        "rows": len(scores),
        "findings": [asdict(finding) for finding in alarms],
        "alert_rate": {"before": before, "now": now, "flagged": float((answered.verdicts.actions != ALLOW).mean())},
        "score": of_scores,
        "columns": sorted(
            columns, key=lambda facts: -(facts["psi"] or 0) - 5 * abs(facts["missing_now"] - facts["missing_before"])
        ),
    }
