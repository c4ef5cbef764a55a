"""The training rows, sampled once, with each feature computed once for all the fits that want it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from askance.features.frozen import FOLDS, Frozen, freeze
from askance.features.history.engine import Events
from askance.features.matrix import history_columns, row_columns, stacked
from askance.features.profiles.profiler import Profiler, reads_labels
from askance.learners.protocol import Examples, Trial
from askance.measures.draws import row_draws
from askance.measures.sampling import Sample, sample_rows
from askance.measures.splits import Fold, Split, stratified_folds
from askance.spec.feature import Feature
from askance.tables.training_data import TrainingData

_MOST_FRAUDS = 200_000
_FEWEST_GOOD, _MOST_GOOD = 50_000, 600_000
_REPORTED_GOOD = 100_000


@dataclass
class Stage:
    """One fold, sampled. Frozen tables come from the fold's `known` rows alone."""

    known: np.ndarray
    fit: Sample
    check: Sample
    columns: dict[Feature, list[np.ndarray]] = field(default_factory=dict)
    tables: dict[Feature, Frozen] = field(default_factory=dict)


class Workbench:
    def __init__(self, data: TrainingData, split: Split, groups: np.ndarray) -> None:
        self.data, self.groups, self.open_rows = data, groups, split.open_rows
        self.profiler = Profiler(data.activity, data.spec) if data.activity else None
        self.events = Events(data.table, data.times, data.labels, data.spec.delay or 0)
        draws = row_draws(data.times, data.spec.seed)
        frauds = min(int((data.outcomes > 0).sum()), _MOST_FRAUDS)
        good = min(max(4 * frauds, _FEWEST_GOOD), _MOST_GOOD)

        def stage(fold: Fold, frauds: int, good: int, checked: int) -> Stage:
            fit = sample_rows(fold.fit, data.outcomes, draws, frauds, good)
            return Stage(fold.fit, fit, sample_rows(fold.check, data.outcomes, draws, frauds, checked))

        share = 1 / max(len(split.inner), 1) ** 0.5  # More folds, smaller samples.
        self.scouting = [stage(f, 6000, int(16_000 * share), int(20_000 * share)) for f in split.inner]
        self.tuning = [stage(f, frauds, int(0.6 * good * share), int(0.5 * good * share)) for f in split.inner]
        share = 1 / len(split.outer) ** 0.5
        self.reporting = [stage(f, frauds, int(0.8 * good * share), int(_REPORTED_GOOD * share)) for f in split.outer]
        self.shipping = stage(Fold(np.arange(len(draws)), np.empty(0, np.int64)), frauds, good, 0)
        is_wanted = np.zeros(len(draws), bool)
        for each in (*self.scouting, *self.tuning, *self.reporting, self.shipping):
            is_wanted[each.fit.rows] = is_wanted[each.check.rows] = True
        self._rows = np.flatnonzero(is_wanted)
        self._history: dict[Feature, np.ndarray] = {}

    def trial(self, stage: Stage, features: Sequence[Feature]) -> Trial:
        self.compute(stage, features)
        data = self.data
        categories = [number for number, feature in enumerate(features) if feature.is_code]

        def examples(side: int, sample: Sample) -> Examples:
            matrix = stacked([stage.columns[feature][side] for feature in features], len(sample.rows))
            if data.losses is None or data.exposure is None:
                return Examples(matrix, data.outcomes[sample.rows].astype(np.float64), sample.weights, categories)
            exposure = data.exposure[sample.rows]
            return Examples(
                matrix, data.losses[sample.rows] / exposure, sample.weights * exposure, categories, exposure
            )

        return Trial(examples(0, stage.fit), examples(1, stage.check))

    def keep_only(self, features: Collection[Feature]) -> None:
        """Let go of what planning tried and did not choose."""
        self._history = {feature: self._history[feature] for feature in features if feature in self._history}
        self.scouting.clear()

    def compute(self, stage: Stage, features: Sequence[Feature]) -> None:
        if not (features := [feature for feature in features if feature not in stage.columns]):
            return
        data, known = self.data, stage.known
        fresh = [feature for feature in features if feature not in self._history and not reads_labels(feature)]
        self._history |= history_columns(self.events, fresh, self._rows)
        folds = np.full(len(data.times), -1)
        if not data.spec.row_time:
            folds[known] = stratified_folds(self.groups[known], data.outcomes[known], FOLDS, data.spec.seed + 1)
        stage.tables |= freeze(features, data, known, folds)
        linked = {}
        if self.profiler:
            self._history |= self.profiler.columns(fresh, self._rows)
            labels = np.where(folds >= 0, data.outcomes, np.float32(np.nan))
            linked = self.profiler.columns(filter(reads_labels, features), self._rows, labels, folds)
        for sample in (stage.fit, stage.check):
            own_folds = folds[sample.rows] if sample is stage.fit else None
            columns = row_columns(self.events, features, sample.rows, stage.tables, own_folds)
            places, pool = np.searchsorted(self._rows, sample.rows), self._history | linked
            for feature in features:
                stage.columns.setdefault(feature, []).append(
                    pool[feature][places] if feature in pool else columns[feature]
                )
