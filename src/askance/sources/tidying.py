"""Rows of a CSV file or a sheet that are no events: blanks, repeated headers, units, totals, and shifted cells."""

import re

import numpy as np
import polars as pl

from askance.basics.errors import Finding, counted
from askance.basics.numbers import read_numbers
from askance.basics.text import is_text

_TOTAL = re.compile(r"\s*((grand |sub)?totals?|totale?s?|summe?|gesamt|合计|总计)\W*", re.IGNORECASE)


def event_rows(name: str, columns: dict[str, pl.Series], findings: list[Finding]) -> np.ndarray:
    first, *others = columns.values()
    is_event = np.ones(len(first), bool)
    if not len(first):
        return np.flatnonzero(is_event)
    if all(column.has_nulls() for column in others) and (first.has_nulls() or others):
        fullest = min(columns.values(), key=lambda column: column.null_count() + (column is first) * len(column))
        suspects = np.flatnonzero(fullest.is_null().to_numpy())
        texts = [column.gather(suspects).cast(pl.String).str.strip_chars().fill_null("") for column in columns.values()]
        is_event[suspects[np.logical_and.reduce([(text == "").to_numpy() for text in texts])]] = False
    if others and all(is_text(column) for column in columns.values()):
        repeats = [pl.lit(column) == title for title, column in list(columns.items())[:3]]  # Files pasted together.
        is_event &= ~pl.select(pl.all_horizontal(repeats).fill_null(False)).to_series().to_numpy()
    units = [str(column[0]) for column in columns.values() if column[0] is not None]
    if first[0] is None and 0 < len(units) <= len(columns) / 2 and not re.search(r"\d", "".join(units)):
        is_event[0] = False
        findings.append(Finding("units-row", f"{name}, row 1 holds only units or notes, and is left out."))
    last = len(first) - 1 - int(is_event[::-1].argmax())
    cells_of_last = [column[last] for column in columns.values()]
    caption = str(next((cell for cell in cells_of_last if cell is not None), ""))
    if _TOTAL.fullmatch(caption) and (None in cells_of_last or (first.cast(pl.String) == caption).sum() == 1):
        is_event[last] = False
        findings.append(Finding("total-row", f"{name}, row {last + 1:,} is a row of totals, and is left out."))
    return np.flatnonzero(is_event)


def blank_shifted_rows(name: str, columns: dict[str, pl.Series], numbers: np.ndarray, findings: list[Finding]) -> None:
    """A row has slid left if its last cell is blank, as few are, and a column of numbers holds its neighbour's text.

    Which cell went missing cannot be known, so only the first is trusted. `numbers` are the rows' places in the file.
    """
    *others, last = columns.values()
    if not others or not 0 < last.null_count() <= 0.3 * len(last):
        return
    suspects = last.is_null().arg_true().to_numpy()
    sound = last.is_not_null().arg_true()
    sound = sound.gather_every(len(sound) // 500 + 1)
    is_shifted = np.zeros(len(suspects), bool)
    for column, neighbour in zip(others, [*others[1:], last], strict=True):
        if is_text(column) and not len(read_numbers(column.gather(sound)).strays):
            strays = read_numbers(column.gather(suspects)).strays
            is_shifted[strays] |= len(read_numbers(neighbour.gather(sound)).strays) > len(sound) / 2
    if is_shifted.sum() < len(suspects) / 2:
        return
    rows = suspects[is_shifted]
    is_sound = pl.Series(~np.isin(np.arange(len(last)), rows))
    for title in list(columns)[1:]:
        columns[title] = pl.select(pl.when(is_sound).then(columns[title])).to_series()
    span = f"{numbers[rows[0]] + 1:,}" + (f" to {numbers[rows[-1]] + 1:,}" if len(rows) > 1 else "")
    problem = f"{name} has {counted(len(rows), 'row')} whose cells are shifted to the left (row {span})"
    effect = f"so that '{list(columns)[-1]}' is blank. Their values count as missing."
    findings.append(Finding("shifted-rows", f"{problem}, {effect} Move the cells back to use them."))
