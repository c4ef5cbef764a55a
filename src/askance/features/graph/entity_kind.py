"""The profile of an account that both sends and receives, with what is known of its partners."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import ClassVar, cast

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import ALL_TIME, SECOND
from askance.basics.kernels import cores, in_parallel
from askance.basics.matching import grouped
from askance.events.entities import Activity, Roster
from askance.events.index import POSTED_LABEL, HistoryIndex
from askance.features.graph.entity_walks import SERIES, SIDES, WAYS, Known, account_series
from askance.features.graph.event_kind import party_ends
from askance.features.graph.network import Network, Nodes, transfers_of
from askance.features.graph.online import OnlineNetwork
from askance.features.kind import WHOLE_LOG, Cells, Columns, FeatureKind, Learnt, Online, Proposal, Records, Scope
from askance.features.profiles.layout import Series
from askance.features.profiles.summaries import OF_NUMBERS, summarise
from askance.features.profiles.words import SUMMARY_WORDS, TIME, summary_unit
from askance.features.survey import Survey
from askance.features.wording import COUNT, MONEY, SHARE, Meaning
from askance.schema.cells import key_text
from askance.spec import Feature, Schema
from askance.tasks.per_entity import PerEntity

_AT_ONCE = 5000  # Accounts.
_OWN = {
    "transfer": ("count",),
    "amount": ("sum", "mean", "std", "skew", "min", "median", "max"),
    "gap": ("sum", "mean", "std", "min", "max"),
    "wait": ("mean", "min", "max"),
}
_OF_PARTNERS = {
    "transfers": ("count", "max"),
    "bad": ("sum", "mean"),
    "mutual": ("sum",),
    "cycle": ("sum",),
    **{f"{way}_{fact}": ("mean", "min", "max") for way in WAYS for fact in ("count", "mean")},
    **{f"{way}_min": ("mean", "min") for way in WAYS},
    **{f"bad_{side}": ("sum",) for side in SIDES},
    **{f"bad_share_of_{side}": ("mean", "max") for side in SIDES},
}
_SENTENCES = {
    ("passed_on", "mean"): "sent on {share} of what it received",
    ("sent_transfer", "count"): "sent {events}",
    ("received_transfer", "count"): "received {events}",
    ("payees_transfers", "count"): "sent to {value} different accounts",
    ("payers_transfers", "count"): "received from {value} different accounts",
    ("payees_bad", "sum"): "sent to {value} known bad accounts",
    ("payers_bad", "sum"): "received from {value} known bad accounts",
    **{(f"{side}_bad", "mean"): f"{{share}} of its labelled {side} are bad" for side in SIDES},
    **{(f"{side}_mutual", "sum"): "dealt both ways with {value} accounts" for side in SIDES},
    **{(f"{side}_cycle", "sum"): f"is in a cycle of three accounts with {{value}} of its {side}" for side in SIDES},
    **{(f"{side}_bad_payees", "sum"): f"its {side} sent to {{value}} known bad accounts" for side in SIDES},
    **{(f"{side}_bad_payers", "sum"): f"its {side} received from {{value}} known bad accounts" for side in SIDES},
}
_SUBJECTS = {
    "sent_wait": "time since receiving when it sends",
    "received_wait": "time until it sends after receiving",
    **{f"{way}_amount": f"amount {way}" for way in WAYS},
    **{f"{way}_gap": f"time between {{nouns}} {way}" for way in WAYS},
    **{f"{side}_transfers": f"number of {{nouns}} with one of its {side}" for side in SIDES},
    **{f"{side}_{way}_count": f"number of {{nouns}} that its {side} {way}" for side in SIDES for way in WAYS},
    **{f"{side}_{way}_mean": f"usual amount that its {side} {way}" for side in SIDES for way in WAYS},
    **{f"{side}_{way}_min": f"least amount that its {side} {way}" for side in SIDES for way in WAYS},
    **{f"{one}_bad_share_of_{other}": f"share of bad {other} of its {one}" for one in SIDES for other in SIDES},
}


class AccountKind(FeatureKind):
    units = (PerEntity,)
    forms: ClassVar = {(series, stat): () for series in SERIES for stat in OF_NUMBERS}
    whole_numbers = ("count",)

    def lacking(self, feature: Feature, schema: Schema) -> str | None:
        return None if schema.parties else "--parties"

    def inputs(self, feature: Feature, schema: Schema) -> Sequence[str]:
        return [*(schema.parties or []), *filter(None, [party_ends(schema).amount])]

    def partition_keys(self, feature: Feature, schema: Schema) -> tuple[str, ...]:
        return WHOLE_LOG, str(schema.entity)

    def reads_labels(self, feature: Feature) -> bool:
        return "bad" in str(feature.series)

    def standard(self, schema: Schema) -> list[Feature]:
        if not schema.parties:
            return []
        wanted = {f"{way}_{fact}": stats for way in WAYS for fact, stats in _OWN.items()}
        wanted |= {f"{side}_{fact}": stats for side in SIDES for fact, stats in _OF_PARTNERS.items()}
        wanted |= {"passed_on": ("mean",), "payers_mutual": ()}
        without: tuple[str, ...] = () if schema.time else ("_gap", "_wait")
        without += () if party_ends(schema).amount else ("_amount", "_mean", "_min", "passed_on")
        return [Feature(stat, series=name) for name in wanted if not name.endswith(without) for stat in wanted[name]]

    def raw(self, survey: Survey) -> Iterable[Feature]:
        return [feature for feature in self.standard(survey.schema) if str(feature.series).startswith(WAYS)]

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        features = [] if ranked is None else self.standard(survey.schema)
        return [Proposal("with both directions and partners", features, 3)] if features else []

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        return [f for f in self.standard(survey.schema) if str(f.series).endswith(("_transfers", "_cycle"))]

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        activity = cast(Activity, scope.events)
        if Network not in activity.cache:  # Each validation fold asks again, with other labels.
            ends = party_ends(scope.schema)
            nodes = Nodes.of(activity.table, ends, activity.roster.names)
            own = _last_if_blank(activity.times), np.arange(len(activity.times)), nodes.of_events()
            transfers = transfers_of(*own, activity.table, ends)
            activity.cache[Network] = nodes, Network(len(nodes), transfers, transfers[:0])
        nodes, network = activity.cache[Network]
        outcomes = activity.roster.outcomes if scope.outcomes is None else scope.outcomes
        known = _by_node(nodes, outcomes, activity.labelled_at, scope.folds)
        asked, cuts = nodes.listed[scope.rows], activity.cuts[scope.rows]
        values = np.empty((len(features), len(asked)))

        def walk(starts: np.ndarray) -> None:
            marks = _empty_marks(network.nodes)
            for some in (slice(start, start + _AT_ONCE) for start in starts):
                values[:, some] = _profiles(features, network, asked[some], cuts[some], known, marks, scope.schema)

        starts = np.arange(0, len(asked), _AT_ONCE)
        in_parallel(walk, [starts[first :: cores()] for first in range(cores())], len(activity.times))
        return dict(zip(features, values, strict=True))

    def online(self, places: Mapping[Feature, int], learnt: Learnt, past: HistoryIndex, log: Records) -> list[Online]:
        return [_OnlineAccounts(places, past, log)]

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        way, fact, *_ = str(feature.series).split("_")
        return way, fact, "account"

    def sentence(self, name: str, feature: Feature, value: float) -> str:
        series = str(feature.series)
        if np.isnan(value):
            return "too few {nouns} for {name}"
        if template := _SENTENCES.get((series, feature.stat)):
            return template.replace("accounts", "account") if value == 1 and template.endswith("accounts") else template
        return f"{self._summary(feature)} is {{value}}"

    def meaning(self, name: str, feature: Feature, schema: Schema) -> Meaning:
        series = str(feature.series)
        if sentence := _SENTENCES.get((series, feature.stat)):
            is_share = "{share}" in sentence
            asked = sentence.replace("{events}", "{value} {nouns}").replace("{share}", "what share")
            return Meaning(asked.replace("{value}", "how many"), SHARE if is_share else COUNT)
        unit = MONEY if series.endswith(("_amount", "_mean", "_min")) else SHARE if "share" in series else COUNT
        return Meaning(
            self._summary(feature),
            summary_unit(feature.stat, TIME if series.endswith(("_gap", "_wait")) else unit, schema),
        )

    def _summary(self, feature: Feature) -> str:
        series = str(feature.series)
        return f"{SUMMARY_WORDS.get(feature.stat, feature.stat)} {_SUBJECTS.get(series, series.replace('_', ' '))}"


def _last_if_blank(times: np.ndarray) -> np.ndarray:
    """An event without a time may lie after any `as_of`."""
    return np.where(times == NO_TIME, ALL_TIME, times)


def _empty_marks(nodes: int) -> np.ndarray:
    return np.zeros((nodes, 4), np.int64)


def _by_node(nodes: Nodes, outcomes: np.ndarray, labelled_at: np.ndarray, folds: np.ndarray | None) -> Known:
    known = Known(np.full(len(nodes), np.nan), np.full(len(nodes), NO_TIME), np.full(len(nodes), -1))
    for own, given in zip(known, (outcomes, labelled_at, -1 if folds is None else folds), strict=True):
        own[nodes.listed] = given
    return known


def _profiles(
    features: list[Feature],
    network: Network,
    nodes: np.ndarray,
    cuts: np.ndarray,
    known: Known,
    marks: np.ndarray,
    schema: Schema,
) -> np.ndarray:
    """Return a row of values for each feature."""
    wanted = grouped(features, lambda feature: feature.series)
    series = account_series(network.arrays, nodes, cuts, known, marks, wanted)
    if "passed_on" in wanted:
        sent, received = (summarise(series[f"{way}_amount"], ())["sum"] for way in WAYS)
        series["passed_on"] = Series(sent / np.where(received > 0, received, np.nan), np.arange(len(nodes) + 1))
    found: Columns = {}
    for name, own in wanted.items():
        if name.endswith(("_gap", "_wait")) and schema.time_unit != "ticks":
            series[name] = Series(series[name].values / SECOND, series[name].bounds)
        summaries = summarise(series[name], [feature.stat for feature in own])
        found |= {feature: summaries[feature.stat] for feature in own}
    return np.array([found[feature] for feature in features])


class _OnlineAccounts(OnlineNetwork):
    """An account's live answer covers all events so far, and the one that asks."""

    def __init__(self, places: Mapping[Feature, int], past: HistoryIndex, log: Records) -> None:
        self._roster = past.history.roster or Roster.bare([])
        super().__init__(party_ends(past.schema), past, log, self._roster.names)
        self._features, self._places = list(places), list(places.values())
        self._known: Known | None = None
        self._marks = _empty_marks(1)

    def sorted_by(self, times: np.ndarray) -> np.ndarray:
        return _last_if_blank(times)

    def transfer(self, cells: Cells, time: int, arrival: int) -> np.ndarray:
        return super().transfer(cells, ALL_TIME if time == NO_TIME else time, arrival)

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        network = self.network
        if arrival <= self.last_arrival:
            return super().look(cells, time, arrival, row)
        network.add(transfer := self.with_nodes(self.transfer(cells, time, arrival), adds=True))
        try:
            return self.fill(cells, transfer, row)
        finally:
            network.remove(transfer)

    def fill(self, cells: Cells, transfer: np.ndarray, row: np.ndarray) -> None:
        known, schema = self._labels(), self.past.schema
        if len(self._marks) < self.network.nodes:
            self._marks = _empty_marks(self.network.nodes)
        node = transfer[2 + self.ends.keys.index((str(schema.entity),))]
        found = _profiles(
            self._features, self.network, np.array([node]), np.array([ALL_TIME]), known, self._marks, schema
        )
        row[self._places] = found[:, 0]

    def label(self, cells: Cells, posted: bytes) -> None:
        token = self.token(0, key_text([cells[str(self.past.schema.entity)]]))
        record = np.array([token, POSTED_LABEL.unpack(posted)[-1]])
        self.log.add(self.shelf("labels"), record.tobytes())
        if self._known:
            self._record(record[None])

    def knows(self, entity: str) -> bool:
        """An event that was only looked at leaves a node without transfers."""
        return self.network.has_transfers(self.node(self.token(0, entity), adds=False))

    def evict(self, oldest: int, newest: int) -> None:
        super().evict(oldest, newest)
        self._known = None

    def _labels(self) -> Known:
        """Return the labels, for as many nodes as the network has room for."""
        if self._known is None:
            self._known = _by_node(self.nodes, self._roster.outcomes, self._roster.as_of, None)
            self._record(np.frombuffer(self.log.read(self.shelf("labels")), np.int64).reshape(-1, 2))
        if (more := self.network.nodes - len(self._known.folds)) > 0:
            pairs = zip(self._known, (np.nan, NO_TIME, -1), strict=True)
            self._known = Known(*(np.pad(own, (0, more), constant_values=blank) for own, blank in pairs))
        return self._known

    def _record(self, labels: np.ndarray) -> None:
        self.warm_up()
        nodes = [self.node(token, adds=True) for token in labels[:, 0].tolist()]
        self._labels().outcomes[nodes] = np.where(labels[:, 1] < 0, np.nan, labels[:, 1])
