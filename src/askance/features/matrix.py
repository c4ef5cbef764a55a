"""Features of chosen rows, as a float32 matrix. Training and scoring both come through here."""

from collections.abc import Iterable, Mapping

import numpy as np

from askance.basics.durations import parse_window
from askance.basics.errors import AskanceError, suggestion
from askance.basics.kernels import in_parallel
from askance.basics.numbers import LARGEST
from askance.features import encodings
from askance.features.encodings import Encoding
from askance.features.history import engine
from askance.features.history.engine import Events
from askance.features.profiles.profiler import is_profile, profile_needs
from askance.spec.feature import Feature
from askance.spec.spec import Spec

STATS = ("value", *encodings.STATS, *engine.STATS)


def is_history(feature: Feature) -> bool:
    return feature.stat in engine.STATS and not is_profile(feature)


def check_feature(name: str, feature: Feature, spec: Spec) -> None:
    """Refuse a definition that lacks a part which its statistic needs, or has one too many."""
    needs = profile_needs(feature, spec) if is_profile(feature) else _needs(feature)
    for part in ("by", "of", "window", "at"):
        if bool(getattr(feature, part)) != (part in needs):
            raise AskanceError(f"The feature '{name}' {'needs' if part in needs else 'takes no'} '{part}'.")
    if feature.window:
        parse_window(feature.window)


def _needs(feature: Feature) -> tuple[str, ...]:
    if feature.stat not in STATS:
        raise AskanceError(f"'{feature.stat}' is not a statistic. {suggestion(feature.stat, STATS)}")
    family = engine.FAMILY_OF.get(feature.stat)
    needs = {
        "by": feature.stat != "value",
        "of": feature.stat in ("value", "norm_ratio") or engine.reads(feature) in ("numbers", "codes"),
        "window": family.windowed if family else feature.stat == "count",
    }
    return tuple(filter(needs.__getitem__, needs))


def row_columns(
    events: Events,
    features: Iterable[Feature],
    rows: np.ndarray,
    tables: Mapping[Feature, Encoding],
    folds: np.ndarray | None = None,
    dtype: type = np.float32,
) -> dict[Feature, np.ndarray]:
    """The features that need no other row."""

    def column(feature: Feature) -> np.ndarray:
        if feature.stat == "value":
            values = events.table.numbers(str(feature.of), rows)
        else:
            values = tables[feature].column(events.table, events.times, rows, folds)
        return np.clip(values, -LARGEST, LARGEST).astype(dtype)

    features = [feature for feature in features if not is_history(feature) and not is_profile(feature)]
    return dict(zip(features, in_parallel(column, features, len(rows)), strict=True))


def stacked(columns: Iterable[np.ndarray], rows: int, width: int) -> np.ndarray:
    matrix = np.empty((rows, width), np.float32, order="F")
    for number, column in enumerate(columns):
        matrix[:, number] = column
    return matrix
