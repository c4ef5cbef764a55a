"""Exact SHAP values of a forest, in time linear in its nodes.

For one leaf, let z be the share of training rows that pass its path's splits on a feature, and o whether this row does.
Feature i's Shapley value is the leaf's value times (o_i - z_i) times the integral over t in [0, 1] of the product, over
the other features, of z(1 - t) + o t. That is a polynomial, so a few Gauss points give it exactly, and the products and
sums are shared along the tree.
"""

from functools import cache

import numpy as np

from askance.basics.kernels import in_threads, kernel
from askance.learners.forest import Forest, turns

_BLOCK = 64
_DEEPEST = 64


def paths_of(forest: Forest) -> tuple:
    return _paths(forest.starts, forest.feature, forest.children, forest.cover, forest.value)


def shap_values(forest: Forest, known_paths: tuple, matrix: np.ndarray) -> np.ndarray:
    """A column per feature and a last one for the baseline, as LightGBM's `pred_contrib` gives."""
    *paths, baseline = known_paths
    result = np.zeros((len(matrix), matrix.shape[1] + 1))
    result[:, -1] = baseline

    def run(rows: slice) -> None:
        lefts = turns(np.array(matrix[rows], order="C"), *forest.tests)
        _integrate(
            lefts, forest.starts, forest.feature, forest.children, forest.value, *paths, _gauss_points(), result[rows]
        )

    in_threads(run, [slice(start, start + _BLOCK) for start in range(0, len(matrix), _BLOCK)])
    return result


@cache
def _gauss_points() -> np.ndarray:
    """[n, k] is the place and weight of the k-th of n points on [0, 1]."""
    table = np.zeros((_DEEPEST // 2 + 1, _DEEPEST // 2, 2))
    for count in range(1, len(table)):
        places, weights = np.polynomial.legendre.leggauss(count)
        table[count, :count] = np.stack([(places + 1) / 2, weights / 2], axis=1)
    return table


@kernel
def _paths(
    starts: np.ndarray, feature: np.ndarray, children: np.ndarray, cover: np.ndarray, value: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """For each node: its parent, the last node above that a split on the same feature led to (else the root), and z.

    Those nodes are counted from their tree's first.
    """
    parent, previous = np.zeros(len(feature), np.int64), np.zeros(len(feature), np.int64)
    share, distinct = np.ones(len(feature)), np.zeros(len(feature), np.int64)
    depths, baseline = np.zeros(len(starts) - 1, np.int64), 0.0
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        for node in range(first, first + (end - first) // 2):
            above = node
            while above != first and feature[parent[above]] != feature[node]:
                above = parent[above]
            for child in children[node] + first:
                parent[child], previous[child] = node, above
                share[child] = share[above] * max(cover[child], 1e-9) / max(cover[node], 1e-9)
                distinct[child] = distinct[node] + (above == first)
        parent[first + 1 : end] -= first
        previous[first + 1 : end] -= first
        depths[tree] = min(distinct[first:end].max(), _DEEPEST)
        baseline += value[first] if end - first == 1 else (value[first:end] * cover[first:end]).sum() / cover[first]
    return parent.astype(np.uint32), previous.astype(np.uint32), share, depths, baseline


@kernel
def _integrate(
    lefts: np.ndarray,
    starts: np.ndarray,
    feature: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
    parent: np.ndarray,
    previous: np.ndarray,
    share: np.ndarray,
    depths: np.ndarray,
    points: np.ndarray,
    result: np.ndarray,
) -> None:
    """Adds to `result`. Unsigned indexes spare Numba its check for negative ones."""
    largest = np.diff(starts).max()
    o, factor, inverse, credit = np.ones(largest), np.ones(largest), np.ones(largest), np.ones(largest)
    products, sums, earned = np.ones(largest), np.ones(largest), np.ones(largest)
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        size, count = np.uint64(end - first), (depths[tree] + 1) // 2
        above, before, z = parent[first:end], previous[first:end], share[first:end]
        leaf, column = value[first:end], feature[first:end]
        for row in range(len(lefts)):
            for split in range(np.uint64(first), np.uint64((first + end) // 2)):
                left, right = np.uint32(children[split, 0]), np.uint32(children[split, 1])
                o[left] = o[before[left]] * lefts[row, split]
                o[right] = o[before[left]] - o[left]
            for node in range(size):
                earned[node] = 0
            for point in range(count):
                t, weight = points[count, point, 0], points[count, point, 1]
                for node in range(size):
                    factor[node] = z[node] * (1 - t) + o[node] * t
                    inverse[node] = 1 / factor[node]
                    credit[node] = weight * (o[node] - z[node]) * inverse[node]
                for node in range(np.uint64(1), size):
                    products[node] = product = products[above[node]] * (factor[node] * inverse[before[node]])
                    sums[node] = product * leaf[node]
                for back in range(np.uint64(1), size):
                    node = size - back
                    earned[node] += sums[node] * (credit[node] - credit[before[node]])
                    sums[above[node]] += sums[node]
            for node in range(np.uint64(1), size):
                result[row, np.uint64(column[above[node]])] += earned[node]
