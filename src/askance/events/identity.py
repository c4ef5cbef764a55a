"""When two rows are the same event."""

from collections.abc import Callable

import numpy as np
import polars as pl

from askance.basics.columns import codes_of, factorize
from askance.basics.errors import AskanceError
from askance.expressions.table import Table
from askance.spec.spec import Spec


def first_copies(ids: pl.Series, table: Table, spec: Spec, where: Callable[[int], str]) -> np.ndarray:
    """For each row, the first row with its id. A blank id is an event of its own.

    A repeat may be a retry or a corrected export, so it may differ. But one with another time and other keys is another
    event, and counting it as the first would be silently wrong.
    """
    rows = np.arange(len(ids))
    if ids.n_unique() == len(ids):
        return rows
    codes, firsts = factorize(ids)
    first = np.where(codes >= 0, np.append(firsts, 0)[codes], rows)
    repeats = np.flatnonzero(first != rows)
    if (spec.time or spec.entity) and len(repeats):
        differs = np.ones(len(repeats), bool)
        if spec.row_time:
            times = table.times(spec.row_time)
            differs = times[repeats] != times[first[repeats]]
        if parts := [spec.entity] if spec.entity else [part for key in spec.key_columns() for part in key]:
            keys = [codes_of([table[part]]) for part in parts]
            differs &= np.logical_or.reduce([key[repeats] != key[first[repeats]] for key in keys])
        if differs.any():
            row = int(repeats[differs][0])
            raise AskanceError(
                f"{where(row)}: {spec.id} '{ids[row]}' already names another event "
                f"({where(int(first[row]))}). Give each event an id of its own, or train with --id '' for none."
            )
    return first
