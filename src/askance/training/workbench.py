"""The training rows, sampled once, with each feature computed once for all the fits that want it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from askance.events.history import History, longest_quiet, stored_parts
from askance.events.log import Events
from askance.features.feature_set import FeatureSet, stacked
from askance.features.kind import Columns, Scope
from askance.features.registry import feature_kind
from askance.learners.protocol import Examples, Trial
from askance.metrics.sampling import Sample, row_draws, sample_rows
from askance.metrics.splits import FOLDS, Fold, stratified_folds
from askance.model.artifact import Artifact
from askance.spec import Feature, named
from askance.tasks.data import TrainingData
from askance.training.preparation import Prepared

_MOST_FRAUDS = 200_000
_FEWEST_GOOD, _MOST_GOOD = 50_000, 600_000
_TESTED_GOOD, _TESTED_UNKNOWN = 100_000, 30_000
_FOLDS_FOR_LINKS = 20  # So that a training row sees nearly as many of its partners' labels as a new row will.
_LARGE = 3_000_000  # Events.


@dataclass
class WholeLog:
    """This holds all the events behind the training rows. A cluster's subclass reaches those outside its sample."""

    data: TrainingData
    most_frauds: ClassVar[float] = _MOST_FRAUDS

    def compute(self, features: FeatureSet, scope: Scope) -> Columns:
        """Compute keyed features for the scope's training rows."""
        return features.run(scope)

    def store_in(self, model: Artifact) -> None:
        """Make the events the model's history."""
        data, events = self.data, self.data.events
        parts = stored_parts(events, model.feature_set.logged_columns(), np.arange(len(events.times)))
        roster = data.activity.roster if data.activity else None
        model.history = History.initial(parts, events.labels, longest_quiet(data.times), roster)


@dataclass
class Stage:
    """A stage is one fold, sampled. Fitted encodings learn from the fold's `known` rows alone."""

    known: np.ndarray
    fit: Sample
    check: Sample
    columns: dict[Feature, list[np.ndarray]] = field(default_factory=dict)
    learnt: dict[Feature, Any] = field(default_factory=dict)


class Workbench:
    def __init__(self, prepared: Prepared, log: WholeLog) -> None:
        data, split = prepared.data, prepared.split
        self.prepared = prepared
        self.log = log
        draws = row_draws(data.times, prepared.spec.seed)
        frauds = int(min((data.outcomes > 0).sum(), log.most_frauds))
        good = min(max(4 * frauds, _FEWEST_GOOD), _MOST_GOOD)
        counts = data.counts if data.weights is None else data.weights * data.counts_of(np.arange(len(draws)))
        counts = counts if data.importance is None else data.importance * (1 if counts is None else counts)

        def stage(fold: Fold, frauds: int, good: float, checked: float) -> Stage:
            sample = partial(sample_rows, outcomes=data.outcomes, draws=draws, frauds=frauds, counts=counts)
            return Stage(fold.fit, sample(fold.fit, good=int(good)), sample(fold.check, good=int(checked)))

        some = min(frauds, _MOST_FRAUDS)
        part = 1 / max(len(split.validation), 1) ** 0.5  # More folds get smaller samples.
        self.planning = [stage(fold, 6000, 16_000 * part, 20_000 * part) for fold in split.validation]
        self.tuning = [stage(fold, some, 0.6 * good * part, 0.5 * good * part) for fold in split.validation]
        for rough, fine in zip(self.planning, self.tuning, strict=True):  # Both learn from the same rows.
            fine.learnt = rough.learnt
        part = 1 / len(split.test) ** 0.5
        self.testing = [stage(fold, some, 0.8 * good * part, _TESTED_GOOD * part) for fold in split.test]
        self.final = stage(Fold(np.arange(len(draws)), np.empty(0, np.int64)), frauds, good, 0)
        # The test folds' rows of unknown outcome count in the backtest. They are scored like the others.
        self.unknown = [
            Stage(each.known, Sample(each.fit.rows[:0], np.empty(0)), self._unknown_in(each, draws), {}, each.learnt)
            for each in self.testing[:FOLDS]
        ]
        self._every_row = self._rows_of([*self.planning, *self.tuning, *self.testing, *self.unknown, self.final])
        # On a large log, the many candidates are worked out for the planner's rows alone.
        is_large = data.schema.row_time and (data.counts is not None or len(draws) > _LARGE)
        self._rows = self._rows_of(self.planning) if is_large else self._every_row
        self._pool: Columns = {}  # The features that are the same in every stage.

    def trial(self, stage: Stage, features: Sequence[Feature]) -> Trial:
        self.compute(stage, features)
        data = self.prepared.data
        categories = [number for number, feature in enumerate(features) if feature.is_code]
        tails = [feature_kind(feature).tail(feature) for feature in features]

        def examples(side: int, sample: Sample) -> Examples:
            matrix = stacked(self.columns(stage, side, features), len(sample.rows), len(features))
            if data.losses is None or data.exposure is None:
                return Examples(
                    matrix, data.outcomes[sample.rows].astype(np.float64), sample.weights, categories, tails=tails
                )
            exposure = data.exposure[sample.rows]
            rates = data.losses[sample.rows] / exposure
            return Examples(matrix, rates, sample.weights * exposure, categories, exposure, tails=tails)

        return Trial(examples(0, stage.fit), examples(1, stage.check))

    def columns(self, stage: Stage, side: int, features: Sequence[Feature]) -> Iterator[np.ndarray]:
        """Yield the computed features of the rows to fit (side 0) or to check (side 1)."""
        places = np.searchsorted(self._rows, (stage.fit, stage.check)[side].rows)
        return (stage.columns[f][side] if f in stage.columns else self._pool[f][places] for f in features)

    def keep_only(self, features: Collection[Feature]) -> None:
        """Free the features that planning tried and did not choose."""
        self._pool = {feature: self._pool[feature] for feature in features if feature in self._pool}
        self.planning.clear()
        for stage in self.tuning:
            stage.learnt = {feature: state for feature, state in stage.learnt.items() if feature in features}

    def compute(self, stage: Stage, wanted: Sequence[Feature]) -> None:
        data = self.prepared.data
        if self._rows is not self._every_row and not any(stage is each for each in self.planning):
            self._rows = self._every_row
            self._pool = {}
        if not (missing := [f for f in wanted if f not in stage.columns and f not in self._pool]):
            return
        scope = self._scope(stage, FOLDS)
        features = FeatureSet(self.prepared.task, named(missing, {}))
        stage.learnt |= features.where(lambda f: f not in stage.learnt).fit(data, stage.known, scope.folds).learnt
        features = replace(features, learnt={f: stage.learnt[f] for f in missing if f in stage.learnt})
        # Without a time, labels are hidden by fold, so whatever reads them differs from stage to stage.
        by_stage = {*features.learnt, *(f for f in missing if features.reads_labels(f) and scope.folds is not None)}
        keyed = self.log.compute(features.keyed, self._scope(stage, _FOLDS_FOR_LINKS)) if features.keyed.named else {}
        self._pool |= {feature: keyed.pop(feature) for feature in list(keyed) if feature not in by_stage}
        features = features.where(lambda feature: feature not in self._pool)
        own = Events(data.table, data.times)
        for sample, folds in ((stage.fit, scope.folds), (stage.check, None)):
            places = np.searchsorted(self._rows, sample.rows)
            from_log = {feature: values[places] for feature, values in keyed.items()}
            columns = from_log | features.rowwise.run(Scope(data.schema, own, sample.rows, folds=folds))
            for feature, column in columns.items():
                stage.columns.setdefault(feature, []).append(column)

    def _unknown_in(self, stage: Stage, draws: np.ndarray) -> Sample:
        data = self.prepared.data
        is_unknown = np.isnan(data.outcomes)
        is_unknown[stage.known] = False
        if self.prepared.split.is_forward and (moments := self.prepared.task.unit.moments(data)) is not None:
            tested = moments[self.prepared.split.test[0].check]
            is_unknown &= (tested.min() <= moments) & (moments <= tested.max())
        return sample_rows(np.flatnonzero(is_unknown), np.zeros(len(draws)), draws, 0, _TESTED_UNKNOWN, data.counts)

    def _scope(self, stage: Stage, count: int) -> Scope:
        data = self.prepared.data
        if data.schema.row_time:
            return Scope(data.schema, data.events, self._rows)
        known = stage.known
        folds = np.full(len(data.times), -1)
        seed = self.prepared.spec.seed + 1
        folds[known] = stratified_folds(self.prepared.groups[known], data.outcomes[known], count, seed)
        outcomes = np.where(folds >= 0, data.outcomes, np.float32(np.nan))
        return Scope(data.schema, data.events, self._rows, np.float32, folds, outcomes)

    def _rows_of(self, stages: list[Stage]) -> np.ndarray:
        is_wanted = np.zeros(len(self.prepared.data.times), bool)
        for each in stages:
            is_wanted[each.fit.rows] = is_wanted[each.check.rows] = True
        return np.flatnonzero(is_wanted)
