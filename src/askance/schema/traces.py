"""Where a value that is to be forgotten shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from askance.basics.columns import Column, Text
from askance.basics.masking import CARD_SPACING
from askance.basics.text import canonical, folded
from askance.schema.cells import Cell, spelling


@dataclass(frozen=True)
class Trace:
    """Any value is looked for in its own column. A distinctive one is looked for in all text, in any spelling.

    Card numbers, email addresses and long tokens are distinctive: nothing else is spelled like them by chance.
    """

    columns: Sequence[str]  # Its own column, and any other that names the same population.
    cell: Cell
    keeps_case: bool = True  # Whether its column tells capitals from small letters.
    ALIAS: ClassVar = "(forgotten)"

    @cached_property
    def text(self) -> str:
        return spelling(self.cell)

    @cached_property
    def pattern(self) -> re.Pattern | None:
        digits = re.sub(CARD_SPACING, "", self.text)
        if digits.isdecimal():
            spaced = f"(?:{CARD_SPACING})?".join(digits)
            return re.compile(rf"(^|\D){spaced}($|\D)") if 13 <= len(digits) <= 19 else None
        is_token = len(self.text) >= 12 and " " not in self.text and re.search(r"\d", self.text)
        if "@" in self.text[1:] or is_token:
            return re.compile(rf"(?i)(^|[^\w.+-]){re.escape(self.text)}(\.?$|\.?[^\w.-])")
        return None

    def is_in(self, text: str, column: str | None = None) -> bool:
        return (column in self.columns and text == self.text) or bool(self.pattern and self.pattern.search(text))

    def is_listed_as(self, entry: str, column: str) -> bool:
        """Say whether an entry of a column's allow or block list spells the value."""
        if column in self.columns:
            entry = (str if self.keeps_case else folded)(canonical(entry) or "")
        return self.is_in(entry, column)

    def unquoted(self, formula: str) -> str:
        """Return an expression without the value, wherever it is distinctive or is compared with its own column."""
        if any(column in formula for column in self.columns):
            formula = re.sub(rf"""(?i)(['"]){re.escape(self.text)}\1""", f"'{self.ALIAS}'", formula)
        return self.replaced(formula, self.ALIAS)

    def rows_in(self, name: str, column: Column) -> np.ndarray:
        """Mark the rows of a named column that hold the value."""
        if not isinstance(column, Text):
            return column.astype(type(self.cell)) == self.cell if name in self.columns else np.zeros(len(column), bool)
        values = column.value_series()
        holds = (values == self.text) & (name in self.columns)
        if self.pattern:
            holds |= values.str.contains(self.pattern.pattern)
        return holds.fill_null(False).to_numpy()[column.codes]

    def replaced(self, text: str, alias: str) -> str:
        return self.pattern.sub(rf"\g<1>{alias}\g<2>", text) if self.pattern else text
