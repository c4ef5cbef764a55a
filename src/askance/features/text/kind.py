"""The kind of feature that reads a row's own text, such as a memo, a review, a URL or an email address."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text
from askance.basics.kernels import in_parallel
from askance.basics.matching import grouped
from askance.events.index import HistoryIndex
from askance.expressions.syntax import quote
from askance.expressions.table import Table
from askance.expressions.text_parts import normalised
from askance.features.kind import Cells, Columns, FeatureKind, Folds, Learnt, Online, Proposal, Records, Scope
from askance.features.survey import Survey
from askance.features.text import grams
from askance.features.text.model import TextModel, fit_text
from askance.features.views import views_in
from askance.features.wording import COUNT, SHARE
from askance.schema.cells import cell_of, key_text
from askance.schema.traces import Trace
from askance.spec import Feature, Schema
from askance.tasks.data import TrainingData

_SCORE = "text_score"
_MOST_COLUMNS, _FEWEST_VALUES = 4, 100
_AT_ONCE = 20_000  # Texts.
# Two words, an address or a path, a name, or another script. Random tokens and numbers have nothing to read.
_READABLE = re.compile(r"[^\W\d_]{2}.*[ @/.].*[^\W\d_]{2}|@.*[^\W\d_]|^[^\W\d]{5,}\d*$|(?![ -~])[^\W\d].", re.DOTALL)


class TextKind(FeatureKind):
    forms: ClassVar = {(None, stat): ("of",) for stat in (_SCORE, *grams.SHAPES)}
    whole_numbers = ("text_length", "text_words")
    sentences: ClassVar = {
        _SCORE: ("{of} has {text}", "{of} is missing"),
        "text_length": ("{of} is {value} characters long", "{of} is missing"),
        "text_words": ("{of} has {value} words", "{of} is missing"),
        "text_digits": ("{share} of {of} is digits", "{of} is missing"),
        "text_entropy": ("{of} has {value} bits of variety per character", "{of} is missing"),
    }

    meanings: ClassVar = {
        _SCORE: ("risk that the words and letters of {of} suggest", "log-odds"),
        "text_length": ("characters in {of}", COUNT),
        "text_words": ("words in {of}", COUNT),
        "text_digits": ("digits among the characters of {of}", SHARE),
        "text_entropy": ("variety of the characters of {of}", "bits"),
    }

    def reads_labels(self, feature: Feature) -> bool:
        return feature.stat == _SCORE

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        if ranked is not None:
            return []
        names = text_columns(survey)
        own = [Feature(stat, of=name) for name in names for _, stat in self.forms]
        return [Proposal("with text", [*own, *(f for name in names for f in _repeats(survey, name))], 1)]

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        return [feature for name in text_columns(survey) for feature in _repeats(survey, name) if feature.window]

    def fit(self, features: list[Feature], data: TrainingData, rows: np.ndarray, folds: Folds) -> Learnt:
        return {f: fit_text(str(f.of), data, rows, folds) for f in features if f.stat == _SCORE}

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        columns: Columns = {}
        for name, own in grouped(features, lambda feature: str(feature.of)).items():
            text = scope.events.table.text((name,))[scope.rows]
            model = learnt.get(Feature(_SCORE, of=name)) if any(map(self.reads_labels, own)) else None
            found = _measured(text, model, views_in(scope, model.ends) if model else np.zeros(len(text), np.int64))
            columns |= {feature: found[:, (*grams.SHAPES, _SCORE).index(feature.stat)] for feature in own}
        return columns

    def online(self, places: Mapping[Feature, int], learnt: Learnt, past: HistoryIndex, log: Records) -> list[Online]:
        columns = grouped(places, lambda feature: str(feature.of)).items()
        return [_OwnText(n, {f: places[f] for f in own}, learnt.get(Feature(_SCORE, of=n))) for n, own in columns]

    def save(self, state: TextModel) -> tuple[pl.DataFrame, dict[str, Any]]:
        return state.to_frame(), {"ends": state.ends.tolist()}

    def load(self, feature: Feature, table: pl.DataFrame, values: Mapping[str, Any]) -> TextModel:
        return TextModel.from_frame(str(feature.of), np.array(values["ends"], np.int64), table)

    def forget(self, state: TextModel, trace: Trace, alias: str) -> TextModel:
        return state.without(trace.text)  # A memo may name what another column holds.

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        return feature.of, feature.stat == _SCORE

    def subject(self, feature: Feature, schema: Schema) -> Hashable:
        """What a text says is another matter than its shape."""
        return self.topic(feature, schema)

    def quote(self, feature: Feature, learnt: Learnt, table: Table, row: int) -> str:
        text = cell_of(table.text((str(feature.of),)), row)
        return learnt[feature].telling_words(text) if text and feature in learnt else ""


def text_columns(survey: Survey) -> list[str]:
    """List the columns that hold words, longest first. One with few values is only a category."""
    lengths = {}
    for name in survey.of_kind("text"):
        shape = survey.columns[name]
        if shape.distinct >= min(_FEWEST_VALUES, max(shape.filled / 3, 20)):
            values = survey.some_values(name)
            if sum(bool(_READABLE.search(value[:200])) for value in values) > len(values) / 2:
                lengths[name] = sum(map(len, values)) / len(values)
    return sorted(lengths, key=lambda name: -lengths[name])[:_MOST_COLUMNS]


def _repeats(survey: Survey, name: str) -> list[Feature]:
    """Count how often the same text came before, but for its digits, marks and spacing, where that happens at all."""
    values = survey.table.text((name,))[survey.rows[-5000:]].to_series().drop_nulls().to_list()
    distinct = len({normalised(value) for value in values})
    if distinct > 0.99 * len(values) or (name in survey.schema.key_parts() and distinct > 0.99 * len(set(values))):
        return []
    key = survey.alias(f"normalised({quote(name)})", f"same_{name}")
    return [Feature("count", (key,), window="all") if survey.schema.row_time else Feature("frequency", (key,))]


def _measured(text: Text, model: TextModel | None, views: np.ndarray) -> np.ndarray:
    """Return each row's shapes and score. Each text is read once for each view that it is in."""
    filled = np.flatnonzero(text.codes >= 0)
    pairs, places = np.unique(text.codes[filled].astype(np.int64) << 8 | views[filled] + 1, return_inverse=True)
    values = text.value_series()

    def measure(start: int) -> np.ndarray:
        some = pairs[start : start + _AT_ONCE]
        points = grams.characters(values.gather(some >> 8).to_list())
        scores = grams.scores(*points, model.places, model.table, (some & 255) - 1) if model else np.zeros(len(some))
        return np.column_stack([grams.shapes(*points), scores])

    found = np.full((len(text), len(grams.SHAPES) + 1), np.nan)
    if len(pairs):
        found[filled] = np.concatenate(in_parallel(measure, range(0, len(pairs), _AT_ONCE), len(pairs)))[places]
    return found


class _OwnText(Online):
    def __init__(self, name: str, places: Mapping[Feature, int], model: TextModel | None) -> None:
        self.name, self.model = name, model
        self.places = np.array(list(places.values()))
        self.wanted = np.array([(*grams.SHAPES, _SCORE).index(feature.stat) for feature in places])
        self.found = np.empty(len(grams.SHAPES) + 1)

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        if (text := key_text([cells[self.name]])) is None:
            row[self.places] = np.nan
            return
        grams.shape(points := grams.code_points(text[: grams.LONGEST]), self.found)
        if model := self.model:
            is_new = not len(model.ends) or time == NO_TIME or time > model.ends.item(-1)
            view = -1 if is_new else int(model.ends.searchsorted(time))
            self.found[-1] = grams.score(points, model.places, model.table, view)
        row[self.places] = self.found[self.wanted]
