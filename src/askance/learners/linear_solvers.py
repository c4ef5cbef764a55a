"""Minimising a linear model's cost: to convergence with SciPy's L-BFGS-B, or by mini-batch gradient descent.

Coefficients end with the intercept, which bears no penalty.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from askance.basics.kernels import in_parallel

_BLOCK = 2048  # Rows that stay in cache from their margins to their gradient.
_SAMPLE = 30_000
_CONVERGED = {"maxiter": 1000, "maxcor": 30, "ftol": 2e-8, "gtol": 1e-7}


@dataclass(frozen=True)
class Cost:
    """The cost is the mean log loss, or Poisson loss, plus the penalties."""

    design: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray  # They add up to 1.
    is_loss: bool
    l1: float
    l2: float

    def of_rows(self, rows: np.ndarray | slice, share: float) -> "Cost":
        weights = self.weights[rows] / share
        return replace(self, design=self.design[rows], outcomes=self.outcomes[rows], weights=weights)

    def _means(self, design: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        margins = (design @ coefficients[:-1].astype(np.float32)).astype(np.float64) + coefficients[-1]
        odds = np.exp(np.minimum(margins, 50))
        return margins, odds if self.is_loss else odds / (1 + odds)

    def smooth(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the cost without its L1 part, and its gradient."""

        def part(rows: slice) -> np.ndarray:
            design, outcomes, weights = self.design[rows], self.outcomes[rows], self.weights[rows]
            margins, means = self._means(design, coefficients)
            losses = (means if self.is_loss else np.logaddexp(0, margins)) - outcomes * margins
            errors = weights * (means - outcomes)
            return np.concatenate([errors.astype(np.float32) @ design, [errors.sum(), weights @ losses]])

        blocks = [slice(start, start + _BLOCK) for start in range(0, len(self.design), _BLOCK)]
        totals = sum(in_parallel(part, blocks, len(self.design) // 4), np.zeros(1))
        slopes = coefficients[:-1]
        totals[:-2] += self.l2 * slopes
        return float(totals[-1] + self.l2 * slopes @ slopes / 2), totals[:-1]

    def __call__(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """Include the L1 part. At a coefficient of 0, the gradient is the smallest that the kink allows."""
        cost, gradient = self.smooth(coefficients)
        slopes = coefficients[:-1]
        gradient[:-1] += np.where(slopes == 0, -np.clip(gradient[:-1], -self.l1, self.l1), self.l1 * np.sign(slopes))
        return cost + self.l1 * np.abs(slopes).sum(), gradient

    def curvature(self, coefficients: np.ndarray) -> np.ndarray:
        means = self._means(self.design, coefficients)[1]
        roots = np.sqrt(self.weights * means * (1 if self.is_loss else 1 - means)).astype(np.float32)[:, None]
        scaled = np.hstack([self.design * roots, roots])
        hessian = (scaled.T @ scaled).astype(np.float64)
        return hessian + np.diag(self.l2 + 1e-4 * np.diag(hessian) + 1e-9)


def converge(cost: Cost, start: np.ndarray) -> np.ndarray:
    """A sample is solved first. Its answer is the start for all rows, and its curvature preconditions their cost."""
    rows = slice(None, None, len(cost.design) // _SAMPLE + 1)
    sample = cost.of_rows(rows, cost.weights[rows].sum())
    sample = replace(sample, design=np.ascontiguousarray(sample.design))
    for stage, options in ((sample, {**_CONVERGED, "maxiter": 15}), (cost, _CONVERGED)):
        start = _with_l1(stage, start, options) if cost.l1 else _with_l2(stage, start, sample.curvature(start), options)
    return start


def _with_l2(cost: Cost, start: np.ndarray, curvature: np.ndarray, options: dict) -> np.ndarray:
    from scipy.optimize import minimize

    sizes, axes = np.linalg.eigh(curvature)
    basis = axes / np.sqrt(np.maximum(sizes, 1e-9)) * 0.03  # The solver's first step has length 1.

    def preconditioned(place: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = cost.smooth(start + basis @ place)
        return value, gradient @ basis

    found = minimize(preconditioned, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return start + basis @ found.x


def _with_l1(cost: Cost, start: np.ndarray, options: dict) -> np.ndarray:
    """Each coefficient is the difference of two that cannot be negative, which removes the kink."""
    from scipy.optimize import minimize

    penalties = np.tile(np.r_[np.full(len(start) - 1, cost.l1), 0], 2)

    def split(halves: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = cost.smooth(np.subtract(*halves.reshape(2, -1)))
        return value + penalties @ halves, np.r_[gradient, -gradient] + penalties

    halves = np.maximum(np.r_[start, -start], 0)
    bounds = [(0, None)] * len(penalties)
    found = minimize(split, halves, jac=True, method="L-BFGS-B", bounds=bounds, options=options | {"ftol": 1e-9})
    return np.subtract(*found.x.reshape(2, -1))


def descend(cost: Cost, batch: int, rate: float, seed: int) -> Iterator[np.ndarray]:
    """Start from zeros, and yield the coefficients after each step. The rows are shuffled for every pass."""
    random = np.random.default_rng(seed)
    rows = len(cost.design)
    batch = min(batch, rows)
    coefficients = np.zeros(cost.design.shape[1] + 1)
    while True:
        for chosen in random.permutation(rows)[: rows - rows % batch].reshape(-1, batch):
            coefficients = coefficients - rate * cost.of_rows(chosen, batch / rows).smooth(coefficients)[1]
            coefficients[:-1] -= np.clip(coefficients[:-1], -rate * cost.l1, rate * cost.l1)
            yield coefficients
