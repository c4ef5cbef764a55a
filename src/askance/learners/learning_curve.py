"""How a learner does on its own rows and on others as it is given more of them, and what that says."""

import numpy as np

from askance.basics.kernels import in_threads
from askance.learners.protocol import Examples, Fitted, Learner, Trial
from askance.metrics.results import LearningCurve
from askance.metrics.selection import metric_named

_SHARES = (0.5, 0.25, 0.1)
READINGS = {
    "variance": "It does far better on its own rows. More rows or a simpler model would help.",
    "rising": "It still gains from more rows.",
    "bias": "It does alike on both, and more rows add little. Only better features or a richer model would help.",
    "level": "It is nearly perfect on both.",
}


def learning_curve(learner: Learner, trial: Trial, whole: Fitted, seed: int) -> LearningCurve:
    """`whole` is the fit on all the trial's rows. Smaller samples nest, and keep the share of positives."""
    examples = trial.fit
    metric = "gini" if examples.is_loss else "roc_auc"
    judge = metric_named(metric, examples.is_loss)
    random = np.random.default_rng(seed)
    sides = [random.permutation(np.flatnonzero(side)) for side in (examples.outcomes > 0, examples.outcomes == 0)]
    shares = [share for share in _SHARES if share * min(map(len, sides)) >= 3]
    parts = [examples.take(np.sort(np.concatenate([s[: int(share * len(s))] for s in sides]))) for share in shares]

    def merit(fitted: Fitted, rows: Examples) -> float | None:
        value = judge(rows.outcomes, np.full(len(rows.outcomes), 0.5), fitted.raw(rows.matrix), rows.weights)
        return value if np.isfinite(value) else None

    fits = list(zip([whole, *in_threads(learner.fit, parts)], [examples, *parts], strict=True))[::-1]
    own, others = [merit(*fit) for fit in fits], [merit(fitted, trial.check) for fitted, _ in fits]
    rows = [round(float(part.counts.sum())) for _, part in fits]
    return {"metric": metric, "rows": rows, "own": own, "others": others, "reading": _reading(own, others)}


def _reading(own: list, others: list) -> str | None:
    """Gaps count against the distance to a perfect 1, since 0.01 is much near it and little far from it."""
    if len(own) < 2 or None in (own[-1], *others[-2:]):
        return None
    shortfall = 1 - others[-1]
    if shortfall < 0.005:
        return "level"
    if own[-1] - others[-1] > 0.3 * shortfall:
        return "variance"
    return "rising" if others[-1] - others[-2] > 0.1 * shortfall else "bias"
