"""The keys that share events with some others, for the drawing of what else is involved."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from askance.basics.background import giving_way
from askance.review.keys import Key
from askance.review.records import Record, Records

_CONSIDERED, _SHOWN = 30, 10
_TELLING = 0.05


class Standing(NamedTuple):
    frauds: int
    events: int

    @property
    def is_suspect(self) -> bool:
        """A busy merchant always has some fraud, so only a telling share of it marks a key."""
        return self.frauds > 0 and self.frauds >= _TELLING * self.events


def standing_of(records: Records, key: Key) -> Standing:
    """An entity has one label, however many events it has."""
    frauds = records.frauds_on(key)
    return Standing(frauds, records.events_on(key) if frauds and not records.past.subject_named(key) else frauds)


class Linked(NamedTuple):
    key: Key
    standing: Standing
    shared: dict[Key, int]  # How many events it has in common with each key that leads to it.
    record: Record  # One of them.


def linked_keys(records: Records, timelines: Mapping[Key, Sequence[Record]]) -> tuple[list[Linked], int]:
    """Return some of the keys that these timelines name, and how many there are.

    Each timeline has its turn. Within one, keys with known fraud come first, and then those that recur.
    """
    shared: dict[Key, Counter[Key]] = {}
    seen_in: dict[Key, Record] = {}
    had_fraud: set[Key] = set()
    for own, timeline in timelines.items():
        for record in giving_way(timeline, 20):
            for key in records.keys_of(record):
                if key not in timelines:
                    shared.setdefault(key, Counter())[own] += 1
                    seen_in.setdefault(key, record)
                    had_fraud.update([key] if record.label else [])

    def in_turns(keys: Sequence[Key], count: int) -> list[Key]:
        ranked = sorted(keys, key=lambda key: (key not in had_fraud, -len(shared[key]), -shared[key].total()))
        turns = zip_longest(*([key for key in ranked if own in shared[key]] for own in timelines))
        return list(dict.fromkeys(filter(None, chain(*turns))))[:count]

    standings = {key: standing_of(records, key) for key in giving_way(in_turns(list(shared), _CONSIDERED), 2)}
    had_fraud = {key for key, standing in standings.items() if standing.is_suspect}
    places = {own: place for place, own in enumerate(timelines)}
    chosen = sorted(
        in_turns(list(standings), _SHOWN), key=lambda key: sum(map(places.__getitem__, shared[key])) / len(shared[key])
    )
    return [Linked(key, standings[key], dict(shared[key]), seen_in[key]) for key in chosen], len(shared)
