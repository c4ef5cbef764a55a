"""What a policy would have done to labelled rows: alerts, frauds and money, overall and rule by rule."""

import numpy as np

from askance.decisions.costs import ACTIONS, ALLOW, BLOCK
from askance.decisions.policy import Policy
from askance.decisions.rules import Hits
from askance.metrics.curves import Scored, curves
from askance.metrics.results import Backtest, Catch, Measured, Performance, RuleCatch


def performance(scored: Scored, policy: Policy, measured: Measured) -> Performance:
    """Put the metrics of some labelled rows together with their backtest and their curves."""
    savings = None if scored.amounts is None else scored.amounts * scored.is_fraud
    if costs := policy.costs(scored.table):  # Flagged rows are reviewed or, without reviews, blocked.
        blocking = np.nan_to_num(costs.wrong_block, posinf=0) * ~scored.is_fraud
        savings = costs.missed * scored.is_fraud - np.where(np.isfinite(costs.review), costs.review, blocking)
    charts = curves(scored, policy.task.schema, policy.threshold, savings)
    return {**measured, "decisions": backtest(scored, policy), "charts": charts}


def backtest(scored: Scored, policy: Policy) -> Backtest:
    verdicts = policy.decide(scored.table, scored.counts)
    weights, is_fraud, amounts = scored.counts, scored.is_fraud, scored.amounts

    def tally(rows: np.ndarray) -> Catch:
        hits, frauds = float(weights[rows].sum()), float(weights[rows & is_fraud].sum())
        catch: Catch = {"rows": hits, "frauds": frauds, "precision": frauds / hits if hits else None}
        if amounts is not None:
            catch["fraud_money"] = float((weights * amounts)[rows & is_fraud].sum())
            catch["good_money"] = float((weights * amounts)[rows & ~is_fraud].sum())
        return catch

    def tally_rule(number: int, hits: Hits) -> RuleCatch:
        name, then = hits.name, ACTIONS[hits.action]
        decided = float(weights[verdicts.causes == number].sum())
        flagged = float(weights[hits.rows & (verdicts.by_score != ALLOW)].sum())
        return {"name": name, "then": then, **tally(hits.rows), "decided": decided, "flagged_by_score": flagged}

    result: Backtest = {
        "policy": policy.describe(),
        "threshold": policy.threshold if np.isfinite(policy.threshold) else None,
        "all": tally(np.ones(len(weights), bool)),
        "flagged": tally(verdicts.actions != ALLOW),
        "actions": {name: tally(verdicts.actions == action) for action, name in enumerate(ACTIONS)},
        "rules": [tally_rule(number, hits) for number, hits in enumerate(verdicts.hits)],
    }
    if costs := policy.costs(scored.table):
        allow_all = np.full(len(weights), ALLOW)
        from_half = np.where(scored.scores >= 0.5, BLOCK, ALLOW)
        rivals = {"policy": verdicts.actions, "allow_all": allow_all, "block_from_half": from_half}
        result["cost"] = {name: float((costs.incurred(own, is_fraud) * weights).sum()) for name, own in rivals.items()}
    return result


def caught_by(scores: np.ndarray, scored: Scored, alerts: float) -> dict[str, float]:
    """Return what a score catches with so many alerts. Tied rows share the last places, and blanks come last."""
    caught = {"frauds": scored.is_fraud * 1.0}
    if scored.amounts is not None:
        caught["fraud_money"] = scored.is_fraud * scored.amounts
    levels = np.unique(-np.nan_to_num(scores, nan=-np.inf), return_inverse=True)[1]
    volume, *totals = (np.r_[0, np.bincount(levels, scored.counts * part).cumsum()] for part in (1, *caught.values()))
    return {name: float(np.interp(alerts, volume, total)) for name, total in zip(caught, totals, strict=True)}
