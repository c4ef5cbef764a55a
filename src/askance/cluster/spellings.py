"""The decimal mark and the order of a date's parts, which one process settles from whole columns.

A part with values that could go either way is typed only once every part has said what it shows.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from askance.basics.numbers import could_be_either, decimal_marks
from askance.basics.text import is_text
from askance.schema.date_order import settle_order, unsettled_dates
from askance.sources.table import RawTable
from askance.spec import Schema


@dataclass
class Evidence:
    marks: dict[str, set[str]] = field(default_factory=dict)
    dates: dict[str, pl.Series] = field(default_factory=dict)
    is_in_doubt: bool = False

    @classmethod
    def of(cls, raw: RawTable, schema: Schema) -> "Evidence":
        found = cls()
        for name, column in raw.columns.items():
            if schema.types.get(name) == "time" and len(dates := unsettled_dates(column)):
                found.dates[name] = dates
                found.is_in_doubt = True
            elif schema.types.get(name) == "number" and is_text(column):
                found.marks[name] = decimal_marks(text := column.cast(pl.String))
                found.is_in_doubt |= bool(could_be_either(text).any())
        return found


class Spellings:
    def __init__(self, evidence: Iterable[Evidence], schema: Schema) -> None:
        marks: dict[str, set[str]] = {}
        dates: dict[str, list[pl.Series]] = {}
        for each in evidence:
            for name, own in each.marks.items():
                marks.setdefault(name, set()).update(own)
            for name, days in each.dates.items():
                dates.setdefault(name, []).append(days)
        self.order = {"day_first": schema.day_first, "year_first": schema.year_first}
        for name in sorted(dates, key=lambda name: name != schema.time)[:1]:
            self.order = settle_order(pl.concat(dates[name]), **self.order)
        self.decimals = {name: own.pop() for name, own in marks.items() if len(own) == 1}
