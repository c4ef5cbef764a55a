"""A score without labels: how far out in their tails a row's features lie, added up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from askance.basics.kernels import kernel
from askance.learners.protocol import Configured, Examples, Fitted
from askance.learners.storage import pack, unpack

_POINTS = 64


class Anomaly(Configured):
    """A feature's surprise is -log of the share of rows that are at least as extreme, as in ECOD (Li et al., 2022)."""

    power: float = Field(1, ge=1, le=8, description="1 adds the surprises up. Higher values let the largest decide.")

    def fit(self, examples: Examples) -> "Tails":
        signs = examples.tails or [0] * examples.matrix.shape[1]
        columns = [
            (at, sign)
            for at, own in enumerate(signs)
            for sign in (1, -1)
            if own != -sign and at not in examples.categories
        ]
        points = [
            _tail(sign * examples.matrix[:, at].astype(float), examples.counts, signs[at] != 0) for at, sign in columns
        ]
        places = np.array(columns, np.int64).reshape(-1, 2)
        return Tails(places, np.array(points).reshape(-1, 2, _POINTS + 1), np.array([self.power, len(signs)], float))


@dataclass(frozen=True)
class Tails(Fitted):
    places: np.ndarray  # Each tail's column, and the sign that makes it an upper one.
    points: np.ndarray  # For each tail, rising values and their surprises.
    settings: np.ndarray  # The power, and the number of columns.

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """The score is a norm of the surprises, which each shares in as its power does."""
        power, columns = self.settings
        powers = _surprises(np.array(matrix, np.float64, order="C"), self.places, self.points, int(columns)) ** power
        total = powers.sum(axis=1, keepdims=True)
        return powers * np.maximum(total, 1e-12) ** (1 / power - 1)

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.contributions(matrix).sum(axis=1).round(12)

    def to_files(self) -> dict[str, bytes]:
        return {"tails.npz": pack(vars(self))}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Tails":
        return cls(**unpack(files["tails.npz"]))


def _tail(values: np.ndarray, weights: np.ndarray, is_alone: bool) -> np.ndarray:
    """Return points on the curve of surprise. A blank counts as ordinary, and a second tail doubles each share."""
    is_filled = ~np.isnan(values)
    distinct, places = np.unique(values[is_filled], return_inverse=True)
    if len(distinct) < 2:
        return np.zeros((2, _POINTS + 1))
    at_least = np.bincount(places, weights[is_filled])[::-1].cumsum()[::-1] / weights.sum()
    surprises = np.maximum(-np.log(at_least * (1 if is_alone else 2)), 0)
    kept = np.minimum(
        surprises.searchsorted(np.linspace(0, surprises[-1], _POINTS), "right") - 1, len(distinct) - 1
    ).clip(0)
    beyond = (
        distinct[-1] + 100 * (distinct[-1] - distinct[0]),
        surprises[-1] + np.log(100),
    )  # So that new extremes differ.
    return np.column_stack([np.stack([distinct[kept], surprises[kept]]), beyond])


@kernel
def _surprises(matrix: np.ndarray, places: np.ndarray, points: np.ndarray, columns: int) -> np.ndarray:
    out = np.zeros((len(matrix), columns + 1))
    for row in range(len(matrix)):
        for tail in range(len(places)):
            column, values, surprises = places[tail, 0], points[tail, 0], points[tail, 1]
            value = min(places[tail, 1] * matrix[row, column], values[-1])
            if np.isnan(matrix[row, column]):
                continue
            low, high = 0, len(values) - 1
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if values[middle] <= value else (low, middle)
            part = max(value - values[low], 0) / (values[high] - values[low]) if values[high] > values[low] else 0
            out[row, column] += surprises[low] + part * (surprises[high] - surprises[low])
    return out
