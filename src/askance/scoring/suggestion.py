"""`askance rules`: choose rules on earlier rows, measure them on later ones, and find the policy's idle rules."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from askance.basics.columns import NO_TIME, Text
from askance.basics.errors import AskanceError, announce
from askance.basics.kernels import in_parallel
from askance.basics.progress import step
from askance.decisions.backtest import backtest, share_within
from askance.decisions.costs import ALLOW
from askance.decisions.mining import Binned, mine_rules
from askance.expressions.syntax import parse
from askance.expressions.table import Table
from askance.features.feature_set import FeatureSet
from askance.metrics.outcomes import Cases
from askance.metrics.results import IdleRule, RowCounts, RuleSuggestions, SuggestedRule
from askance.metrics.sampling import uniform_hash
from askance.metrics.splits import stratified_folds
from askance.scoring.conditions import Input
from askance.scoring.judging import Judged, judge
from askance.scoring.request import Request
from askance.spec import Decisions, PolicySettings
from askance.spec.policy import Rule

_LATER = 4  # One row in so many is kept for measuring.
_SAMPLE = 20_000  # Rows that are neither fraud nor close to it.
_MOST_FRAUDS = 20_000
_MOST_NUMBERS, _MOST_CATEGORIES = 60, 20
_MOST_VALUES = 250  # A column with more names individuals, which is what lists are for.
_MOST_RULES = 100
_TRIES = 3  # The sample counts alerts only roughly, so rules that turn out not to fit get a smaller budget.


def suggest_rules(request: Request, alerts: float, most: int) -> RuleSuggestions:
    if not 0 < alerts < 1 or not 0 < most <= _MOST_RULES:
        raise AskanceError(
            f"Give --alerts as a share of rows, such as 1% or 0.01, and --max-rules from 1 to {_MOST_RULES}."
        )
    features = request.features.with_standard()
    own = judge(replace(request, features=features), [])
    announce(own.findings)
    readable = _readable(features)
    table = own.computed.rows.with_scores(own.cases.table.numbers("score"), readable.named)
    cases = replace(own.cases, table=replace(table, columns=own.cases.table.columns | table.columns))
    cases = replace(cases, groups=own.groups(np.arange(table.rows)))
    earlier, later = _split(own, cases)
    with step("Finding rules"):
        found = _find(own, readable, cases, (earlier, later), alerts, most)

    rules = [Rule(when=when, then="review", name=f"suggested {number}") for number, when in enumerate(found, 1)]
    settings = PolicySettings(decisions=Decisions(threshold=1), rules=rules)
    tested = cases.take(later)
    policy = replace(own.policy, settings=settings, threshold=np.inf)
    verdicts = policy.decide(tested.table)
    together = backtest(tested, policy, verdicts)
    suggested = [
        SuggestedRule(
            name=str(rule.name),
            when=rule.when,
            description=found[rule.when],
            hits=catch["rows"],
            frauds=catch["frauds"],
            precision=catch["precision"],
            fraud_money=catch.get("fraud_money"),
            added_frauds=tested.frauds_in(verdicts.causes == place).found,
        )
        for place, (rule, catch) in enumerate(zip(rules, together["rules"], strict=True))
    ]
    by_score = share_within(tested.table.numbers("score"), tested.counts, together["flagged"]["rows"])
    return RuleSuggestions(
        **request.subject(own.times(np.r_[earlier, later])),
        alerts=alerts,
        earlier=_counts(own, earlier),
        later=_counts(own, later),
        rules=suggested,
        together=together,
        model_frauds=float(by_score @ (tested.known * tested.is_fraud)) if own.is_new[later].all() else None,
        idle=_idle_rules(own, np.r_[earlier, later]),
    )


def _readable(features: FeatureSet) -> FeatureSet:
    """Leave out what was fitted, which changes with each training, and the numbers of codes, which mean nothing."""
    schema = features.task.schema
    return features.where(lambda f: f not in features.learnt and features.kinds[f].subject(f, schema))


def _split(own: Judged, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to choose on and those to measure on. Rows without a time are dealt out, by key."""
    rows = np.flatnonzero(own.truth.is_first)
    is_known, times = cases.known[rows] > 0, own.times(rows)
    if own.model.schema.row_time and (is_known & (times != NO_TIME)).any():
        known = np.sort(times[is_known & (times != NO_TIME)])
        rows, times = (each[(times >= known[0]) & (times <= known[-1])] for each in (rows, times))
        is_later = times >= known[len(known) - len(known) // _LATER - 1]
    else:
        is_later = stratified_folds(own.groups(rows), cases.is_fraud[rows] * 1.0, _LATER, 0) == 0
    sides = rows[~is_later], rows[is_later]
    frauds = [int((cases.is_fraud & (cases.known > 0))[side].sum()) for side in sides]
    if frauds[0] < 5 or not frauds[1]:
        found = f"There are {frauds[0]:,} {own.model.task.nouns[1]} to choose rules on, and {frauds[1]:,} to test them."
        raise AskanceError(f"{found} That is too few. Give more labelled rows, and any file of labels with --labels.")
    return sides


def _find(
    own: Judged, readable: FeatureSet, cases: Cases, sides: tuple[np.ndarray, np.ndarray], alerts: float, most: int
) -> dict[str, str]:
    """Return each rule's condition, and the same in words.

    A row is worth the mean of its label and the model's chance, since labels alone are too few to place edges well.
    The budget must hold on the later rows too. Only their number of hits is looked at for that, and no label.
    """
    rows, budget = np.concatenate(sides), alerts * len(sides[0])
    is_earlier, scores, known = (
        np.arange(len(rows)) < len(sides[0]),
        cases.table.numbers("score", rows),
        cases.known[rows],
    )
    is_fraud = cases.is_fraud[rows] & is_earlier
    worth = is_fraud * known
    if own.model.task.target.is_chance:
        worth = np.where(known > 0, (worth + scores) / 2, scores) * is_earlier
    is_close = scores >= np.quantile(scores, 1 - min(max(3 * alerts, 0.02), _SAMPLE / len(rows), 1))
    chance = np.where(is_fraud, _MOST_FRAUDS / is_fraud.sum(), np.where(is_close, 1, _SAMPLE / len(rows))).clip(0, 1)
    picked = np.flatnonzero(uniform_hash(np.arange(len(rows)), 0) < chance)
    if not (inputs := _inputs(own, readable, cases.table, rows[picked], is_fraud[picked])):
        return {}
    bins, is_category = np.column_stack([each.bins for each in inputs]), np.array([not each.wording for each in inputs])
    parts = np.column_stack([worth, is_earlier, ~is_earlier * len(sides[0]) / len(sides[1])])
    data = Binned(bins, is_category, parts[picked] / chance[picked, None])
    price = float(np.clip(worth.sum() / budget / 4, 0.02, 0.5))

    def excess(conditions: Iterable[str]) -> float:
        flags = np.logical_or.reduce([np.zeros(cases.table.rows, bool), *map(cases.table.holds, conditions)])
        return max(flags[side].mean() for side in sides) / alerts

    for _ in range(_TRIES):
        found = {}
        for rule in mine_rules(data, budget, most, price):
            when = " and ".join(inputs[each.column].expression(each) for each in rule)
            found[when] = "; and ".join(inputs[each.column].words(each) for each in rule)
        if (over := excess(found)) <= 1:
            break
        budget *= 0.97 / over
    while excess(found) > 1:
        found.popitem()
    return found


def _inputs(own: Judged, readable: FeatureSet, table: Table, rows: np.ndarray, is_fraud: np.ndarray) -> list[Input]:
    """Return the model's strongest readable features and categories, and the standard features."""
    metrics, schema = own.model.metrics, own.model.schema
    used = [name for name in metrics["importance"] if name in readable.named][:_MOST_NUMBERS]
    standard = [name for name in readable.named if name not in metrics["importance"]]
    keys = {*schema.key_parts(), *(schema.parties or [])}
    texts = [
        name
        for name in metrics["inputs"]
        if schema.types.get(name) == "category" and name in schema.row_columns and name not in keys
    ]
    texts = [
        name for name in texts if isinstance(each := table.columns.get(name), Text) and len(each.values) <= _MOST_VALUES
    ]
    numbers = [name for name in (*used, *standard[:_MOST_NUMBERS]) if not isinstance(table[name], Text)]

    def binned(name: str) -> Input:
        return Input.of(name, readable.wordings[name] if name in numbers else None, table[name][rows], is_fraud)

    return in_parallel(binned, [*numbers, *texts[:_MOST_CATEGORIES]], len(rows))


def _counts(own: Judged, rows: np.ndarray) -> RowCounts:
    is_known = own.cases.known[rows] > 0
    counts = RowCounts(
        rows=len(rows), labelled=int(is_known.sum()), positive=int(own.cases.is_fraud[rows][is_known].sum())
    )
    if own.model.schema.row_time:
        span = own.request.subject(own.times(rows))
        counts["from"], counts["to"] = span["from"], span["to"]
    return counts


def _idle_rules(own: Judged, rows: np.ndarray) -> list[IdleRule]:
    """Find the policy's rules that could go. Each is judged without those already found, so of two twins one stays.

    The score counts as catching a fraud only on rows that the model has not learnt from.
    """
    cases, is_new = own.cases.take(rows), own.is_new[rows]
    verdicts = own.policy.decide(cases.table)
    by_score = np.where(is_new, verdicts.by_score, ALLOW)
    kept, idle, positives = list(verdicts.hits), [], own.model.task.nouns[1]
    for rule, hits in zip(own.policy.settings.rules[::-1], verdicts.hits[::-1], strict=False):
        others = [each for each in kept if each is not hits]
        without = by_score.copy()
        for each in reversed(others):
            without[each.rows] = each.action
        place = next(place for place, each in enumerate(kept) if each is hits)
        decides = hits.rows & ~np.logical_or.reduce([np.zeros(len(rows), bool), *(each.rows for each in kept[:place])])
        frauds = cases.frauds_in(hits.rows)
        why = None
        if not hits.rows.any():
            why = "It matches no row."
        elif not decides.any():
            why = "Earlier rules or lists decide every row that it matches."
        elif hits.action == ALLOW or not frauds.settled or ("score" in parse(rule.when).columns and not is_new.any()):
            continue
        elif not frauds.found:
            why = f"None of its {int(hits.rows.sum()):,} hits is among the known {positives}."
        elif not cases.frauds_in(decides & (without < hits.action)).found:
            why = f"The rest of the policy catches all of its {frauds.found:,.0f} {positives} too."
        if why:
            kept = others
            idle.append(IdleRule(name=hits.name, why=why))
    return idle[::-1]
