"""One fitted encoding, and fitting it.

A row sees whole blocks of time that ended before it, so training rows and new rows go through the same lookup and none
sees itself. Without a time the blocks are folds, and a training row sees the folds other than its own.
"""

from dataclasses import dataclass

import numpy as np

from askance.basics.columns import NO_TIME, Text
from askance.basics.kernels import in_parallel
from askance.events.labels.log import known_after
from askance.expressions.table import Table
from askance.features.encodings.tally import Tally
from askance.features.kind import Folds, Learnt
from askance.metrics.splits import FOLDS
from askance.spec import Feature
from askance.tasks.data import TrainingData

_BLOCKS = 16
_CODES = {"category": (63, 10), "vocabulary": (20_000, 5)}  # The most codes, and the fewest rows that earn one.


@dataclass(frozen=True)
class Encoding:
    feature: Feature
    tally: Tally
    ends: np.ndarray  # The last instant of each block; empty where there is no time.

    def column(self, table: Table, times: np.ndarray, rows: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
        """Encode some rows. `folds` are those of training rows in a table without time."""
        block = np.full(len(rows), self.tally.blocks)
        if len(self.ends):
            block = np.where(times[rows] == NO_TIME, block, np.searchsorted(self.ends, times[rows]))
        values = self.of_values(table.text(self.feature.by)[rows], block, None if len(self.ends) else folds)
        return values * table.numbers(self.feature.of, rows) if self.feature.of else values

    def of_values(self, key: Text, block: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
        """Encode some values. For `norm_ratio`, return what a row's own number is multiplied by."""
        tally = self.tally
        own = tally.before(key, block)
        if self.feature.is_code:
            return np.where(key.codes < 0, np.nan, own[:, 1])
        overall = tally.overall.take(block, axis=0)
        if folds is not None:
            own = own - tally.before(key, folds + 1) + tally.before(key, folds)
            overall = overall - tally.overall[folds + 1] + tally.overall[folds]
        (count, total), (all_count, all_total) = own.T, overall.T
        with np.errstate(all="ignore"):
            if self.feature.stat == "frequency":
                return count / all_count
            if self.feature.stat == "norm_ratio":
                return np.where(total != 0, count / total, np.nan)
            # Frauds over those expected, as if the value had already shown a few rows at the overall rate.
            rate = all_total / all_count
            prior = np.maximum(0.5, 2 * rate)
            return np.where(rate > 0, (total + prior) / (count * rate + prior), np.nan)


def fit_encodings(features: list[Feature], data: TrainingData, rows: np.ndarray, folds: Folds) -> Learnt:
    """Fit each encoding on `rows` alone."""
    labelled = rows[~np.isnan(data.outcomes[rows])]
    if folds is None:
        ends = _block_ends(data.times[rows])
        row_blocks = np.searchsorted(ends, data.times[rows])
        label_ends, label_rows, label_times, label_counts, label_totals = label_arrivals(data, labelled)
        label_blocks = np.searchsorted(label_ends, label_times)
    else:
        ends = label_ends = np.empty(0, np.int64)
        row_blocks = folds[rows]
        label_rows, label_blocks = labelled, folds[labelled]
        label_counts, label_totals = np.ones(len(labelled)), data.outcomes[labelled]

    weights, label_weights = data.counts_of(rows), data.counts_of(label_rows)
    label_counts, label_totals = label_counts * label_weights, label_totals * label_weights

    def build(feature: Feature) -> Encoding:
        key = data.table.text(feature.by)
        if feature.is_code:
            counts = key[rows].counts()
            most, fewest = _CODES[feature.stat]
            common = np.argsort(-counts, kind="stable")[: min(most, int((counts >= fewest).sum()))]
            listed = Text(common.astype(np.int32), key.values)  # Rare and unseen values share code 0.
            tally = Tally.of(listed, 1, np.zeros_like(common), counts[common], np.arange(1, len(common) + 1))
            return Encoding(feature, tally, ends[:0])
        if feature.stat == "label_rate":
            tally = Tally.of(key[label_rows], len(label_ends) or FOLDS, label_blocks, label_counts, label_totals)
            return Encoding(feature, tally, label_ends)
        amounts = data.table.numbers(feature.of, rows) if feature.of else np.zeros(len(rows))
        counts, totals = ~np.isnan(amounts) * weights, np.nan_to_num(amounts) * weights
        return Encoding(feature, Tally.of(key[rows], len(ends) or FOLDS, row_blocks, counts, totals), ends)

    for feature in features:
        data.table.text(feature.by)  # Cached here, so that the threads share it.
    return dict(zip(features, in_parallel(build, features, len(rows)), strict=True))


def _block_ends(times: np.ndarray) -> np.ndarray:
    return np.unique(times[np.linspace(0, len(times) - 1, _BLOCKS + 1).astype(int)[1:]])


def label_arrivals(data: TrainingData, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row counts once it has matured, and as a fraud once it has also been reported."""
    delay = data.schema.delay or 0
    matures_at = known_after(data.times[rows], delay)
    changes = data.labels.changes()
    changes = changes[np.isin(changes.events, rows, kind="table")] if len(changes) else changes
    reported_at = np.maximum(changes.known_at, known_after(data.times[changes.events], delay))
    ends = _block_ends(matures_at)
    ends = np.union1d(ends, [reported_at.max(initial=ends[-1])])
    counts = np.concatenate([np.ones(len(rows)), np.zeros(len(changes))])
    totals = np.concatenate([np.zeros(len(rows)), np.where(changes.is_fraud, 1, -1)])
    return ends, np.concatenate([rows, changes.events]), np.concatenate([matures_at, reported_at]), counts, totals
