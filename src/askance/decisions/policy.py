"""Scores to decisions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from askance.basics.errors import AskanceError
from askance.decisions.costs import ALLOW, BLOCK, REVIEW, Costs
from askance.decisions.rules import Hits, find_hits
from askance.expressions.syntax import quote
from askance.expressions.table import Table
from askance.metrics.binary import Curve
from askance.metrics.groups import within_capacity
from askance.spec.spec import Spec

NO_DAY = -1e9
Admit = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # From priorities, days and counts to what fits.


@dataclass(frozen=True)
class Verdicts:
    actions: np.ndarray
    by_score: np.ndarray  # What the score alone would have decided.
    hits: list[Hits]
    causes: np.ndarray  # The first of the hits that matched, or -1.


def check_policy(spec: Spec) -> None:
    settings = spec.decisions
    if spec.is_unlabelled and (settings.has_costs or settings.precision or settings.best):
        raise AskanceError(
            "Without labels there is no chance of fraud. Use false_positive_rate in [decisions], or rules."
        )
    if not settings.has_costs:
        return
    if spec.target == "loss":
        raise AskanceError(
            "Costs need a chance of fraud, and this model gives an expected loss. Use a target or rules."
        )
    if spec.currency and not settings.amount:
        raise AskanceError(f"'{spec.amount}' is in several currencies. Give [decisions] an `amount` in one.")
    if not (settings.fee or settings.amount or (spec.amount and not spec.entity)):
        raise AskanceError("There is no amount, so a missed fraud would be free. Give [decisions] a `fee`.")


@dataclass(frozen=True)
class Policy:
    spec: Spec
    threshold: float  # Where costs decide, only for showing.
    typical_amount: float  # Stands in for a blank one.

    @classmethod
    def of(cls, spec: Spec, curve: Curve, typical_amount: float) -> "Policy":
        """`curve` is of out-of-sample scores. A target that no threshold meets flags nothing."""
        check_policy(spec)
        settings, frauds, good = spec.decisions, curve.frauds, curve.good
        if settings.precision is not None:
            meeting = np.flatnonzero(frauds >= settings.precision * (frauds + good) - 1e-9)
        elif settings.false_positive_rate is not None:
            meeting = np.flatnonzero(good <= settings.false_positive_rate * good[-1] + 1e-9)
        else:
            meeting = curve.best(settings.best or "f1")
        return cls(spec, curve.threshold(meeting), typical_amount)

    def amounts(self, table: Table) -> np.ndarray | None:
        spec = self.spec
        name = spec.decisions.amount or (spec.amount if not (spec.entity or spec.currency) else None)
        if not name or (name == spec.amount and not table.has(name)):
            return None
        return np.maximum(np.nan_to_num(table.numbers(name), nan=self.typical_amount), 0)

    def costs(self, table: Table) -> Costs | None:
        def each(cost: float | str | None, absent: float) -> np.ndarray:
            if isinstance(cost, str):
                return np.maximum(np.nan_to_num(table.numbers(cost), nan=absent), 0)
            return np.full(table.rows, absent if cost is None else cost)

        settings = self.spec.decisions
        if not settings.has_costs:
            return None
        amounts = self.amounts(table)
        missed = each(settings.fee, 0) + (0 if amounts is None else amounts)
        return Costs(missed, each(settings.review, np.inf), each(settings.wrong_block, np.inf))

    def decide(self, table: Table, weights: np.ndarray | None = None, admit: Admit | None = None) -> Verdicts:
        """`table` has the score and whatever else the policy reads. Rules' reviews come first in the capacity.

        `admit` applies the capacity where these are not all the rows that share it.
        """
        spec, scores = self.spec, table.numbers("score")
        hits, causes = find_hits(spec, table), np.full(table.rows, -1)
        for number in reversed(range(len(hits))):
            causes[hits[number].rows] = number
        ruled = np.array([*(each.action for each in hits), -1])[causes]
        if costs := self.costs(table):
            otherwise, priority = costs.cheapest(scores)
            wants_review = priority > 0
        else:
            is_flagged, blocks = scores >= self.threshold, spec.decisions.flagged == "block"
            otherwise, priority, wants_review = (
                np.where(is_flagged & blocks, BLOCK, ALLOW),
                scores,
                is_flagged & (not blocks),
            )
        if spec.decisions.capacity is not None:
            rows = np.flatnonzero((ruled == REVIEW) | (wants_review & (ruled < 0)))
            days = table.numbers(f"day({quote(spec.row_time)})", rows) if spec.row_time else np.zeros(len(rows))
            priority, counts = (
                np.where(ruled == REVIEW, np.inf, priority)[rows],
                np.ones(table.rows) if weights is None else weights,
            )
            admit = admit or partial(within_capacity, capacity=spec.decisions.capacity)
            wants_review[rows] &= admit(priority, np.nan_to_num(days, nan=NO_DAY), counts[rows])
        by_score = np.where(wants_review, REVIEW, otherwise)
        return Verdicts(np.where(ruled < 0, by_score, ruled), by_score, hits, causes)

    def describe(self) -> str:
        settings = self.spec.decisions
        limit = "" if settings.capacity is None else f", up to {settings.capacity:,} reviews a day"
        if settings.has_costs:
            choices = [
                "allow",
                *["review"] * (settings.review is not None),
                *["block"] * (settings.wrong_block is not None),
            ]
            return f"the cheapest of {', '.join(choices)}{limit}"
        aim = f"best {'accuracy' if settings.best == 'accuracy' else 'F1'}"
        if self.spec.is_unlabelled:
            aim = f"the highest {settings.false_positive_rate or 0:.2%}"
        elif settings.precision is not None:
            aim = f"precision {settings.precision:.0%}"
        elif settings.false_positive_rate is not None:
            aim = f"{settings.false_positive_rate:.2%} false positives"
        if np.isinf(self.threshold):
            return f"no threshold reaches {aim}, so no score is flagged"
        return f"{settings.flagged} from a score of {self.threshold:.3g} ({aim}){limit}"
