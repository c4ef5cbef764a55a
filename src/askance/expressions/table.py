"""Typed columns, and whatever can be derived from them, behind one lookup."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from askance.basics.columns import Column, Text, concatenate, joined_text, kind_of
from askance.basics.errors import AskanceError, suggestion
from askance.expressions.evaluator import Evaluator
from askance.expressions.syntax import parse


@dataclass
class Table:
    """`table[name]` takes a column's name, a derived column's name, or an expression."""

    columns: dict[str, Column]
    rows: int
    derived: Mapping[str, str] = field(default_factory=dict)
    timezone: str = "UTC"
    _cache: dict[str, Column] = field(default_factory=dict, repr=False)
    _texts: dict[tuple[str, ...], Text] = field(default_factory=dict, repr=False)

    def __getitem__(self, name: str) -> Column:
        if name in self.columns:
            return self.columns[name]
        if name not in self._cache:
            sources([name], self.columns, self.derived)
            expression = parse(self.derived.get(name, name))
            self._cache[name] = Evaluator(expression, self.__getitem__, self.rows, self.timezone).run()
        return self._cache[name]

    def has(self, name: str) -> bool:
        """Tell whether a stored or derived column can be had from this table."""
        if name not in self.derived:
            return name in self.columns
        try:
            sources([name], self.columns, self.derived)
        except AskanceError:
            return False
        return True

    def numbers(self, name: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        column = self[name]
        if kind_of(column) != "number":
            raise AskanceError(f"'{name}' holds {kind_of(column)}, but a number is needed. Choose another column.")
        return np.asarray(column[rows], np.float64)

    def holds(self, condition: str) -> np.ndarray:
        """Mark the rows where an expression is true. A missing value is not true."""
        return np.nan_to_num(self.numbers(condition)) != 0

    def text(self, names: tuple[str, ...]) -> Text:
        """Return the canonical text of a key, which may have several parts."""
        if names not in self._texts:
            self._texts[names] = joined_text([self[name] for name in names])
        return self._texts[names]

    def select(self, names: Iterable[str]) -> "Table":
        """Return a table of the stored columns behind some names or expressions."""
        columns = {name: self.columns[name] for name in sources(names, self.columns, self.derived)}
        return Table(columns, self.rows, self.derived, self.timezone)

    def followed_by(self, other: "Table", rows: np.ndarray) -> "Table":
        """Return this table with some rows of another after its own."""
        if not len(rows):
            return self
        columns = {name: concatenate(column, other[name][rows]) for name, column in self.columns.items()}
        return Table(columns, self.rows + len(rows), self.derived, self.timezone)

    def compacted(self) -> "Table":
        """Return the same table, whose text columns list only the values that they hold."""
        columns = {n: Text.of(c.to_series()) if isinstance(c, Text) else c for n, c in self.columns.items()}
        return Table(columns, self.rows, self.derived, self.timezone)

    def take(self, rows: np.ndarray) -> "Table":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Table(columns, len(rows), self.derived, self.timezone)


def sources(names: Iterable[str], columns: Collection[str], derived: Mapping[str, str]) -> list[str]:
    """List the stored columns behind some names or expressions."""
    found: dict[str, None] = {}

    def visit(name: str, path: tuple[str, ...]) -> None:
        if name in columns:
            found[name] = None
            return
        if name in path:
            raise AskanceError(f"The derived column '{name}' depends on itself. Change its expression.")
        for used in parse(derived.get(name, name)).columns:
            if used not in columns and used not in derived:
                hint = f"{suggestion(used, [*columns, *derived])} (The label and the id are never inputs.)"
                raise AskanceError(f"'{derived.get(name, name)}' uses '{used}', which is not an input column. {hint}")
            visit(used, (*path, name))

    for name in names:
        visit(name, ())
    return list(found)
