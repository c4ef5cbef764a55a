"""A matrix without blanks, codes or large numbers, for learners that are not trees. Fitted on training rows alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from askance.basics.kernels import in_parallel, kernel

Scaler = Literal["robust", "standard", "max", "minmax", "none"]
_SAMPLE = 50_000
_FARTHEST = 1e6  # Keeps a wild value in later data from overflowing.
_SCALED, _SQUASHED, _IS_BLANK, _IS_CODE = range(4)


@dataclass(frozen=True)
class Encoder:
    """Each array has an entry per output column."""

    source: np.ndarray
    kind: np.ndarray
    fill: np.ndarray
    centre: np.ndarray  # Or the code that the column marks.
    scale: np.ndarray

    @classmethod
    def fit(
        cls,
        matrix: np.ndarray,
        numbers: list[int],
        one_hot: list[int],
        scaler: Scaler,
        most_missing: float = 1,
        marks_blanks: bool = True,
    ) -> "Encoder":
        sample = matrix[:: len(matrix) // _SAMPLE + 1]

        def outputs(column: int) -> list[tuple]:
            values = sample[:, column]
            filled = values[~np.isnan(values)].astype(np.float64)
            if len(filled) < (1 - most_missing) * len(values):
                return []
            if column in one_hot:
                return [(column, _IS_CODE, 0, code, 1) for code in np.unique(filled)]
            blanks = [(column, _IS_BLANK, 0, 0, 1)] * (marks_blanks and 0 < len(filled) < len(values))
            if not len(filled):
                return [(column, _SCALED, 0, 0, np.inf)]
            return [(column, *_scaling(filled, matrix[:, column], scaler)), *blanks]

        rows = [row for part in in_parallel(outputs, [*numbers, *one_hot], len(sample)) for row in part]
        source, kind, *others = np.array(rows, np.float64).reshape(-1, 5).T.copy()
        return cls(source.astype(np.int64), kind.astype(np.int64), *others)

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        out = np.empty((len(matrix), len(self.source)), np.float32)

        def run(rows: slice) -> None:
            block = np.array(matrix[rows].T, order="C")
            out[rows] = _encode(block, self.source, self.kind, self.fill, self.centre, self.scale).T

        in_parallel(run, [slice(start, start + 500) for start in range(0, len(matrix), 500)], len(matrix))
        return out


def _scaling(filled: np.ndarray, whole: np.ndarray, scaler: Scaler) -> tuple[int, float, float, float]:
    """Return the kind, fill, centre and scale. `robust` takes arcsinh around the median, which shortens long tails."""
    if scaler == "robust":
        low, median, high = np.quantile(filled, [0.16, 0.5, 0.84])
        return _SQUASHED, median, median, (high - low) / 2 or filled.std() or 1
    centre, scale = (filled.mean(), filled.std()) if scaler == "standard" else (0, 1)
    if scaler in ("max", "minmax"):
        low, high = float(np.nanmin(whole)), float(np.nanmax(whole))
        centre, scale = (low, high - low) if scaler == "minmax" else (0, max(high, -low))
    return _SCALED, filled.mean(), centre, scale or 1


@kernel
def _encode(
    block: np.ndarray, source: np.ndarray, kind: np.ndarray, fill: np.ndarray, centre: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    out = np.empty((len(source), block.shape[1]), np.float32)
    for column in range(len(source)):
        values, own = block[source[column]], out[column]
        blank, middle, factor = fill[column], centre[column], 1 / scale[column]
        if kind[column] == _IS_CODE:
            for row in range(len(own)):
                own[row] = values[row] == middle
        elif kind[column] == _IS_BLANK:
            for row in range(len(own)):
                own[row] = np.isnan(values[row])
        else:
            for row in range(len(own)):
                value = ((blank if np.isnan(values[row]) else values[row]) - middle) * factor
                own[row] = min(max(value, -_FARTHEST), _FARTHEST)
            if kind[column] == _SQUASHED:
                for row in range(len(own)):
                    size = abs(own[row])
                    own[row] = np.copysign(np.log(size + np.sqrt(size * size + np.float32(1))), own[row])
    return out
