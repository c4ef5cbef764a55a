"""Which columns of two tables name the same things. Values decide, since every table may have an `id` of its own.

Any two columns of small whole numbers overlap, so for those the values prove less, and more is asked of them.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.names import find_column, header_form, hints_at, words_of
from askance.basics.text import canonical_series, read_addresses, sample_of
from askance.schema.tokens import text_type
from askance.sources.table import RawTable

Link = list[tuple[str, str]]  # Each column of the events, with the other table's that must equal it.
_GENERIC = ("id", "no", "number", "key", "pk", "row", "rowid", "index", "idx")
_MOST_CANDIDATES = 20


@dataclass(frozen=True)
class _Codes:
    """This is a column that might name things."""

    name: str
    column: pl.Series

    @cached_property
    def sample(self) -> pl.Series:
        return link_values(sample_of(self.column)).drop_nulls()

    @cached_property
    def values(self) -> pl.Series:
        return link_values(self.column.unique()).drop_nulls()

    @cached_property
    def is_numbered(self) -> bool:
        return bool(self.sample.str.contains(r"^[0-9]{1,9}$").all())

    @cached_property
    def is_counter(self) -> bool:
        """Say whether it only counts its own table's rows."""
        numbers = self.values.cast(pl.Int64, strict=False).drop_nulls().sort()
        return (
            self.is_numbered and len(numbers) > 2 and numbers[-1] - numbers[0] + 1 == len(numbers) == len(self.column)
        )

    @property
    def counts_from_one(self) -> bool:
        return self.is_counter and not self.values.filter(self.values == "1").is_empty()

    @property
    def is_usable(self) -> bool:
        if self.column.dtype.is_temporal() or self.column.dtype == pl.Boolean or self.sample.is_empty():
            return False
        is_measure = any(hints_at(self.name, role) for role in ("amount", "count", "time"))
        return (self.is_named or not is_measure) and not self.sample.str.contains(r"^-?[0-9]+\.[0-9]+$").any()

    @property
    def is_named(self) -> bool:
        return hints_at(self.name, "id") or hints_at(self.name, "key") or header_form(self.name) in _GENERIC

    def share_in(self, values: pl.Series) -> float:
        found = values.filter(values.is_in(self.sample.implode()))
        return int(self.sample.is_in(found.implode()).sum()) / max(len(self.sample), 1)

    def names_rows_of(self, table: str) -> bool:
        """Say whether the column is named after a file, as `card_id` is after `cards.csv`."""
        things = {word.removesuffix("s") for word in words_of(PurePath(table.split(" (")[0]).name.split(".")[0])}
        return any(word in things for word in words_of(self.name) if word != "id")


def link_values(series: pl.Series) -> pl.Series:
    """Return a column in the spelling by which it is matched."""
    return read_addresses(series).to_series() if text_type(series) == "address" else canonical_series(series)


def link_text(link: Link) -> str:
    left, right = ("+".join(side) for side in zip(*link, strict=True))
    return left if left == right else f"{left}={right}"


def parse_link(text: str, table: RawTable, other: RawTable) -> Link | None:
    """Read `card_id=id`, `card_id` or `day+shop`. Return None if a table lacks one of the columns."""

    def columns(names: str, raw: RawTable) -> list[str | None]:
        return [
            find_column(name.strip(), raw.columns) for name in ([names] if names in raw.columns else names.split("+"))
        ]

    ours, _, theirs = text.partition("=")
    left, right = columns(ours, table), columns(theirs or ours, other)
    return list(zip(left, right, strict=True)) if len(left) == len(right) and all(left + right) else None  # type: ignore[arg-type]


def find_link(table: RawTable, other: RawTable, shared: list[str], id_column: str | None) -> Link:
    """Return the columns to join on. `shared` are those that both tables have under one name."""
    named = [name for name in shared if _Codes(name, other.columns[name]).is_named]
    if by_id := id_column and find_column(id_column, shared):
        shared = [by_id]
    elif named and not pl.DataFrame({name: other.columns[name] for name in named}).drop_nulls().is_duplicated().any():
        shared = named
    same = [(_Codes(name, table.columns[name]), _Codes(name, other.columns[name])) for name in shared]
    by_name = [(name, name) for name in shared]
    is_doubtful = any(header_form(left.name) in _GENERIC and right.is_numbered for left, right in same)
    if same and not is_doubtful and all(left.share_in(right.values) for left, right in same):
        return by_name
    found = _by_values(table, other)
    if len(found) > 1:
        found = [(a, b) for a, b in found if a.names_rows_of(other.name) or b.names_rows_of(table.name)] or found
    if len(found) > 1:
        found = [(a, b) for a, b in found if min(a.share_in(b.values), b.share_in(a.values)) >= 0.95] or found
    links = [[(left.name, right.name)] for left, right in found]
    if not found and same and not (is_doubtful and all(left.share_in(right.values) for left, right in same)):
        return by_name  # It matches next to nothing, which the caller reports.
    if len(found) == 1:
        (left, right), is_one_name = found[0], found[0][0].name == found[0][1].name
        if not (is_one_name and right.counts_from_one and left.share_in(right.values) < 0.5):
            return links[0]
    readings = " or ".join(f"--join-on {link_text(link)}" for link in links[:4] or filter(None, [by_name]))
    problem = f"The values do not prove which columns join {other.name} to {table.name}."
    raise AskanceError(f"{problem} Name them, as in {readings or '--join-on card_id=id'}.")


def _by_values(table: RawTable, other: RawTable) -> list[tuple[_Codes, _Codes]]:
    def candidates(raw: RawTable, names: Collection[str], partner: RawTable) -> list[_Codes]:
        usable = (each for name in names if (each := _Codes(name, raw.columns[name])).is_usable)
        likely = (each for each in usable if each.is_named or not each.is_numbered or each.names_rows_of(partner.name))
        return sorted(likely, key=lambda each: not each.is_named)[:_MOST_CANDIDATES]

    def fits(left: _Codes, right: _Codes) -> bool:
        if not (share := left.share_in(right.values)) and not left.is_named:
            return False
        if not right.is_numbered:
            return max(share, right.share_in(left.values)) >= 0.5
        is_one_to_one = left.sample.n_unique() > 0.99 * len(left.sample)
        if left.name != right.name and right.name in table.columns and header_form(right.name) not in _GENERIC:
            return False
        return share >= 0.9 or (
            (is_one_to_one or left.names_rows_of(other.name)) and right.share_in(left.values) >= 0.5
        )

    unique = [name for name, column in other.columns.items() if column.drop_nulls().n_unique() == column.count()]
    rights = candidates(other, unique, table)
    return [(left, right) for left in candidates(table, table.columns, other) for right in rights if fits(left, right)]


def naming_column(
    listing: RawTable, name: str, owner: RawTable | None, known: Callable[[], pl.Series] | None, has_labels: bool
) -> str:
    """Return the column of a label file that holds the values of the events' column `name`.

    `known` gives those values. A cluster's workers lack them, and there a doubt is put to the user.
    """
    same = find_column(name, listing.columns)
    others = [
        each
        for column, series in listing.columns.items()
        if column != same and (each := _Codes(column, series)).is_usable
    ]
    others = [each for each in others if each.sample.n_unique() >= len(each.sample) / 2]
    own = _Codes(same, listing.columns[same]) if same else None
    is_doubtful = own is not None and header_form(name) in _GENERIC and own.is_numbered
    if own and not is_doubtful and (known is None or not others):
        return own.name
    found = [
        *filter(None, [own]),
        *(
            each
            for each in others[:_MOST_CANDIDATES]
            if each.is_named or not each.is_numbered or (owner and each.names_rows_of(owner.name))
        ),
    ]
    values = known() if known else None
    if values is not None:
        shares = [each.share_in(values) for each in found]
        found = [each for each, share in zip(found, shares, strict=True) if share and share >= max(shares) / 2]
    if not found or (found[0] is own and not is_doubtful):
        return same or listing.require(name, "to match labels by; or name one with --label-id")
    is_partial = values is None or listing.rows < len(values) / 2
    if len(found) > 1:
        found = [each for each in found if owner and each.names_rows_of(owner.name)] or found
    if len(found) > 1 and is_partial:  # A table's own ids have no gaps, and the frauds among events do.
        found = [each for each in found if not (each.counts_from_one or (each.is_counter and not has_labels))] or found
    has_rival = not has_labels or any(hints_at(each.name, "id") for each in others)
    if len(found) == 1 and not (found[0] is own and is_partial and has_rival and own.counts_from_one):
        return found[0].name
    readings = " or ".join(f"--label-id {each.name}" for each in found)
    problem = f"The values do not prove which column of {listing.name} holds the events' '{name}'"
    raise AskanceError(f"{problem}, as it may number its own rows. Name it, as in {readings}.")


def nearly_matching(strangers: pl.Series, known: pl.Series) -> tuple[str, str] | None:
    """Find a value that would be known but for its letter case or leading zeros, and the one that it resembles."""

    def loose(values: pl.Series) -> pl.Series:
        return values.str.to_lowercase().str.strip_chars_start("0")

    strangers = strangers.drop_nulls()
    alike = known.filter(loose(known).is_in(loose(strangers).implode()))
    if len(alike) < 0.2 * len(strangers) or alike.is_empty():
        return None
    return strangers.filter(loose(strangers) == loose(alike)[0])[0], alike[0]
