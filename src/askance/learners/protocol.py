"""What every learner takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from askance.basics.kernels import in_threads
from askance.metrics.results import Curves, SearchResult
from askance.metrics.splits import stratified_folds

_TAIL = 0.99


@dataclass(frozen=True)
class Examples:
    matrix: np.ndarray  # float32, NaN where missing.
    outcomes: np.ndarray  # 1 or 0, or a loss per unit of exposure.
    weights: np.ndarray  # How many rows each one stands for, times its exposure.
    categories: list[int]  # The columns that hold codes rather than quantities.
    exposure: np.ndarray | None = None  # Given for losses only.
    grades: np.ndarray | None = None  # Where a "yes" stands for a loss: 1 up to the mean loss, and 2 above it.
    tails: Sequence[int] = ()  # For each column, which extreme is odd: 1 for high, -1 for low, 0 for either.

    def take(self, rows: np.ndarray) -> "Examples":
        parts = {name: getattr(self, name) for name in ("matrix", "outcomes", "weights", "exposure", "grades")}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    def in_units(self) -> tuple[np.ndarray, np.ndarray]:
        """Return outcomes and weights. Losses are in units of a typical one, so that penalties suit any currency."""
        if not self.is_loss:
            return self.outcomes, self.weights
        outcomes = self.winsorised / np.average(self.winsorised, weights=self.weights)
        return outcomes, self.weights * self.counts[outcomes > 0].sum() / self.weights.sum()

    @property
    def base_margin(self) -> float:
        """Return the raw score of a model that knows nothing."""
        outcomes, weights = self.in_units()
        return float(link(np.average(outcomes, weights=weights), self.is_loss))

    @property
    def is_loss(self) -> bool:
        return self.exposure is not None

    @property
    def counts(self) -> np.ndarray:
        return self.weights if self.exposure is None else self.weights / self.exposure

    @cached_property
    def winsorised(self) -> np.ndarray:
        """Return the outcomes with the largest losses capped, as each would otherwise get its own leaves."""
        if self.exposure is None or not self.outcomes.any():
            return self.outcomes
        losses = self.outcomes * self.exposure
        return np.minimum(losses, np.quantile(losses[losses > 0], _TAIL)) / self.exposure


@dataclass(frozen=True)
class Trial:
    """A trial holds one fold's examples: those to fit on, and those that validate the fit."""

    fit: Examples
    check: Examples


@dataclass(frozen=True)
class Tuning:
    learner: "Learner"  # With its settings decided.
    raw: np.ndarray  # The out-of-fold scores of all trials, end to end.
    curves: Curves = field(default_factory=dict)
    importance: np.ndarray = field(default_factory=lambda: np.empty(0))  # Given by those that plan features.
    search: SearchResult | None = None


class Fitted(ABC):
    @abstractmethod
    def raw(self, matrix: np.ndarray) -> np.ndarray:
        """Return scores on the log-odds scale, or the logarithm of a loss up to a constant."""

    @abstractmethod
    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """Return a column per feature and a last one for the baseline. Each row adds up to its raw score."""

    @abstractmethod
    def to_files(self) -> dict[str, bytes]:
        """Serialise to native formats or plain arrays, never to a pickle."""

    @classmethod
    @abstractmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Fitted": ...

    def attributions(self, matrix: np.ndarray) -> np.ndarray:
        """Return a column per feature that ranks the reasons. It may estimate `contributions`, where those are slow."""
        return self.contributions(matrix)[:, :-1].copy()

    def importance(self, matrix: np.ndarray) -> np.ndarray:
        """Return each feature's share of what was learnt from this matrix."""
        return shares(np.abs(self.contributions(matrix[:: len(matrix) // 300 + 1])[:, :-1]).sum(axis=0))

    def curves(self) -> Curves:
        """Return the loss curves that the fit itself recorded. They are not stored."""
        return {}


class Learner(Protocol):
    def tune(self, trials: Sequence[Trial]) -> Tuning:
        """Choose settings on the trials. Without any, choose those that are safe for little data."""

    def fit(self, examples: Examples) -> Fitted: ...


class Configured(BaseModel):
    """This learner's fields are the spec's [parameters], except for those marked `exclude`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    RANGES: ClassVar[dict[str, Any]] = {}  # What a search tries by itself: a list, or a (low, high) on a log scale.
    LIBRARIES: ClassVar[tuple[str, ...]] = ()
    TAKES_VOCABULARY: ClassVar[bool] = False  # Whether a category may have more than 64 codes.

    seed: int = Field(0, exclude=True)

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        return self._tune(trials) if trials else Tuning(self, np.empty(0))

    def _tune(self, trials: Sequence[Trial]) -> Tuning:
        """Only score the trials, which is enough for a learner with nothing to decide."""
        raw = in_threads(lambda trial: self.fit(trial.fit).raw(trial.check.matrix), trials)
        return Tuning(self, np.concatenate(raw, dtype=np.float64))

    @abstractmethod
    def fit(self, examples: Examples) -> Fitted: ...

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def for_sizes(self) -> Self:
        """Return the learner for a hurdle model's second part, the size of a loss."""
        return self


def link(mean: Any, is_loss: bool) -> Any:
    """Convert a mean outcome to the raw scale."""
    return np.log(mean if is_loss else mean / (1 - mean))


def shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / max(amounts.sum(), 1e-300)


def own_trials(examples: Examples, seed: int) -> list[Trial]:
    """Make stratified folds of these rows, for a learner that must tune where the split has no validation folds."""
    is_positive = examples.outcomes > 0
    count = min(3, int(is_positive.sum()))
    if count < 2:
        return []
    folds = stratified_folds(np.arange(len(is_positive)), is_positive * 1.0, count, seed)
    return [Trial(examples.take(folds != fold), examples.take(folds == fold)) for fold in range(count)]


def checked(trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """Return the outcomes and weights that go with `Tuning.raw`."""
    checks = [trial.check for trial in trials]
    return np.concatenate([check.outcomes for check in checks]), np.concatenate([check.weights for check in checks])
