"""Alerts, errors and calibration for each value of a column, with ratios between them."""

from itertools import pairwise

import numpy as np

from askance.basics.columns import Column, Text, is_missing, kind_of, to_text
from askance.basics.masking import excerpt
from askance.basics.numbers import number
from askance.metrics.outcomes import Cases
from askance.metrics.rates import mean_of, ratio_of, share_of
from askance.metrics.results import Estimate, GroupResult

RATES = {"alert_rate": "alert rate", "false_positive_rate": "false-positive rate", "recall": "recall"}
RATES["calibration"] = "observed over predicted"
_MOST_GROUPS, _BANDS = 20, 5


def rates_by_group(
    column: Column, cases: Cases, flags: np.ndarray, exposure: np.ndarray, keys: np.ndarray, is_chance: bool
) -> list[GroupResult]:
    """Return the groups, the largest first. The alert rate counts all rows, and the others count known outcomes."""
    scores, outcomes, known = cases.table.numbers("score"), np.nan_to_num(cases.outcomes), cases.known

    def rates(rows: np.ndarray) -> dict[str, Estimate | None]:
        own, weights, is_fraud = keys[rows], known[rows] * np.nan_to_num(exposure[rows]), cases.is_fraud[rows]
        observed = share_of(is_fraud, weights, own) if is_chance else mean_of(outcomes[rows], weights, own)
        predicted = float(scores[rows] @ weights / weights.sum()) if observed else 0
        return {
            "alert_rate": share_of(flags[rows], cases.counts[rows], own),
            "false_positive_rate": share_of(flags[rows], known[rows] * ~is_fraud, own),
            "recall": share_of(flags[rows], known[rows] * is_fraud, own),
            "calibration": ratio_of(observed, {"value": predicted, "low": predicted, "high": predicted}),
        }

    groups = sorted(groups_of(column), key=lambda group: -len(group[1]))
    found = [rates(rows) for _, rows in groups]
    return [
        GroupResult(
            group=name,
            rows=len(rows),
            known=int((known[rows] > 0).sum()),
            rates=own,
            ratios={} if own is found[0] else {rate: ratio_of(own[rate], found[0][rate]) for rate in RATES},
        )
        for (name, rows), own in zip(groups, found, strict=True)
    ]


def groups_of(column: Column) -> list[tuple[str, np.ndarray]]:
    """Varied numbers fall into bands, and the rarer values of text into one group."""
    blank = is_missing(column)
    text = to_text(column)
    if kind_of(column) == "number" and len(text.values) > _MOST_GROUPS:
        values = np.asarray(column)
        edges = np.unique(np.quantile(values[~blank], np.linspace(0, 1, _BANDS + 1)[1:], method="inverted_cdf"))
        names = [f"over {number(low)} to {number(high)}" for low, high in pairwise(edges)]
        text = Text(np.where(blank, -1, np.searchsorted(edges, values)), [f"up to {number(edges[0])}", *names])
    common = np.argsort(-text.counts(), kind="stable")[:_MOST_GROUPS]
    marks = [(excerpt(text.values[code], 60), text.codes == code) for code in common]
    marks += [("(other values)", ~blank & ~np.isin(text.codes, common)), ("(missing)", blank)]
    return [(name, np.flatnonzero(rows)) for name, rows in marks if rows.any()]
