"""One metric by name, for choosing among models."""

from collections.abc import Callable

import numpy as np

from askance.basics.errors import AskanceError, suggestion
from askance.metrics.binary import FLAG_METRICS, METRICS, Curve, binary_metrics, flag_metrics
from askance.metrics.losses import LOSS_METRICS, loss_metrics

ORDER_METRICS = ("roc_auc", "average_precision", "recall_at_1pct_fpr", "gini")  # They need only a ranking.
LOWER_IS_BETTER = ("log_loss", "brier", "deviance", "false_alarms")
TITLES = METRICS | LOSS_METRICS | FLAG_METRICS


def metric_named(metric: str, is_loss: bool) -> Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], float]:
    """Return a function of outcomes, scores, ranking and weights. Flags maximise F1, or accuracy for that metric."""
    choices, weighted = (["gini", "deviance"], loss_metrics) if is_loss else ([*METRICS, *FLAG_METRICS], binary_metrics)
    if metric not in choices:
        raise AskanceError(f"'{metric}' is not a metric of this label. {suggestion(metric, choices)}")

    def judge(outcomes: np.ndarray, scores: np.ndarray, ranking: np.ndarray, weights: np.ndarray) -> float:
        if metric in FLAG_METRICS:
            curve = Curve.of(outcomes, ranking, weights)
            flags = ranking >= curve.threshold(curve.best("accuracy" if metric == "accuracy" else "f1"))
            return flag_metrics(outcomes, flags)(weights)[list(FLAG_METRICS).index(metric)]
        return weighted(outcomes, scores, ranking)(weights)[choices.index(metric)]

    return judge
