"""Which rows a model is fitted on, which choose it, and which judge it."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from askance.basics.errors import AskanceError
from askance.metrics.sampling import uniform_hash

FOLDS = 5
_FEWEST = 5  # Of each class.
_ENOUGH_TO_CHOOSE = 150
_PLENTY = 1500  # With this many of each class, one validation fold tells candidates apart.


@dataclass(frozen=True)
class Fold:
    """Row numbers, in order. `fit` also holds the unlabelled rows of its period."""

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
        """The rows that checks and candidates may look at."""
        return self.test[0].fit if self.validation else np.union1d(self.test[0].fit, self.test[0].check)


def require_both_classes(outcomes: np.ndarray) -> None:
    frauds, good = int((outcomes == 1).sum()), int((outcomes == 0).sum())
    if min(frauds, good) < _FEWEST:
        raise AskanceError(
            f"There are {frauds:,} frauds or losses and {good:,} others to learn from. Fitting and "
            f"validating takes at least {_FEWEST} of each, and far more to be of use. Add labelled data."
        )


def forward_split(times: np.ndarray, outcomes: np.ndarray, delay: int, holdout: float) -> Split | None:
    """Fit on the past, wait out the label delay, judge on the latest rows. None if a side would lack a class.

    The gap is shortened where it would take over half of the rows that are left.
    """
    labelled = np.flatnonzero(~np.isnan(outcomes))
    rows = np.arange(len(times))

    def cut_at(among: np.ndarray, share: float) -> int:
        """The first row of the time that a share of the rows precede."""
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
            validation = [
                Fold(rows[:first], known[(known >= first) & (known < last)])
                for first, last in zip(cuts, cuts[1:], strict=False)  # noqa: RUF007
            ]
            if validation := _usable(validation, outcomes):
                return Split([Fold(rows[:end], labelled[labelled >= cut])], validation, True, gap)
    return None


def grouped_split(groups: np.ndarray, outcomes: np.ndarray, seed: int, holdout: float) -> Split | None:
    """Stratified, with each group on one side. None if a side would lack a class."""
    count, labelled = FOLDS, ~np.isnan(outcomes)
    if not _has_both(outcomes, _ENOUGH_TO_CHOOSE):
        deals = [stratified_folds(groups, outcomes, count, seed + n) for n in range(3 if labelled.sum() < 5000 else 1)]
        every = [Fold(np.flatnonzero(d != k), np.flatnonzero((d == k) & labelled)) for d in deals for k in range(count)]
        spread = all(len(fold.check) and _has_both(outcomes[fold.fit]) for fold in every)
        return Split(every, []) if spread else None
    held_out, piles = Fraction(holdout).limit_denominator(100).as_integer_ratio()
    times = -(-(count - 1) // (piles - held_out))  # Enough piles are left for the validation folds.
    dealt = stratified_folds(groups, outcomes, piles * times, seed) - held_out * times
    folds = np.where(dealt < 0, 0, dealt % (count - 1) + 1)
    test = Fold(np.flatnonzero(folds != 0), np.flatnonzero((folds == 0) & labelled))
    checks = [1] if _has_both(outcomes[test.fit], _PLENTY) else range(1, folds.max() + 1)
    validation = [
        Fold(np.flatnonzero((folds != 0) & (folds != k)), np.flatnonzero((folds == k) & labelled)) for k in checks
    ]
    validation = _usable(validation, outcomes)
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
