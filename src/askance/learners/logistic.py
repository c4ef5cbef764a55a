"""Logistic regression; for losses, Poisson regression."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from askance.basics.errors import AskanceError
from askance.learners.encoder import Encoder, Scaler
from askance.learners.linear_solvers import Cost, converge, descend
from askance.learners.protocol import Configured, Examples, Fitted
from askance.learners.storage import pack, unpack
from askance.metrics.results import Curves

Stop = Literal["steps", "cost", "gradient"]


class Logistic(Configured):
    RANGES: ClassVar = {"C": (0.001, 1000.0), "penalty": ["l1", "l2"], "scaler": ["robust", "standard"]}

    penalty: Literal["l1", "l2", "none"] = Field("l2", description="`l1`, `l2` or `none`.")
    C: float = Field(0.1, gt=0, description="The inverse strength of the penalty, as in scikit-learn.")
    solver: Literal["lbfgs", "descent"] = Field("lbfgs", description="`lbfgs`, or mini-batch gradient `descent`.")
    batch: int = Field(1024, ge=1, description="Rows per step of descent.")
    rate: float = Field(0.05, gt=0, description="The size of a step of descent.")
    steps: int = Field(7000, ge=1, description="The most steps of descent.")
    stop: Stop = Field("steps", description="Stop after `steps`, or at a small `cost` change or `gradient` norm.")
    tolerance: float = Field(1e-4, gt=0, description="What counts as small.")
    most_missing: float = Field(1, ge=0, le=1, description="Drop columns with a larger share of blanks.")
    mark_blanks: bool = Field(True, description="Add a column that says where a blank was filled.")
    coding: Literal["one_hot", "codes"] = Field("one_hot", description="Categories `one_hot`, or as integer `codes`.")
    scaler: Scaler = Field("robust", description="`robust`, `standard`, `max`, `minmax` or `none`.")

    def fit(self, examples: Examples) -> "Linear":
        one_hot = examples.categories if self.coding == "one_hot" else []
        numbers = [column for column in range(examples.matrix.shape[1]) if column not in one_hot]
        encoder = Encoder.fit(examples.matrix, numbers, one_hot, self.scaler, self.most_missing, self.mark_blanks)
        design = encoder(examples.matrix)
        outcomes, weights = examples.in_units()
        l1, l2 = ((self.penalty == kind) / (self.C * weights.sum()) for kind in ("l1", "l2"))
        cost = Cost(design, outcomes, weights / weights.sum(), examples.is_loss, l1, l2)
        if self.solver == "descent":
            coefficients, curve = self._descend(cost)
        else:
            coefficients, curve = converge(cost, np.r_[np.zeros(design.shape[1]), examples.base_margin]), Curves()
        rows = slice(None, None, len(design) // 20_000 + 1)
        return Linear(encoder, coefficients, weights[rows] @ design[rows] / weights[rows].sum(), curve)

    def _descend(self, cost: Cost) -> tuple[np.ndarray, Curves]:
        """The whole cost takes as long as a pass over the rows, so it is computed about once per pass."""
        stride = max(len(cost.design) // self.batch, 20)
        path = descend(cost, self.batch, self.rate, self.seed)
        coefficients = np.zeros(cost.design.shape[1] + 1)
        steps, costs = [0], [float(cost(coefficients)[0])]
        while count := min(stride, self.steps - steps[-1]):
            with np.errstate(all="ignore"):
                coefficients = next(islice(path, count - 1, None))
                value, gradient = cost(coefficients)
            if not np.isfinite(value):
                raise AskanceError("Gradient descent diverged. Lower `rate` in [parameters], or use a `scaler`.")
            measures = {"steps": np.inf, "cost": abs(costs[-1] - value), "gradient": float(np.linalg.norm(gradient))}
            steps.append(steps[-1] + count)
            costs.append(float(value))
            if measures[self.stop] < self.tolerance:
                break
        return coefficients, {"cost of gradient descent": {"rounds": steps, "losses": costs}}


@dataclass(frozen=True)
class Linear(Fitted):
    encoder: Encoder
    coefficients: np.ndarray  # The intercept is the last.
    usual: np.ndarray  # The mean row, encoded.
    curve: Curves = field(default_factory=dict)

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return np.einsum("rc,c", self.encoder(matrix), self.coefficients[:-1]) + self.coefficients[-1]

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        slopes = self.coefficients[:-1]
        result = np.zeros((matrix.shape[1] + 1, len(matrix)))
        np.add.at(result, self.encoder.source, ((self.encoder(matrix) - self.usual) * slopes).T)
        result[-1] = self.usual @ slopes + self.coefficients[-1]
        return result.T

    def curves(self) -> Curves:
        return self.curve

    def to_files(self) -> dict[str, bytes]:
        own = {"coefficients": self.coefficients, "usual": self.usual}
        return {"encoder.npz": pack(vars(self.encoder)), "linear.npz": pack(own)}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Linear":
        own = unpack(files["linear.npz"])
        return cls(Encoder(**unpack(files["encoder.npz"])), own["coefficients"], own["usual"])
