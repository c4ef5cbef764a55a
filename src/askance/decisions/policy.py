"""The policy that turns scores into decisions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from askance.basics.errors import AskanceError
from askance.basics.numbers import in_full
from askance.decisions.costs import ALLOW, BLOCK, REVIEW, Costs
from askance.decisions.rules import Hits, Lists, find_hits, list_name, prepared_lists, rule_name
from askance.expressions.syntax import quote
from askance.expressions.table import Table
from askance.metrics.binary import Curve
from askance.metrics.groups import within_capacity
from askance.spec import Decisions, PolicySettings, Schema
from askance.tasks.task import Task

NO_DAY = -1e9
UNLABELLED_ALERTS = 0.01  # The share of rows that is flagged by default where there are no labels.
Admit = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # From priorities, days and rows to what fits.


@dataclass(frozen=True)
class Verdicts:
    actions: np.ndarray
    by_score: np.ndarray  # What the score alone would have decided.
    hits: list[Hits]
    causes: np.ndarray  # The first of the hits that matched, or -1.


def check_policy(decisions: Decisions, task: Task) -> None:
    schema = task.schema
    if not task.target.is_labelled and (decisions.has_costs or decisions.precision or decisions.best):
        raise AskanceError("Without labels there is no chance of fraud. Use false_positive_rate or rules instead.")
    if decisions.let_through:
        _check_letting_through(decisions, task)
    if not decisions.has_costs:
        return
    if not task.target.is_chance:
        raise AskanceError("Costs need a chance of fraud, and this model gives a loss. Use a target or rules.")
    _require_one_currency(decisions, schema)
    if not (decisions.fee or decisions.amount or schema.row_amount):
        raise AskanceError("There is no amount, so a missed fraud would be free. Give [decisions] a `fee`.")


def _require_one_currency(decisions: Decisions, schema: Schema) -> None:
    if schema.mixes_currencies and not decisions.amount:
        raise AskanceError(f"'{schema.amount}' is in several currencies. Give [decisions] an `amount` in one.")


def _check_letting_through(decisions: Decisions, task: Task) -> None:
    schema = task.schema
    if not task.unit.can_let_through:
        raise AskanceError("Only single events can be let through, and this model scores entities. Remove let_through.")
    _require_one_currency(decisions, schema)
    if bool(decisions.amount or schema.amount) != (decisions.let_through_up_to is not None):
        raise AskanceError(
            "Give let_through_up_to, the largest amount to let through, if and only if there is an amount."
        )


@dataclass(frozen=True)
class Policy:
    settings: PolicySettings
    task: Task
    threshold: float  # Where costs decide, only for showing.
    typical_amount: float  # Stands in for a blank one.

    @classmethod
    def of(cls, settings: PolicySettings, task: Task, curve: Curve, typical_amount: float) -> "Policy":
        """Set the threshold on a `curve` of out-of-sample scores. A target that no threshold meets flags nothing."""
        check_policy(decisions := settings.decisions, task)
        if decisions.threshold is not None:
            is_off = task.target.is_bounded and decisions.threshold >= 1
            return cls(settings, task, np.inf if is_off else decisions.threshold, typical_amount)
        if decisions.precision is not None:
            meeting = np.flatnonzero(curve.frauds >= decisions.precision * (curve.frauds + curve.good) - 1e-9)
        elif (rate := with_defaults(decisions, task).false_positive_rate) is not None:
            meeting = np.flatnonzero(curve.good <= rate * curve.good[-1] + 1e-9)
        else:
            meeting = curve.best(decisions.best or "f1")
        return cls(settings, task, curve.threshold(meeting), typical_amount)

    @cached_property
    def lists(self) -> Lists:
        return prepared_lists(self.settings, self.task.schema)

    @property
    def is_plain_threshold(self) -> bool:
        """Say whether a row's decision follows from comparing its score with the threshold, and from nothing else."""
        own = self.settings.decisions
        return not (self.lists or self.settings.rules or own.has_costs or own.let_through) and own.capacity is None

    def rule_names(self) -> list[str]:
        """List the lists and rules as answers name them."""
        return [*(list_name(name, action) for name, action, _ in self.lists), *map(rule_name, self.settings.rules)]

    def amounts(self, table: Table) -> np.ndarray | None:
        """Return the money at stake, which is an amount's size: debits and refunds may be written as negative."""
        schema = self.task.schema
        name = self.settings.decisions.amount or (None if schema.mixes_currencies else schema.row_amount)
        if not name or (name == schema.amount and not table.has(name)):
            return None
        return np.abs(np.nan_to_num(table.numbers(name), nan=self.typical_amount))

    def costs(self, table: Table) -> Costs | None:
        def each(cost: float | str | None, absent: float) -> np.ndarray:
            if isinstance(cost, str):
                return np.maximum(np.nan_to_num(table.numbers(cost), nan=absent), 0)
            return np.full(table.rows, absent if cost is None else cost)

        decisions = self.settings.decisions
        if not decisions.has_costs:
            return None
        amounts = self.amounts(table)
        missed = each(decisions.fee, 0) + (0 if amounts is None else amounts)
        return Costs(missed, each(decisions.review, np.inf), each(decisions.wrong_block, np.inf))

    def decide(
        self, table: Table, weights: np.ndarray | None = None, admit: Admit | None = None, listed: Sequence[Hits] = ()
    ) -> Verdicts:
        """`table` has the score and whatever else the policy reads. Rules' reviews come first in the capacity.

        `admit` applies the capacity where these are not all the rows that share it.
        """
        schema, decisions = self.task.schema, self.settings.decisions
        scores = table.numbers("score")
        hits = find_hits(self.settings, self.lists, table, listed)
        causes = np.full(table.rows, -1)
        for number in reversed(range(len(hits))):
            causes[hits[number].rows] = number
        ruled = np.array([*(each.action for each in hits), -1])[causes]
        if costs := self.costs(table):
            otherwise, priority = costs.cheapest(scores)
            wants_review = priority > 0
        else:
            is_flagged = scores >= self.threshold
            otherwise = np.where(is_flagged & (decisions.flagged == "block"), BLOCK, ALLOW)
            priority = scores
            wants_review = is_flagged & (decisions.flagged != "block")
        if decisions.capacity is not None:
            rows = np.flatnonzero((ruled == REVIEW) | (wants_review & (ruled < 0)))
            days = table.numbers(f"day({quote(schema.row_time)})", rows) if schema.row_time else np.zeros(len(rows))
            priority = np.where(ruled == REVIEW, np.inf, priority)[rows]
            days = np.nan_to_num(days, nan=NO_DAY)
            counts = np.ones(len(rows)) if weights is None else weights[rows]
            fits = admit(priority, days, rows) if admit else within_capacity(priority, days, counts, decisions.capacity)
            wants_review[rows] &= fits
        by_score = np.where(wants_review, REVIEW, otherwise)
        return Verdicts(np.where(ruled < 0, by_score, ruled), by_score, hits, causes)

    def may_let_through(self, table: Table, verdicts: Verdicts) -> np.ndarray:
        """Mark the blocks of which a share is let through. A list's are never, nor one whose amount is blank."""
        decisions = self.settings.decisions
        is_open = np.array([*(hits.may_let_through for hits in verdicts.hits), True])
        eligible = (verdicts.actions == BLOCK) & is_open[verdicts.causes] & bool(decisions.let_through)
        if decisions.let_through and decisions.let_through_up_to is not None:
            eligible &= (
                np.abs(table.numbers(str(decisions.amount or self.task.schema.amount))) <= decisions.let_through_up_to
            )
        return eligible

    def describe(self) -> str:
        share = self.settings.decisions.let_through
        return self._describe_scores() + (f"; live, {share * 100:g}% of blocks are let through" if share else "")

    def _describe_scores(self) -> str:
        decisions = self.settings.decisions
        limit = "" if decisions.capacity is None else f", up to {decisions.capacity:,} reviews a day"
        if decisions.has_costs:
            costs = {"allow": 0, "review": decisions.review, "block": decisions.wrong_block}
            return f"the cheapest of {', '.join(name for name, cost in costs.items() if cost is not None)}{limit}"
        if decisions.threshold is not None:
            stated = f"{decisions.flagged} from a score of {in_full(self.threshold)}{limit}"
            return stated if np.isfinite(self.threshold) else f"the rules and lists alone{limit}"
        aim = f"best {'accuracy' if decisions.best == 'accuracy' else 'F1'}"
        if not self.task.target.is_labelled:
            aim = f"the highest {with_defaults(decisions, self.task).false_positive_rate:.2%}"
        elif decisions.precision is not None:
            aim = f"precision {decisions.precision:.0%}"
        elif decisions.false_positive_rate is not None:
            aim = f"{decisions.false_positive_rate:.2%} false positives"
        if np.isinf(self.threshold):
            return f"no threshold reaches {aim}, so no score is flagged"
        return f"{decisions.flagged} from a score of {in_full(self.threshold)} ({aim}){limit}"


def with_defaults(decisions: Decisions, task: Task) -> Decisions:
    is_open = decisions.false_positive_rate is None and decisions.threshold is None and not task.target.is_labelled
    return decisions.model_copy(update={"false_positive_rate": UNLABELLED_ALERTS}) if is_open else decisions
