"""What metrics.json says of the data and its split."""

from typing import Any

import numpy as np

from askance.measures.splits import Split
from askance.tables.times import describe_time
from askance.tables.training_data import TrainingData


def describe_rows(data: TrainingData, rows: np.ndarray) -> dict[str, Any]:
    outcomes, spec = data.outcomes[rows], data.spec
    facts: dict[str, Any] = {
        "rows": len(rows),
        "labelled": int((~np.isnan(outcomes)).sum()),
        "positive": int((outcomes > 0).sum()),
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
