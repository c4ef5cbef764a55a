"""Strong features that no longer tell frauds apart in the latest rows."""

from collections.abc import Iterator

import numpy as np

from askance.basics.errors import Finding
from askance.checks.subjects import TrainedModel
from askance.learners.protocol import Examples
from askance.metrics.binary import Curve


def decaying(model: TrainedModel) -> Iterator[Finding]:
    """Each feature is judged alone, by fraud rates per bin that are learnt from half of the training rows."""
    fit, check = model.trial.fit, model.trial.check
    frauds = int((check.outcomes > 0).sum())
    learnt, control = slice(0, None, 2), slice(1, None, 2)
    if not model.split.is_forward or frauds < 20 or not (fit.outcomes[control] > 0).any():
        return
    for name, (column, _) in model.strongest.items():
        values = fit.matrix[learnt, column]
        edges = np.unique(values) if column in fit.categories else np.unique(np.sort(values)[:: len(values) // 16 + 1])
        bins = np.searchsorted(edges, values)
        size = len(edges) + 1
        rates = np.bincount(bins, (fit.outcomes[learnt] > 0), size) / (np.bincount(bins, fit.counts[learnt], size) + 10)
        before, after = _auc(fit, control, column, edges, rates), _auc(check, slice(None), column, edges, rates)
        if before > 0.65 and after - 0.5 < (before - 0.5) / 3 and before - after > 1.2 / np.sqrt(frauds):
            cause = f"'{name}' alone had a ROC AUC of {before:.2f}, but only {after:.2f} in the test set."
            remedy = "Its meaning or the fraud has changed: check its source, and --drop it or train on recent data."
            yield Finding("decaying-feature", f"{cause} {remedy}")


def _auc(examples: Examples, rows: slice, column: int, edges: np.ndarray, rates: np.ndarray) -> float:
    scores = rates[np.searchsorted(edges, examples.matrix[rows, column])]
    return Curve.of(1.0 * (examples.outcomes[rows] > 0), scores, examples.counts[rows]).roc_auc()
