"""How far a number lies from the norm of its peers: the rows of the same product, shop or other group.

A norm is a median and a robust spread, of logarithms where the number is never negative. It needs no label.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import polars as pl

from askance.basics.columns import Text
from askance.basics.kernels import in_parallel, kernel
from askance.basics.matching import finder, grouped, match_rows, rows_by_key
from askance.events.index import HistoryIndex
from askance.expressions.syntax import quote
from askance.expressions.table import Table
from askance.features.kind import Cells, Columns, FeatureKind, Folds, Learnt, Online, Proposal, Records, Scope
from askance.features.survey import Survey
from askance.features.views import kept_views, renamed_keys, view_ends, views_at, views_in
from askance.metrics.sampling import uniform_hash
from askance.metrics.splits import FOLDS
from askance.schema.cells import cell_of, key_text
from askance.schema.traces import Trace
from askance.spec import Feature, Schema
from askance.tasks.data import TrainingData

_STATS = ("peer_gap", "peer_deviation", "peer_distance")
_MOST_ROWS = 500_000
_FEWEST_PEERS = 3
_PRIOR_ROWS = 4  # A group's spread is drawn towards the usual one, as if by so many rows.
_LEAST_EXPLAINED = 0.3  # The share of a number's variance that a group must explain to be proposed.
_NO_NORM = "no usual {of} for {key} {text}"


class PeerKind(FeatureKind):
    forms: ClassVar = {(None, stat): ("by", "of") for stat in _STATS}
    sentences: ClassVar = {
        "peer_gap": ("{of} is {side} the usual for {key} {text}", _NO_NORM),
        "peer_deviation": ("{of} is {size} deviations {side} the usual for {key} {text}", _NO_NORM),
        "peer_distance": ("{of} is {size} deviations from the usual for {key} {text}", _NO_NORM),
    }

    meanings: ClassVar = {
        "peer_gap": ("{of} less its median for this {key}, in logarithms if it is positive", "number"),
        "peer_deviation": ("how far {of} lies above its median for this {key}", "deviations"),
        "peer_distance": ("how far {of} lies from its median for this {key}", "deviations"),
    }

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        pairs = [] if ranked is None else _telling_groups(survey, ranked)
        return [Proposal("with peer groups", [Feature(stat, *pair) for pair in pairs for stat in _STATS])] * bool(pairs)

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        """Each column is judged once, where it is best explained. Looser norms would only add noise."""
        judged: set[str] = set()
        for by, of in _telling_groups(survey, list(survey.columns)):
            if judged.isdisjoint(columns := survey.schema.mentioned([of])):
                judged.update(columns)
                yield Feature("peer_distance", by, of)

    def tail(self, feature: Feature) -> int:
        return int(feature.stat == "peer_distance")

    def fit(self, features: list[Feature], data: TrainingData, rows: np.ndarray, folds: Folds) -> Learnt:
        counts = data.counts_of(rows)  # A cluster's sample has too many positives.
        rows = rows[uniform_hash(rows, 0) < counts / counts.max() * _MOST_ROWS / max(len(rows), _MOST_ROWS)]
        pairs = grouped(features, lambda feature: (feature.by, str(feature.of)))
        for by, _ in pairs:
            data.table.text(by)  # Cached here, so that the threads share it.
        fitted = in_parallel(lambda pair: Norms.of(pair[0], pair[1], data, rows, folds), pairs, len(rows))
        return {feature: norms for norms, own in zip(fitted, pairs.values(), strict=True) for feature in own}

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        columns: Columns = {}
        for (by, of), own in grouped(features, lambda feature: (feature.by, str(feature.of))).items():
            norms, table = learnt[own[0]], scope.events.table
            key = table.text(by)[scope.rows]
            groups = key.spread(match_rows([key.value_series()[:-1]], [norms.names]), -1, np.int64)
            found = norms.compared(table.numbers(of, scope.rows), groups, views_in(scope, norms.ends))
            columns |= {feature: found[_STATS.index(feature.stat)] for feature in own}
        return columns

    def online(self, places: Mapping[Feature, int], learnt: Learnt, past: HistoryIndex, log: Records) -> list[Online]:
        pairs = grouped(places, lambda feature: (feature.by, feature.of)).values()
        return [_Lookup({feature: places[feature] for feature in own}, learnt[own[0]]) for own in pairs]

    def save(self, state: "Norms") -> tuple[pl.DataFrame, dict[str, Any]]:
        parts = {"median": state.medians, "spread": state.spreads}
        views = {f"{n}{at}": view for n, p in parts.items() for at, view in enumerate(kept_views(state.ends, p[:-1]).T)}
        return pl.DataFrame({"group": state.names, **views}), {
            "ends": state.ends.tolist(),
            "is_logged": state.is_logged,
        }

    def load(self, feature: Feature, table: pl.DataFrame, values: Mapping[str, Any]) -> "Norms":
        numbers = np.vstack([table[:, 1:].to_numpy(), np.full(table.width - 1, np.nan, np.float32)])
        ends = np.array(values["ends"], np.int64)
        return Norms(feature.by, values["is_logged"], ends, table["group"], *np.hsplit(numbers, 2))

    def forget(self, state: "Norms", trace: Trace, alias: str) -> "Norms":
        return replace(
            state, names=pl.Series(renamed_keys(state.names.to_list(), state.by, trace, alias), dtype=pl.String)
        )

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        return feature.by[0], "numbers", feature.of

    def quote(self, feature: Feature, learnt: Learnt, table: Table, row: int) -> str:
        return ", ".join(cell_of(table.text((name,)), row) or "(missing)" for name in feature.by)


@dataclass(frozen=True)
class Norms:
    """`medians` and `spreads` have a row for each group and a blank one at the end, and a column for each view."""

    by: tuple[str, ...]
    is_logged: bool
    ends: np.ndarray
    names: pl.Series
    medians: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, by: tuple[str, ...], of: str, data: TrainingData, rows: np.ndarray, folds: Folds) -> "Norms":
        key, values = data.table.text(by), data.table.numbers(of, rows)
        is_logged = _is_positive(values)
        ends = view_ends(data.times[rows]) if folds is None else np.empty(0, np.int64)
        rows, values = rows[~np.isnan(values)], _scaled(values[~np.isnan(values)], is_logged)
        order, bounds = rows_by_key(key.codes[rows], np.argsort(values), len(key.values))
        if folds is None:
            blocks, is_seen = ends.searchsorted(data.times[rows]), np.tri(len(ends) + 1, len(ends), -1, bool)
        else:
            blocks, is_seen = folds[rows], ~np.eye(FOLDS + 1, FOLDS, dtype=bool)
        groups = np.flatnonzero(np.diff(bounds) >= _FEWEST_PEERS)
        counts, medians, spreads = _quartiles(values[order], blocks[order].astype(np.int64), bounds, groups, is_seen)
        for count, spread in zip(counts.T, spreads.T, strict=True):
            usual = np.median(spread[spread > 0]) if (spread > 0).any() else 1
            spread[:] = np.sqrt((count * spread**2 + _PRIOR_ROWS * usual**2) / (count + _PRIOR_ROWS))
        names = key.value_series().gather(groups)
        return cls(by, is_logged, ends, names, medians.astype(np.float32), spreads.astype(np.float32))

    def compared(self, values: Any, groups: Any, views: Any) -> tuple:
        """Return the `_STATS` of one number or of many."""
        gap = _scaled(values, self.is_logged) - self.medians[groups, views]
        deviation = gap / self.spreads[groups, views]
        return gap, deviation, abs(deviation)


class _Lookup(Online):
    def __init__(self, places: Mapping[Feature, int], norms: Norms) -> None:
        self.norms, self.of = norms, str(next(iter(places)).of)
        self.places = [(_STATS.index(feature.stat), place) for feature, place in places.items()]
        self.find = finder(norms.names.to_list())

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        norms = self.norms
        text = key_text([cells[name] for name in norms.by])
        group = None if text is None else self.find(text)
        view = views_at(norms.ends, np.array([time]))[0] if len(norms.ends) and time <= norms.ends.item(-1) else -1
        found = norms.compared(np.float64(cells[self.of]), -1 if group is None else group, view)
        for stat, place in self.places:
            row[place] = found[stat]


def _is_positive(values: np.ndarray) -> bool:
    return bool((values <= 0).sum() <= 0.02 * (values > 0).sum())


def _scaled(values: Any, is_logged: bool) -> Any:
    return np.log(np.maximum(values, 1e-9)) if is_logged else values


@kernel
def _quartiles(
    values: np.ndarray, blocks: np.ndarray, bounds: np.ndarray, groups: np.ndarray, is_seen: np.ndarray
) -> np.ndarray:
    """Return each group's count, median and spread in each view. Its values are in rising order."""
    out = np.full((3, len(groups) + 1, len(is_seen)), np.nan)
    own, found = np.empty(len(values) + 1), np.empty(3)
    for number, group in enumerate(groups):
        for view in range(len(is_seen)):
            count = 0
            for at in range(bounds[group], bounds[group + 1]):
                own[count] = values[at]
                count += is_seen[view, blocks[at]]
            if count >= _FEWEST_PEERS:
                for quartile in range(3):
                    place = (count - 1) * (quartile + 1) / 4
                    found[quartile] = own[int(place)] + place % 1 * (own[int(place) + 1] - own[int(place)])
                spread = (found[2] - found[0]) / 1.349  # For a normal distribution, this is its deviation.
                out[0, number, view], out[1, number, view], out[2, number, view] = count, found[1], spread
    return out


def _telling_groups(survey: Survey, ranked: Sequence[str]) -> list[tuple[tuple[str, ...], str]]:
    """List the groups and numbers where the group says much about the number. A ratio must beat both of its parts."""
    shapes, schema, rows = survey.columns, survey.schema, survey.sample
    numbers = [name for name in ranked if shapes[name].kind == "number" and shapes[name].distinct > 20]
    numbers = sorted(numbers, key=lambda name: name != schema.amount)[:5]
    groups = [
        name for name in ranked if shapes[name].kind == "text" and 2 < shapes[name].distinct < shapes[name].filled / 3
    ]
    raw = {name: survey.table.numbers(name, rows) for name in numbers}
    values = {name: _scaled(each, _is_positive(each)) for name, each in raw.items()}
    ratios = [pair for pair in combinations(numbers, 2) if all(_is_positive(raw[name]) for name in pair)]

    def best_in(group: str) -> list[tuple[float, tuple[str, ...], str]]:
        key = survey.table.text((group,))[rows]
        spreads = {name: _variances(key, each) for name, each in values.items()}
        found = [(1 - within / total, name) for name, (within, total) in spreads.items()]
        for top, bottom in ratios:
            within, total = _variances(key, values[top] - values[bottom])
            if within < 0.7 * min(spreads[top][0], spreads[bottom][0]):
                found.append(
                    (1 - within / total, survey.alias(f"{quote(top)} / {quote(bottom)}", f"{top}_over_{bottom}"))
                )
        by = (group,)
        return [
            (share, schema.amount_key(by) if schema.amount in schema.mentioned([of]) else by, of) for share, of in found
        ]

    found = sorted((each for group in groups[:8] for each in best_in(group)), reverse=True)
    return [
        (by, of) for share, by, of in found[: 12 if survey.is_thorough else 6] if _LEAST_EXPLAINED <= share < 0.9999
    ]


def _variances(key: Text, values: np.ndarray) -> tuple[float, float]:
    """Return the variance of some values within their groups, and overall."""
    is_filled = (key.codes >= 0) & ~np.isnan(values)
    if is_filled.sum() < 50:
        return 1, 1
    codes, values = key.codes[is_filled], np.clip(values[is_filled], *np.quantile(values[is_filled], [0.005, 0.995]))
    counts = np.bincount(codes)
    freedom = len(codes) - np.count_nonzero(counts)
    residuals = values - (np.bincount(codes, values) / np.maximum(counts, 1))[codes]
    return (float(residuals @ residuals / freedom), float(values.var())) if freedom >= 25 and values.var() else (1, 1)
