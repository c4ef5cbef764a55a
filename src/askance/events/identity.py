"""The rule for when two rows are the same event, in files, histories, clusters and live scoring alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, concatenate, factorize
from askance.basics.errors import AskanceError
from askance.basics.matching import fingerprints, match_rows, rows_by_key
from askance.events.log import Events
from askance.expressions.table import Table
from askance.spec import Schema


@dataclass(frozen=True)
class Identity:
    """Two rows are one event if they have the same id, where there is one, and agree on any one of the `tests`.

    With an id, a repeat may be a retry or a corrected export, so its other values may differ. But the same id with
    another time and other keys is another event, because row numbers restart in each file.

    Without an id, a row is known by its time and logged values. Equal rows are then separate events, so the n-th copy
    among the new rows repeats the n-th copy in the history, and further copies are new.
    """

    by_id: bool
    tests: list[list[str]]  # Each is a list of columns, in order of preference. Blanks agree with each other.
    entity: str | None = None  # Where there is one, it is in every test.

    @classmethod
    def of(cls, schema: Schema, logged: Sequence[str] = ()) -> "Identity":
        time = [schema.time] if schema.time else []
        if not schema.id:
            content = list(dict.fromkeys([*time, *filter(None, [schema.entity]), *logged]))
            return cls(False, [content] if schema.has_history else [], schema.entity)
        if not schema.has_history:
            return cls(True, [[]])
        owners = [part for key in schema.owner_keys() for part in key]
        return cls(True, [test for test in (time if schema.row_time else [], owners) if test], schema.entity)

    @property
    def columns(self) -> list[str]:
        return [name for test in self.tests for name in test]


def first_copies(events: Events, schema: Schema, where: Callable[[int], str]) -> np.ndarray:
    """Return, for each row of one input, the first row with its id. A blank id is an event of its own."""
    rows = np.arange(len(events.times))
    if (ids := events.ids) is None or ids.n_unique() == len(ids):
        return rows
    codes, firsts = factorize(ids)
    first = np.where(codes >= 0, np.append(firsts, 0)[codes], rows)
    differing = np.flatnonzero(first != rows)
    for test in Identity.of(schema).tests:
        ours, theirs = _comparable(test, events.table, differing, events.table, first[differing])
        differing = differing[ours != theirs]
    if len(differing):  # Counting it as the first would be silently wrong.
        row = int(differing[0])
        problem = f"{where(row)}: {schema.id} '{ids[row]}' already names another event ({where(int(first[row]))})."
        raise AskanceError(f"{problem} Give each event an id of its own, or train with --id '' for none.")
    return first


def find_repeats(new: Events, past: Events, identity: Identity) -> tuple[np.ndarray, np.ndarray]:
    """Return the past event that each new row repeats, or -1; and the new rows that only reuse a past event's id."""
    places = np.full(len(new.times), -1)
    if not identity.by_id or new.ids is None or past.ids is None:
        rows = np.flatnonzero(new.times <= past.times.max(initial=NO_TIME))
        if identity.entity:  # New entities repeat nothing, and comparing all their columns would be slow.
            named, known = (side.table.text((identity.entity,)) for side in (new, past))
            rows = rows[(match_rows([named.value_series()], [known.value_series()]) >= 0)[named.codes[rows]]]
        for test in identity.tests if len(rows) else ():
            sides = _comparable(test, new.table, rows, past.table, slice(None))
            places[rows] = match_rows(*([pl.Series(fingerprints([s, _occurrences(s)], len(s)))] for s in sides))
        return places, rows[:0]
    namesakes = match_rows([new.ids], [past.ids])
    rows = np.flatnonzero(namesakes >= 0)
    for test in identity.tests:
        ours, theirs = _comparable(test, new.table, rows, past.table, namesakes[rows])
        places[rows[ours == theirs]] = namesakes[rows[ours == theirs]]
        if len(rows := rows[ours != theirs]):  # The history may hold the id more than once.
            ours, theirs = _comparable(test, new.table, rows, past.table, slice(None))
            places[rows] = match_rows([new.ids.gather(rows), pl.Series(ours)], [past.ids, pl.Series(theirs)])
        if not len(rows := rows[places[rows] < 0]):
            break
    return places, rows


def _comparable(test: list[str], ours: Table, rows: np.ndarray, theirs: Table, others: Any) -> list[np.ndarray]:
    """Give some rows of two tables a number each, which is equal where their values in these columns are."""
    columns = [concatenate(ours[name][rows], theirs[name][others]) for name in test]
    return np.split(fingerprints(columns, len(columns[0]) if columns else 2 * len(rows)), [len(rows)])


def _occurrences(values: np.ndarray) -> np.ndarray:
    """Count how often each value has come before."""
    codes, firsts = factorize(values)
    rows, bounds = rows_by_key(codes, np.arange(len(codes)), len(firsts))
    counts = np.empty(len(codes), np.int64)
    counts[rows] = np.arange(len(codes)) - bounds[codes[rows]]
    return counts
