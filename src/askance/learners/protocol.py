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

    def take(self, rows: np.ndarray) -> "Examples":
        parts = {name: getattr(self, name) for name in ("matrix", "outcomes", "weights", "exposure", "grades")}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    def in_units(self) -> tuple[np.ndarray, np.ndarray]:
        """Outcomes and weights. Losses come in units of a typical one, so that penalties suit any currency."""
        if not self.is_loss:
            return self.outcomes, self.weights
        outcomes = self.winsorised / np.average(self.winsorised, weights=self.weights)
        return outcomes, self.weights * self.counts[outcomes > 0].sum() / self.weights.sum()

    @property
    def base_margin(self) -> float:
        """The raw score of a model that knows nothing."""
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
    curves: Curves = field(default_factory=dict)
    importance: np.ndarray = field(default_factory=lambda: np.empty(0))  # Given by those that plan features.
    search: SearchResult | None = None


class Fitted(ABC):
    @abstractmethod
    def raw(self, matrix: np.ndarray) -> np.ndarray:
        """Scores on the log-odds scale, or the logarithm of a loss up to a constant."""

    @abstractmethod
    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """A column per feature and a last one for the baseline. Each row adds up to its raw score."""

    @abstractmethod
    def to_files(self) -> dict[str, bytes]:
        """Native formats or plain arrays, never a pickle."""

    @classmethod
    @abstractmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Fitted": ...

    def importance(self, matrix: np.ndarray) -> np.ndarray:
        """Each feature's share of what was learnt from this matrix."""
        return shares(np.abs(self.contributions(matrix[:: len(matrix) // 300 + 1])[:, :-1]).sum(axis=0))

    def curves(self) -> Curves:
        """What the fit itself recorded. It is not stored."""
        return {}


class Learner(Protocol):
    def tune(self, trials: Sequence[Trial]) -> Tuning:
        """Without trials, settings that are safe for little data."""

    def fit(self, examples: Examples) -> Fitted: ...


class Configured(BaseModel):
    """A learner whose fields are the spec's [parameters], except for those that are `internal`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    RANGES: ClassVar[dict[str, Any]] = {}  # What a search tries by itself: a list, or a (low, high) on a log scale.
    LIBRARIES: ClassVar[tuple[str, ...]] = ()
    TAKES_VOCABULARY: ClassVar[bool] = False  # Whether a category may have more than 64 codes.

    seed: int = Field(0, exclude=True)

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        """For a learner with nothing to decide."""
        raw = in_threads(lambda trial: self.fit(trial.fit).raw(trial.check.matrix), trials)
        return Tuning(self, np.concatenate([np.empty(0), *raw]))

    @abstractmethod
    def fit(self, examples: Examples) -> Fitted: ...

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def for_sizes(self) -> Self:
        """The learner of a hurdle model's second part."""
        return self


def internal(default: Any = None) -> Any:
    return Field(default, exclude=True)


def link(mean: Any, is_loss: bool) -> Any:
    """From a mean outcome to the raw scale."""
    return np.log(mean if is_loss else mean / (1 - mean))


def shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / max(amounts.sum(), 1e-300)


def own_trials(examples: Examples, seed: int) -> list[Trial]:
    """Stratified folds of the rows in hand, for a learner that must choose where the split has no inner folds."""
    is_positive = examples.outcomes > 0
    count = min(3, int(is_positive.sum()))
    if count < 2:
        return []
    folds = stratified_folds(np.arange(len(is_positive)), is_positive * 1.0, count, seed)
    return [Trial(examples.take(folds != fold), examples.take(folds == fold)) for fold in range(count)]


def checked(trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """The outcomes and weights that go with `Tuning.raw`."""
    checks = [trial.check for trial in trials]
    return np.concatenate([check.outcomes for check in checks]), np.concatenate([check.weights for check in checks])
