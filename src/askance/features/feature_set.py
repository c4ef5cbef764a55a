"""A model's features with what they have learnt. Training, batch, live and cluster all assemble features here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from askance.basics.matching import grouped
from askance.events.index import HistoryIndex
from askance.features.kind import Columns, Digest, FeatureKind, Folds, Learnt, Online, Records, Scope
from askance.features.online import Recomputed, RelatedEvents
from askance.features.registry import feature_kind, kinds_for
from askance.features.wording import Usual, Wording
from askance.schema.traces import Trace
from askance.spec import Feature, named
from askance.tasks.data import Selection, TrainingData
from askance.tasks.task import Task

_USUAL_ROWS = 20_000


@dataclass(frozen=True)
class FeatureSet:
    task: Task
    named: Mapping[str, Feature]  # In the order of the learner's columns. One feature may have two names.
    learnt: Learnt = field(default_factory=dict)
    usual: Mapping[str, Usual] = field(default_factory=dict)  # Models before format 4 have none.

    @cached_property
    def kinds(self) -> dict[Feature, FeatureKind]:
        """Map each distinct feature to its kind."""
        return {feature: feature_kind(feature) for feature in self.named.values()}

    @cached_property
    def places(self) -> dict[Feature, int]:
        """Map each distinct feature to its place in a live event's row."""
        return {feature: place for place, feature in enumerate(self.kinds)}

    def plus(self, named: Mapping[str, Feature]) -> "FeatureSet":
        return replace(self, named={**self.named, **named})

    def where(self, is_wanted: Callable[[Feature], object]) -> "FeatureSet":
        kept = {name: feature for name, feature in self.named.items() if is_wanted(feature)}
        return FeatureSet(self.task, kept, {f: self.learnt[f] for f in kept.values() if f in self.learnt})

    def with_standard(self) -> "FeatureSet":
        """Add the features that `askance features` always gives, whichever of them the model chose."""
        others = [feature for feature in standard_features(self.task) if feature not in self.kinds]
        return self.plus(named(others, {}, [*self.named, self.task.schema.row_id or ""]))

    def keys_of(self, feature: Feature) -> tuple[str, ...]:
        return self.kinds[feature].partition_keys(feature, self.task.schema)

    def reads_labels(self, feature: Feature) -> bool:
        return self.kinds[feature].reads_labels(feature)

    @cached_property
    def keyed(self) -> "FeatureSet":
        """Return the features that read other rows."""
        return self.where(self.keys_of)

    @cached_property
    def rowwise(self) -> "FeatureSet":
        """Return the features that read only their own row."""
        return self.where(lambda feature: not self.keys_of(feature))

    def by_partition_key(self) -> dict[str, "FeatureSet"]:
        """Group the keyed features by the first column that brings their events together."""
        groups = grouped(self.keyed.kinds, lambda feature: self.keys_of(feature)[0])
        return {key: self.where(set(own).__contains__) for key, own in groups.items()}

    @cached_property
    def partition_keys(self) -> list[str]:
        return list(dict.fromkeys(key for feature in self.kinds for key in self.keys_of(feature)))

    @cached_property
    def inputs(self) -> list[str]:
        """List the columns and expressions that the features read."""
        read = (name for feature, kind in self.kinds.items() for name in kind.inputs(feature, self.task.schema))
        return list(dict.fromkeys([*self.partition_keys, *read]))

    @cached_property
    def topics(self) -> dict[tuple, list[int]]:
        """Group the learner's columns by their subject, and by the story that they tell of it in reasons."""
        schema = self.task.schema
        told = [(self.kinds[f].subject(f, schema), self.kinds[f].topic(f, schema)) for f in self.named.values()]
        return grouped((place for place, (subject, _) in enumerate(told) if subject), told.__getitem__)

    @cached_property
    def wordings(self) -> dict[str, Wording]:
        schema = self.task.schema
        return {
            name: Wording(
                name, feature, self.kinds[feature].meaning(name, feature, schema), schema, self.usual.get(name)
            )
            for name, feature in self.named.items()
        }

    def with_usual(self, matrix: np.ndarray, good: np.ndarray) -> "FeatureSet":
        """Note the usual values, which are those of the `good` rows of the learner's matrix."""
        sample = matrix[good[:: len(good) // _USUAL_ROWS + 1]]
        columns = zip(self.named.items(), sample.T, strict=True)
        return replace(self, usual={name: Usual.of(values, feature.is_code) for (name, feature), values in columns})

    def logged_columns(self) -> list[str]:
        """List the stored columns that a model's history must keep, beside the id and the time."""
        schema = self.task.schema
        columns = schema.stored(self.with_standard().keyed.inputs)
        return [name for name in columns if name not in (schema.time, *schema.attributes)]

    def fit(self, data: TrainingData, rows: np.ndarray, folds: Folds) -> "FeatureSet":
        parts = [kind.fit(features, data, rows, folds) for kind, features in self._by_kind.items()]
        return replace(self, learnt={feature: state for part in parts for feature, state in part.items()})

    def of_selection(self, selection: Selection, dtype: type, keyed: Columns | None = None) -> Columns:
        """Compute every feature for some rows to score. A cluster gives the keyed ones, which its workers have run."""
        own = Scope(self.task.schema, selection.own, np.arange(len(selection.own.times)), dtype)
        if keyed is None:
            log = selection.log.about(selection.places, self.partition_keys)
            keyed = self.keyed.run(replace(own, events=log, rows=selection.places))
        return keyed | self.rowwise.run(own)

    def run(self, scope: Scope) -> Columns:
        """Have each kind compute its features on one scope, which must hold all that they read."""
        columns: Columns = {}
        for kind, features in self._by_kind.items():
            columns |= kind.compute(features, self.learnt, scope)
        return {f: values if values.dtype == scope.dtype else scope.narrowed(values) for f, values in columns.items()}

    def online(self, places: Mapping[Feature, int], past: HistoryIndex, log: Records) -> list[Online]:
        """Return what computes the features for live events, each at its place in a row."""
        found, rest = self.quick_online(places, past, log)
        for keys, features in grouped(rest.kinds, self.keys_of).items():
            part = self.where(set(features).__contains__)
            found.append(Recomputed(part.run, part.inputs, places, RelatedEvents(keys, past, log)))
        return found

    def quick_online(
        self, places: Mapping[Feature, int], past: HistoryIndex, log: Records
    ) -> tuple[list[Online], "FeatureSet"]:
        """Return the kinds' own ways of scoring live, and the features of the kinds that have none."""
        found = {
            kind: kind.online({feature: places[feature] for feature in features}, self.learnt, past, log)
            for kind, features in self._by_kind.items()
        }
        return [each for own in found.values() for each in own], self.where(lambda f: not found[self.kinds[f]])

    def digests(self) -> list[Digest]:
        """Return an empty digest for each kind, or none at all if some kind cannot make one."""
        made = [kind.digest(features, self.task.schema) for kind, features in self._by_kind.items()]
        return list(filter(None, made)) if all(made) else []

    def series(self, columns: Mapping[Feature, np.ndarray]) -> dict[str, pl.Series]:
        """Return computed features by name, as users get them."""
        return {name: feature_series(self.kinds[f], f, columns[f]) for name, f in self.named.items()}

    def saved(self) -> list[tuple[pl.DataFrame, dict[str, Any]]]:
        """Return a table and some JSON values, which name the feature, for each one that has learnt anything."""
        states = {name: self.kinds[f].save(self.learnt[f]) for name, f in self.named.items() if f in self.learnt}
        return [(table, {"feature": name, **values}) for name, (table, values) in states.items()]

    def restored(self, saved: Iterable[tuple[pl.DataFrame, Mapping[str, Any]]]) -> "FeatureSet":
        parts = [(self.named[values["feature"]], table, values) for table, values in saved]
        return replace(self, learnt={f: self.kinds[f].load(f, table, values) for f, table, values in parts})

    def forgetting(self, trace: Trace, alias: str) -> "FeatureSet":
        learnt = {f: self.kinds[f].forget(state, trace, alias) for f, state in self.learnt.items()}
        return replace(self, learnt=learnt)

    @cached_property
    def _by_kind(self) -> dict[FeatureKind, list[Feature]]:
        return grouped(self.kinds, self.kinds.__getitem__)


def standard_features(task: Task) -> list[Feature]:
    return [feature for kind in kinds_for(task) for feature in kind.standard(task.schema)]


def feature_series(kind: FeatureKind, feature: Feature, values: np.ndarray) -> pl.Series:
    series = pl.Series(values, nan_to_null=feature.stat != "sum")  # A sum is never missing, and looking takes time.
    return series.cast(pl.Int32) if feature.stat in kind.whole_numbers else series


def stacked(columns: Iterable[np.ndarray], rows: int, width: int) -> np.ndarray:
    matrix = np.empty((rows, width), np.float32, order="F")
    for number, column in enumerate(columns):
        matrix[:, number] = column
    return matrix
