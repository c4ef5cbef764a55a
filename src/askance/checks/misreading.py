"""Signs that new rows were misread or exported wrongly. Drift moves a column; these changes replace it.

Each limit is far beyond what drift gives, and is set by how the column behaved within the training data.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from askance.basics.columns import Text, is_missing
from askance.basics.errors import AskanceError, Finding
from askance.basics.numbers import number
from askance.checks.subjects import NewColumns
from askance.metrics.drift import amount_shape
from askance.schema.money import amounts_in

MISREADINGS = ("blank-column", "new-values", "new-keys", "amount-scale", "rounded-values", "unknown-entities")
FEWEST_ROWS = 50
_SAMPLE = 2500
_FEW_VALUES = 100
_SCALE = 30  # Cents for dollars make 100, and no drift moves every quartile this far.


def refuse_misreadings(findings: Iterable[Finding], is_trusted: bool) -> None:
    messages = [finding.message for finding in findings if finding.code in MISREADINGS]
    if messages and not is_trusted:
        raise AskanceError(f"{' '.join(messages[:3])} If the data is right as it is, give --trust-input.")


def rows_to_check(times: np.ndarray) -> np.ndarray:
    """Choose rows from all over, and the earliest ones, whose keys are the likeliest to be known."""
    if len(times) <= 2 * _SAMPLE:
        return np.arange(len(times))
    return np.union1d(np.argpartition(times, _SAMPLE)[:_SAMPLE], np.arange(0, len(times), len(times) // _SAMPLE))


def blank_columns(new: NewColumns) -> Iterator[Finding]:
    schema, rows = new.schema, new.table.rows
    roles = schema.amount, schema.entity, *schema.key_parts()
    for name, column in new.table.columns.items():
        before = 1 - new.references.get(name, {}).get("missing", 0)
        now = rows - int(is_missing(column).sum())
        if name == schema.time:
            is_lost = before > 0.9 and rows - now > max(rows / 2, 2)
        elif name in new.unmatched:
            is_lost = before * rows >= 20 and now < 0.05 * before * rows
        else:
            matters = name in roles or new.importance.get(name, 0) >= 0.05
            is_lost = matters and name in new.references and before > 0.5 and rows >= FEWEST_ROWS and now < 0.01 * rows
        if is_lost:
            problem = f"'{name}' is blank in {1 - now / rows:.0%} of {new.name}, against {1 - before:.0%} in training."
            cause = (
                "Check that the --join file is the one for these rows."
                if name in new.unmatched
                else "Check the export."
            )
            yield Finding("blank-column", f"{problem} {cause}")


def new_values(new: NewColumns) -> Iterator[Finding]:
    """A category must have values that last, and a key must have returned often enough for its absence to tell."""
    schema = new.schema
    for name, column in new.table.columns.items():
        reference = new.references.get(name, {})
        if not isinstance(column, Text) or "returning" not in reference or (column.codes >= 0).sum() < FEWEST_ROWS:
            continue
        usual = reference.get("values", [])
        is_known = new.in_history(name, column)
        if is_known is None and not usual:
            continue
        is_known = np.isin(list(column.values), usual) if is_known is None else is_known
        counts = column.counts()
        by_rows, by_values = reference["returning"]
        example = f"such as '{column.values[int(np.where(is_known, 0, counts).argmax())]}'"
        if name in schema.key_parts() or not 0 < len(usual) <= _FEW_VALUES:
            due = by_values * np.count_nonzero(counts)
            is_telling = due >= (min(30, max(len(usual) / 2, 5)) if usual else 30) and counts.sum() >= 2 * FEWEST_ROWS
            if schema.row_time and is_telling and (found := np.count_nonzero(counts[is_known])) < due / 10:
                problem = f"Of the values of '{name}' in {new.name}, {example}, the model knows {found:,}"
                cause = f"where about {due:,.0f} used to return. Check their spelling, hashing and leading zeros."
                yield Finding("new-keys", f"{problem}, {cause}")
        elif by_rows > 0.8 and (share := counts[~is_known].sum() / counts.sum()) > 0.9:
            problem = f"In {share:.0%} of {new.name}, '{name}' has a value that training never saw, {example}."
            yield Finding("new-values", f"{problem} Training had '{usual[0]}'. Check the export and its --encoding.")


def amount_scale(new: NewColumns) -> Iterator[Finding]:
    name = str(new.schema.amount)
    before = new.references.get(name, {})
    if "quartiles" not in before or name not in new.table.columns:
        return
    amounts = amounts_in(new.table, new.schema, new.references.get(str(new.schema.currency), {}).get("values", []))
    if np.count_nonzero(~np.isnan(amounts)) < FEWEST_ROWS / 2 or not (now := amount_shape(amounts)):
        return
    ratios = np.divide(now["quartiles"], before["quartiles"])
    if ratios.min() > _SCALE or ratios.max() < 1 / _SCALE:
        sizes = (
            f"about {number(now['quartiles'][1])} in {new.name}, and was {number(before['quartiles'][1])} in training"
        )
        yield Finding("amount-scale", f"'{name}' is {sizes}. Check its unit, its currency and its --decimal mark.")
    elif abs(now["negative"] - before["negative"]) > 0.8:
        signs = f"negative in {now['negative']:.0%} of {new.name}, against {before['negative']:.0%} in training"
        yield Finding("amount-scale", f"'{name}' is {signs}. Give debits the sign that they had.")
