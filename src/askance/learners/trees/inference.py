"""Decision trees as flat arrays, and their predictions.

A block of rows meets every split of a tree in turn. That is more comparisons than walking down, but they have no
branch and run several to an instruction. A few rows, or large trees, are walked instead.
"""

import re
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from askance.basics.kernels import in_parallel, kernel

Arrays = tuple[np.ndarray, ...]
BLOCK = 256
_SPLIT = np.dtype(
    [("codes", "u8"), ("feature", "u4"), ("threshold", "f4"), ("left", "i4"), ("right", "i4"), ("missing_left", "?")],
    align=True,
)
_FEW_ROWS = 16
_MANY_NODES = 250


@dataclass(frozen=True)
class Forest:
    """Tree t owns the nodes from `starts[t]`: first its splits, each before its children, then its leaves."""

    starts: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # Left at or below it. NaN where `codes` decide.
    codes: np.ndarray  # Bit c is set if category c goes left.
    missing_left: np.ndarray
    children: np.ndarray  # Left and right, counted from the tree's first node.
    value: np.ndarray
    cover: np.ndarray  # Training rows.
    gain: np.ndarray

    @classmethod
    def from_lightgbm(cls, text: str, fills: np.ndarray) -> "Forest":
        """A missing value goes where its feature's fill would, if it has one."""
        body = text.partition("end of trees")[0]

        def field(name: str, dtype: type) -> np.ndarray:
            return np.array(" ".join(re.findall(f"\n{name}=(.*)", body)).split(), dtype)

        leaves = field("num_leaves", np.int64)
        starts = np.concatenate([[0], np.cumsum(2 * leaves - 1)])
        tree = np.repeat(np.arange(len(leaves)), 2 * leaves - 1)
        splits = (leaves - 1)[tree]
        is_split = np.arange(len(tree)) - starts[tree] < splits

        def spread(at_splits: np.ndarray, at_leaves: np.ndarray | float = 0) -> np.ndarray:
            nodes = np.empty(len(tree), at_splits.dtype)
            nodes[is_split], nodes[~is_split] = at_splits, at_leaves
            return nodes

        feature, kind = spread(field("split_feature", np.int64)), spread(field("decision_type", np.int64))
        exact = spread(field("threshold", np.float64))
        with np.errstate(over="ignore"):  # Rounded down, float32 values fall on the same sides.
            threshold = exact.astype(np.float32)
            threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        threshold[exact > 1e299] = np.inf
        is_category = kind & 1 > 0
        fill = fills[feature]
        missing_left = np.where(np.isnan(fill) & (kind >> 2 == 2), kind & 2 > 0, np.nan_to_num(fill) <= exact)
        codes = np.zeros(len(tree), np.uint64)
        if is_category.any():  # Each set is one or two 32-bit words.
            sizes = np.diff(field("cat_boundaries", np.int64))
            sizes = sizes[sizes > 0]
            words = np.append(field("cat_threshold", np.uint64), np.uint64(0))
            first = np.cumsum(sizes) - sizes
            codes[is_category] = words[first] | np.where(sizes > 1, words[first + 1], 0) << np.uint64(32)
        threshold[is_category], missing_left[is_category] = np.nan, False
        children = np.stack([spread(field(f"{side}_child", np.int32)) for side in ("left", "right")], axis=1)
        children = np.where(children < 0, splits[:, None] + ~children, children).astype(np.int32)
        value = spread(np.zeros(int(is_split.sum())), field("leaf_value", np.float64))
        cover = spread(field("internal_count", np.float64), field("leaf_count", np.float64))
        gain = spread(field("split_gain", np.float64))
        return cls(starts, feature, threshold, codes, missing_left, children, value, cover, gain)

    @classmethod
    def mean_of(cls, forests: list["Forest"]) -> "Forest":
        arrays = {part.name: np.concatenate([getattr(each, part.name) for each in forests]) for part in fields(cls)}
        starts = np.r_[0, np.cumsum(np.concatenate([np.diff(each.starts) for each in forests]))]
        return cls(**arrays | {"starts": starts, "value": arrays["value"] / len(forests)})

    @property
    def tests(self) -> Arrays:
        return self.feature, self.threshold, self.codes, self.missing_left

    @cached_property
    def _packed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the splits, each in half a cache line, the roots, and the leaves' values. Leaf n is numbered ~n."""
        sizes = np.diff(self.starts)
        firsts = np.repeat(self.starts[:-1], sizes)
        is_split = np.arange(len(firsts)) - firsts < np.repeat(sizes // 2, sizes)
        numbers = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split)).astype(np.int32)
        splits = np.empty(int(is_split.sum()), _SPLIT)
        for name in ("codes", "feature", "threshold", "missing_left"):
            splits[name] = getattr(self, name)[is_split]
        splits["left"], splits["right"] = numbers[(self.children + firsts[:, None])[is_split]].T
        return splits, numbers[self.starts[:-1]], self.value[~is_split]

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Return the sum of the trees for each row."""
        totals = np.zeros(len(matrix))
        if len(matrix) < _FEW_ROWS:
            self._walk(matrix, totals)
            return totals

        def run(rows: slice) -> None:
            if len(self.value) > _MANY_NODES * len(self.starts):
                self._walk(matrix[rows], totals[rows])
                return
            block = np.array(matrix[rows].T, order="C")
            _predict(block, self.value, totals[rows], self.starts, self.tests, self.children)

        in_parallel(run, [slice(start, start + BLOCK) for start in range(0, len(matrix), BLOCK)], len(matrix) * 4)
        return totals

    def leaves(self, matrix: np.ndarray) -> np.ndarray:
        """Return the leaf that each row reaches in each tree, counted over the whole forest."""
        return ~self._walk(matrix, np.zeros(len(matrix)))

    def _walk(self, matrix: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return _walk(np.ascontiguousarray(matrix), *self._packed, totals)


@kernel
def _descend(
    values: np.ndarray, threshold: float, codes: int, missing_left: bool, node: int, pair: np.ndarray, at: np.ndarray
) -> None:
    """Move the rows that are `at` this node to its `pair` of children."""
    here, left, right = np.int32(node), pair[0], pair[1]
    if np.isnan(threshold):
        for row in range(len(at)):
            is_code = values[row] >= 0
            bit = (codes >> np.uint64(np.int32(values[row] if is_code else 0))) & np.uint64(is_code)
            at[row] = (left if bit else right) if at[row] == here else at[row]
    elif missing_left:
        for row in range(len(at)):
            child = right if values[row] > threshold else left
            at[row] = child if at[row] == here else at[row]
    else:
        for row in range(len(at)):
            child = left if values[row] <= threshold else right
            at[row] = child if at[row] == here else at[row]


@kernel
def _predict(
    block: np.ndarray, value: np.ndarray, totals: np.ndarray, starts: np.ndarray, tests: Arrays, children: np.ndarray
) -> None:
    feature, threshold, codes, missing_left = tests
    at = np.empty(len(totals), np.int32)
    for tree in range(len(starts) - 1):
        first = starts[tree]
        at[:] = 0
        for node in range(first, first + (starts[tree + 1] - first) // 2):
            values = block[feature[node]]
            _descend(values, threshold[node], codes[node], missing_left[node], node - first, children[node], at)
        for row in range(len(at)):
            totals[row] += value[np.uint64(first + at[row])]


@kernel
def _walk(rows: np.ndarray, splits: np.ndarray, roots: np.ndarray, value: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """All trees take a step in turn and without a branch, so that the processor overlaps their waits for memory."""
    reached, going = np.empty((len(rows), len(roots)), np.int32), np.empty(len(roots), np.uint32)
    for row in range(len(rows)):
        values, at = rows[row], reached[row]
        left = 0
        for tree in range(len(roots)):
            at[tree], going[left] = roots[tree], tree
            left += roots[tree] >= 0
        while left:
            before, left = left, 0
            for place in range(before):
                own = going[np.uint64(place)]
                split = splits[np.uint32(at[own])]
                is_left = _goes_left(values[split.feature], split.threshold, split.codes, split.missing_left)
                child = split.right + (split.left - split.right) * is_left
                at[own], going[np.uint64(left)] = child, own
                left += child >= 0
        for tree in range(len(roots)):
            totals[row] += value[np.uint32(~at[tree])]
    return reached


@kernel
def turns(rows: np.ndarray, tests: Arrays) -> np.ndarray:
    """Say for each row and node whether the row would go left there."""
    feature, threshold, codes, missing_left = tests
    taken = np.empty((len(rows), len(feature)), np.uint8)
    for row in range(len(rows)):
        values, own = rows[row], taken[row]
        for node in range(len(feature)):
            own[node] = _goes_left(values[np.uint64(feature[node])], threshold[node], codes[node], missing_left[node])
    return taken


@kernel
def _goes_left(x: float, threshold: float, codes: int, missing_left: bool) -> np.int32:
    is_code = (x >= 0) & (x < 64)
    bit = (codes >> np.uint64(np.int32(x if is_code else 0))) & np.uint64(is_code)
    return np.int32((x <= threshold) | (np.isnan(x) & missing_left) | (bit > 0))
