"""A first look at some data, before any model."""

import numpy as np

from askance.basics.columns import NO_TIME, Column, Text, codes_of, is_missing, kind_of
from askance.basics.kernels import in_parallel
from askance.basics.masking import excerpt, masked
from askance.basics.numbers import significant
from askance.expressions.table import Table
from askance.metrics.binary import Curve
from askance.metrics.curves import decile_edges, periods
from askance.metrics.results import ByClass, ColumnSummary, Distribution, RowCounts
from askance.spec import Schema

_SAMPLE = 20_000
_CHARTED, _CORRELATED, _SCATTERED = 12, 15, 5


def describe_columns(table: Table) -> list[ColumnSummary]:
    return in_parallel(lambda name: _summary(name, table[name]), table.columns, table.rows)


def _summary(name: str, column: Column) -> ColumnSummary:
    kind = kind_of(column)
    missing = is_missing(column)
    distinct = int(codes_of([column]).max(initial=-1)) + 1
    typical = ""
    if isinstance(column, Text) and distinct:
        counts = column.counts()
        typical = f"{excerpt(column.values[int(counts.argmax())], 30)} ({counts.max() / len(column):.1%})"
    elif kind == "number" and distinct:
        values = np.asarray(column)[~missing]
        typical = "{} ({} to {})".format(
            *(significant(v, 4) for v in (np.median(_thinned(values)), values.min(), values.max()))
        )
    return ColumnSummary(column=name, kind=kind, missing=float(missing.mean()), distinct=distinct, typical=typical)


def _thinned(values: np.ndarray, most: int = _SAMPLE) -> np.ndarray:
    return values[:: len(values) // most + 1]


def volume_over_time(times: np.ndarray, outcomes: np.ndarray, schema: Schema) -> list[RowCounts]:
    def counts(name: str, own: np.ndarray) -> RowCounts:
        labelled = int((~np.isnan(own)).sum())
        return {"from": name, "rows": len(own), "labelled": labelled, "positive": int((own > 0).sum())}

    times, outcomes = times[times != NO_TIME], outcomes[times != NO_TIME]
    return [counts(name, outcomes[rows]) for name, rows in periods(times, schema, 30)]


def compare_classes(columns: dict[str, Column], outcomes: np.ndarray) -> ByClass:
    """Return the distributions of the columns that differ most by class, their rank correlations and scatter points."""
    classes = {"positive": outcomes > 0, "negative": outcomes == 0}
    if not classes["positive"].any():
        classes = {"all": np.ones(len(outcomes), bool)}
    samples = {name: _thinned(np.flatnonzero(rows)) for name, rows in classes.items() if rows.any()}
    rows = np.concatenate(list(samples.values()))
    side = np.repeat(np.arange(len(samples)), [len(part) for part in samples.values()])
    charted = [name for name, column in columns.items() if kind_of(column) != "time"]
    shown = [_distribution(name, columns[name][rows], side, list(samples)) for name in charted]
    ranked = sorted((each for each in shown if each), key=lambda each: -each["separation"])
    numbers = [each["name"] for each in ranked if kind_of(columns[each["name"]]) == "number"][:_CORRELATED]
    ranks = np.array([_ranks(_thinned(np.asarray(columns[name]))) for name in numbers]) if numbers else np.empty((0, 0))

    def points(name: str, rows: np.ndarray) -> list[float | None]:
        return [None if np.isnan(v) else float(f"{v:.4g}") for v in np.asarray(columns[name])[_thinned(rows, 400)]]

    scatter = {side: {masked(n): points(n, part) for n in numbers[:_SCATTERED]} for side, part in samples.items()}
    correlations = {"columns": numbers, "matrix": (ranks @ ranks.T).round(3).tolist()}
    return {"distributions": ranked[:_CHARTED], "correlations": correlations, "scatter": scatter}


def _distribution(name: str, column: Column, side: np.ndarray, sides: list[str]) -> Distribution | None:
    if isinstance(column, Text):
        counts = column.counts()
        common = [code for code in np.argsort(-counts, kind="stable")[:8] if counts[code] > 1]
        if counts[common].sum() < 0.1 * counts.sum():
            return None
        places = np.full(len(counts), len(common))
        places[common] = np.arange(len(common))
        bins = column.spread(places, len(common) + 1, np.int64)
        names = [*(excerpt(column.values[code], 24) for code in common), "(other)"]
    else:
        edges = decile_edges(column)
        bins = np.searchsorted(edges, column)
        names = [f"≤ {significant(edge, 4)}" for edge in edges]
    by_side = [bins[side == number] for number in range(len(sides))]
    shares = np.array([np.bincount(own, minlength=len(names) + 1) / len(own) for own in by_side])
    used = np.flatnonzero(shares.any(axis=0))
    if len(used) < 2:
        return None
    lean = (shares[0] / (shares.sum(axis=0) + 1e-12))[bins]
    separation = Curve.of(1.0 * (side == 0), lean, np.ones(len(bins))).roc_auc() if len(sides) > 1 else 0.5
    used_bins = [[*names, "(missing)"][place] for place in used]
    used_shares = dict(zip(sides, shares[:, used].round(4).tolist(), strict=True))
    return {"name": name, "separation": separation, "bins": used_bins, "shares": used_shares}


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return centred ranks of length 1, with blanks in the middle, so that a dot product is Spearman's correlation."""
    filled = ~np.isnan(values)
    ranks = np.zeros(len(values))
    _, levels, counts = np.unique(values[filled], return_inverse=True, return_counts=True)
    ranks[filled] = (np.cumsum(counts) - counts / 2)[levels] - filled.sum() / 2
    return ranks / max(float(np.linalg.norm(ranks)), 1e-12)
