"""What the planner may use, and what each column looks like in the rows that choices may see."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from askance.basics.columns import Text, is_missing, kind_of
from askance.basics.kernels import in_parallel
from askance.tasks.data import TrainingData

_SURVEYED_ROWS = 50_000


@dataclass(frozen=True)
class Shape:
    kind: str
    filled: int
    distinct: int
    is_whole: bool = False
    lowest: float = 0

    @property
    def repeats(self) -> bool:
        """Tell whether values come back often enough to learn something of each."""
        return self.distinct <= 0.9 * self.filled


@dataclass(frozen=True)
class Errors:
    """These are a rough model's log-odds on one validation fold, for proposals that look for what it has missed."""

    known: np.ndarray  # The rows that it learnt from.
    rows: np.ndarray
    margins: np.ndarray


class Survey:
    def __init__(self, data: TrainingData, rows: np.ndarray) -> None:
        self.data = data
        self.schema, self.table = data.schema, data.table
        self.rows = rows
        self.sample = rows[:: len(rows) // _SURVEYED_ROWS + 1]
        self.labelled = rows[~np.isnan(data.outcomes[rows])]
        self.aliases: dict[str, str] = {}  # Short names for the expressions that candidates use.
        self.errors: Errors | None = None  # Known after the first round.
        self.is_thorough = False  # With a time budget, more is proposed.

    @cached_property
    def columns(self) -> dict[str, Shape]:
        """Map each input that varies to its shape. They go by name, so that a file's order of columns breaks no tie."""
        names = sorted(filter(self.table.has, self.schema.without_roles([*self.schema.types, *self.schema.derived])))
        shapes = dict(zip(names, in_parallel(self.shape, names, len(self.sample)), strict=True))
        return {name: shape for name, shape in shapes.items() if self._varies(name, shape)}

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, shape in self.columns.items() if shape.kind == kind]

    def shape(self, name: str) -> Shape:
        column = self.table[name]
        if isinstance(column, Text):
            counts = column[self.rows].counts()
            return Shape("text", int(counts.sum()), int(np.count_nonzero(counts)))
        values = column[self.sample]
        values = values[~is_missing(values)]
        distinct = np.unique(values)
        is_whole = bool((distinct == np.floor(distinct)).all())
        return Shape(kind_of(column), len(values), len(distinct), is_whole, float(distinct[0]) if len(distinct) else 0)

    def some_values(self, name: str) -> list[str]:
        text = self.table.text((name,))
        codes = np.unique(text.codes[self.sample])
        codes = codes[codes >= 0]
        return [text.values[code] for code in codes[:: len(codes) // 300 + 1]]

    def alias(self, expression: str, name: str) -> str:
        self.aliases[expression] = name
        return expression

    def _varies(self, name: str, shape: Shape) -> bool:
        if shape.distinct > 1:
            return True
        column = self.table[name][self.rows]  # A rare flag may have escaped the sample.
        values = column.codes if isinstance(column, Text) else np.nan_to_num(column, nan=np.inf)
        return bool((values != values[0]).any())
