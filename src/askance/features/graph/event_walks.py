"""What the network held just before an event, around its two ends.

Counts and sums are exact. A walk from partner to partner follows only the latest transfers of each list, so that a hub
costs no more than any other node.
"""

from collections.abc import Mapping

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import ALL_TIME, SECOND, parse_window
from askance.basics.kernels import kernel
from askance.features.graph.network import (
    AMOUNT,
    ARRIVAL,
    END,
    LISTS,
    PARTNER,
    RECEIVED,
    REPORTS,
    ROUNDING,
    SENT,
    START,
    TIME,
    TOTAL,
    Arrays,
    Ends,
)
from askance.spec import Feature

LATEST = 64  # The transfers of a list that a walk follows.
FEW_LATEST = 8  # The same, where each of them starts a further walk.
ACCOUNT, PARTNERS, PAIR, CYCLE, GROUP = range(5)
# The statistics that each walk gives, in the order in which it writes them.
STATS = {
    ACCOUNT: (
        *("sent_count", "received_count", "sent_sum", "received_sum", "seconds_since_sent", "seconds_since_received"),
        *("sent_frauds", "received_frauds", "passed_on", "share_of_last_received", "seconds_since_joined"),
    ),
    PARTNERS: ("fan_out", "fan_in", "partners", "mutual_share", "bad_partners", "bad_partner_share"),
    PAIR: ("pair_count", "reverse_count", "seconds_since_reverse", "common_partners"),
    CYCLE: ("cycle_length",),
    GROUP: ("sharers", "bad_sharers"),
}
WALK_OF = {stat: walk for walk, stats in STATS.items() for stat in stats}
_WIDTH = max(map(len, STATS.values()))
Moment = tuple[int, int, int]  # The time after which a window starts, and the event's time and arrival.


def walk_plan(places: Mapping[Feature, int], ends: Ends) -> np.ndarray:
    """Return a row for each walk: its number, its side, its window, and the place of each statistic or -1."""
    steps: dict[tuple[int, int, int], list[int]] = {}
    for feature, place in places.items():
        walk = WALK_OF[feature.stat]
        step = walk, int(feature.by == ends.keys[1]), parse_window(feature.window or "all")
        steps.setdefault(step, [-1] * _WIDTH)[STATS[walk].index(feature.stat)] = place
    return np.array([[*step, *targets] for step, targets in steps.items()])


def empty_marks(nodes: int) -> np.ndarray:
    """Marks say which nodes a walk has met. Each walk takes higher numbers, counted in row 0, so none is cleared."""
    return np.zeros((nodes, 2), np.int64)


@kernel
def walk_events(arrays: Arrays, plan: np.ndarray, transfers: np.ndarray, marks: np.ndarray, out: np.ndarray) -> None:
    """Write each transfer's features into its row of `out`."""
    spans, records, money = arrays
    found = np.empty(_WIDTH)
    amounts = transfers.view(np.float64)
    for row in range(len(transfers)):
        time, sender, receiver = transfers[row, TIME], transfers[row, 2], transfers[row, 3]
        for step in range(len(plan)):
            walk, side, window = plan[step, 0], plan[step, 1], plan[step, 2]
            since = NO_TIME if window == ALL_TIME else max(time, NO_TIME + window + 1) - window - 1
            moment = since, time, transfers[row, ARRIVAL]
            node, other = (receiver, sender) if side else (sender, receiver)
            marks[0, 0] += 4
            if walk == ACCOUNT:
                _account(spans, records, money, node, side, amounts[row, 4], moment, found)
            elif walk == PARTNERS:
                _partners(spans, records, money, node, moment, marks, found)
            elif walk == PAIR:
                _pair(spans, records, sender, receiver, moment, marks, found)
            elif walk == CYCLE:
                found[0] = _cycle(spans, records, sender, receiver, moment, marks)
            else:
                _group(spans, records, money, node, other, side, moment, marks, found)
            for stat in range(_WIDTH):
                if plan[step, 3 + stat] >= 0:
                    out[row, plan[step, 3 + stat]] = found[stat]


@kernel
def _before(records: np.ndarray, low: int, high: int, time: int, arrival: int) -> int:
    """Return the place after the last record that came before this time and arrival."""
    while low < high:
        middle = (low + high) >> 1
        if records[middle, TIME] < time or (records[middle, TIME] == time and records[middle, ARRIVAL] < arrival):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _window(spans: np.ndarray, records: np.ndarray, own: int, moment: Moment, most: int) -> tuple[int, int]:
    """Return the span of a list's latest records in the window."""
    end = _before(records, spans[own, START], spans[own, END], moment[1], moment[2])
    first = max(spans[own, START], end - most)
    if first < end and records[first, TIME] <= moment[0]:
        first = _before(records, first, end, moment[0], ALL_TIME)
    return first, end


@kernel
def _total(money: np.ndarray, start: int, first: int, end: int) -> float:
    if first == end:
        return 0.0
    if first == start:
        return money[end - 1, TOTAL] + money[end - 1, ROUNDING]
    return (money[end - 1, TOTAL] - money[first - 1, TOTAL]) + (money[end - 1, ROUNDING] - money[first - 1, ROUNDING])


@kernel
def _frauds(spans: np.ndarray, records: np.ndarray, money: np.ndarray, own: int, time: int) -> float:
    """Count the frauds that stood at this time among the transfers of one list."""
    start = spans[own + REPORTS, START]
    end = _before(records, start, spans[own + REPORTS, END], time, ALL_TIME)
    return money[end - 1, TOTAL] if end > start else 0.0


@kernel
def _account(
    spans: np.ndarray,
    records: np.ndarray,
    money: np.ndarray,
    node: int,
    side: int,
    amount: float,
    moment: Moment,
    found: np.ndarray,
) -> None:
    time = moment[1]
    joined, last_received = ALL_TIME, np.nan
    for way in (SENT, RECEIVED):
        own = LISTS * node + way
        start = spans[own, START]
        first, end = _window(spans, records, own, moment, len(records))
        found[way], found[2 + way] = end - first, _total(money, start, first, end)
        found[4 + way] = (time - records[end - 1, TIME]) / SECOND if end > start else np.nan
        found[6 + way] = _frauds(spans, records, money, own, time)
        if end > start:
            joined = min(joined, records[start, TIME])
            last_received = money[end - 1, AMOUNT] if way == RECEIVED else np.nan
    now = amount if np.isfinite(amount) else 0.0
    sent, received = found[2] + now * (side == SENT), found[3] + now * (side == RECEIVED)
    found[8] = sent / received if received > 0 else np.nan
    found[9] = amount / last_received if last_received > 0 else np.nan
    found[10] = (time - joined) / SECOND if joined != ALL_TIME else np.nan


@kernel
def _partners(
    spans: np.ndarray,
    records: np.ndarray,
    money: np.ndarray,
    node: int,
    moment: Moment,
    marks: np.ndarray,
    found: np.ndarray,
) -> None:
    mark, time = marks[0, 0], moment[1]
    partners = bad = 0
    for way in (SENT, RECEIVED):
        first, end = _window(spans, records, LISTS * node + way, moment, LATEST)
        found[way] = 0
        for place in range(first, end):
            partner = records[place, PARTNER]
            if not partner or partner == node or marks[partner, 0] == mark + way:
                continue
            found[way] += 1
            if marks[partner, 0] < mark:
                partners += 1
                own = LISTS * partner
                if (
                    spans[own + REPORTS, START] < spans[own + REPORTS, END]
                    or spans[own + 3, START] < spans[own + 3, END]
                ):
                    bad += _frauds(spans, records, money, own, time) + _frauds(spans, records, money, own + 1, time) > 0
            marks[partner, 0] = mark + way
    found[2], found[3] = partners, (found[SENT] + found[RECEIVED] - partners) / partners
    found[4], found[5] = bad, bad / partners


@kernel
def _pair(
    spans: np.ndarray,
    records: np.ndarray,
    sender: int,
    receiver: int,
    moment: Moment,
    marks: np.ndarray,
    found: np.ndarray,
) -> None:
    """The pair's transfers are counted at both ends, so the count is exact unless both are busy."""
    mark = marks[0, 0]
    forth = back = common = 0
    last_back = NO_TIME
    for side in (SENT, RECEIVED):
        node, other = (receiver, sender) if side else (sender, receiver)
        for way in (SENT, RECEIVED):
            first, end = _window(spans, records, LISTS * node + way, moment, LATEST)
            count = 0
            for place in range(first, end):
                partner = records[place, PARTNER]
                if not partner:
                    continue
                if partner == other:
                    count += 1
                    last_back = last_back if way == side else max(last_back, records[place, TIME])
                elif partner != node and side == SENT:
                    marks[partner, 0] = mark
                elif partner != node and marks[partner, 0] == mark:
                    marks[partner, 0] = mark + 1
                    common += 1
            forth, back = (max(forth, count), back) if way == side else (forth, max(back, count))
    found[0], found[1], found[3] = forth, back, common
    found[2] = (moment[1] - last_back) / SECOND if back else np.nan


@kernel
def _cycle(
    spans: np.ndarray, records: np.ndarray, sender: int, receiver: int, moment: Moment, marks: np.ndarray
) -> float:
    """Return the fewest transfers in time order, up to four with this one, that lead back to the receiver."""
    if not sender or not receiver or sender == receiver:
        return np.nan
    mark = marks[0, 0]
    first, end = _window(spans, records, LISTS * sender + RECEIVED, moment, LATEST)
    has_payers = first < end
    for place in range(first, end):
        payer = records[place, PARTNER]
        if payer == receiver:
            return 2.0
        if payer and payer != sender:
            marks[payer, 0], marks[payer, 1] = mark, records[place, TIME]
    if not has_payers:
        return np.nan
    first, end = _window(spans, records, LISTS * receiver + SENT, moment, LATEST)
    length = np.nan
    for place in range(first, end):
        payee = records[place, PARTNER]
        if payee == sender:
            return 2.0
        if payee and marks[payee, 0] == mark and marks[payee, 1] >= records[place, TIME]:
            length = 3.0
    for place in range(max(first, end - FEW_LATEST), end if np.isnan(length) else 0):
        payee = records[place, PARTNER]
        if payee == receiver:
            continue
        since = records[place, TIME] - 1, moment[1], moment[2]
        next_first, next_end = _window(spans, records, LISTS * payee + SENT, since, FEW_LATEST)
        for onward in range(next_first, next_end):
            third = records[onward, PARTNER]
            if third and third != payee and marks[third, 0] == mark and marks[third, 1] >= records[onward, TIME]:
                return 4.0
    return length


@kernel
def _group(
    spans: np.ndarray,
    records: np.ndarray,
    money: np.ndarray,
    node: int,
    own_value: int,
    side: int,
    moment: Moment,
    marks: np.ndarray,
    found: np.ndarray,
) -> None:
    """Count the other keys that used this event's value, or one of the key's latest values."""
    mark = marks[0, 0]
    sharers = bad = 0
    first, end = _window(spans, records, LISTS * node + side, moment, FEW_LATEST)
    for place in range(first, end + 1):
        value = own_value if place == end else records[place, PARTNER]
        if not value or marks[value, 0] == mark:
            continue
        marks[value, 0] = mark
        first_use, last_use = _window(spans, records, LISTS * value + 1 - side, moment, LATEST)
        for use in range(first_use, last_use):
            other = records[use, PARTNER]
            if other and other != node and marks[other, 0] != mark:
                marks[other, 0] = mark
                sharers += 1
                own = LISTS * other + side
                if spans[own + REPORTS, END] > spans[own + REPORTS, START]:
                    bad += _frauds(spans, records, money, own, moment[1]) > 0
    found[0], found[1] = sharers, bad
