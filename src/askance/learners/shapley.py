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
    parent, previous, share, depths, baseline = known_paths
    result = np.full((len(matrix), matrix.shape[1] + 1), baseline)

    def run(rows: slice) -> None:
        block = np.array(matrix[rows].T, order="C")
        paths = forest.starts, forest.feature, forest.value, parent, previous, share, depths
        result[rows, :-1] = _integrate(turns(block, *forest.splits), *paths, _gauss_points(), len(block)).T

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
    """For each node: its parent, the last node above that a split on the same feature led to (else the root), and z."""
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
        depths[tree] = min(distinct[first:end].max(), _DEEPEST)
        baseline += value[first] if end - first == 1 else (value[first:end] * cover[first:end]).sum() / cover[first]
    return parent, previous, share, depths, baseline


@kernel
def _integrate(
    passes: np.ndarray,
    starts: np.ndarray,
    feature: np.ndarray,
    value: np.ndarray,
    parent: np.ndarray,
    previous: np.ndarray,
    share: np.ndarray,
    depths: np.ndarray,
    points: np.ndarray,
    features: int,
) -> np.ndarray:
    rows = passes.shape[1]
    result = np.zeros((features, rows))
    largest = np.diff(starts).max()
    products, sums = np.ones((largest, rows)), np.zeros((largest, rows))
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        passes[first] = 1
        for node in range(first + 1, end):  # From the turn at one split to o, over all splits on its feature.
            for row in range(rows):
                passes[node, row] &= passes[previous[node], row]
        count = (depths[tree] + 1) // 2
        for point in range(count):
            t, weight = points[count, point]
            for node in range(first + 1, end):
                z, z_before, here, above, before = (
                    share[node],
                    share[previous[node]],
                    node - first,
                    parent[node] - first,
                    previous[node],
                )
                passed_before = z_before * (1 - t) + t
                if_passed, if_failed, if_failed_before = (
                    (z * (1 - t) + t) / passed_before,
                    z * (1 - t) / passed_before,
                    z / z_before,
                )
                leaf = value[node]
                for row in range(rows):
                    factor = if_failed if passes[before, row] else if_failed_before
                    product = products[above, row] * (if_passed if passes[node, row] else factor)
                    products[here, row] = product
                    sums[here, row] = leaf * product
            for node in range(end - 1, first, -1):
                z, z_before, here, above, before = (
                    share[node],
                    share[previous[node]],
                    node - first,
                    parent[node] - first,
                    previous[node],
                )
                credited = (1 - z_before) / (z_before * (1 - t) + t)
                if_passed, if_failed = (
                    weight * ((1 - z) / (z * (1 - t) + t) - credited),
                    weight * (-1 / (1 - t) - credited),
                )
                column = feature[parent[node]]
                for row in range(rows):
                    factor = if_failed if passes[before, row] else 0.0
                    result[column, row] += sums[here, row] * (if_passed if passes[node, row] else factor)
                for row in range(rows):
                    sums[above, row] += sums[here, row]
    return result
