"""Rows of a CSV file or a sheet that are no events: blanks, repeated headers, units, totals, and shifted cells."""

import re

import numpy as np
import polars as pl

from askance.basics.errors import Finding, counted
from askance.basics.numbers import read_numbers
from askance.basics.text import is_text
from askance.sources.formats.sheet import DATE_LIKE

_TOTAL = re.compile(r"\s*((grand |sub)?totals?|totale?s?|summe?|gesamt|合计|总计)\W*", re.IGNORECASE)
_LONGEST_FOOTER = 8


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
    rows = np.flatnonzero(is_event)
    if len(footer := _footer(columns, rows)):
        span = f"row {footer[0] + 1:,}" + (f" to {footer[-1] + 1:,}" if len(footer) > 1 else "")
        findings.append(Finding("total-row", f"{name} ends with totals or notes ({span}), which are left out."))
    return rows[: len(rows) - len(footer)]


def _footer(columns: dict[str, pl.Series], rows: np.ndarray) -> np.ndarray:
    """Return the last rows that hold totals or notes. They leave cells blank that events fill, and misfit others."""
    tail = rows[max(len(rows) - _LONGEST_FOOTER, 1) :]
    body = rows[: max(len(rows) - _LONGEST_FOOTER, (len(rows) + 1) // 2)][-200:]
    usual = [column for column in columns.values() if len(body) and not column.gather(body).has_nulls()]

    def is_footer(row: int) -> bool:
        cells = [column[row] for column in columns.values()]
        caption = str(next((cell for cell in cells if cell is not None), ""))
        first = next(iter(columns.values()))
        if _TOTAL.fullmatch(caption) and (None in cells or (first.cast(pl.String) == caption).sum() == 1):
            return True
        filled = [column for column in usual if column[row] is not None]
        if len(filled) == len(usual) or len(usual) < 2:
            return False
        if caption.startswith("#") or (len(usual) > 2 and len(cells) - cells.count(None) == 1):
            return True
        misfits = sum(_is_misfit(column, body, row) for column in filled)
        is_sparse = len(filled) <= 2 * len(usual) / 3 and misfits and len(filled) - misfits <= len(usual) / 2
        return bool(is_sparse) or any(_is_sum(column, rows[rows < row], row) for column in filled)

    count = next((count for count, row in enumerate(tail[::-1].tolist()) if not is_footer(row)), len(tail))
    return rows[len(rows) - count :] if count < _LONGEST_FOOTER else rows[:0]


def _is_misfit(column: pl.Series, body: np.ndarray, row: int) -> bool:
    """Say whether a cell is no date in a column of dates, or no number in a column of numbers."""
    if not is_text(column):
        return False
    cells = column.gather(np.r_[body, row]).cast(pl.String)
    if (is_date := cells.str.contains(DATE_LIKE))[:-1].all():
        return not is_date[-1]
    return read_numbers(cells).strays.tolist() == [len(body)]


def _is_sum(column: pl.Series, above: np.ndarray, row: int) -> bool:
    if (
        len(above) < 5
        or column.dtype.is_temporal()
        or not abs(total := read_numbers(column[row : row + 1]).values[0]) > 0
    ):
        return False
    numbers = np.nan_to_num(read_numbers(column.gather(above)).values)
    return bool(
        np.count_nonzero(numbers) >= 5
        and abs(total) > abs(numbers).max()
        and abs(numbers.sum() - total) < 0.01 + 1e-9 * abs(total)
    )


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
