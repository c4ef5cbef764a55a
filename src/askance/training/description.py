"""What metrics.json says of the data, its split and its columns."""

from dataclasses import asdict
from typing import Any

import numpy as np

from askance.basics.errors import Finding, logger
from askance.expressions.table import sources
from askance.features.profiles import trips
from askance.metrics.splits import Split
from askance.schema.times import describe_time
from askance.spec.spec import Spec
from askance.tasks.data import TrainingData
from askance.training.preparation import Prepared


def describe_model(prepared: Prepared, spec: Spec, importance: dict[str, float]) -> dict[str, Any]:
    """What holds with or without labels. The findings are final here, so they are also logged."""
    data = prepared.data
    for finding in data.findings:
        logger.warning("%s", finding)
    return {
        "rows": describe_rows(data, np.arange(data.table.rows)),
        "findings": [asdict(finding) for finding in data.findings],
        "left_out": {exclusion.column: exclusion.reason for exclusion in prepared.exclusions},
        "inputs": describe_inputs(spec, importance),
        "importance": importance,
    }


def ranked_importance(spec: Spec, shares: np.ndarray) -> dict[str, float]:
    return dict(sorted(zip(spec.features, shares.tolist(), strict=True), key=lambda pair: -pair[1]))


def too_few_to_search(spec: Spec, split: Split) -> list[Finding]:
    message = "With so few positives a search would only fit noise, so the budget was not spent. Add labelled data."
    return [Finding("no-search", message)] if spec.budget and not split.inner else []


def describe_rows(data: TrainingData, rows: np.ndarray) -> dict[str, Any]:
    outcomes, counts, spec = data.outcomes[rows], data.counts_of(rows), data.spec
    facts: dict[str, Any] = {
        "rows": round(counts.sum()),
        "labelled": round(counts[~np.isnan(outcomes)].sum()),
        "positive": round(counts[outcomes > 0].sum()),
    }
    if spec.row_time:
        facts["from"], facts["to"] = (
            describe_time(t, spec.time_unit, spec.timezone) for t in data.times[rows[[0, -1]]]
        )
    return facts


def describe_split(data: TrainingData, split: Split) -> dict[str, Any]:
    return {
        "kind": "forward" if split.is_forward else "grouped" if split.inner else "repeated",
        "folds": len(split.outer),
        "gap_seconds": split.gap / 1e9,
        "fit": describe_rows(data, split.outer[0].fit),
        "reported": describe_rows(data, np.unique(np.concatenate([fold.check for fold in split.outer]))),
    }


def describe_inputs(spec: Spec, importance: dict[str, float]) -> dict[str, float]:
    """Each column that the model reads, with the gain of its features shared out."""
    shares: dict[str, float] = {}
    for name, share in importance.items():
        feature = spec.features[name]
        readings = list(spec.trips.readings().values()) if spec.trips and feature.series in trips.SERIES else []
        columns = sources(feature.inputs or readings or [str(spec.time or spec.entity)], spec.types, spec.derived)
        for column in columns:
            shares[column] = shares.get(column, 0) + share / len(columns)
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))
