"""Two models on the same rows with the same history: their paired differences, and where they disagree."""

from dataclasses import replace

import numpy as np

from askance.basics.errors import AskanceError, counted
from askance.basics.numbers import number
from askance.decisions.backtest import backtest, share_within
from askance.decisions.costs import ACTIONS, ALLOW
from askance.events.union import lacking_columns, united
from askance.metrics.binary import bootstrap, intervals
from askance.metrics.results import Disagreement, Estimate, Estimates, ModelComparison
from askance.metrics.selection import TITLES
from askance.scoring.judging import Judged
from askance.scoring.request import Request

_CASES = 20


def with_same_history(first: Request, second: Request) -> tuple[Request, Request]:
    """Give each model the events that only the other holds, where it can read them."""
    if len({(each.schema.entity or None, each.schema.target) for each in (first, second)}) > 1:
        raise AskanceError("These models score different things, so they cannot be compared. Evaluate each by itself.")

    def completed(request: Request, other: Request) -> Request:
        own, theirs = request.model.history, other.model.history
        if lacking_columns(own, request.schema, theirs, other.schema):
            return request
        return replace(request, model=replace(request.model, history=united(own, request.schema, theirs)))

    return completed(first, second), completed(second, first)


def compare_models(own: Judged, other: Judged, rows: np.ndarray, known: np.ndarray) -> ModelComparison:
    """`rows` are those that neither model has learnt from, and `known` those of them with a known outcome."""
    _require_same_history(own, other)
    target, sides = own.model.task.target, (own, other)
    every = [side.cases.take(rows) for side in sides]
    actions = [side.policy.decide(cases.table).actions for side, cases in zip(sides, every, strict=True)]
    scored = [replace(own.scored(known), table=side.cases.table.take(known)) for side in sides]
    groups, is_known = own.groups(known), every[0].known > 0
    counts, is_fraud, amounts = scored[0].counts, scored[0].is_fraud, scored[0].amounts
    alerts = float(counts[actions[0][is_known] != ALLOW].sum())
    costs = own.policy.costs(scored[0].table) or other.policy.costs(scored[1].table)

    def samples(side: int) -> tuple[list[str], np.ndarray]:
        """Return the names of a model's figures, and their values on the rows and on each resample."""
        each, decided = scored[side], actions[side][is_known]
        metrics = target.weighted_metrics(each.outcomes, each.scores, each.scores)
        totals = {"frauds_caught": (decided != ALLOW) & is_fraud, "false_alarms": (decided != ALLOW) & ~is_fraud}
        if amounts is not None:
            totals["fraud_money"], totals["good_money"] = (amounts * own for own in list(totals.values()))
            totals["fraud_money_same_alerts"] = amounts * is_fraud * share_within(each.scores, counts, alerts)
        if costs:
            totals["cost"] = costs.incurred(decided, is_fraud)
        matrix = np.array(list(totals.values()), np.float64)

        def figures(draws: np.ndarray) -> list[float]:
            return [*metrics(each.weights * draws), *np.einsum("ij,j", matrix, counts * draws)]

        return [*target.metrics, *totals], bootstrap(figures, np.ones(len(known)), groups, own.model.settings.seed)

    (names, ours), (_, theirs) = samples(0), samples(1)
    difference = intervals(names, ours - theirs)
    flags = [each != ALLOW for each in actions]

    def only(side: int) -> dict[str, float]:
        chosen = flags[side] & ~flags[1 - side]
        parts = {"rows": chosen, "frauds": chosen & every[0].is_fraud, "unknown": chosen & np.isnan(every[0].outcomes)}
        return {name: int(part.sum()) for name, part in parts.items()}

    return {
        "model": other.model.version,
        "figures": own.measured(scored[1], scored[1].scores)["figures"],
        "decisions": backtest(every[1], other.policy),
        "difference": difference,
        "only_this": only(0),
        "only_other": only(1),
        "cases": _disagreements(own, other, rows, actions),
        "verdict": _verdict(difference, target.ranking_metrics[0]) + _caveat(only(0)["unknown"] + only(1)["unknown"]),
    }


def _require_same_history(own: Judged, other: Judged) -> None:
    """A model that lacks some past events would lose for that alone."""
    if not all(side.model.feature_set.keyed.named for side in (own, other)):
        return
    logs = [side.computed.merge.events.times for side in (own, other)]
    start = max(int(side.model.history.times.min()) for side in (own, other))
    first, second = (int((times >= start).sum()) for times in logs)
    if abs(first - second) > max(first, second) / 1000:
        poorer, richer = (own, other) if first < second else (other, own)
        columns = lacking_columns(poorer.model.history, poorer.model.schema, richer.model.history, richer.model.schema)
        problem = f"{poorer.model.version} lacks {abs(first - second):,} past events that the other model holds"
        remedy = "Give the files of that period too, and --from for where judging starts."
        raise AskanceError(f"{problem}, and cannot take them over without {', '.join(columns)}. {remedy}")


def _disagreements(own: Judged, other: Judged, rows: np.ndarray, actions: list[np.ndarray]) -> list[Disagreement]:
    """List the rows with the most at stake, of those that the two decide differently."""
    cases, ids = own.cases, next(iter(own.computed.selection.ids.values()), None)
    scores = [side.cases.table.numbers("score") for side in (own, other)]
    places = np.flatnonzero(actions[0] != actions[1])
    stakes = np.abs(scores[0] - scores[1]) if cases.amounts is None else cases.amounts
    places = places[np.argsort(-stakes[rows[places]], kind="stable")[:_CASES]]
    return [
        Disagreement(
            id=f"row {row + 1:,}" if ids is None else str(ids[row]),
            outcome=None if np.isnan(cases.outcomes[row]) else float(cases.outcomes[row]),
            amount=None if cases.amounts is None else float(cases.amounts[row]),
            scores=[float(each[row]) for each in scores],
            decisions=[ACTIONS[each[place]] for each in actions],
        )
        for place, row in zip(places.tolist(), rows[places].tolist(), strict=True)
    ]


def _verdict(difference: Estimates, metric: str) -> str:
    def side(estimate: Estimate) -> int:
        return (estimate["low"] > 0) - (estimate["high"] < 0)

    ranking = difference[metric]
    words = ("ranks worse than", "ranks neither clearly better nor worse than", "ranks better than")[side(ranking) + 1]
    said = "{value:+.3f}, from {low:+.3f} to {high:+.3f}".format(**ranking)
    sentence = f"This model {words} the other ({TITLES[metric]} {said})"
    if not any(ranking.values()):
        sentence = "The two models rank alike"
    name = next(name for name in ("cost", "fraud_money", "frauds_caught") if name in difference)
    if not side(money := difference[name]):
        what = {"cost": "cost", "fraud_money": "the fraud money caught", "frauds_caught": "the frauds caught"}[name]
        return f"{sentence}, and their policies show no clear difference in {what}"
    size, is_more = number(round(abs(money["value"]))), money["value"] > 0
    if name == "cost":
        return f"{sentence}, and this one's policy costs {size} {'more' if is_more else 'less'}"
    caught = ("less in fraud", "more in fraud") if name == "fraud_money" else ("fewer frauds", "more frauds")
    alarms = difference["false_alarms"]["value"]
    price = f"{abs(alarms):,.0f} {'fewer' if alarms < 0 else 'more'} false alarms"
    return f"{sentence}, and this one's policy catches {size} {caught[is_more]} with {price}"


def _caveat(unknown: float) -> str:
    return f", leaving out {counted(int(unknown), 'disagreement')} whose outcome is unknown." if unknown else "."
