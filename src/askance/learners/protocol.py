"""What every learner takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

_TAIL = 0.99


@dataclass(frozen=True)
class Examples:
    matrix: np.ndarray  # float32, NaN where missing.
    outcomes: np.ndarray  # 1 or 0, or a loss per unit of exposure.
    weights: np.ndarray  # How many rows each one stands for, times its exposure.
    categories: list[int]  # The columns that hold codes rather than quantities.
    exposure: np.ndarray | None = None  # Given for losses only.

    @property
    def is_loss(self) -> bool:
        return self.exposure is not None

    @property
    def counts(self) -> np.ndarray:
        return self.weights if self.exposure is None else self.weights / self.exposure

    @cached_property
    def tamed(self) -> np.ndarray:
        """The outcomes to learn from. The largest losses are capped, as each would otherwise get its own leaves."""
        if self.exposure is None or not self.outcomes.any():
            return self.outcomes
        losses = self.outcomes * self.exposure
        return np.minimum(losses, np.quantile(losses[losses > 0], _TAIL)) / self.exposure


@dataclass(frozen=True)
class Trial:
    """Examples to fit on, and others to check that fit."""

    fit: Examples
    check: Examples


@dataclass(frozen=True)
class Tuning:
    learner: "Learner"  # With its settings decided.
    raw: np.ndarray  # For the check rows of all trials, end to end.
    importance: np.ndarray
    curves: dict[str, dict[str, list]] = field(default_factory=dict)  # Each part's `rounds` and `losses`.


class Fitted(Protocol):
    def raw(self, matrix: np.ndarray) -> np.ndarray:
        """Scores on the log-odds scale, or the logarithm of a loss up to a constant."""

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """A column per feature and a last one for the baseline. Each row adds up to its raw score."""

    def importance(self) -> np.ndarray:
        """Each feature's share of what was learnt."""

    def to_files(self) -> dict[str, bytes]:
        """Native formats or plain arrays, never a pickle."""


class Learner(Protocol):
    def tune(self, trials: Sequence[Trial]) -> Tuning:
        """Without trials, settings that are safe for little data."""

    def fit(self, examples: Examples) -> Fitted: ...


def checked(trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """The outcomes and weights that go with `Tuning.raw`."""
    checks = [trial.check for trial in trials]
    return np.concatenate([check.outcomes for check in checks]), np.concatenate([check.weights for check in checks])
