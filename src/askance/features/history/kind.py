"""Point-in-time aggregates over the earlier events of a key, which are also known as velocity features."""

from collections.abc import Hashable, Iterable, Mapping
from typing import ClassVar

from askance.basics.matching import grouped
from askance.events.index import HistoryIndex
from askance.features.history.candidates import history_candidates, history_features, unusual_history, windows_named
from askance.features.history.engine import FAMILY_OF, LABEL_STATS, STATS, WHOLE_NUMBERS, compute_history, reads
from askance.features.history.online import KeyHistory
from askance.features.kind import Columns, FeatureKind, Learnt, Online, Proposal, Records, Scope
from askance.features.survey import Survey
from askance.features.wording import COUNT, OF_COLUMN, SECONDS, SHARE
from askance.spec import Feature, Schema
from askance.tasks.per_event import PerEvent

_NO_USUAL = "no usual {of} for this {key} {when}"
_NO_POSITION = "no earlier position on this {key}"
_UNDER_TWO = "under two earlier {nouns} on this {key}"


def _parts(stat: str) -> tuple[str, ...]:
    family = FAMILY_OF.get(stat)
    has_input = reads(Feature(stat)) in ("numbers", "codes")
    return ("by", *["of"] * has_input, *["window"] * (family is None or family.windowed))


class HistoryKind(FeatureKind):
    units = (PerEvent,)
    forms: ClassVar = {(None, stat): _parts(stat) for stat in STATS}
    whole_numbers = WHOLE_NUMBERS
    sentences: ClassVar = {
        "count": ("{events} on this {key} {when}", ""),
        "sum": ("{of} adds up to {value} on this {key} {when}", ""),
        "mean": ("mean {of} {value} on this {key} {when}", "no {of} on this {key} {when}"),
        "std": ("{of} varies by {value} on this {key} {when}", "under two {nouns} on this {key} {when}"),
        "min": ("lowest {of} {value} on this {key} {when}", "no {of} on this {key} {when}"),
        "max": ("highest {of} {value} on this {key} {when}", "no {of} on this {key} {when}"),
        "ratio": ("{of} is {value} times the mean of this {key} {when}", _NO_USUAL),
        "zscore": ("{of} is {value} deviations from the mean of this {key} {when}", _NO_USUAL),
        "distinct": ("{value} different {of} on this {key} {when}", ""),
        "change": ("{of} changed by {value} since the last {noun} on this {key}", "no earlier {of} on this {key}"),
        "usual_share": ("{share} of this {key}'s {nouns} {when} had this {of}", "no earlier {of} on this {key} {when}"),
        "hour_fit": ("this hour fits this {key}'s usual hours by {value}, from -1 to 1", "first {noun} on this {key}"),
        "km_from_last": ("{value} km from this {key}'s last position", _NO_POSITION),
        "kmh_from_last": ("{value} km/h from this {key}'s last position", _NO_POSITION),
        "seconds_since_first": ("this {key} was first seen {ago}", "first {noun} on this {key}"),
        "seconds_since_last": ("last {noun} on this {key} {ago}", "first {noun} on this {key}"),
        "seconds_since_second_last": ("second-last {noun} on this {key} {ago}", _UNDER_TWO),
        "fraud_count": ("{frauds} reported on this {key} {when}", ""),
        "fraud_rate": ("fraud rate {share} on this {key} {when}", "no settled {noun} on this {key} {when}"),
        "fraud_streak": ("{frauds} in a row on this {key}", ""),
        "seconds_since_fraud": ("fraud reported on this {key} {ago}", "no known fraud on this {key}"),
    }

    meanings: ClassVar = {
        "count": ("earlier {nouns} on this {key} {when}", COUNT),
        "sum": ("total {of} on this {key} {when}", OF_COLUMN),
        "mean": ("mean {of} on this {key} {when}", OF_COLUMN),
        "std": ("standard deviation of {of} on this {key} {when}", OF_COLUMN),
        "min": ("lowest {of} on this {key} {when}", OF_COLUMN),
        "max": ("highest {of} on this {key} {when}", OF_COLUMN),
        "ratio": ("{of} over its mean on this {key} {when}", "times"),
        "zscore": ("distance of {of} from its mean on this {key} {when}", "deviations"),
        "distinct": ("different values of {of} on this {key} {when}", COUNT),
        "change": ("change in {of} since the last {noun} on this {key}", OF_COLUMN),
        "usual_share": ("this {key}'s {nouns} {when} that had this {of}", SHARE),
        "hour_fit": ("how well this hour fits this {key}'s usual hours", "-1 to 1"),
        "km_from_last": ("distance from this {key}'s last position", "km"),
        "kmh_from_last": ("speed from this {key}'s last position", "km/h"),
        "seconds_since_first": ("time since this {key} was first seen", SECONDS),
        "seconds_since_last": ("time since the last {noun} on this {key}", SECONDS),
        "seconds_since_second_last": ("time since the second-last {noun} on this {key}", SECONDS),
        "fraud_count": ("frauds reported on this {key} {when}", COUNT),
        "fraud_rate": ("fraud rate on this {key} {when}", SHARE),
        "fraud_streak": ("latest frauds in a row on this {key}", COUNT),
        "seconds_since_fraud": ("time since a fraud was reported on this {key}", SECONDS),
    }

    def lacking(self, feature: Feature, schema: Schema) -> str | None:
        if not schema.time:
            return "--time"
        return "--label-delay or --label-time" if self.reads_labels(feature) and schema.delay is None else None

    def partition_keys(self, feature: Feature, schema: Schema) -> tuple[str, ...]:
        return feature.by[:1]

    def reads_labels(self, feature: Feature) -> bool:
        return feature.stat in LABEL_STATS

    def standard(self, schema: Schema) -> list[Feature]:
        windows = schema.windows or (["all"] if schema.time_unit == "ticks" else ["1h", "1d", "7d", "30d"])
        keys = schema.key_columns() if schema.time else []
        stats = ["count", "seconds_since_last", *([] if schema.delay is None else ["fraud_count", "fraud_rate"])]
        amounts = [schema.amount] if schema.amount else []
        of_amounts = history_features([*map(schema.amount_key, keys)], windows, ["sum", "mean", "std"], amounts)
        return history_features(keys, windows, stats, []) + of_amounts

    def for_rules(self, name: str, schema: Schema) -> list[Feature]:
        """A rule may name any statistic of the schema's keys, in any window."""
        stats = [stat for stat in STATS if not self.lacking(Feature(stat), schema)]
        keys = schema.key_columns() if stats else []
        amounts = [schema.amount] if schema.amount and not schema.mixes_currencies else []
        return history_features(keys, windows_named(name), stats, amounts, [key[0] for key in keys])

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        if ranked is None:
            return []
        main, more = history_candidates(survey, ranked)
        return [Proposal("with history", main), Proposal("with more keys", more, 3)]

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        return unusual_history(survey)

    def tail(self, feature: Feature) -> int:
        return -1 if feature.stat.startswith(("seconds_since", "usual_share", "hour_fit")) else 1

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        return compute_history(scope.events, features, scope.rows, scope.dtype)

    def online(self, places: Mapping[Feature, int], learnt: Learnt, past: HistoryIndex, log: Records) -> list[Online]:
        keys = grouped(places, lambda feature: feature.by).values()
        return [KeyHistory(number, {f: places[f] for f in own}, past, log) for number, own in enumerate(keys)]

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        return feature.by[0], reads(feature), feature.of
