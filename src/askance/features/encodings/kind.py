"""The kind of feature that looks a row's value up in a table fitted at training."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text
from askance.basics.kernels import in_parallel
from askance.basics.matching import finder
from askance.events.index import HistoryIndex
from askance.expressions.table import Table
from askance.features.encodings.candidates import crossed_features, encoded_features
from askance.features.encodings.crosses import telling_crosses
from askance.features.encodings.encoding import Encoding, fit_encodings
from askance.features.encodings.tally import Tally
from askance.features.kind import Cells, Columns, FeatureKind, Folds, Learnt, Online, Proposal, Records, Scope
from askance.features.survey import Survey
from askance.features.views import renamed_keys
from askance.features.wording import CATEGORY, SHARE
from askance.schema.cells import cell_of, key_text
from askance.schema.traces import Trace
from askance.spec import Feature, Schema
from askance.tasks.data import TrainingData


class EncodingKind(FeatureKind):
    forms: ClassVar = {
        **{(None, stat): ("by",) for stat in ("category", "vocabulary", "frequency", "label_rate")},
        (None, "norm_ratio"): ("by", "of"),
    }
    sentences: ClassVar = {
        "category": ("{key} is {text}", "{key} is missing"),
        "vocabulary": ("{key} is {text}", "{key} is missing"),
        "frequency": ("{key} {text} made up {share} of past rows", "{key} is {text}"),
        "label_rate": ("{key} {text} had {value} times the usual risk", "{key} is {text}"),
        "norm_ratio": ("{of} is {value} times the usual for {key} {text}", "no usual {of} for {key} {text}"),
    }

    meanings: ClassVar = {
        **dict.fromkeys(("category", "vocabulary"), ("the value of {key}", CATEGORY)),
        "frequency": ("training's rows with this {key}", SHARE),
        "label_rate": ("rate of bad outcomes for this {key} in training, over the usual rate", "times"),
        "norm_ratio": ("{of} over its usual size for this {key}", "times"),
    }

    def reads_labels(self, feature: Feature) -> bool:
        return feature.stat == "label_rate"

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        if ranked is None:
            return [Proposal("with fitted encodings", encoded_features(survey), 1)]
        return [Proposal("with crosses", [*crossed_features(survey, ranked), *telling_crosses(survey, ranked)])]

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        """A rare category is odd. A key's values are all rare."""
        shapes = {name: survey.columns[name] for name in survey.of_kind("text")}
        return [
            Feature("frequency", (name,))
            for name, shape in shapes.items()
            if shape.distinct <= min(shape.filled / 50, 200)
        ]

    def tail(self, feature: Feature) -> int:
        return -1 if feature.stat == "frequency" else 1

    def fit(self, features: list[Feature], data: TrainingData, rows: np.ndarray, folds: Folds) -> Learnt:
        return fit_encodings(features, data, rows, folds)

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        folds = None if scope.folds is None else scope.folds[scope.rows]

        def column(feature: Feature) -> np.ndarray:
            return scope.narrowed(learnt[feature].column(scope.events.table, scope.events.times, scope.rows, folds))

        return dict(zip(features, in_parallel(column, features, len(scope.rows)), strict=True))

    def online(self, places: Mapping[Feature, int], learnt: Learnt, past: HistoryIndex, log: Records) -> list[Online]:
        return [_Lookups(places, learnt)]

    def save(self, state: Encoding) -> tuple[pl.DataFrame, dict[str, Any]]:
        return state.tally.to_frame(), {"blocks": state.tally.blocks, "ends": state.ends.tolist()}

    def load(self, feature: Feature, table: pl.DataFrame, values: Mapping[str, Any]) -> Encoding:
        return Encoding(feature, Tally.from_frame(table, values["blocks"]), np.array(values["ends"], np.int64))

    def forget(self, state: Encoding, trace: Trace, alias: str) -> Encoding:
        """The counts stay under the alias, because the learner relies on them."""
        values = renamed_keys(state.tally.values, state.feature.by, trace, alias)
        return replace(state, tally=replace(state.tally, values=values))

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        return (feature.by[0], "numbers", feature.of) if feature.of else super().topic(feature, schema)

    def quote(self, feature: Feature, learnt: Learnt, table: Table, row: int) -> str:
        return ", ".join(cell_of(table.text((name,)), row) or "(missing)" for name in feature.by)

    def sentence(self, name: str, feature: Feature, value: float) -> str:
        is_new = feature.stat == "frequency" and not value
        return "{key} {text} is new" if is_new else super().sentence(name, feature, value)


class _Lookups(Online):
    def __init__(self, places: Mapping[Feature, int], learnt: Learnt) -> None:
        self.places = np.array(list(places.values()))
        self.keys = list(dict.fromkeys(feature.by for feature in places))
        self.lookups = [(self.keys.index(feature.by), feature.of, _lookup(learnt[feature])) for feature in places]

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        texts = [key_text([cells[name] for name in key]) for key in self.keys]
        row[self.places] = [find(texts[key], time) * (cells[of] if of else 1) for key, of, find in self.lookups]


def _lookup(encoding: Encoding) -> Callable[[str | None, int], float]:
    """Return a lookup that encodes all values at once, for the blocks of time that events are in."""
    ends = encoding.ends.tolist()
    find = finder(encoding.tally.values)
    everyone = Text(np.arange(-1, len(encoding.tally.values) + 1, dtype=np.int32), encoding.tally.values)

    @lru_cache(maxsize=2)
    def in_block(block: int) -> np.ndarray:
        return encoding.of_values(everyone, np.full(len(everyone), block))

    def look_up(text: str | None, time: int) -> float:
        code = -1 if text is None else find(text)
        block = bisect_left(ends, time) if ends and time != NO_TIME else encoding.tally.blocks
        return in_block(block).item(-1 if code is None else code + 1)

    return look_up
