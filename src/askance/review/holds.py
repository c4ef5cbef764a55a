"""Which analyst has which case. All holds are one note in the store, so replicas agree on them."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pydantic_core import from_json, to_json

from askance.basics.durations import SECOND
from askance.stores.log import HOLDS, Change, Store

HELD_FOR = 600 * SECOND
MOST_SKIPPED = 200


class Hold(NamedTuple):
    subject: str | None = None
    until: int = 0
    skipped: Sequence[str] = ()  # These are not offered to the analyst again, until a pause as long as a hold.


class Holds:
    """These are the holds as they stand, seen by one analyst, who has one case at most."""

    def __init__(self, store: Store, analyst: str) -> None:
        self.seen, self.analyst, now = store.note(HOLDS), analyst, time.time_ns()
        self._all = {name: Hold(*each) for name, each in from_json(self.seen or "{}").items() if each[1] > now}
        self.own = self._all.get(analyst, Hold())
        self.others = {hold.subject: name for name, hold in self._all.items() if hold.subject and name != analyst}

    def with_own(
        self,
        subject: str | None,
    ) -> Change:
        own = Hold(subject, time.time_ns() + HELD_FOR, self.own.skipped[-MOST_SKIPPED:])
        return Change(notes={HOLDS: to_json(self._all | {self.analyst: own}).decode()}, seen_notes={HOLDS: self.seen})


def hold(store: Store, analyst: str, subject: str) -> str | None:
    """Take a case in place of the analyst's last, or keep it for longer. If another analyst has it, return who."""
    while True:
        holds = Holds(store, analyst)
        if subject in holds.others or store.change(holds.with_own(subject)):
            return holds.others.get(subject)


def hold_next(store: Store, analyst: str, queued: Collection[str], skipping: str | None = None) -> str | None:
    """Take the analyst's own case if it is among these, or else the first that is free. Return its subject.

    If there is none, the analyst holds nothing, and the skipped cases are offered again.
    """
    while True:
        holds = Holds(store, analyst)
        skipped = [*holds.own.skipped, *filter(None, [skipping])]
        own = [holds.own.subject] if holds.own.subject in queued else []
        free = (each for each in (*own, *queued) if each and each not in holds.others and each not in skipped)
        subject = next((each for each in free if store.cases_of([each])), None)
        holds.own = holds.own._replace(skipped=skipped if subject else ())
        if store.change(holds.with_own(subject)):
            return subject
