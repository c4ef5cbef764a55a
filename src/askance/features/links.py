"""Other entities that share a value, such as an IP address or an account, and how many of those are known to be bad."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from askance.basics.columns import NO_TIME, time_order
from askance.basics.kernels import in_parallel, kernel, read_only
from askance.basics.matching import grouped, rows_by_key
from askance.events.entities import Activity
from askance.features.kind import Columns, FeatureKind, Learnt, Proposal, Scope
from askance.features.profiles.layout import Layout, Pairs, layout_of
from askance.features.survey import Survey
from askance.features.wording import COUNT, SHARE
from askance.spec import Feature, Schema
from askance.tasks.per_entity import PerEntity

_TOO_FEW = "too few {nouns} for {name}"
MOST_SHARERS = 200  # A value that more entities use is a network or a default, and links nobody.


class LinkKind(FeatureKind):
    units = (PerEntity,)
    sentences: ClassVar = {
        "count": ("shares {of} with {value} others", ""),
        "shared_values": ("{share} of its {of} values are shared", _TOO_FEW),
        "bad_share": ("{share} of those who share its {of} are known to be bad", _TOO_FEW),
        "bad_values": ("{share} of its {of} values are used by known bad ones", _TOO_FEW),
    }
    meanings: ClassVar = {
        "count": ("others who share one of its {of} values", COUNT),
        "shared_values": ("its {of} values that others use too", SHARE),
        "bad_share": ("known bad ones among those who share its {of}", SHARE),
        "bad_values": ("its {of} values that known bad ones use", SHARE),
    }
    forms: ClassVar = {("links", stat): ("of",) for stat in sentences}
    whole_numbers = ("count",)

    def partition_keys(self, feature: Feature, schema: Schema) -> tuple[str, ...]:
        return str(feature.of), str(schema.entity)

    def reads_labels(self, feature: Feature) -> bool:
        return feature.stat in ("bad_share", "bad_values")

    def standard(self, schema: Schema) -> list[Feature]:
        taken = [*(schema.context or []), *(schema.parties or [])]
        keys = [key[0] for key in schema.key_columns() if len(key) == 1 and key[0] not in taken]
        return self._through(keys)

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        shapes = {name: survey.columns[name] for name in survey.of_kind("text") if name in survey.schema.attributes}
        shared = self._through(name for name, shape in shapes.items() if shape.distinct < shape.filled)
        return [] if ranked is None else [Proposal("with links", self.standard(survey.schema) + shared, 3)]

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        """An entity sees no label of its own fold, nor one from a later `as_of` than its own."""
        layout = layout_of(scope.events, scope.schema)
        activity = layout.activity
        labels = activity.roster.outcomes if scope.outcomes is None else scope.outcomes
        folds = np.full(len(labels), -1) if scope.folds is None else scope.folds
        limits = activity.cuts, activity.labelled_at, read_only(labels), folds

        def through(name: str) -> Columns:
            links = layout.shared(Links.of, name)
            graph = links.values, links.value_bounds, links.users, links.first_used, links.user_bounds
            others, shared, known, bad, tainted = _follow(scope.rows, graph, limits)
            with np.errstate(all="ignore"):
                found = others, shared / links.distinct[scope.rows], bad / known, tainted / links.distinct[scope.rows]
            return dict(zip(self._through([name]), found, strict=True))

        parts = in_parallel(through, grouped(features, lambda feature: feature.of), len(layout.rows))
        return {feature: column for part in parts for feature, column in part.items() if feature in features}

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        return feature.by, feature.of, "links"

    def _through(self, names: Iterable[str]) -> list[Feature]:
        return [Feature(stat, of=name, series="links") for name in names for stat in self.sentences]


@dataclass(frozen=True)
class Links:
    values: np.ndarray  # Each entity's distinct values that anyone else has too.
    value_bounds: np.ndarray
    distinct: np.ndarray
    users: np.ndarray  # Each value's entities, by first use.
    first_used: np.ndarray
    user_bounds: np.ndarray

    @classmethod
    def of(cls, layout: Layout, name: str) -> "Links":
        """Find who shares each value. Others' events count up to the asking entity's `as_of`, whatever their own."""
        activity = layout.activity
        entities = len(layout.bounds) - 1
        if name in layout.schema.attributes:
            text = activity.roster.table(layout.schema).text((name,))
            codes, times = text.codes, np.full(entities, NO_TIME)
            bounds = np.arange(entities + 1)
        else:
            rows, bounds = layout.rows, layout.bounds
            if len(rows) < (activity.owners >= 0).sum():
                rows, bounds = rows_by_key(activity.owners, layout.order, entities)
            codes = activity.table.text((name,)).codes[rows]
            times = layout.times if rows is layout.rows else activity.times[rows]
        pairs = Pairs.of(codes, bounds)
        values, first_used = codes[pairs.first_event], times[pairs.first_event]
        owners = np.repeat(np.arange(entities, dtype=np.int32), np.diff(pairs.bounds))
        return cls.of_uses(values, owners, first_used, activity)

    @classmethod
    def of_uses(cls, values: np.ndarray, owners: np.ndarray, first_used: np.ndarray, activity: Activity) -> "Links":
        """Build the links from each entity's first use of each value, listed entity by entity."""
        entities = len(activity.roster.names)
        in_time = first_used <= activity.cuts[owners]
        distinct = np.bincount(owners[in_time], minlength=entities)
        shared = np.flatnonzero(np.bincount(values, minlength=1)[values] > 1)
        values, first_used, owners, in_time = values[shared], first_used[shared], owners[shared], in_time[shared]
        has_cuts = not in_time.all() or (activity.roster.as_of != NO_TIME).any()
        by_time = time_order(first_used) if has_cuts else np.arange(len(values))
        users, user_bounds = rows_by_key(values, by_time, int(values.max(initial=0)) + 1)
        value_bounds = np.searchsorted(owners[in_time], np.arange(entities + 1))
        return cls(values[in_time], value_bounds, distinct, owners[users], first_used[users], user_bounds)


@kernel
def _follow(rows: np.ndarray, graph: tuple[np.ndarray, ...], limits: tuple[np.ndarray, ...]) -> np.ndarray:
    values, value_bounds, users, first_used, user_bounds = graph
    cuts, labelled_at, labels, folds = limits
    out = np.zeros((5, len(rows)))
    met_by = np.full(len(cuts), -1, np.int64)
    for place, entity in enumerate(rows):
        cut, fold = cuts[entity], folds[entity]
        others = shared = known = bad = tainted = 0
        for value in values[value_bounds[entity] : value_bounds[entity + 1]]:
            first, end = user_bounds[value], user_bounds[value + 1]
            if end - first > MOST_SHARERS and first_used[first + MOST_SHARERS] <= cut:
                continue
            is_shared = is_tainted = False
            for use in range(first, end):
                other = users[use]
                if first_used[use] > cut:
                    break
                if other == entity:
                    continue
                has_label = not np.isnan(labels[other])
                is_known = has_label and labelled_at[other] <= cut and (fold < 0 or folds[other] != fold)
                is_bad = is_known and labels[other] > 0
                is_new = met_by[other] != place
                met_by[other] = place
                is_shared, is_tainted = True, is_tainted or is_bad
                others, known, bad = others + is_new, known + (is_new and is_known), bad + (is_new and is_bad)
            shared, tainted = shared + is_shared, tainted + is_tainted
        out[0, place], out[1, place], out[2, place], out[3, place], out[4, place] = others, shared, known, bad, tainted
    return out
