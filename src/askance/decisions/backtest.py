"""What a policy would have done to some rows: alerts, frauds and money, overall and rule by rule."""

import numpy as np

from askance.decisions.costs import ACTIONS, ALLOW, BLOCK
from askance.decisions.policy import Policy, Verdicts
from askance.decisions.rules import Hits
from askance.metrics.binary import Predictions
from askance.metrics.curves import Scored, curves
from askance.metrics.losses import loss_curves
from askance.metrics.outcomes import Cases
from askance.metrics.results import Backtest, Catch, Measured, Performance, RuleCatch
from askance.metrics.segments import weakest_segments


def performance(scored: Scored, policy: Policy, measured: Measured, cases: Cases) -> tuple[Performance, np.ndarray]:
    """Put the metrics and curves of some labelled rows together with the backtest of all rows. Mark the flagged too."""
    savings = None if scored.amounts is None else scored.amounts * scored.is_fraud
    if costs := policy.costs(scored.table):  # Flagged rows are reviewed or, without reviews, blocked.
        blocking = np.nan_to_num(costs.wrong_block, posinf=0) * ~scored.is_fraud
        savings = costs.missed * scored.is_fraud - np.where(np.isfinite(costs.review), costs.review, blocking)
    charts = curves(scored, policy.task.schema, policy.threshold, savings)
    verdicts = policy.decide(cases.table, cases.counts)
    flags, schema = verdicts.actions != ALLOW, policy.task.schema
    inputs = {name: cases.table[name] for name in schema.without_roles(schema.row_columns) if cases.table.has(name)}
    charts["segments"] = weakest_segments(inputs, cases, flags)
    result: Performance = {**measured, "decisions": backtest(cases, policy, verdicts), "charts": charts}
    if "lorenz" in result:  # In the order of the very scores that decide, so that the curve and the backtest agree.
        ranked = Predictions(scored.outcomes, scored.scores, scored.scores, scored.weights)
        result["lorenz"], result["deciles"] = loss_curves(ranked)
        is_high, losses = scored.scores >= policy.threshold, scored.weights * scored.outcomes
        charts["at_threshold"] = [float(part[is_high].sum() / part.sum()) for part in (scored.weights, losses)]
    return result, flags


def backtest(cases: Cases, policy: Policy, verdicts: Verdicts | None = None) -> Backtest:
    """Hits count all rows. Frauds and money count only known outcomes."""
    verdicts = verdicts or policy.decide(cases.table, cases.counts)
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
    flags = verdicts.actions != ALLOW
    shares = {"recall": cases.share(flags, is_fraud), "precision": cases.share(is_fraud, flags)}
    shares["money_recall"] = None if amounts is None else cases.share(flags, is_fraud, by_amount=True)
    result["intervals"] = {name: estimate for name, estimate in shares.items() if estimate}
    if rate := cases.share(flags, ~is_fraud):
        good = float(cases.known[~is_fraud].sum())
        result["intervals"]["false_alarms"] = {
            "value": good * rate["value"],
            "low": good * rate["low"],
            "high": good * rate["high"],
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
