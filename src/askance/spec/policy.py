"""The part of the spec that turns scores into decisions. It may change without training again."""

from typing import Literal, Self

from pydantic import Field, model_validator

from askance.spec.fields import Formula, Lists, Part, Value

Action = Literal["allow", "review", "block"]


class Decisions(Part):
    """Decisions follow either costs, each a number or an expression, or one target."""

    fee: float | Formula | None = None  # On top of a missed fraud's amount.
    wrong_block: float | Formula | None = None
    review: float | Formula | None = None
    amount: Formula | None = None  # Where the spec's amount is not the money at stake.
    capacity: int | None = Field(None, ge=0)  # Reviews a day.
    precision: float | None = Field(None, gt=0, le=1)
    false_positive_rate: float | None = Field(None, ge=0, lt=1)
    best: Literal["f1", "accuracy"] | None = None
    threshold: float | None = Field(None, ge=0)  # For a chance of fraud, 1 flags no score.
    let_through: float | None = Field(None, gt=0, le=0.5)  # The share of live blocks that is allowed, to learn from.
    let_through_up_to: float | None = Field(None, ge=0)  # The largest amount that may be let through.
    flagged: Literal["review", "block"] = "review"  # What becomes of rows that meet a target.

    @property
    def has_costs(self) -> bool:
        return self.wrong_block is not None or self.review is not None

    @model_validator(mode="after")
    def _is_one_policy(self) -> Self:
        targets = self.precision, self.false_positive_rate, self.best, self.threshold
        if self.has_costs + sum(target is not None for target in targets) > 1:
            raise ValueError(
                "give costs or one target (precision, false_positive_rate, best or threshold), not several."
            )
        if self.fee is not None and not self.has_costs:
            raise ValueError("a fee needs something to be weighed against. Add wrong_block, review or both.")
        costs = self.fee, self.wrong_block, self.review
        if any(isinstance(cost, float) and not 0 <= cost < float("inf") for cost in costs):
            raise ValueError("a cost is a number from 0 up.")
        return self


class Rule(Part):
    when: Formula
    then: Action
    name: Value | None = None
    let_through: bool = True  # False keeps its blocks out of the share that is let through.


class PolicySettings(Part):
    decisions: Decisions = Field(
        default_factory=Decisions.model_construct,
        description="Costs or a target. This and the rules and lists may change without training again.",
    )
    rules: list[Rule] = Field([], description="The first rule that matches decides. The lists come before them.")
    block: Lists = Field({}, description="Values to block, by column.")
    allow: Lists = Field({}, description="Values to allow, by column, unless they are on the block list.")


POLICY = tuple(PolicySettings.model_fields)


LISTS = ("block", "allow")
