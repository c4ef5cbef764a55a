"""What metrics.json says of the data, its split and its columns."""

from collections.abc import Iterable
from importlib.metadata import version

import numpy as np

from askance.basics.durations import ALL_TIME
from askance.basics.errors import announce
from askance.basics.masking import masked
from askance.features.feature_set import FeatureSet
from askance.metrics.results import ModelDescription, RowCounts, SplitSummary
from askance.metrics.splits import Split
from askance.schema.times import describe_time
from askance.tasks.data import TrainingData
from askance.tasks.task import unit_of
from askance.training.preparation import Prepared


def describe_model(prepared: Prepared, features: FeatureSet, importance: dict[str, float]) -> ModelDescription:
    """Describe the rows, findings and inputs. The findings are final here, so they are also logged."""
    data, schema = prepared.data, prepared.task.schema
    inputs: dict[str, float] = {}  # The gain of each feature is shared out among the columns that it reads.
    for name, gain in importance.items():
        feature = features.named[name]
        columns = schema.stored(features.kinds[feature].inputs(feature, schema) or [schema.time or schema.row_id])
        for column in columns:
            inputs[column] = inputs.get(column, 0) + gain / len(columns)
    return {
        "rows": count_rows(data, np.arange(data.table.rows)),
        "labels": list(data.label_counts),
        "findings": announce(data.findings),
        "left_out": prepared.left_out,
        "inputs": highest_first(map(masked, inputs), inputs.values()),
        "importance": importance,
        "features": {
            name: {"description": each.meaning.text, "unit": each.meaning.unit}
            for name, each in features.wordings.items()
        },
        "release": version("askance"),
    }


def highest_first(names: Iterable[str], shares: Iterable[float]) -> dict[str, float]:
    return dict(sorted(zip(names, map(float, shares), strict=True), key=lambda pair: -pair[1]))


def count_rows(data: TrainingData, rows: np.ndarray) -> RowCounts:
    outcomes = data.outcomes[rows]
    counts = data.counts_of(rows)
    labelled, positive = (round(counts[side].sum()) for side in (~np.isnan(outcomes), outcomes > 0))
    result = RowCounts(rows=round(counts.sum()), labelled=labelled, positive=positive)
    moments = unit_of(data.schema).moments(data)
    if moments is not None and len(times := moments[rows][moments[rows] != ALL_TIME]):
        result["from"], result["to"] = (describe_time(time, data.schema) for time in (times.min(), times.max()))
    return result


def describe_split(data: TrainingData, split: Split) -> SplitSummary:
    return {
        "kind": "forward" if split.is_forward else "grouped" if split.validation else "repeated",
        "folds": len(split.test),
        "gap_seconds": split.gap / 1e9,
        "fit": count_rows(data, split.test[0].fit),
        "reported": count_rows(data, np.unique(np.concatenate([fold.check for fold in split.test]))),
    }
