"""A fitted blend of LightGBM models."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import lightgbm
import numpy as np

from askance.basics.kernels import CORES
from askance.learners.protocol import Examples


def fills_for(examples: Examples) -> np.ndarray:
    """A usual value for each feature that was never missing, since LightGBM would read a blank there as 0."""
    sample = examples.matrix[:: len(examples.matrix) // 2000 + 1]
    fills = np.sort(sample, axis=0)[len(sample) // 2]
    fills[np.isnan(examples.matrix.min(axis=0))] = np.nan
    fills[examples.categories] = np.nan
    return fills


def filled(matrix: np.ndarray, fills: np.ndarray) -> np.ndarray:
    """Row by row in memory, which is how trees read it."""
    result = np.array(matrix, order="C")
    np.copyto(result, fills, where=np.isnan(result))
    return result


@dataclass(frozen=True)
class Trees:
    boosters: list[lightgbm.Booster]
    fills: np.ndarray

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self._mean(matrix, raw_score=True)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        return self._mean(matrix, pred_contrib=True)

    def _mean(self, matrix: np.ndarray, **what: bool) -> np.ndarray:
        matrix = filled(matrix, self.fills)
        parts = [booster.predict(matrix, num_threads=CORES, **what) for booster in self.boosters]
        return np.mean(np.array(parts), axis=0)

    def importance(self) -> np.ndarray:
        return self.shares([booster.feature_importance("gain") for booster in self.boosters])

    @staticmethod
    def shares(gains: Sequence[np.ndarray]) -> np.ndarray:
        return np.mean([gain / max(gain.sum(), 1e-300) for gain in gains], axis=0)

    def to_files(self) -> dict[str, bytes]:
        files = {f"trees{number}.txt": booster.model_to_string() for number, booster in enumerate(self.boosters)}
        files["fills.json"] = json.dumps([None if np.isnan(fill) else float(fill) for fill in self.fills])
        return {name: text.encode() for name, text in files.items()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Trees":
        texts = [content.decode() for name, content in files.items() if name.startswith("trees")]
        return cls(
            [lightgbm.Booster(model_str=text) for text in texts], np.array(json.loads(files["fills.json"]), "f4")
        )
