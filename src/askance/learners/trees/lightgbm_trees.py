"""Fitted LightGBM models. They are stored in LightGBM's own format, and score without that library."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from askance.learners.protocol import Examples, Fitted, shares
from askance.learners.trees.attribution import PathCredits
from askance.learners.trees.inference import Forest
from askance.learners.trees.shapley import Shapley


def fills_for(examples: Examples) -> np.ndarray:
    """Return a usual value for each feature that was never missing, since LightGBM would read a blank there as 0."""
    sample = examples.matrix[:: len(examples.matrix) // 2000 + 1]
    fills = np.sort(sample, axis=0)[len(sample) // 2]
    fills[np.isnan(examples.matrix.min(axis=0))] = np.nan
    return fills


def with_fills(matrix: np.ndarray, fills: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(matrix), fills, matrix)


def gain_shares(gains: list[np.ndarray]) -> np.ndarray:
    return np.mean([shares(gain) for gain in gains], axis=0)


@dataclass(frozen=True)
class Trees(Fitted):
    texts: list[str]
    fills: np.ndarray

    @cached_property
    def forests(self) -> list[Forest]:
        return [Forest.from_lightgbm(text, self.fills) for text in self.texts]

    @cached_property
    def _mean(self) -> Forest:
        return Forest.mean_of(self.forests)

    @cached_property
    def _shapley(self) -> Shapley:
        return Shapley(self._mean)

    @cached_property
    def _credits(self) -> PathCredits:
        return PathCredits(self._mean)

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self._mean.predict(matrix)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        return self._shapley.values(matrix)

    def attributions(self, matrix: np.ndarray) -> np.ndarray:
        return self._credits.values(matrix)

    def importance(self, matrix: np.ndarray) -> np.ndarray:
        return gain_shares([np.bincount(forest.feature, forest.gain, len(self.fills)) for forest in self.forests])

    def to_files(self) -> dict[str, bytes]:
        files = {f"trees{number}.txt": text for number, text in enumerate(self.texts)}
        files["fills.json"] = json.dumps([None if np.isnan(fill) else float(fill) for fill in self.fills])
        return {name: text.encode() for name, text in files.items()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Trees":
        texts = [content.decode() for name, content in files.items() if name.startswith("trees")]
        return cls(texts, np.array(json.loads(files["fills.json"]), np.float32))
