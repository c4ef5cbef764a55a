"""A table or a query in a database, written as ADDRESS#TABLE or ADDRESS#SELECT ..."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError
from askance.sources.databases import Database, database_at, quoted
from askance.sources.formats.sheet import Hints, Sheet
from askance.sources.frames import Frame
from askance.sources.source import Source

_IS_QUERY = re.compile(r"(?is)\s*(\(|--|/\*|(select|with|values|table)\b\s*\S)")
_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|([^.]+)')
_QUOTES_AND_COMMENTS = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.S)


def table_in(given: Any) -> tuple[Database, str] | None:
    """Split an argument into a database and what follows its #, or return None if it names no database."""
    address, _, part = given.partition("#") if isinstance(given, str) else ("", "", "")
    return (database, part) if (database := database_at(address)) else None


def name_parts(table: str) -> list[str]:
    """Split a table's name from its schema's. A name that holds a full stop is written in double quotes.

    >>> name_parts('risk.payments'), name_parts('"v1.2"')
    (['risk', 'payments'], ['v1.2'])
    """
    parts = [plain or inner.replace('""', '"') for inner, plain in _NAME_PART.findall(table)]
    if not 0 < len(parts) < 3:
        raise AskanceError("Name the table after the database's address, as in ADDRESS#TABLE or ADDRESS#SCHEMA.TABLE.")
    return parts


def with_query(given: Any, query: str | None) -> Any:
    """Give a query, or a table's name, to the one database address that lacks its own."""
    sources = given if isinstance(given, list | tuple) else [given]
    if query is None:
        return given
    if len(bare := [each for each in sources if (found := table_in(each)) and not found[1]]) != 1:
        raise AskanceError(
            "--query needs one database among the data, such as postgresql://HOST/DATABASE or sqlite:///FILE."
        )
    return [f"{each.removesuffix('#')}#{query}" if each is bare[0] else each for each in sources]


@dataclass(frozen=True)
class Query(Source):
    name: str
    database: Database
    text: str

    @classmethod
    def open(cls, given: Any) -> list["Query"]:
        if not (found := table_in(given)):
            return []
        database, part = found
        if not part.strip():
            raise AskanceError(
                f"Say what to read from {database.name}: give --query SQL, or add #TABLE to the address."
            )
        if _IS_QUERY.match(part):
            return [cls(f"the query on {database.name}", database, part.strip().rstrip(";"))]
        return [cls(f"{database.name}#{part}", database, f"SELECT * FROM {quoted(*name_parts(part))}")]

    def read(self, hints: Hints) -> Sheet:
        return Sheet(self.name, self._kept if "_kept" in vars(self) else self._fetched(), hints.decimal or ".")

    def shape(self) -> tuple[int, int]:
        return self._kept.shape

    def split(self, most_rows: int) -> Iterator[Source]:
        return Frame(self.name, self._kept, ".").split(most_rows)

    @cached_property
    def _kept(self) -> pl.DataFrame:
        """A cluster reads each part twice and must see the same rows, so for it the result is read once, and kept."""
        return self._fetched()

    def _fetched(self) -> pl.DataFrame:
        frame = self.database.read(self.text)
        if frame.is_empty():
            raise AskanceError(f"There are no rows in {self.name}. Check its conditions, and that the table is filled.")
        return frame if _has_order(self.text) else _in_fixed_order(frame)


def _has_order(query: str) -> bool:
    """Say whether a query ends in an ORDER BY of its own, rather than in one of a window or a subquery."""
    text, count = _QUOTES_AND_COMMENTS.sub(" ", query), 1
    while count:
        text, count = re.subn(r"\([^()]*\)", " ", text)
    return bool(re.search(r"(?i)\border\s+by\b", text))


def _in_fixed_order(frame: pl.DataFrame) -> pl.DataFrame:
    """Sort by all columns from the left, since a database may return rows in any order. Shorter text comes first."""
    keys = [
        key
        for at, each in enumerate(frame)
        for key in ([pl.nth(at).str.len_bytes()] * (each.dtype == pl.String) + [pl.nth(at)])
    ]
    first = frame.to_series()
    if first.dtype.is_integer() and not first.has_nulls() and (first.diff() > 0).all():
        return frame
    keys = keys[: 1 + (first.dtype == pl.String)] if first.n_unique() == len(first) else keys
    order = frame.select(pl.arg_sort_by([key.alias(str(number)) for number, key in enumerate(keys)])).to_series()
    return pl.DataFrame([frame.drop_in_place(name).gather(order) for name in frame.columns])  # One column at a time.
