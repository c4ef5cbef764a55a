"""The search for columns, pairs and triples whose exact values tell what a model of single columns has missed.

A candidate's target encoding is taken from the rows before a validation fold, and tested on the fold's errors.
"""

from functools import cache
from itertools import combinations

import numpy as np

from askance.basics.columns import codes_of, factorize
from askance.basics.kernels import in_parallel
from askance.features.survey import Survey
from askance.spec import Feature

Key = tuple[str, ...]
_MOST_ROWS = 50_000
_CLEAR = 4.5  # Standard errors. Among some hundred candidates, chance rarely gives as much.


def telling_crosses(survey: Survey, ranked: list[str]) -> list[Feature]:
    if (fold := survey.errors) is None or survey.schema.entity:
        return []
    known = fold.known[~np.isnan(survey.data.outcomes[fold.known])][-_MOST_ROWS:]
    rows, outcomes = np.r_[known, fold.rows], survey.data.outcomes[known]
    rate, prior = outcomes.mean(), max(0.5, 2 * outcomes.mean())
    is_bad, margins = survey.data.outcomes[fold.rows], fold.margins
    names = [name for name in ranked if survey.columns[name].kind != "time" and survey.columns[name].repeats][:40]
    codes = {name: codes_of([survey.table[name][rows]]).astype(np.int64) + 1 for name in names}

    @cache
    def encoded(key: Key) -> np.ndarray:
        joined, is_blank = codes[key[0]], codes[key[0]] == 0
        for name in key[1:]:
            joined, is_blank = joined * len(rows) + codes[name], is_blank | (codes[name] == 0)
        values = np.where(is_blank, 0, (factorize(joined)[0] if len(key) > 1 else joined) + 1)
        frauds, counts = (np.bincount(values[: len(known)], each, len(rows) + 2) for each in (outcomes, None))
        own = values[len(known) :]
        return np.log((frauds[own] + prior) / (counts[own] * rate + prior))

    def tested(keys: list[Key]) -> list[tuple[float, float, Key]]:
        """Return each key's score statistic, and the weight that it would get, strongest first."""
        chances = 1 / (1 + np.exp(-margins))
        weights = chances * (1 - chances)
        basis = np.column_stack([np.ones(len(margins)), margins])
        projection = np.linalg.pinv(basis.T * weights @ basis) @ (basis.T * weights)

        def test(key: Key) -> tuple[float, float, Key]:
            novel = encoded(key) - basis @ (projection @ encoded(key))
            terms, size = novel * (is_bad - chances), float(weights @ novel**2) + 1e-9
            return float(terms.sum() / np.sqrt(max(terms @ terms, size))), float(terms.sum() / size), key

        return sorted(in_parallel(test, keys, len(rows)), reverse=True)

    width = 9 if survey.is_thorough else 6
    singles = tested([(name,) for name in names])
    parts = list(dict.fromkeys([*(key[0] for *_, key in singles[:width]), *names[:width]]))
    pairs = tested(list(combinations(parts, 2)))
    triples = {tuple(sorted({*key, name})) for *_, key in pairs[:3] for name in parts if name not in key}
    left = [key for merit, _, key in [*singles, *pairs, *tested(sorted(triples))] if merit > _CLEAR]
    chosen: list[Key] = []
    while left and len(chosen) < width and (best := tested(left)[0])[0] > _CLEAR:
        _, weight, key = best
        margins = margins + weight * (encoded(key) - encoded(key).mean())
        chosen.append(left.pop(left.index(key)))
    return [Feature(stat, key) for key in chosen for stat in ("label_rate", "frequency")]
