"""Left joins that keep the rows as they are."""

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, Finding
from askance.basics.matching import match_rows
from askance.basics.names import find_column, header_form
from askance.basics.text import canonical_series
from askance.sources.inputs import Inputs
from askance.sources.table import RawTable, read_table, stack
from askance.spec import Schema


def read_joined(inputs: Inputs, schema: Schema) -> RawTable:
    """Read the events with their joins. Joined sources that have the same columns are stacked first."""
    alike: dict[frozenset[str], list[RawTable]] = {}
    table = read_table(inputs.events, schema)
    for sources in inputs.joins:
        other = read_table(sources, schema)
        alike.setdefault(frozenset(map(header_form, other.columns)), []).append(other)
    for others in alike.values():
        _join(table, stack(others), schema.id)
    return table


def _join(table: RawTable, other: RawTable, id_column: str | None) -> None:
    other.respell(table.columns)
    shared = [name for name in table.columns if name in other.columns]
    if not shared:
        raise AskanceError(f"{other.name} shares no column with {table.name}. Give the column to join on one name.")
    partial = [name for name in shared if name in table.lacking]  # Some files, such as an export, came joined.
    shared = [name for name in shared if name not in partial] or shared
    by_id = find_column(id_column, shared) if id_column else None
    on = [by_id] if by_id else shared
    keys = [canonical_series(other.columns[name]) for name in on]
    own = match_rows(keys, keys)
    if len(repeats := np.flatnonzero((own >= 0) & (own != np.arange(other.rows)))):
        value = ", ".join(f"{name} '{key[int(repeats[0])]}'" for name, key in zip(on, keys, strict=True))
        where = other.where(repeats[0])
        raise AskanceError(f"{where} repeats {value}, so the join would multiply rows. Keep one row for each.")
    matches = match_rows([canonical_series(table.columns[name]) for name in on], keys)
    table.findings += other.findings
    found = matches[matches >= 0]
    table.note_coverage(f"rows with a match in {other.name}", len(found), table.rows)
    table.note_coverage(f"rows of {other.name} that match", int(np.count_nonzero(np.bincount(found))), other.rows)
    if table.rows and (matches < 0).all():
        message = f"No row of {other.name} matches on {', '.join(on)}, so its columns are all missing."
        table.findings.append(Finding("empty-join", message))
    if ignored := [name for name in shared if name not in on]:
        message = f"{', '.join(ignored)} stand in both {table.name} and {other.name}; the first is used."
        table.findings.append(Finding("shared-columns", message))
    rows = pl.Series(matches).set(pl.Series(matches < 0), None)
    for name in [name for name in other.columns if name not in shared]:
        column = other.columns.pop(name).gather(rows)
        if name in partial:
            table.fill_lacking(name, column)
        else:
            table.columns[name] = column
            table.decimals[name] = other.decimals.get(name)
            table.joined[name] = lambda row: other.where(matches[row])
