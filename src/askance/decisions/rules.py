"""Lists and rules, in their order of precedence: the block list, the allow list, then the rules as written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from askance.basics.errors import AskanceError, suggestion
from askance.basics.masking import excerpt
from askance.basics.text import canonical
from askance.decisions.costs import ACTIONS, ALLOW, BLOCK
from askance.expressions.syntax import parse
from askance.expressions.table import Table
from askance.features.history.engine import LABEL_STATS, STATS
from askance.features.standalone import history_features
from askance.spec.feature import Feature, named
from askance.spec.spec import Spec


@dataclass(frozen=True)
class Hits:
    name: str
    action: int
    rows: np.ndarray  # True where it matches, whether or not an earlier one does.


def find_hits(spec: Spec, table: Table) -> list[Hits]:
    found = []
    for action, lists in ((BLOCK, spec.block), (ALLOW, spec.allow)):
        for name, values in lists.items():
            fold = str if spec.types.get(name) == "key" else str.casefold
            text, listed = table.text((name,)), {fold(canonical(value) or "") for value in values}
            matches = text.spread([fold(value) in listed for value in text.values], 0, bool)
            found.append(Hits(f"{name} on the {ACTIONS[action]} list", action, matches))
    for rule in spec.rules:
        matches = table.holds(rule.when)
        found.append(Hits(f"rule {excerpt(rule.name or rule.when, 120)}", ACTIONS.index(rule.then), matches))
    return found


def policy_inputs(spec: Spec, known: Mapping[str, Feature]) -> tuple[list[str], dict[str, Feature]]:
    """The columns and the features that the policy reads. Any history of a key may be named, in any window."""
    settings = spec.decisions
    formulas = [rule.when for rule in spec.rules]
    formulas += [
        part for part in (settings.fee, settings.review, settings.wrong_block, settings.amount) if isinstance(part, str)
    ]
    names = [*spec.block, *spec.allow, *(name for formula in formulas for name in parse(formula).columns)]
    if settings.has_costs and spec.amount and not spec.entity:
        names.append(spec.amount)
    if settings.capacity is not None and spec.row_time:
        names.append(spec.row_time)
    stored = [name for name in spec.types if not spec.entity or name in spec.attributes]
    columns, features = [], {}
    for name in dict.fromkeys(names):
        if name in stored or name in spec.derived:
            columns.append(name)
        elif name not in ("score", spec.entity):
            choices = {**_history_ending_like(name, spec), **known}
            if name not in choices:
                hint = suggestion(name, [*stored, *spec.derived, *choices, "score"])
                raise AskanceError(f"The policy uses '{name}', which is no column or feature. {hint}")
            features[name] = choices[name]
    return columns, features


def _history_ending_like(name: str, spec: Spec) -> dict[str, Feature]:
    if not spec.row_time:
        return {}
    window = match[1] if (match := re.search(r"_(\d+[smhdw]|all)$", name)) else "all"
    stats = [stat for stat in STATS if spec.delay is not None or stat not in LABEL_STATS]
    keys, amounts = spec.key_columns(), [spec.amount] if spec.amount and not spec.currency else []
    return named(history_features(keys, [window], stats, amounts, [key[0] for key in keys]), {})
