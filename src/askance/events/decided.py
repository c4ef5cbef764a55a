"""The columns in which a service's export says what it decided. They are never inputs, and two of them weigh rows."""

from typing import NamedTuple

import numpy as np

from askance.basics.errors import AskanceError
from askance.schema.column_types import read_column
from askance.sources.table import RawTable
from askance.spec import Schema

WEIGHT, IMMATURE = "askance_weight", "askance_immature"


class Weighing(NamedTuple):
    """A block that was let through stands for all that had the same chance, and so those have the weight 0."""

    weights: np.ndarray | None  # None where all are 1.
    is_unfit: np.ndarray  # Whether a row's outcome must not be counted, though it may have a label.


def weighing_in(raw: RawTable, schema: Schema) -> Weighing:
    raw.respell([WEIGHT, IMMATURE])

    def numbers(name: str, blank: float) -> np.ndarray:
        if name not in raw.columns:
            return np.full(raw.rows, blank)
        values = np.asarray(read_column(raw, name, "number", schema))
        if len(odd := np.flatnonzero(values < 0)):
            raise AskanceError(f"{raw.where(int(odd[0]), name)}: '{name}' is below 0. Export it again.")
        return np.nan_to_num(values, nan=blank)

    weights = numbers(WEIGHT, 1.0)
    return Weighing(None if (weights == 1).all() else weights, (weights == 0) | (numbers(IMMATURE, 0.0) > 0))
