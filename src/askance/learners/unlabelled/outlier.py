"""The IQR vote: each number that lies outside its fences votes against the row. It reads no label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from askance.learners.protocol import Configured, Examples, Fitted
from askance.learners.storage import pack, unpack


class Outlier(Configured):
    RANGES: ClassVar = {"width": (0.5, 4.0), "log": [False, True]}

    width: float = Field(1.5, gt=0, description="How many interquartile ranges the fences lie from the quartiles.")
    log: bool = Field(True, description="Take logarithms of columns that are never negative.")
    vote: Literal["count", "any"] = Field("count", description="Score by the `count` of votes, or 1 for `any`.")

    def fit(self, examples: Examples) -> "Fences":
        """Set the fences. A category, or a column whose quartiles are equal, has no vote."""
        columns = examples.matrix.shape[1]
        is_logged = np.zeros(columns, bool)
        low, high = np.full(columns, -np.inf), np.full(columns, np.inf)
        for column in set(range(columns)) - set(examples.categories):
            values = examples.matrix[:, column].astype(np.float64)
            values, counts = values[~np.isnan(values)], examples.counts[~np.isnan(values)]
            if len(values):
                is_logged[column] = self.log and values.min() >= 0
                values = np.log1p(values) if is_logged[column] else values
                first, third = np.quantile(values, [0.25, 0.75], weights=counts, method="inverted_cdf")
                if reach := self.width * (third - first):
                    low[column], high[column] = first - reach, third + reach
        return Fences(is_logged, low, high, np.array(self.vote == "any"))


@dataclass(frozen=True)
class Fences(Fitted):
    is_logged: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_any: np.ndarray

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        values = np.array(matrix, np.float64, order="C")
        values = np.where(self.is_logged, np.log1p(np.maximum(values, 0)), values)
        beyond = np.fmax(np.maximum(self.low - values, values - self.high), 0) / (self.high - self.low)
        votes = (beyond > 0) + beyond / (1 + beyond) / len(self.low)  # Distance only breaks ties.
        if self.is_any:
            votes = (beyond > 0) / np.maximum((beyond > 0).sum(axis=1, keepdims=True), 1)
        return np.column_stack([votes, np.zeros(len(votes))])

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.contributions(matrix).sum(axis=1).round(12)

    def to_files(self) -> dict[str, bytes]:
        return {"fences.npz": pack(vars(self))}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Fences":
        return cls(**unpack(files["fences.npz"]))
