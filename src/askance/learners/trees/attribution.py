"""A quick estimate of a forest's SHAP values, which reads one leaf of each tree where the exact ones read all.

Each branch that the row does not take counts as one leaf with its mean value. A split's credit is then what knowing its
answer adds, if each other answer on the path is known with a chance of one half. That depends on the leaf alone, so it
is worked out once.
"""

import numpy as np

from askance.basics.kernels import in_threads, kernel
from askance.learners.trees.inference import BLOCK, Arrays, Forest


class PathCredits:
    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._credits = _credit(forest.starts, forest.feature, forest.children, forest.value, forest.cover + 1e-9)

    def values(self, matrix: np.ndarray) -> np.ndarray:
        """Return a column per feature."""
        result = np.zeros(matrix.shape)

        def run(rows: slice) -> None:
            _add_up(self._forest.leaves(matrix[rows]), self._credits, result[rows])

        in_threads(run, [slice(start, start + BLOCK) for start in range(0, len(matrix), BLOCK)])
        return result


@kernel
def _credit(
    starts: np.ndarray, feature: np.ndarray, children: np.ndarray, value: np.ndarray, cover: np.ndarray
) -> Arrays:
    """Return where each leaf's entries start, and the feature and the credit of each entry."""
    mean, reach = value.copy(), np.ones(len(value))
    parent, depth = np.zeros(len(value), np.int64), np.zeros(len(value), np.int64)
    is_leaf = np.ones(len(value), np.bool_)
    for tree in range(len(starts) - 1):
        first, middle = starts[tree], (starts[tree] + starts[tree + 1]) // 2
        is_leaf[first:middle] = False
        for node in range(first, middle):
            for side in range(2):
                child = first + children[node, side]
                parent[child], depth[child] = node, depth[node] + 1
                reach[child] = reach[node] * (1 + cover[child] / cover[node]) / 2
        for node in range(middle - 1, first - 1, -1):
            left, right = first + children[node, 0], first + children[node, 1]
            mean[node] = (mean[left] * cover[left] + mean[right] * cover[right]) / (cover[left] + cover[right])
    leaves = np.flatnonzero(is_leaf)
    firsts = np.zeros(len(leaves) + 1, np.uint32)
    columns, credits = np.empty(depth[leaves].sum(), np.uint32), np.empty(depth[leaves].sum())
    entry = 0
    for number in range(len(leaves)):
        node = leaves[number]
        expected = value[node]
        while depth[node]:
            above = parent[node]
            # Known, the answer leads to `expected`. Unknown, it does so only for the share of rows that went this way.
            gain = expected - mean[above] - cover[node] / cover[above] * (expected - mean[node])
            columns[entry], credits[entry] = feature[above], reach[above] * gain
            expected, node, entry = expected - gain / 2, above, entry + 1
        firsts[number + 1] = entry
    return firsts, columns, credits


@kernel
def _add_up(leaves: np.ndarray, table: Arrays, result: np.ndarray) -> None:
    firsts, columns, credits = table
    for row in range(len(leaves)):
        own = result[row]
        for leaf in leaves[row]:
            for entry in range(firsts[np.uint32(leaf)], firsts[np.uint32(leaf + 1)]):
                own[columns[np.uint32(entry)]] += credits[np.uint32(entry)]
