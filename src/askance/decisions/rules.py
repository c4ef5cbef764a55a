"""Lists and rules, in their order of precedence: the block list, the allow list, then the rules as written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askance.basics.errors import AskanceError, suggestion
from askance.basics.masking import excerpt
from askance.decisions.costs import ACTIONS, ALLOW, BLOCK
from askance.decisions.lists import ValueList
from askance.expressions.syntax import parse
from askance.expressions.table import Table
from askance.features.feature_set import FeatureSet
from askance.features.registry import kinds_for
from askance.spec import Feature, PolicySettings, Schema, named
from askance.spec.policy import Rule


@dataclass(frozen=True)
class Hits:
    name: str
    action: int
    rows: np.ndarray  # True where it matches, whether or not an earlier one does.
    may_let_through: bool = False


Lists = list[tuple[str, int, ValueList]]  # Each has its column and its action.


def prepared_lists(settings: PolicySettings, schema: Schema) -> Lists:
    sides = (BLOCK, settings.block), (ALLOW, settings.allow)
    given = ((name, action, values) for action, lists in sides for name, values in lists.items())
    return [(name, action, ValueList(values, schema.types.get(name) == "key")) for name, action, values in given]


def list_name(column: str, action: int) -> str:
    return f"{excerpt(column)} on the {ACTIONS[action]} list"


def rule_name(rule: Rule) -> str:
    return f"rule {excerpt(rule.name or rule.when, 120)}"


def find_hits(settings: PolicySettings, lists: Lists, table: Table, listed: Sequence[Hits] = ()) -> list[Hits]:
    """`listed` are the matches of further lists, which rank with the policy's own."""
    found = []
    for name, action, values in lists:
        text = table.text((name,))
        matches = text.spread([value in values for value in text.values], 0, bool)
        found.append(Hits(list_name(name, action), action, matches))
    found = sorted([*found, *listed], key=lambda hits: hits.action != BLOCK)
    for rule in settings.rules:
        found.append(Hits(rule_name(rule), ACTIONS.index(rule.then), table.holds(rule.when), rule.let_through))
    return found


def policy_inputs(settings: PolicySettings, model: FeatureSet) -> tuple[list[str], dict[str, Feature]]:
    """Return the columns and the features that the policy reads."""
    schema, decisions = model.task.schema, settings.decisions
    costs = decisions.fee, decisions.review, decisions.wrong_block, decisions.amount
    formulas = [*(rule.when for rule in settings.rules), *(cost for cost in costs if isinstance(cost, str))]
    names = [*settings.block, *settings.allow, *(name for formula in formulas for name in parse(formula).columns)]
    names += [schema.row_amount] if (decisions.has_costs or decisions.let_through) and schema.row_amount else []
    names += [schema.row_time] if decisions.capacity is not None and schema.row_time else []
    stored = [*schema.row_columns, *schema.derived]
    features = {}
    for name in dict.fromkeys(names):
        if name not in (*stored, "score", schema.entity):
            further = (feature for kind in kinds_for(model.task) for feature in kind.for_rules(name, schema))
            choices = {**named(further, {}), **model.with_standard().named}
            if name not in choices:
                hint = suggestion(name, [*stored, *choices, "score"])
                raise AskanceError(f"The policy uses '{name}', which is no column or feature. {hint}")
            features[name] = choices[name]
    return [name for name in dict.fromkeys(names) if name in stored], features
