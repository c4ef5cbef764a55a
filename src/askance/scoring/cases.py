"""The single rows that a report lists: the highest scores, and the costliest mistakes of either kind."""

from collections.abc import Callable, Sequence

import numpy as np

from askance.basics.masking import excerpt
from askance.learners.protocol import Fitted
from askance.metrics.outcomes import Cases
from askance.metrics.results import Charts, TopCase
from askance.scoring.predictions import FeaturedRows

Namer = Callable[[np.ndarray], list[str]]  # It gives the names of some rows.
_HIGHEST, _MISTAKES = 12, 8


def notable_cases(
    rows: FeaturedRows, learners: Sequence[Fitted], folds: np.ndarray, cases: Cases, flags: np.ndarray, names: Namer
) -> Charts:
    """`cases` are the first of the `rows`, and `folds` says which learner scored each."""
    scores = cases.table.numbers("score")
    amounts = np.zeros(len(scores)) if cases.amounts is None else np.nan_to_num(cases.amounts)

    def listed(among: np.ndarray, costs: np.ndarray, count: int, lowering: bool = False) -> list[TopCase]:
        """Equal costs go by how wrong the score was."""
        known = np.flatnonzero(among & (cases.known > 0))
        chosen = known[np.lexsort((scores[known] * (1 if lowering else -1), -costs[known]))[:count]]
        reasons: dict[int, str] = {}
        for fold in np.unique(folds[chosen]).tolist():
            own = np.sort(chosen[folds[chosen] == fold])
            reasons |= dict(zip(own.tolist(), rows.reasons(learners[fold], own, lowering), strict=True))
        return [
            TopCase(
                id=excerpt(name),
                score=float(scores[row]),
                outcome=float(cases.outcomes[row]),
                reasons=reasons[row],
                amount=float(amounts[row]),
            )
            for name, row in zip(names(chosen), chosen.tolist(), strict=True)
        ]

    return {
        "cases": listed(np.ones(len(scores), bool), scores, _HIGHEST),
        "missed": listed(cases.is_fraud & ~flags, amounts, _MISTAKES, lowering=True),
        "false_alarms": listed(~cases.is_fraud & flags, amounts, _MISTAKES),
    }
