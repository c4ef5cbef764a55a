"""The training rows, sampled once, with each feature computed once for all the fits that want it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from askance.features.encodings import FOLDS, Encoding, fit_encodings
from askance.features.history.engine import Events, compute_history
from askance.features.matrix import is_history, row_columns, stacked
from askance.features.profiles.profiler import Profiler, reads_labels
from askance.learners.protocol import Examples, Trial
from askance.metrics.sampling import Sample, row_draws, sample_rows
from askance.metrics.splits import Fold, Split, stratified_folds
from askance.spec.feature import Feature
from askance.tasks.data import TrainingData

_MOST_FRAUDS = 200_000
_FEWEST_GOOD, _MOST_GOOD = 50_000, 600_000
_REPORTED_GOOD = 100_000
_LARGE = 3_000_000  # Events.
History = Callable[[list[Feature], np.ndarray], dict[Feature, np.ndarray]]


@dataclass
class Stage:
    """One fold, sampled. Encoding tables come from the fold's `known` rows alone."""

    known: np.ndarray
    fit: Sample
    check: Sample
    columns: dict[Feature, list[np.ndarray]] = field(default_factory=dict)
    tables: dict[Feature, Encoding] = field(default_factory=dict)


class Workbench:
    def __init__(
        self,
        data: TrainingData,
        split: Split,
        groups: np.ndarray,
        history: History | None = None,
        profiler: Profiler | None = None,
    ) -> None:
        """A cluster gives its own `history` and `profiler`, which see the whole log."""
        self.data, self.groups, self.open_rows = data, groups, split.open_rows
        self.profiler = profiler or (Profiler(data.activity, data.spec) if data.activity else None)
        self.events = Events(data.table, data.times, data.labels, data.spec.delay or 0)
        self._sweep = history or partial(compute_history, self.events, dtype=np.float32)
        draws, frauds = row_draws(data.times, data.spec.seed), int((data.outcomes > 0).sum())
        frauds = frauds if history else min(frauds, _MOST_FRAUDS)
        good = min(max(4 * frauds, _FEWEST_GOOD), _MOST_GOOD)

        def stage(fold: Fold, frauds: int, good: int, checked: int) -> Stage:
            fit = sample_rows(fold.fit, data.outcomes, draws, frauds, good, data.counts)
            return Stage(fold.fit, fit, sample_rows(fold.check, data.outcomes, draws, frauds, checked, data.counts))

        share, some = 1 / max(len(split.inner), 1) ** 0.5, min(frauds, _MOST_FRAUDS)  # More folds, smaller samples.
        self.scouting = [stage(f, 6000, int(16_000 * share), int(20_000 * share)) for f in split.inner]
        self.tuning = [stage(f, some, int(0.6 * good * share), int(0.5 * good * share)) for f in split.inner]
        share = 1 / len(split.outer) ** 0.5
        self.reporting = [stage(f, some, int(0.8 * good * share), int(_REPORTED_GOOD * share)) for f in split.outer]
        self.shipping = stage(Fold(np.arange(len(draws)), np.empty(0, np.int64)), frauds, good, 0)
        self._every_row = self._rows_of([*self.scouting, *self.tuning, *self.reporting, self.shipping])
        # On a large log, the many candidates are worked out for the scouts' rows alone.
        is_large = data.spec.row_time and (data.counts is not None or len(draws) > _LARGE)
        self._rows = self._rows_of(self.scouting) if is_large else self._every_row
        self._pool: dict[Feature, np.ndarray] = {}  # History and profiles, which are the same in every stage.

    def trial(self, stage: Stage, features: Sequence[Feature]) -> Trial:
        self.compute(stage, features)
        data, categories = self.data, [number for number, feature in enumerate(features) if feature.is_code]

        def examples(side: int, sample: Sample) -> Examples:
            matrix = stacked(self.columns(stage, side, features), len(sample.rows), len(features))
            if data.losses is None or data.exposure is None:
                return Examples(matrix, data.outcomes[sample.rows].astype(np.float64), sample.weights, categories)
            exposure = data.exposure[sample.rows]
            return Examples(
                matrix, data.losses[sample.rows] / exposure, sample.weights * exposure, categories, exposure
            )

        return Trial(examples(0, stage.fit), examples(1, stage.check))

    def columns(self, stage: Stage, side: int, features: Sequence[Feature]) -> Iterator[np.ndarray]:
        """Computed features, for the rows to fit (side 0) or to check (1)."""
        places = np.searchsorted(self._rows, (stage.fit, stage.check)[side].rows)
        return (stage.columns[f][side] if f in stage.columns else self._pool[f][places] for f in features)

    def keep_only(self, features: Collection[Feature]) -> None:
        """Let go of what planning tried and did not choose."""
        self._pool = {feature: self._pool[feature] for feature in features if feature in self._pool}
        self.scouting.clear()

    def compute(self, stage: Stage, features: Sequence[Feature]) -> None:
        data, known = self.data, stage.known
        if self._rows is not self._every_row and not any(stage is each for each in self.scouting):
            self._rows, self._pool = self._every_row, {}
        if not (features := [f for f in features if f not in stage.columns and f not in self._pool]):
            return
        self._pool |= self._sweep(list(filter(is_history, features)), self._rows)
        folds = np.full(len(data.times), -1)
        if not data.spec.row_time:
            folds[known] = stratified_folds(self.groups[known], data.outcomes[known], FOLDS, data.spec.seed + 1)
        stage.tables |= fit_encodings(features, data, known, folds)
        linked = {}
        if self.profiler:
            self._pool |= self.profiler.columns((f for f in features if not reads_labels(f)), self._rows)
            labels = np.where(folds >= 0, data.outcomes, np.float32(np.nan))
            linked = self.profiler.columns(filter(reads_labels, features), self._rows, labels, folds)
        for sample in (stage.fit, stage.check):
            own_folds, places = (
                folds[sample.rows] if sample is stage.fit else None,
                np.searchsorted(self._rows, sample.rows),
            )
            columns = row_columns(self.events, features, sample.rows, stage.tables, own_folds)
            for feature, column in (columns | {feature: values[places] for feature, values in linked.items()}).items():
                stage.columns.setdefault(feature, []).append(column)

    def _rows_of(self, stages: list[Stage]) -> np.ndarray:
        is_wanted = np.zeros(len(self.data.times), bool)
        for each in stages:
            is_wanted[each.fit.rows] = is_wanted[each.check.rows] = True
        return np.flatnonzero(is_wanted)
