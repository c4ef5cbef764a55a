"""Point-in-time features of an event's two parties, and of the keys that share a value with its key."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import ClassVar

import numpy as np

from askance.basics.kernels import cores, in_parallel
from askance.basics.matching import grouped
from askance.events.index import HistoryIndex
from askance.features.graph.event_walks import (
    CYCLE,
    GROUP,
    PAIR,
    WALK_OF,
    empty_marks,
    walk_events,
    walk_plan,
)
from askance.features.graph.network import Ends, Network, Nodes, reports_of, transfers_of
from askance.features.graph.online import OnlineWalks
from askance.features.history.candidates import history_features, planned_windows, windows_named
from askance.features.kind import WHOLE_LOG, Columns, FeatureKind, Learnt, Online, Proposal, Records, Scope
from askance.features.survey import Survey
from askance.features.wording import COUNT, MONEY, SECONDS, SHARE
from askance.spec import Feature, Schema
from askance.tasks.per_event import PerEvent

MOST_EVENTS = 30_000_000  # A network is held in one process, so the planner proposes none for a longer log.
_MOST_FOR_GROUPS = 5_000_000
_AT_ONCE = 4096  # Rows.
_NO_PARTNERS = "{key} had no partners {when}"
_WAYS = ("sent", "received")
_SENTENCES = {
    "sent_count": ("{key} sent {events} {when}", ""),
    "received_count": ("{key} received {events} {when}", ""),
    "sent_sum": ("{key} sent {value} in all {when}", ""),
    "received_sum": ("{key} received {value} in all {when}", ""),
    "seconds_since_sent": ("{key} last sent {ago}", "{key} has never sent"),
    "seconds_since_received": ("{key} last received {ago}", "{key} has never received"),
    "seconds_since_joined": ("{key} first sent or received {ago}", "{key} has never sent or received"),
    "sent_frauds": ("{frauds} reported among what {key} sent", ""),
    "received_frauds": ("{frauds} reported among what {key} received", ""),
    "passed_on": ("{key} sent on {share} of what it received {when}", "{key} received nothing {when}"),
    "share_of_last_received": ("the amount is {share} of what {key} last received", "{key} has never received"),
    "fan_out": ("{key} sent to {value} different accounts {when}", ""),
    "fan_in": ("{key} received from {value} different accounts {when}", ""),
    "partners": ("{key} dealt with {value} different accounts {when}", ""),
    "mutual_share": ("{key} dealt both ways with {share} of its partners {when}", _NO_PARTNERS),
    "bad_partners": ("{key} dealt with {value} accounts that had fraud", ""),
    "bad_partner_share": ("{share} of the accounts that {key} dealt with {when} had fraud", _NO_PARTNERS),
    "pair_count": ("{events} between these two in this direction {when}", ""),
    "reverse_count": ("{events} between these two the other way {when}", ""),
    "seconds_since_reverse": ("the last {noun} the other way was {ago}", "no {noun} the other way {when}"),
    "common_partners": ("the two parties have {value} partners in common", ""),
    "cycle_length": ("closes a cycle of {value} {nouns} {when}", "closes no short cycle {when}"),
    "sharers": ("shares a {of} with {value} other {key}s", ""),
    "bad_sharers": ("shares a {of} with {value} {key}s that had fraud", ""),
}
_UNWINDOWED = ("seconds_since_sent", "seconds_since_received", "seconds_since_joined", "share_of_last_received")
_OWN_FRAUDS = ("sent_frauds", "received_frauds")
_OF_LABELS = (*_OWN_FRAUDS, "bad_partners", "bad_partner_share", "bad_sharers")
_OF_MONEY = ("sent_sum", "received_sum", "passed_on", "share_of_last_received")
_PARTS = {PAIR: (), CYCLE: (), GROUP: ("by", "of")}


def party_ends(schema: Schema) -> Ends:
    sender, receiver = schema.parties or []
    return Ends(((sender,), (receiver,)), True, None if schema.mixes_currencies else schema.amount or None)


_MEANINGS = {
    **{f"{way}_count": (f"{{nouns}} that this {{key}} {way} {{when}}", COUNT) for way in _WAYS},
    **{f"{way}_sum": (f"total that this {{key}} {way} {{when}}", MONEY) for way in _WAYS},
    **{f"seconds_since_{way}": (f"time since this {{key}} last {way}", SECONDS) for way in _WAYS},
    **{f"{way}_frauds": (f"frauds reported among what this {{key}} {way}", COUNT) for way in _WAYS},
    "seconds_since_joined": ("time since this {key} first sent or received", SECONDS),
    "passed_on": ("what this {key} sent {when}, over what it received", SHARE),
    "share_of_last_received": ("the amount over what this {key} last received", SHARE),
    "fan_out": ("accounts that this {key} sent to {when}", COUNT),
    "fan_in": ("accounts that this {key} received from {when}", COUNT),
    "partners": ("accounts that this {key} dealt with {when}", COUNT),
    "mutual_share": ("partners that this {key} dealt with both ways {when}", SHARE),
    "bad_partners": ("partners of this {key} that had fraud", COUNT),
    "bad_partner_share": ("partners of this {key} {when} that had fraud", SHARE),
    "pair_count": ("{nouns} between these two in this direction {when}", COUNT),
    "reverse_count": ("{nouns} between these two the other way {when}", COUNT),
    "seconds_since_reverse": ("time since the last {noun} the other way", SECONDS),
    "common_partners": ("partners that the two parties have in common", COUNT),
    "cycle_length": ("{nouns} in the shortest cycle that this one closes {when}", COUNT),
    "sharers": ("other {key}s that share a {of} with this one", COUNT),
    "bad_sharers": ("{key}s with fraud that share a {of} with this one", COUNT),
}


class GraphKind(FeatureKind):
    units = (PerEvent,)
    sentences: ClassVar = _SENTENCES
    meanings: ClassVar = _MEANINGS
    forms: ClassVar = {
        (None, stat): (*_PARTS.get(walk, ("by",)), *["window"] * (stat not in (*_UNWINDOWED, *_OWN_FRAUDS)))
        for stat, walk in WALK_OF.items()
    }
    whole_numbers = (
        *("sent_count", "received_count", *_OWN_FRAUDS, "fan_out", "fan_in", "partners", "bad_partners", "pair_count"),
        *("reverse_count", "common_partners", "cycle_length", "sharers", "bad_sharers"),
    )

    def lacking(self, feature: Feature, schema: Schema) -> str | None:
        is_of_parties = WALK_OF[feature.stat] != GROUP
        needs = {
            "--time": not schema.time,
            "--parties": is_of_parties and not schema.parties,
            "one of the parties as 'by'": is_of_parties and feature.by not in [(), *zip(schema.parties or [])],
            "--amount, in one currency": feature.stat in _OF_MONEY and (not schema.amount or schema.mixes_currencies),
            "--label-delay or --label-time": self.reads_labels(feature) and schema.delay is None,
        }
        return next((setting for setting, is_lacking in needs.items() if is_lacking), None)

    def inputs(self, feature: Feature, schema: Schema) -> Sequence[str]:
        ends = _ends(feature, schema)
        return [*ends.keys[0], *ends.keys[1], *filter(None, [ends.amount])]

    def partition_keys(self, feature: Feature, schema: Schema) -> tuple[str, ...]:
        return (WHOLE_LOG,)

    def reads_labels(self, feature: Feature) -> bool:
        return feature.stat in _OF_LABELS

    def for_rules(self, name: str, schema: Schema) -> list[Feature]:
        """A rule may name any of these statistics, in any window."""
        windows = windows_named(name)
        return [*self._of_parties(schema, windows, windows), *self._of_groups(schema, schema.key_columns(), windows)]

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        schema = survey.schema
        events = survey.data.counts_of(np.arange(survey.table.rows)).sum()
        if ranked is None or not schema.time or events > MOST_EVENTS:
            return []
        windows = planned_windows(survey)
        flows = list(self._of_parties(schema, windows[-4:], windows[::-2][:2]))
        keys = [key for key in schema.key_columns()[:3] if events <= _MOST_FOR_GROUPS and schema.delay is not None]
        groups = list(self._of_groups(schema, keys, windows[-1:]))
        pair = history_features([tuple(schema.parties)] if schema.parties else [], windows[-1:], ["seconds_since_last"])
        proposals = Proposal("with both parties", [*flows, *pair], 3), Proposal("with shared values", groups, 3)
        return [proposal for proposal in proposals if proposal.features]

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        windows = planned_windows(survey)[-3:-2] if survey.schema.time else []
        return [f for f in self._of_parties(survey.schema, windows, windows) if f.stat in ("fan_in", "fan_out")]

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        columns: Columns = {}
        for ends, own in grouped(features, lambda feature: _ends(feature, scope.schema)).items():
            columns |= dict(zip(own, _walked(own, ends, scope), strict=True))
        return columns

    def online(self, places: Mapping[Feature, int], learnt: Learnt, past: HistoryIndex, log: Records) -> list[Online]:
        graphs = grouped(places, lambda feature: _ends(feature, past.schema))
        return [OnlineWalks(ends, {f: places[f] for f in own}, past, log) for ends, own in graphs.items()]

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        return feature.by, feature.of, WALK_OF[feature.stat], self.reads_labels(feature), feature.stat in _OF_MONEY

    def sentence(self, name: str, feature: Feature, value: float) -> str:
        template = super().sentence(name, feature, value)
        for plural in ("different accounts", "} accounts", "} partners", "{key}s") if value == 1 else ():
            template = template.replace(plural, plural.removeprefix("different ")[:-1])
        return template

    def _of_parties(self, schema: Schema, windows: list[str], walked: list[str]) -> Iterator[Feature]:
        """Yield what the schema allows. The costlier statistics take the windows that are to be `walked`."""
        for (_, stat), parts in self.forms.items() if schema.parties else ():
            spans: Sequence = [None] if "window" not in parts else walked if WALK_OF[stat] else windows
            for by in [] if "of" in parts else zip(schema.parties or []) if "by" in parts else [()]:
                yield from (f for window in spans if not self.lacking(f := Feature(stat, by, None, window), schema))

    def _of_groups(self, schema: Schema, keys: list[tuple[str, ...]], windows: list[str]) -> Iterator[Feature]:
        for key, (shared, *more) in permutations(keys, 2):
            if not more and not set(key) & set(schema.columns_like(shared)):
                features = (Feature(stat, key, shared, each) for stat in ("sharers", "bad_sharers") for each in windows)
                yield from (feature for feature in features if not self.lacking(feature, schema))


def _ends(feature: Feature, schema: Schema) -> Ends:
    if feature.of is None:
        return party_ends(schema)
    first, second = sorted([feature.by, (feature.of,)])
    return Ends((first, second), False)


def _walked(features: list[Feature], ends: Ends, scope: Scope) -> np.ndarray:
    """Return a row of values for each feature."""
    events = scope.events
    nodes = Nodes.of(events.table, ends)
    transfers = transfers_of(events.times, np.arange(len(events.times)), nodes.of_events(), events.table, ends)
    network = Network(len(nodes), transfers, reports_of(transfers, events.labels))
    plan = walk_plan({feature: place for place, feature in enumerate(features)}, ends)
    values: np.ndarray = np.empty((len(features), len(scope.rows)), scope.dtype)

    def walk(places: np.ndarray) -> None:
        marks = empty_marks(network.nodes)
        for start in places.tolist():
            rows = scope.rows[start : start + _AT_ONCE]
            found = np.empty((len(rows), len(features)))
            walk_events(network.arrays, plan, transfers[rows], marks, found)
            values[:, start : start + _AT_ONCE] = scope.narrowed(found).T

    starts = np.arange(0, len(scope.rows), _AT_ONCE)
    in_parallel(walk, [starts[first :: cores()] for first in range(cores())], len(scope.rows))
    return values
