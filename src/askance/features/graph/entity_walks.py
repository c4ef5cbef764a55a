"""Series of an account that both sends and receives: its own transfers in each direction, and its partners.

Everything is as it stood at the account's own `as_of`, its partners' profiles too. Its own transfers all count. Its
partners are those of its latest transfers, and so are theirs, so that a hub costs no more than any other account.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from askance.basics.durations import ALL_TIME
from askance.basics.kernels import kernel
from askance.features.graph.network import (
    AMOUNT,
    END,
    LISTS,
    PARTNER,
    RECEIVED,
    ROUNDING,
    SENT,
    START,
    TIME,
    TOTAL,
    Arrays,
)
from askance.features.profiles.layout import Series

LATEST = 256  # The transfers of an account, in each direction, whose partners count.
LATEST_OF_PARTNER = 32
WAYS = ("sent", "received")
SIDES = ("payees", "payers")
_OWN_FACTS = ("amount", "gap", "wait", "transfer")
_PARTNER_FACTS = (
    *("transfers", "bad", "mutual", "cycle"),
    *(fact for way in WAYS for fact in (f"{way}_count", f"{way}_mean", f"{way}_min")),
    *(fact for side in SIDES for fact in (f"bad_{side}", f"bad_share_of_{side}")),
)
SERIES = (
    *(f"{way}_{fact}" for way in WAYS for fact in _OWN_FACTS),
    *(f"{side}_{fact}" for side in SIDES for fact in _PARTNER_FACTS),
    "passed_on",
)


class Known(NamedTuple):
    """These are the labels by node. An account sees none of its own fold, nor one from after its `as_of`."""

    outcomes: np.ndarray
    labelled_at: np.ndarray
    folds: np.ndarray


def account_series(
    arrays: Arrays, nodes: np.ndarray, cuts: np.ndarray, known: Known, marks: np.ndarray, wanted: Collection[str]
) -> dict[str, Series]:
    """Return at least the wanted series of some accounts. Times are in nanoseconds."""
    found: dict[str, Series] = {}
    for way in (SENT, RECEIVED):
        if any(name.startswith((WAYS[way], "passed_on")) for name in wanted):
            facts, bounds = _own_facts(arrays, nodes, cuts, way)
            found |= {f"{WAYS[way]}_{name}": Series(own, bounds) for name, own in zip(_OWN_FACTS, facts, strict=True)}
        if any(name.startswith(SIDES[way]) for name in wanted):
            facts, bounds = _partner_facts(arrays, nodes, cuts, way, tuple(known), marks)
            pairs = zip(_PARTNER_FACTS, facts, strict=True)
            found |= {f"{SIDES[way]}_{name}": Series(own, bounds) for name, own in pairs}
    return found


@kernel
def _end(spans: np.ndarray, records: np.ndarray, own: int, cut: int) -> int:
    """Return the place after a list's last record up to the cut."""
    start, end = spans[own, START], spans[own, END]
    if start == end or records[end - 1, TIME] <= cut:
        return end
    return start + np.searchsorted(records[start:end, TIME], cut, "right")


@kernel
def _own_facts(arrays: Arrays, nodes: np.ndarray, cuts: np.ndarray, way: int) -> tuple[np.ndarray, np.ndarray]:
    """A wait runs from a receipt to the next transfer out or, for one that was sent, from the last receipt."""
    spans, records, money = arrays
    bounds = np.zeros(len(nodes) + 1, np.int64)
    for row, node in enumerate(nodes):
        own = LISTS * node + way
        bounds[row + 1] = bounds[row] + _end(spans, records, own, cuts[row]) - spans[own, START]
    facts = np.full((len(_OWN_FACTS), bounds[-1]), np.nan)
    for row, node in enumerate(nodes):
        start = spans[LISTS * node + way, START]
        other = first_other = spans[LISTS * node + 1 - way, START]
        last_other = _end(spans, records, LISTS * node + 1 - way, min(cuts[row], ALL_TIME - 1))
        for place in range(start, start + bounds[row + 1] - bounds[row]):
            at, time = bounds[row] + place - start, records[place, TIME]
            facts[0, at], facts[3, at] = money[place, AMOUNT], 1
            if time == ALL_TIME:  # It has no time.
                continue
            if place > start:
                facts[1, at] = time - records[place - 1, TIME]
            while other < last_other and records[other, TIME] < time + (way == SENT):
                other += 1
            if way == SENT and other > first_other:
                facts[2, at] = time - records[other - 1, TIME]
            elif way == RECEIVED and other < last_other:
                facts[2, at] = records[other, TIME] - time
    return facts, bounds


@kernel
def _partner_facts(
    arrays: Arrays, nodes: np.ndarray, cuts: np.ndarray, way: int, known: tuple[np.ndarray, ...], marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A node's marks are: that it deals with the account the other way, its place among the partners, and one for each
    direction in which it was counted at two hops.
    """
    spans, records, money = arrays
    outcomes, labelled_at, folds = known
    size = 0
    for node in nodes:
        size += min(spans[LISTS * node + way, END] - spans[LISTS * node + way, START], LATEST)
    facts = np.full((len(_PARTNER_FACTS), size), np.nan)
    bounds = np.zeros(len(nodes) + 1, np.int64)
    at = 0
    for row, node in enumerate(nodes):
        cut, fold = cuts[row], folds[node]
        mark = marks[0, 0] = marks[0, 0] + LATEST + 1
        end = _end(spans, records, LISTS * node + 1 - way, cut)
        for place in range(max(spans[LISTS * node + 1 - way, START], end - LATEST), end):
            partner = records[place, PARTNER]
            if partner and partner != node:
                marks[partner, 0] = mark
        end = _end(spans, records, LISTS * node + way, cut)
        for place in range(max(spans[LISTS * node + way, START], end - LATEST), end):
            partner = records[place, PARTNER]
            if not partner or partner == node:
                continue
            if marks[partner, 1] >= mark:
                facts[0, bounds[row] + marks[partner, 1] - mark] += 1
                continue
            marks[partner, 1] = mark + at - bounds[row]
            is_visible = labelled_at[partner] <= cut and (fold < 0 or folds[partner] != fold)
            facts[0, at], facts[1, at] = 1, outcomes[partner] if is_visible else np.nan
            facts[2, at], facts[3, at] = marks[partner, 0] == mark, 0
            for onward in (SENT, RECEIVED):
                start, last = (
                    spans[LISTS * partner + onward, START],
                    _end(spans, records, LISTS * partner + onward, cut),
                )
                lowest, labelled, bad, newly_bad = np.inf, 0, 0, 0
                for step in range(max(start, last - LATEST_OF_PARTNER), last):
                    lowest = money[step, AMOUNT] if money[step, AMOUNT] < lowest else lowest
                    third = records[step, PARTNER]
                    if not third or third in (node, partner):
                        continue
                    if onward == way and marks[third, 0] == mark:
                        facts[3, at] = 1
                    if labelled_at[third] <= cut and (fold < 0 or folds[third] != fold) and outcomes[third] >= 0:
                        labelled, bad = labelled + 1, bad + (outcomes[third] > 0)
                        if outcomes[third] > 0 and marks[third, 2 + onward] != mark:
                            marks[third, 2 + onward] = mark
                            newly_bad += 1
                facts[4 + 3 * onward, at] = last - start
                if lowest < np.inf:
                    facts[5 + 3 * onward, at] = (money[last - 1, TOTAL] + money[last - 1, ROUNDING]) / (last - start)
                    facts[6 + 3 * onward, at] = lowest
                facts[10 + 2 * onward, at], facts[11 + 2 * onward, at] = newly_bad, bad / labelled
            at += 1
        bounds[row + 1] = at
    return facts, bounds
