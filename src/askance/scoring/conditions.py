"""The columns and features that suggested rules may read, cut into bins whose edges are round numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askance.basics.columns import Column, Text
from askance.basics.masking import is_sensitive
from askance.basics.numbers import in_full
from askance.decisions.mining import ABOVE, AT_MOST, BINS, EQUAL, MISSING, UNEQUAL, Condition
from askance.expressions.syntax import quote
from askance.features.wording import Wording

_LEVELS = np.linspace(0, 1, 30)[1:-1]
_FEWEST_ROWS = 20  # With a value of a category.
_TESTS = {AT_MOST: ("<=", "at most "), ABOVE: (">", "over "), EQUAL: ("==", ""), UNEQUAL: ("!=", "not ")}


@dataclass(frozen=True)
class Input:
    name: str
    wording: Wording | None  # A category has none.
    edges: Sequence  # The upper end of each bin of a number, or each bin's value of a category.
    bins: np.ndarray

    @classmethod
    def of(cls, name: str, wording: Wording | None, column: Column, is_fraud: np.ndarray) -> "Input":
        """Edges follow the frauds as closely as all rows, since rules are about the tails."""
        if isinstance(column, Text):
            counts = column.counts()
            common = [
                code for code in np.argsort(-counts, kind="stable")[: BINS - 2].tolist() if counts[code] >= _FEWEST_ROWS
            ]
            common = [
                code for code in common if not is_sensitive(column.values[code]) and len(column.values[code]) <= 60
            ]
            bins = np.full(len(counts), BINS - 2)
            bins[common] = range(len(common))
            return cls(name, None, [column.values[code] for code in common], column.spread(bins, BINS - 1, np.uint8))
        is_filled = ~np.isnan(column)
        sides = (np.sort(column[rows]) for rows in (is_filled, is_filled & is_fraud))
        found = [own[(_LEVELS * len(own)).astype(int)] for own in sides if len(own)]
        edges = np.unique([float(f"{edge:.{3 if abs(edge) >= 100 else 2}g}") for own in found for edge in own.tolist()])
        bins = np.where(is_filled, np.searchsorted(edges, column.astype(np.float64)), BINS - 1)
        return cls(name, wording, [*edges.tolist(), float(np.max(column[is_filled], initial=0))], bins.astype(np.uint8))

    def expression(self, condition: Condition) -> str:
        if condition.test == MISSING:
            return f"missing({quote(self.name)})"
        edge = self.edges[condition.bin]
        return (
            f"{quote(self.name)} {_TESTS[condition.test][0]} {repr(edge) if isinstance(edge, str) else in_full(edge)}"
        )

    def words(self, condition: Condition) -> str:
        subject = self.wording.meaning.text.removeprefix("the column ") if self.wording else self.name
        if condition.test == MISSING:
            return f"{subject}: missing"
        edge = self.edges[condition.bin]
        return f"{subject}: {_TESTS[condition.test][1]}{self.wording.amount(edge) if self.wording else repr(edge)}"
