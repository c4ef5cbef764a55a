"""A first look at some data, before any model."""

import numpy as np

from askance.basics.columns import NO_TIME, Column, Text, codes_of, is_missing, kind_of
from askance.basics.kernels import in_parallel
from askance.basics.masking import excerpt
from askance.expressions.table import Table
from askance.metrics.binary import Curve
from askance.metrics.curves import decile_edges, periods
from askance.metrics.results import ByClass, ColumnSummary, Distribution, RowCounts
from askance.spec.schema import Schema

_SAMPLE = 20_000
_CHARTED, _CORRELATED, _SCATTERED = 12, 15, 5


def describe_columns(table: Table) -> list[ColumnSummary]:
    def describe(name: str) -> ColumnSummary:
        column = table[name]
        missing, distinct = is_missing(column), int(codes_of([column]).max(initial=-1)) + 1
        typical = ""
        if isinstance(column, Text) and distinct:
            counts = column.counts()
            typical = f"{excerpt(column.values[int(counts.argmax())], 30)} ({counts.max() / table.rows:.1%})"
        elif kind_of(column) == "number" and distinct:
            values = np.asarray(column)[~missing]
            typical = (
                f"{np.median(values[:: len(values) // _SAMPLE + 1]):.4g} ({values.min():.4g} to {values.max():.4g})"
            )
        return ColumnSummary(
            column=name, kind=kind_of(column), missing=float(missing.mean()), distinct=distinct, typical=typical
        )

    return in_parallel(describe, table.columns, table.rows)


def volume_over_time(times: np.ndarray, outcomes: np.ndarray, schema: Schema) -> list[RowCounts]:
    times, outcomes = times[times != NO_TIME], outcomes[times != NO_TIME]
    return [
        {
            "from": name,
            "rows": len(rows),
            "labelled": int((~np.isnan(outcomes[rows])).sum()),
            "positive": int((outcomes[rows] > 0).sum()),
        }
        for name, rows in periods(times, schema, 30)
    ]


def compare_classes(columns: dict[str, Column], outcomes: np.ndarray) -> ByClass:
    """Distributions of the columns that differ most by class, their rank correlations, and points to scatter."""
    sides = {"positive": outcomes > 0, "negative": outcomes == 0}
    samples = {
        name: np.flatnonzero(rows)
        for name, rows in (sides if sides["positive"].any() else {"all": np.ones(len(outcomes), bool)}).items()
    }
    samples = {name: rows[:: len(rows) // _SAMPLE + 1] for name, rows in samples.items() if len(rows)}
    rows = np.concatenate(list(samples.values()))
    side = np.repeat(np.arange(len(samples)), [len(part) for part in samples.values()])
    shown = [
        _distribution(name, column[rows], side, list(samples))
        for name, column in columns.items()
        if kind_of(column) != "time"
    ]
    ranked = sorted((each for each in shown if each), key=lambda each: -each["separation"])
    numbers = [each["name"] for each in ranked if kind_of(columns[each["name"]]) == "number"][:_CORRELATED]
    even = slice(None, None, len(outcomes) // _SAMPLE + 1)
    ranks = np.array([_ranks(np.asarray(columns[name])[even]) for name in numbers]) if numbers else np.empty((0, 0))
    dots = {name: part[:: len(part) // 400 + 1] for name, part in samples.items()}
    return {
        "distributions": ranked[:_CHARTED],
        "correlations": {"columns": list(numbers), "matrix": (ranks @ ranks.T).round(3).tolist()},
        "scatter": {
            side: {
                name: [None if np.isnan(v) else float(f"{v:.4g}") for v in np.asarray(columns[name])[part]]
                for name in numbers[:_SCATTERED]
            }
            for side, part in dots.items()
        },
    }


def _distribution(name: str, column: Column, side: np.ndarray, sides: list[str]) -> Distribution | None:
    if isinstance(column, Text):
        counts = column.counts()
        common = [code for code in np.argsort(-counts, kind="stable")[:8] if counts[code] > 1]
        if counts[common].sum() < 0.1 * counts.sum():
            return None
        places = np.full(len(counts), len(common))
        places[common] = np.arange(len(common))
        bins, names = (
            column.spread(places, len(common) + 1, np.int64),
            [*(excerpt(column.values[code], 24) for code in common), "(other)"],
        )
    else:
        edges = decile_edges(column)
        bins, names = np.searchsorted(edges, column), [f"≤ {edge:.4g}" for edge in edges]
    shares = np.array(
        [np.bincount(bins[side == n], minlength=len(names) + 1) / (side == n).sum() for n in range(len(sides))]
    )
    used = np.flatnonzero(shares.any(axis=0))
    if len(used) < 2:
        return None
    lean = (shares[0] / (shares.sum(axis=0) + 1e-12))[bins]
    return {
        "name": name,
        "separation": Curve.of(1.0 * (side == 0), lean, np.ones(len(bins))).roc_auc() if len(sides) > 1 else 0.5,
        "bins": [[*names, "(missing)"][place] for place in used],
        "shares": dict(zip(sides, shares[:, used].round(4).tolist(), strict=True)),
    }


def _ranks(values: np.ndarray) -> np.ndarray:
    """Centred and of length 1, with blanks in the middle, so that a dot product is Spearman's correlation."""
    filled, ranks = ~np.isnan(values), np.zeros(len(values))
    _, levels, counts = np.unique(values[filled], return_inverse=True, return_counts=True)
    ranks[filled] = (np.cumsum(counts) - counts / 2)[levels] - filled.sum() / 2
    return ranks / max(float(np.linalg.norm(ranks)), 1e-12)
