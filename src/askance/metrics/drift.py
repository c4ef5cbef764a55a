"""How columns were distributed in training, and how far new rows have moved from that."""

from typing import TypedDict

import numpy as np

from askance.basics.columns import Column, Text, is_missing
from askance.basics.errors import Finding
from askance.basics.masking import excerpt
from askance.basics.numbers import significant
from askance.metrics.results import Drift

_MOST_VALUES = 2000  # With more, new values are to be expected.
_SHOWN_VALUES = 15
_DRIFT = 0.25  # The population stability index that is usually called a large shift.


class Reference(TypedDict, total=False):
    """This is a column's training distribution: the shares of its common `values`, or of the bins below its `edges`."""

    missing: float
    values: list[str]
    edges: list[float]
    shares: list[float]
    rows: int
    returning: list[float]  # The shares of late rows, and of their distinct values, that were seen long before.
    quartiles: list[float]  # Of an amount's size, in the usual currency.
    negative: float


def reference_of(column: Column) -> Reference:
    """Summarise a training column. The result may hold users' values, so it is stored with the history."""
    reference: Reference = {"missing": float(is_missing(column).mean())}
    if isinstance(column, Text):
        counts = column.counts()
        if len(counts) > _MOST_VALUES or (counts == 1).sum() > 0.05 * counts.sum():
            return reference
        reference["values"] = [column.values[code] for code in np.argsort(-counts, kind="stable") if counts[code]]
    else:
        rows = np.flatnonzero(~np.isnan(column))
        rows = rows[:: len(rows) // 50_000 + 1]
        if not len(rows):
            return reference
        column = column[rows]
        levels = [*np.arange(1, 10) / 10, 0.97, 0.99]
        reference["edges"] = np.unique(np.quantile(column, levels, method="inverted_cdf")).tolist()
    return _with_shares(reference, column)


def returning_shares(column: Text, order: np.ndarray) -> list[float]:
    """Say how much of the last fifth of some rows was seen in their first three fifths."""
    early, late = (column[rows].counts() for rows in (order[: len(order) * 3 // 5], order[len(order) * 4 // 5 :]))
    return [float(part[early > 0].sum() / max(part.sum(), 1)) for part in (late, late > 0)]


def amount_shape(amounts: np.ndarray) -> Reference:
    amounts = amounts[np.abs(amounts) > 0]
    if len(np.unique(amounts)) < 10:  # A few fixed prices may all change at once.
        return {}
    return {
        "quartiles": np.quantile(np.abs(amounts), [0.25, 0.5, 0.75]).tolist(),
        "negative": float((amounts < 0).mean()),
    }


def reference_of_scores(scores: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> Reference:
    return _with_shares({"missing": 0.0, "edges": edges.tolist()}, scores, weights)


def _with_shares(reference: Reference, column: Column, weights: np.ndarray | None = None) -> Reference:
    counts = _counts(column, reference, weights)
    return {**reference, "shares": (counts / max(counts.sum(), 1)).tolist(), "rows": len(column)}


def drift_of(name: str, column: Column, reference: Reference, independent: int = 2**62) -> tuple[Drift, list[Finding]]:
    """Compare a column with its reference. Each limit allows for the noise of so many `independent` values."""
    rows = len(column)
    size = min(rows, independent)
    before, now = reference["missing"], float(is_missing(column).mean())
    drift: Drift = {"column": name, "missing_before": before, "missing_now": now, "psi": None}
    findings = []
    if abs(now - before) > 0.1 + 3 * np.sqrt(max(before * (1 - before), 1 / size) / size):
        message = f"'{name}' went from {before:.0%} to {now:.0%} missing. Check the export that fills it."
        findings.append(Finding("missing-shift", message))
    if "shares" not in reference or not (counts := _counts(column, reference)).any():
        return drift, findings
    old, new = np.array(reference["shares"]), counts / counts.sum()
    floor = 0.5 / min(counts.sum(), reference["rows"], size)
    psi = float(((new - old) * np.log((new + floor) / (old + floor))).sum())
    drift |= {"psi": psi, "bins": _bin_names(reference), "before": old.tolist(), "now": new.tolist()}
    if psi > _DRIFT + 6 * len(old) * floor:
        message = f"'{name}' has shifted (stability index {psi:.2f}). Find out why, and train again if it is to stay."
        findings.append(Finding("drift", message))
    if isinstance(column, Text):
        known = set(reference["values"])
        uses = zip(column.values, column.counts(), strict=True)
        unseen = sorted((-int(count), value) for value, count in uses if count and value not in known)
        drift["unseen_rows"] = unseen_rows = -sum(count for count, _ in unseen)
        drift["unseen_share"] = unseen_rows / rows
        drift["unseen_values"] = shown = [excerpt(value) for _, value in unseen[:5]]
        if unseen_rows > (0.05 + 2 / size * (size < rows)) * rows:
            message = f"'{name}' has values that training never saw in {unseen_rows:,} of {rows:,} rows"
            findings.append(Finding("unseen-values", f"{message} ({', '.join(shown)}). Train again to learn them."))
    return drift, findings


def _counts(column: Column, reference: Reference, weights: np.ndarray | None = None) -> np.ndarray:
    if isinstance(column, Text):
        places = {value: place for place, value in enumerate(reference["values"][:_SHOWN_VALUES])}
        own = [places.get(value, len(places)) for value in column.values]
        return np.bincount(own, column.counts(), len(places) + 1) if own else np.zeros(1)
    filled = ~np.isnan(column)
    bins = np.searchsorted(reference["edges"], column[filled])
    return np.bincount(bins, None if weights is None else weights[filled], len(reference["edges"]) + 1)


def _bin_names(reference: Reference) -> list[str]:
    if "values" in reference:
        return [*(excerpt(value, 24) for value in reference["values"][:_SHOWN_VALUES]), "(other)"]
    return [
        *(f"≤ {significant(edge, 4)}" for edge in reference["edges"]),
        f"> {significant(reference['edges'][-1], 4)}",
    ]
