"""How a service is doing: its traffic, its backlog, what reviews found, its rules and its shadows."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic_core import from_json

from askance.basics.background import giving_way
from askance.basics.durations import HOUR
from askance.review.records import Records

COMPARED = 1000  # Shadows are compared on so many of the latest events.


@dataclass
class Tally:
    events: int = 0
    flagged: int = 0
    labelled: int = 0  # Of the flagged.
    frauds: int = 0
    agreeing: int = 0  # A shadow's decisions that equal the primary's.


class Backlog(NamedTuple):
    cases: int
    expected_loss: float
    oldest: int  # Ages, in nanoseconds.
    median: int


@dataclass(frozen=True)
class Overview:
    start: int
    step: int
    traffic: list[Tally]  # One for each step of time.
    backlog: dict[str, Backlog]  # By queue.
    decisions: dict[str, Tally] = field(default_factory=dict)
    rules: dict[tuple[str, str], Tally] = field(default_factory=dict)  # By name and decision.


def overview_of(records: Records, steps: int, hours: int) -> Overview:
    """Sum up the last so many steps of some hours each. Labels count in the period in which they were given."""
    index, now = records.index, time.time_ns()
    first = (now // HOUR // hours - steps + 1) * hours
    backlog = {queue: _backlog(records, queue, now) for queue in ("review", "block")}
    found = Overview(first * HOUR, hours * HOUR, [Tally() for _ in range(steps)], backlog)

    def tallies(decision: str, rule: str) -> list[Tally]:
        by_rule = [found.rules.setdefault((rule, decision), Tally())] if rule else []
        return [found.decisions.setdefault(decision, Tally()), *by_rule]

    counts = "SELECT (hour - ?1) / ?2, decision, rule, sum(events) FROM hours WHERE hour >= ?1 GROUP BY 1, 2, 3"
    for step, decision, rule, events in index.all(counts, first, hours):
        for tally in (found.traffic[min(step, steps - 1)], *tallies(decision, rule)):
            tally.events += events
            tally.flagged += events * (decision != "allow")
    labels = "SELECT decision, rule, count(label), total(label > 0) FROM labels WHERE decision > '' AND received >= ?"
    for decision, rule, labelled, frauds in index.all(f"{labels} GROUP BY 1, 2", found.start):
        for tally in tallies(decision, rule):
            tally.labelled += labelled
            tally.frauds += int(frauds)
    return found


def beside_shadows(records: Records) -> dict[str, tuple[Tally, Tally]]:
    """Return each shadow's tally and the primary's, on those of the latest events that the shadow has scored."""
    latest = records.index.all("SELECT position, decision, label FROM events ORDER BY position DESC LIMIT ?", COMPARED)
    seen: Counter[tuple] = Counter()
    answers = records.store.shadow_answers([position for position, *_ in latest])
    for (_, decision, label), lines in giving_way(zip(latest, answers, strict=True), 50):
        seen.update((each["model"], each["decision"], decision, label) for each in map(from_json, lines) if decision)
    found: dict[str, tuple[Tally, Tally]] = {}
    for (model, theirs, ours, label), count in seen.items():
        for tally, decision in zip(found.setdefault(model, (Tally(), Tally())), (theirs, ours), strict=True):
            flagged = count * (decision != "allow")
            tally.events += count
            tally.agreeing += count * (decision == ours)
            tally.flagged += flagged
            tally.labelled += flagged * (label is not None)
            tally.frauds += flagged * bool(label)
    return found


def _backlog(records: Records, queue: str, now: int) -> Backlog:
    cases, loss = records.index.first("SELECT count(*), total(priority) FROM cases WHERE queue = ?", queue)
    query = "SELECT opened FROM cases WHERE queue = ? ORDER BY opened LIMIT 1 OFFSET ?"
    ages = [now - records.index.first(query, queue, place)[0] if cases else 0 for place in (0, cases // 2)]
    return Backlog(cases, loss, *ages)
