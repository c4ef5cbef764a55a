"""Which rows a model is fitted on, which choose it, and which judge it."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from askance.basics.errors import AskanceError
from askance.metrics.sampling import uniform_hash

FOLDS = 5
_FEWEST = 5  # Of each class.
_ENOUGH_TO_CHOOSE = 150
_PLENTY = 1500  # With this many of each class, one validation fold tells candidates apart.


@dataclass(frozen=True)
class Fold:
    """A fold holds row numbers, in order. `fit` also holds the unlabelled rows of its period."""

    fit: np.ndarray
    check: np.ndarray


@dataclass(frozen=True)
class Split:
    """The `test` folds give the reported metrics. There is one, and `validation` folds before it make every choice.

    With few positives, choices would be noise: none is made, and the test folds cover all rows, perhaps repeatedly.
    """

    test: list[Fold]
    validation: list[Fold]
    is_forward: bool = False
    gap: int = 0

    @property
    def open_rows(self) -> np.ndarray:
        """Return the rows that checks and candidates may look at."""
        return self.test[0].fit if self.validation else np.union1d(self.test[0].fit, self.test[0].check)


def require_both_classes(outcomes: np.ndarray) -> None:
    frauds, good = int((outcomes == 1).sum()), int((outcomes == 0).sum())
    if min(frauds, good) < _FEWEST:
        found = f"There are {frauds:,} frauds or losses and {good:,} others to learn from."
        needed = f"Fitting and validating takes at least {_FEWEST} samples of each class, and far more to be of use."
        raise AskanceError(f"{found} {needed} Add labelled data.")


def forward_split(times: np.ndarray, outcomes: np.ndarray, delay: int, holdout: float) -> Split | None:
    """Fit on the past, wait out the label delay, judge on the latest rows. Return None if a side would lack a class.

    The gap is shortened where it would take over half of the rows that are left.
    """
    if (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        split = forward_split(times[order], outcomes[order], delay, holdout)

        def restored(folds: list[Fold]) -> list[Fold]:
            return [Fold(np.sort(order[fold.fit]), np.sort(order[fold.check])) for fold in folds]

        return split and replace(split, test=restored(split.test), validation=restored(split.validation))
    labelled = np.flatnonzero(~np.isnan(outcomes))
    rows = np.arange(len(times))

    def cut_at(among: np.ndarray, share: float) -> int:
        """Return the first row of the time that this share of the rows precede."""
        return int(np.searchsorted(times, times[among[int(len(among) * share)]]))

    for share in (1 - holdout, *(share for share in (0.7, 0.6, 0.5) if share < 1 - holdout)):
        cut = cut_at(labelled, share)
        if not _has_both(outcomes[:cut], 2) or not _has_both(outcomes[cut:]):
            continue
        start = int(times[cut])
        longest = max(start - int(times[labelled[labelled < cut][(labelled < cut).sum() // 2]]) - 1, 0)
        for gap in (min(delay, longest), 0):
            end = int(np.searchsorted(times, start - gap))
            known = labelled[labelled < end]
            if not _has_both(outcomes[:end], 2):
                continue
            shares = [0.75] if _has_both(outcomes[:end], _PLENTY) else [0.5, 2 / 3, 5 / 6]
            cuts = [*(cut_at(known, share) for share in shares), end]
            folds = [Fold(rows[:first], known[(known >= first) & (known < last)]) for first, last in pairwise(cuts)]
            if validation := _usable(folds, outcomes):
                return Split([Fold(rows[:end], labelled[labelled >= cut])], validation, True, gap)
    return None


def grouped_split(groups: np.ndarray, outcomes: np.ndarray, seed: int, holdout: float) -> Split | None:
    """Make a stratified split with each group on one side. Return None if a side would lack a class."""
    labelled = ~np.isnan(outcomes)

    def fold(is_fit: np.ndarray, is_check: np.ndarray) -> Fold:
        return Fold(np.flatnonzero(is_fit), np.flatnonzero(is_check & labelled))

    if not _has_both(outcomes, _ENOUGH_TO_CHOOSE):
        deals = [stratified_folds(groups, outcomes, FOLDS, seed + n) for n in range(3 if labelled.sum() < 5000 else 1)]
        every = [fold(deal != k, deal == k) for deal in deals for k in range(FOLDS)]
        is_spread = all(len(each.check) and _has_both(outcomes[each.fit]) for each in every)
        return Split(every, []) if is_spread else None
    held_out, piles = Fraction(holdout).limit_denominator(100).as_integer_ratio()
    scale = -(-(FOLDS - 1) // (piles - held_out))  # Enough piles are left for the validation folds.
    dealt = stratified_folds(groups, outcomes, piles * scale, seed) - held_out * scale
    folds = np.where(dealt < 0, 0, dealt % (FOLDS - 1) + 1)
    test = fold(folds != 0, folds == 0)
    checks = [1] if _has_both(outcomes[test.fit], _PLENTY) else range(1, folds.max() + 1)
    validation = _usable([fold((folds != 0) & (folds != k), folds == k) for k in checks], outcomes)
    return Split([test], validation) if validation and _has_both(outcomes[test.check]) else None


def stratified_folds(groups: np.ndarray, outcomes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Deal the groups out in turn: those with the most frauds first, then the largest, ties at random."""
    frauds, sizes = np.bincount(groups, outcomes == 1), np.bincount(groups, ~np.isnan(outcomes))
    order = np.lexsort((uniform_hash(np.arange(len(sizes)), seed), -sizes, -frauds))
    turn = np.arange(len(order)) % (2 * count)
    folds = np.empty(len(order), np.int64)
    folds[order] = np.where(turn < count, count - 1 - turn, turn - count)  # There and back evens out the sizes.
    return folds[groups]


def _has_both(outcomes: np.ndarray, least: int = 1) -> bool:
    return bool(min((outcomes == 1).sum(), (outcomes == 0).sum()) >= least)


def _usable(folds: list[Fold], outcomes: np.ndarray) -> list[Fold]:
    folds = [fold for fold in folds if len(fold.check) and _has_both(outcomes[fold.fit])]
    return folds if folds and _has_both(np.concatenate([outcomes[fold.check] for fold in folds])) else []
