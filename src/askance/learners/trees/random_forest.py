"""A random forest, grown by LightGBM on histograms. Each tree votes with the mean outcome of a leaf."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from askance.basics.kernels import in_threads
from askance.learners.protocol import Configured, Examples, Fitted, link
from askance.learners.trees.lightgbm_calls import new_booster
from askance.learners.trees.lightgbm_trees import Trees, fills_for

_HALVES = 2  # Grown side by side. A fixed number keeps the model the same on any machine.


class RandomForest(Configured):
    RANGES: ClassVar = {
        "leaves": (32, 512),
        "min_leaf": (1, 30),
        "feature_share": (0.1, 0.6),
        "random_cuts": [False, True],
    }
    LIBRARIES: ClassVar = ("lightgbm",)

    trees: int = Field(200, ge=2, description="How many trees.")
    leaves: int = Field(128, ge=2, le=4096, description="The most leaves of a tree.")
    min_leaf: int = Field(5, ge=1, description="The fewest rows in a leaf.")
    feature_share: float = Field(0.25, gt=0, le=1, description="The share of features that a split sees.")
    random_cuts: bool = Field(False, description="Try one random cut per feature, as extra trees do.")

    def fit(self, examples: Examples) -> "Votes":
        settings = {
            "boosting": "rf",
            "objective": "l2",
            "bagging_fraction": 0.632,  # The share of rows that a bootstrap sample holds.
            "feature_fraction_bynode": self.feature_share,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf,
            "min_sum_hessian_in_leaf": 1e-3,
            "extra_trees": self.random_cuts,
        }

        def grow(half: int) -> str:
            booster = new_booster(examples, settings, self.seed + half, _HALVES)
            for _ in range(self.trees // _HALVES):
                booster.update()
            return booster.model_to_string()

        outcomes, weights = examples.in_units()
        trees = Trees(in_threads(grow, range(_HALVES)), fills_for(examples))
        return Votes(trees, float(np.average(outcomes, weights=weights)), examples.is_loss)


@dataclass(frozen=True)
class Votes(Fitted):
    trees: Trees
    base_rate: float
    is_loss: bool

    def _linked(self, totals: np.ndarray) -> np.ndarray:
        """One more tree votes for the base rate, so that no mean is 0 or 1."""
        count = np.mean([len(forest.starts) - 1 for forest in self.trees.forests])
        totals = np.clip(totals, 0, np.inf if self.is_loss else count)
        return link((totals + self.base_rate) / (count + 1), self.is_loss)

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self._linked(self.trees.raw(matrix))

    @cached_property
    def _usual(self) -> np.ndarray:
        return self.trees.contributions(self.trees.fills[None])[:, -1]

    def _stretched(self, values: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Bring shares of the mean vote to the raw scale."""
        moved, linked = totals - self._usual, self._linked(totals) - self._linked(self._usual)
        return values * np.divide(linked, moved, np.zeros(len(moved)), where=np.abs(moved) > 1e-12)[:, None]

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """Return the SHAP values of the mean vote, stretched to add up on the raw scale."""
        values = self.trees.contributions(matrix)
        return np.column_stack([self._stretched(values[:, :-1], values.sum(axis=1)), self._linked(values[:, -1])])

    def attributions(self, matrix: np.ndarray) -> np.ndarray:
        return self._stretched(self.trees.attributions(matrix), self.trees.raw(matrix))

    def importance(self, matrix: np.ndarray) -> np.ndarray:
        return self.trees.importance(matrix)

    def to_files(self) -> dict[str, bytes]:
        return self.trees.to_files() | {"votes.json": json.dumps([self.base_rate, self.is_loss]).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Votes":
        return cls(Trees.from_files(files), *json.loads(files["votes.json"]))
