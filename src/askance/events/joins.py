"""Left joins that keep the rows as they are."""

from itertools import chain, count

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, Finding
from askance.basics.matching import match_rows
from askance.basics.names import header_form, respellings
from askance.events.linking import Link, find_link, link_text, link_values, parse_link
from askance.sources.inputs import Inputs
from askance.sources.table import RawTable, read_table, stack
from askance.spec import Schema

_NEXT_TO_NOTHING = 0.05  # Of the rows of each table.


def read_joined(inputs: Inputs, schema: Schema) -> RawTable:
    """Read the events with their joins. Joined sources that have the same columns are stacked first."""
    alike: dict[frozenset[str], list[RawTable]] = {}
    table = read_table(inputs.events, schema)
    for sources in inputs.joins:
        other = read_table(sources, schema)
        alike.setdefault(frozenset(map(header_form, other.columns)), []).append(other)
    for number, others in enumerate(alike.values()):
        is_own = len(schema.join_on) == len(alike)  # Otherwise each goes with whichever table has its columns.
        stated = schema.join_on[number : number + 1] if is_own else schema.join_on
        other = stack(others)
        other.respell(table.columns)
        _join(table, other, *_link_of(table, other, stated, is_own, schema))
    return table


def require_matches(findings: list[Finding]) -> None:
    """Stop training on a join that matched next to nothing. In a few rows to score, that may be chance."""
    for finding in findings:
        if finding.code == "empty-join":
            raise AskanceError(f"{finding.message} Check that both spell the values alike, or give --join-on.")


def _link_of(
    table: RawTable, other: RawTable, stated: list[str], is_own: bool, schema: Schema
) -> tuple[Link, list[str] | None]:
    """Return the columns to match: as stated, as in training, or by their values. Also return what training took."""
    for text in stated:
        if link := parse_link(text, table, other):
            return link, schema.joined.get(link_text(link))
    if stated and is_own:
        raise AskanceError(
            f"{table.name} or {other.name} lacks a column of --join-on {stated[0]}. Name the events' first."
        )
    overlaps = {
        text: len(respellings(other.columns, names).keys() | (other.columns.keys() & set(names)))
        for text, names in schema.joined.items()
    }
    for text in sorted(filter(overlaps.get, overlaps), key=lambda text: -overlaps[text]):
        if link := parse_link(text, table, other):
            return link, schema.joined[text]
    shared = [name for name in table.columns if name in other.columns]
    whole = [name for name in shared if name not in table.lacking]  # Some files, such as an export, came joined.
    return find_link(table, other, whole or shared, schema.id), None


def _join(table: RawTable, other: RawTable, link: Link, trained: list[str] | None) -> None:
    keys = [link_values(other.columns.pop(name)) for _, name in link]
    own = match_rows(keys, keys)
    if len(repeats := np.flatnonzero((own >= 0) & (own != np.arange(other.rows)))):
        value = ", ".join(f"{name} '{key[int(repeats[0])]}'" for (_, name), key in zip(link, keys, strict=True))
        remedy = "Keep one row for each, or name other columns with --join-on."
        raise AskanceError(f"{other.where(repeats[0])} repeats {value}, so the join would multiply rows. {remedy}")
    matches = match_rows([link_values(table.columns[name]) for name, _ in link], keys)
    found = matches[matches >= 0]
    used = int(np.count_nonzero(np.bincount(found)))
    table.findings += other.findings
    table.note_coverage(f"rows with a match in {other.name}", len(found), table.rows)
    table.note_coverage(f"rows of {other.name} that match", used, other.rows)
    rows = pl.Series(matches).set(pl.Series(matches < 0), None)
    brought = []
    for name in list(other.columns):
        column, title = other.columns.pop(name).gather(rows), name
        if name in table.columns and name not in table.lacking:  # A card's country is not its payment's.
            title = _other_title(name, table, trained)
            if not title or (trained is None and _agree(table.columns[name], column, matches >= 0)):
                continue
        brought.append(title)
        if title in table.lacking:
            table.fill_lacking(title, column)
            del table.lacking[title]
        else:
            table.columns[title] = column
            table.decimals[title] = other.decimals.get(name)
            table.joined[title] = lambda row: other.where(matches[row])
    table.links[link_text(link)] = [*table.links.get(link_text(link), []), *brought]
    if len(found) < _NEXT_TO_NOTHING * table.rows and used <= _NEXT_TO_NOTHING * other.rows:
        message = f"{len(found):,} of {table.rows:,} rows have a match in {other.name} on '{link_text(link)}'."
        table.findings.append(Finding("empty-join", message))
        table.unmatched += brought


def _other_title(name: str, table: RawTable, trained: list[str] | None) -> str:
    """Name a joined column that the table has too. Return "" if training found it to be the same one."""
    if trained is not None:
        return next((title for title in trained if title.startswith(f"{name} (joined")), "")
    titles = chain([f"{name} (joined)"], (f"{name} (joined {number})" for number in count(2)))
    return next(title for title in titles if title not in table.columns or title in table.lacking)


def _agree(ours: pl.Series, theirs: pl.Series, is_matched: np.ndarray) -> bool:
    return link_values(ours.filter(is_matched)).equals(link_values(theirs.filter(is_matched)))
