"""What a policy would have done to some rows: alerts, frauds and money, overall and rule by rule."""

import numpy as np

from askance.decisions.costs import ACTIONS, ALLOW, BLOCK
from askance.decisions.policy import Policy
from askance.decisions.rules import Hits
from askance.metrics.curves import Scored, curves
from askance.metrics.outcomes import Cases
from askance.metrics.results import Backtest, Catch, Measured, Performance, RuleCatch


def performance(scored: Scored, policy: Policy, measured: Measured, cases: Cases) -> Performance:
    """Put the metrics and curves of some labelled rows together with the backtest of all rows."""
    savings = None if scored.amounts is None else scored.amounts * scored.is_fraud
    if costs := policy.costs(scored.table):  # Flagged rows are reviewed or, without reviews, blocked.
        blocking = np.nan_to_num(costs.wrong_block, posinf=0) * ~scored.is_fraud
        savings = costs.missed * scored.is_fraud - np.where(np.isfinite(costs.review), costs.review, blocking)
    charts = curves(scored, policy.task.schema, policy.threshold, savings)
    return {**measured, "decisions": backtest(cases, policy), "charts": charts}


def backtest(cases: Cases, policy: Policy) -> Backtest:
    """Hits count all rows. Frauds and money count only known outcomes."""
    verdicts = policy.decide(cases.table, cases.counts)
    weights, is_fraud, amounts = cases.counts, cases.is_fraud, cases.amounts

    def tally(rows: np.ndarray) -> Catch:
        hits, inside, outside = float(weights[rows].sum()), cases.frauds_in(rows), cases.frauds_in(~rows)
        catch: Catch = {"rows": hits, "frauds": inside.found, "precision": _over(inside.found, inside.settled)}
        catch["unknown"] = float(weights[rows & np.isnan(cases.outcomes)].sum())
        catch["precision_bounds"] = [_over(inside.low, hits) or 0.0, _over(inside.high, hits, 1) or 0.0]
        ends = (inside.low, inside.low + outside.high, 0), (inside.high, inside.high + outside.low, 1)
        catch["recall_bounds"] = [_over(*each) or 0.0 for each in ends]
        if amounts is not None:
            catch["fraud_money"] = float((cases.known * np.nan_to_num(amounts))[rows & is_fraud].sum())
            catch["good_money"] = float((cases.known * np.nan_to_num(amounts))[rows & ~is_fraud].sum())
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
    if costs := policy.costs(cases.table):
        allow_all = np.full(len(weights), ALLOW)
        from_half = np.where(cases.table.numbers("score") >= 0.5, BLOCK, ALLOW)
        rivals = {"policy": verdicts.actions, "allow_all": allow_all, "block_from_half": from_half}
        result["cost"] = {name: float(costs.incurred(own, is_fraud) @ cases.known) for name, own in rivals.items()}
    return result


def _over(part: float, whole: float, otherwise: float | None = None) -> float | None:
    return part / whole if whole else otherwise


def share_within(scores: np.ndarray, counts: np.ndarray, alerts: float) -> np.ndarray:
    """Return each row's share in so many alerts. Tied rows share the last places, and blanks come last."""
    levels = np.unique(-np.nan_to_num(scores, nan=-np.inf), return_inverse=True)[1]
    sizes = np.bincount(levels, counts)
    return np.clip((alerts - (sizes.cumsum() - sizes)) / sizes, 0, 1)[levels]


def caught_by(scores: np.ndarray, scored: Scored, alerts: float) -> dict[str, float]:
    """Return what a score catches with so many alerts."""
    caught = share_within(scores, scored.counts, alerts) * scored.counts * scored.is_fraud
    money = {} if scored.amounts is None else {"fraud_money": float(caught @ scored.amounts)}
    return {"frauds": float(caught.sum()), **money}
