"""Fitted learners that add up: the parts of a hurdle model or a stack, or one learner with a corrected level."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from askance.learners.protocol import Fitted, shares
from askance.learners.storage import restore, store
from askance.metrics.results import Curves


@dataclass(frozen=True)
class Sum(Fitted):
    parts: dict[str, Fitted]
    weights: Sequence[float]
    shift: float = 0

    def _weighted(self, results: list[np.ndarray]) -> np.ndarray:
        return sum(weight * result for weight, result in zip(self.weights, results, strict=True))  # type: ignore[return-value]

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self._weighted([part.raw(matrix) for part in self.parts.values()]) + self.shift

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        result = self._weighted([part.contributions(matrix) for part in self.parts.values()])
        result[:, -1] += self.shift
        return result

    def attributions(self, matrix: np.ndarray) -> np.ndarray:
        return self._weighted([part.attributions(matrix) for part in self.parts.values()])

    def importance(self, matrix: np.ndarray) -> np.ndarray:
        return shares(self._weighted([part.importance(matrix) for part in self.parts.values()]))

    def curves(self) -> Curves:
        return {name: curve for part in self.parts.values() for name, curve in part.curves().items()}

    def to_files(self) -> dict[str, bytes]:
        files = {f"{name}_{file}": data for name, part in self.parts.items() for file, data in store(part).items()}
        terms = {"weights": dict(zip(self.parts, self.weights, strict=True)), "shift": self.shift}
        return files | {"sum.json": json.dumps(terms).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Sum":
        def part(prefix: str) -> Fitted:
            return restore({name.removeprefix(prefix): data for name, data in files.items() if name.startswith(prefix)})

        terms = json.loads(files["sum.json"])
        weights = terms["weights"]
        return cls({name: part(f"{name}_") for name in weights}, list(weights.values()), terms["shift"])
