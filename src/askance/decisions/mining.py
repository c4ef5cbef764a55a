"""The search for a few short rules that catch the most within a budget of alerts.

Each alert has a price, and a rule gains what it catches less the price of its alerts. Rules are found one after the
other by a beam search on the rows that are left, and each is then found again given all the others. The price is raised
until the rules fit the budget.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askance.basics.kernels import kernel

BINS = 64  # The last holds missing values.
AT_MOST, ABOVE, EQUAL, UNEQUAL, MISSING = range(5)
_LONGEST, _BEAM = 3, 3
_DISCOUNTS = (0.1, 0.35, 1)  # A first condition seldom pays by itself, so the beam is filled at lower prices too.
_FEWEST = 2.0  # Frauds that a rule, and each of its conditions, must be worth.
_DOUBT = 0.5  # Standard errors that are taken off a catch, since the best of many candidates looks too good.


class Condition(NamedTuple):
    column: int
    test: int
    bin: int


Conjunction = tuple[Condition, ...]


@dataclass(frozen=True)
class Binned:
    bins: np.ndarray  # A row for each row, and a column for each input.
    is_category: np.ndarray
    # What flagging each row is worth, in frauds; the alerts that it costs; and its alerts in a further period, on the
    # same scale, which must fit the budget too.
    parts: np.ndarray

    def holding(self, rule: Sequence[Condition], rows: np.ndarray) -> np.ndarray:
        for column, test, edge in rule:
            own = self.bins[rows, column]
            passes = (
                own <= edge if test == AT_MOST else own > edge if test == ABOVE else (own == edge) == (test == EQUAL)
            )
            rows = rows[own == BINS - 1 if test == MISSING else passes & (own != BINS - 1)]
        return rows

    def left_by(self, rules: Sequence[Conjunction]) -> np.ndarray:
        every = np.arange(len(self.bins))
        is_left = np.ones(len(every), bool)
        for rule in rules:
            is_left[self.holding(rule, every)] = False
        return every[is_left]

    def total_of(self, rules: Sequence[Conjunction]) -> np.ndarray:
        return self.parts.sum(0) - self.parts[self.left_by(rules)].sum(0)


def mine_rules(data: Binned, budget: float, most: int, price: float) -> list[Conjunction]:
    """Return up to `most` rules with at most so many alerts, the most useful first. `price` is a first guess."""
    best: tuple[float, list[Conjunction]] = (0, [])
    low, high = 0.0, 1.0
    for _ in range(4):
        rules = _at_price(data, most, price, budget)
        alerts, fitting = data.total_of(rules)[1:].max(), _within(data, rules, most, price, budget)
        best = max(best, (data.total_of(fitting)[0], fitting))
        if 0.9 * budget <= alerts <= budget:
            break
        low, high = (price, high) if alerts > budget else (low, price)
        price = np.sqrt(low * high) if low else price / 2
    return sorted(best[1], key=lambda rule: -data.total_of([rule])[0])


def _at_price(data: Binned, most: int, price: float, budget: float) -> list[Conjunction]:
    rules: list[Conjunction] = []
    while len(rules) < most and (rule := _best_rule(data, data.left_by(rules), price, budget)):
        rules.append(rule)
    for _ in range(len(rules)):
        old = rules.pop(0)
        rules += filter(None, [_best_rule(data, data.left_by(rules), price, budget, old)])
    return rules


def _within(data: Binned, rules: list[Conjunction], most: int, price: float, budget: float) -> list[Conjunction]:
    """Take the rules that add the most for each alert, as long as they fit, and look for others to use what is left."""
    chosen: list[Conjunction] = []
    while len(chosen) < most:
        left, room = data.left_by(chosen), budget - data.total_of(chosen)[1:]
        sums = {rule: data.parts[data.holding(rule, left)].sum(0) for rule in rules}
        rates = {rule: own[0] / own[1] for rule, own in sums.items() if own[0] >= _FEWEST and (own[1:] <= room).all()}
        if not (rule := max(rates, key=rates.__getitem__) if rates else _best_rule(data, left, price, room)):
            break
        chosen.append(rule)
    return chosen


def _gain(caught: np.ndarray, alerts: np.ndarray, price: float) -> np.ndarray:
    return caught - _DOUBT * np.sqrt(np.maximum(caught, 0)) - price * alerts


def _best_rule(
    data: Binned, rows: np.ndarray, price: float, budget: float | np.ndarray, old: Conjunction = ()
) -> Conjunction:
    """Search anew or, given an `old` rule, replace each of its conditions by the best one."""
    found: dict[Conjunction, float] = {(): _FEWEST}
    beam = [old[:place] + old[place + 1 :] for place in range(len(old))] + [old] * (0 < len(old) < _LONGEST) or [()]
    for depth in range(1 if old else _LONGEST):
        parents, beam = beam, []
        sums = np.stack([_sums(data.bins, data.holding(rule, rows), data.parts, data.is_category) for rule in parents])
        for discount in _DISCOUNTS if depth < _LONGEST - 1 and not old else (1,):
            gains = _gain(sums[..., 0], sums[..., 1], price * discount)
            if discount == 1:
                gains[(sums[..., 1:] > budget).any(-1)] = -np.inf
            gains = gains.reshape(len(parents) * data.bins.shape[1], -1)
            places = gains.argmax(1)
            for top in np.argsort(-gains.max(1), kind="stable")[: len(parents) if old else _BEAM].tolist():
                parent, column = divmod(top, data.bins.shape[1])
                rule = _narrowed(parents[parent], Condition(column, *divmod(int(places[top]), BINS)))
                beam += [rule] * (rule not in beam)
                if discount == 1:
                    found[rule] = gains[top, places[top]] * 0.98 ** len(rule) - _FEWEST / 4 * (len(rule) - 1)
    return max(found, key=found.__getitem__)


def _narrowed(rule: Conjunction, condition: Condition) -> Conjunction:
    """Add a condition. A new bound takes the place of the same column's looser one."""
    kept = [each for each in rule if each[:2] != condition[:2] or each.test == UNEQUAL]
    return tuple(sorted({*kept, condition}))


@kernel
def _sums(bins: np.ndarray, rows: np.ndarray, parts: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Sum up the parts of those of some rows that pass, for each column, test and bin."""
    width = bins.shape[1]
    own = np.zeros((width, BINS, 3))
    for row in rows:
        catch, alerts, further = parts[row]
        for column in range(width):
            bin = bins[row, column]
            own[column, bin, 0] += catch
            own[column, bin, 1] += alerts
            own[column, bin, 2] += further
    sums = np.zeros((width, 5, BINS, 3))
    for column in range(width):
        for part in range(3):
            total, below = own[column, :-1, part].sum(), 0.0
            sums[column, MISSING, 0, part] = own[column, -1, part]
            for bin in range(BINS - 1):
                inside = own[column, bin, part]
                below += inside
                if own[column, bin, 1] > 0 and not is_category[column]:
                    sums[column, AT_MOST, bin, part], sums[column, ABOVE, bin, part] = below, total - below
                elif own[column, bin, 1] > 0 and bin < BINS - 2:  # The bin before the last holds the rare values.
                    sums[column, EQUAL, bin, part], sums[column, UNEQUAL, bin, part] = inside, total - inside
    return sums
