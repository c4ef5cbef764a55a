"""Exact SHAP values of a forest, in time linear in its nodes.

For one leaf, let z be the share of training rows that pass its path's splits on a feature, and o whether this row does.
Feature i's Shapley value is the leaf's value times (o_i - z_i) times the integral over t in [0, 1] of the product, over
the other features, of z(1 - t) + o t. That is a polynomial, so a few Gauss points give it exactly, and the products and
sums are shared along the tree.
"""

from functools import cache

import numpy as np

from askance.basics.kernels import in_threads, kernel
from askance.learners.trees.inference import Arrays, Forest, turns

_BLOCK = 64
_DEEPEST = 64


class Shapley:
    def __init__(self, forest: Forest) -> None:
        nodes = len(forest.feature)
        firsts = forest.starts[:-1]
        shape = forest.starts, forest.feature, forest.children
        cover = np.maximum(forest.cover, 1e-9)
        paths = np.zeros(nodes, np.uint32), np.zeros(nodes, np.uint32), np.ones(nodes)
        _trace(shape, cover, paths, distinct := np.zeros(nodes, np.int64))
        depths = np.minimum(np.maximum.reduceat(distinct, firsts), _DEEPEST)
        self._tests = forest.tests
        self._trees = (*shape, forest.value, *paths, depths)
        self._largest = np.diff(forest.starts).max()
        self._baseline = (np.add.reduceat(forest.value * cover, firsts) / cover[firsts]).sum()

    def values(self, matrix: np.ndarray) -> np.ndarray:
        """Return a column per feature and a last one for the baseline, as LightGBM's `pred_contrib` does."""
        result = np.zeros((len(matrix), matrix.shape[1] + 1))
        result[:, -1] = self._baseline

        def run(rows: slice) -> None:
            lefts = turns(np.array(matrix[rows], order="C"), self._tests)
            _integrate(lefts, self._trees, _gauss_points(), np.ones((7, self._largest)), result[rows])

        in_threads(run, [slice(start, start + _BLOCK) for start in range(0, len(matrix), _BLOCK)])
        return result


@cache
def _gauss_points() -> np.ndarray:
    """Return a table whose [n, k] is the place and weight of the k-th of n points on [0, 1]."""
    table = np.zeros((_DEEPEST // 2 + 1, _DEEPEST // 2, 2))
    for count in range(1, len(table)):
        places, weights = np.polynomial.legendre.leggauss(count)
        table[count, :count] = np.stack([(places + 1) / 2, weights / 2], axis=1)
    return table


@kernel
def _trace(shape: Arrays, cover: np.ndarray, paths: Arrays, distinct: np.ndarray) -> None:
    """Fill in each node's `paths`, and how many `distinct` features its path has. `share` is z.

    `previous` is the last node above that a split on the same feature led to, or else the root. Like `parent`, it is
    counted from the root.
    """
    starts, feature, children = shape
    parent, previous, share = paths
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        for node in range(first, (first + end) // 2):
            above = node
            while above != first and feature[first + parent[above]] != feature[node]:
                above = first + parent[above]
            for side in range(2):
                child = first + children[node, side]
                parent[child], previous[child] = node - first, above - first
                share[child] = share[above] * cover[child] / cover[node]
                distinct[child] = distinct[node] + (above == first)


@kernel
def _integrate(lefts: np.ndarray, trees: Arrays, points: np.ndarray, scratch: np.ndarray, result: np.ndarray) -> None:
    """Add the SHAP values to `result`. Unsigned indexes spare Numba its check for negative ones."""
    starts, feature, children, value, parent, previous, share, depths = trees
    o, factor, inverse, credit = scratch[0], scratch[1], scratch[2], scratch[3]
    products, sums, earned = scratch[4], scratch[5], scratch[6]
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        size = np.uint64(end - first)
        count = (depths[tree] + 1) // 2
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
                    low = size - back
                    earned[low] += sums[low] * (credit[low] - credit[before[low]])
                    sums[above[low]] += sums[low]
            for node in range(np.uint64(1), size):
                result[row, np.uint64(column[above[node]])] += earned[node]
