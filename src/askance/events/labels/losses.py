"""Labels that are amounts, mostly zero, and the exposure that they arose from."""

import numpy as np

from askance.basics.errors import AskanceError, Finding, counted
from askance.basics.numbers import read_numbers
from askance.schema.column_types import read_column
from askance.sources.table import RawTable
from askance.spec import Schema

_MOST_CLASSES = 4  # A few whole numbers may be the codes of classes, so those are asked about.


def settle_target(schema: Schema, tables: list[RawTable]) -> Schema:
    """Decide whether the label says yes or no, or is a loss."""
    target = schema.target or ("loss" if schema.exposure else None)
    holders = [raw for raw in tables if schema.label in raw.columns]
    if target is None and not schema.positives and holders:
        series = holders[-1].columns[str(schema.label)]
        read = read_numbers(series, schema.missing.get(str(schema.label), []))
        amounts = np.unique(read.values[read.values > 0])
        is_varied = len(amounts) > _MOST_CLASSES or (len(amounts) > 1 and (amounts % 1 > 0).any())
        target = "loss" if is_varied and len(read.strays) <= 0.05 * len(series) else None
    if target == "fraud" and schema.exposure:
        raise AskanceError("Exposure is for losses. Remove it, or set --target loss.")
    if target == "loss" and not holders:
        tables[-1].require(schema.label or "label", "the loss")
    return schema.settled(target=target or "fraud")


def read_amounts(raw: RawTable, name: str, schema: Schema) -> np.ndarray:
    """Read losses or exposures, with NaN where they are unknown."""
    amounts = np.asarray(read_column(raw, name, "number", schema))
    if len(negative := np.flatnonzero(amounts < 0)):
        problem = f"{raw.where(negative[0], name)}: '{name}' is {amounts[negative[0]]:g}, but cannot be negative."
        raise AskanceError(f"{problem} Set refunds to 0, or give the value to --missing if it means unknown.")
    return amounts


def outcomes_of(losses: np.ndarray) -> np.ndarray:
    """Return 1 for any loss, 0 for none, and NaN for an unknown one."""
    return np.where(np.isnan(losses), np.nan, losses > 0).astype(np.float32)


def without_exposure(exposure: np.ndarray, outcomes: np.ndarray, findings: list[Finding]) -> np.ndarray:
    unusable = ~(exposure > 0) & ~np.isnan(outcomes)
    if unusable.any():
        message = f"{counted(unusable.sum(), 'row')} with a zero or blank exposure, not trained or judged on."
        findings.append(Finding("no-exposure", message))
    return unusable
