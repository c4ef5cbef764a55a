"""What a policy would have done to labelled rows: alerts, frauds and money, overall and rule by rule."""

from typing import Any

import numpy as np

from askance.decisions.costs import ACTIONS, ALLOW, BLOCK
from askance.decisions.policy import Policy, Verdicts
from askance.metrics.curves import Scored


def backtest(scored: Scored, policy: Policy, verdicts: Verdicts) -> dict[str, Any]:
    weights, is_fraud, amounts = scored.counts, scored.is_fraud, scored.amounts

    def tally(rows: np.ndarray) -> dict[str, Any]:
        hits, frauds = float(weights[rows].sum()), float(weights[rows & is_fraud].sum())
        facts = {"rows": hits, "frauds": frauds, "precision": frauds / hits if hits else None}
        if amounts is not None:
            facts["fraud_money"], facts["good_money"] = (
                float((weights * amounts)[rows & side].sum()) for side in (is_fraud, ~is_fraud)
            )
        return facts

    result = {
        "policy": policy.describe(),
        "threshold": policy.threshold if np.isfinite(policy.threshold) else None,
        "all": tally(np.ones(len(weights), bool)),
        "flagged": tally(verdicts.actions != ALLOW),
        "actions": {name: tally(verdicts.actions == action) for action, name in enumerate(ACTIONS)},
        "rules": [
            {
                "name": hits.name,
                "then": ACTIONS[hits.action],
                **tally(hits.rows),
                "decided": float(weights[verdicts.causes == number].sum()),
                "flagged_by_score": float(weights[hits.rows & (verdicts.by_score != ALLOW)].sum()),
            }
            for number, hits in enumerate(verdicts.hits)
        ],
    }
    if costs := policy.costs(scored.table):
        rivals = {
            "policy": verdicts.actions,
            "allow_all": np.full(len(weights), ALLOW),
            "block_from_half": np.where(scored.scores >= 0.5, BLOCK, ALLOW),
        }
        result["cost"] = {
            name: float((costs.incurred(actions, is_fraud) * weights).sum()) for name, actions in rivals.items()
        }
    return result


def against_baseline(scored: Scored, baseline: np.ndarray, alerts: float) -> dict[str, Any]:
    """What each score catches with the same number of alerts. Tied rows share the last places, and blanks come last."""
    caught = {"frauds": scored.is_fraud * 1.0}
    if scored.amounts is not None:
        caught["fraud_money"] = scored.is_fraud * scored.amounts

    def top(scores: np.ndarray) -> dict[str, float]:
        levels = np.unique(-np.nan_to_num(scores, nan=-np.inf), return_inverse=True)[1]
        volume, *totals = (
            np.r_[0, np.bincount(levels, scored.counts * part).cumsum()] for part in (1, *caught.values())
        )
        return {name: float(np.interp(alerts, volume, total)) for name, total in zip(caught, totals, strict=True)}

    return {"alerts": alerts, "model": top(scored.scores), "baseline": top(baseline)}
