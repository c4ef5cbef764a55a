"""History features for a frame, without a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column
from askance.basics.errors import AskanceError, logger, suggestion
from askance.basics.kernels import in_parallel
from askance.basics.names import find_column, require_column
from askance.events.labels.tables import label_column, settle_label_settings
from askance.expressions.table import Table
from askance.features.history.engine import FAMILY_OF, LABEL_STATS, STATS, WHOLE_NUMBERS, Events, compute_history
from askance.features.matrix import check_feature
from askance.schema.column_types import read_column
from askance.schema.roles import with_clock_apart, with_time_style
from askance.sources.inputs import sources_of
from askance.sources.table import read_table
from askance.spec.feature import Feature, named
from askance.spec.spec import ColumnType, Spec, split_key


def history_features(
    keys: Sequence[tuple[str, ...]],
    windows: Sequence[str],
    stats: Sequence[str],
    values: Sequence[str],
    distinct: Sequence[str] = (),
) -> list[Feature]:
    """Every statistic for every key, and for each window and column that it takes."""
    features = []
    for stat in dict.fromkeys([*stats, *(["distinct"] if distinct else [])]):
        if stat not in STATS:
            raise AskanceError(f"'{stat}' is not a history statistic. {suggestion(stat, STATS)}")
        family = FAMILY_OF.get(stat)
        columns = {"numbers": values, "codes": distinct}.get(family.reads if family else "", [None])
        spans = windows if family is None or family.windowed else [None]
        features += [Feature(stat, key, of, window) for key in keys for of in columns for window in spans]
    return features


def history_frame(
    data: Any, spec: Spec, stats: Sequence[str], values: Sequence[str], distinct: Sequence[str]
) -> pl.DataFrame:
    raw = read_table(sources_of(data), spec, distinct)

    def real(name: str, purpose: str) -> str:
        return require_column(name, raw.columns, raw.name, purpose)

    spec = with_clock_apart(raw, spec)
    time = real(str(spec.time), "the time")
    keys = [
        tuple(real(part, "a key") for part in split_key(find_column(key, raw.columns) or key, raw.columns))
        for key in spec.keys or []
    ]
    values, distinct = [real(name, "in values") for name in values], [real(name, "in distinct") for name in distinct]
    features = named(history_features(keys, spec.windows or [], stats, values, distinct), {})
    for stat in stats:
        if not any(feature.stat == stat for feature in features.values()):
            raise AskanceError(f"The statistic '{stat}' needs a key, a window, and a column in values= or distinct=.")
    for name, feature in features.items():
        check_feature(name, feature, spec)

    spec = with_time_style(raw.columns[time].alias(time), spec.replace(time=time))
    types: dict[str, ColumnType] = dict.fromkeys([*(part for key in keys for part in key), *distinct], "key")
    types |= {**dict.fromkeys(values, "number"), time: "time"}
    columns: list[Column] = in_parallel(lambda name: read_column(raw, name, types[name], spec), types, raw.rows)
    table = Table(dict(zip(types, columns, strict=True)), raw.rows)
    events = Events(table, table.times(time))
    if LABEL_STATS.intersection(stats):
        if not spec.label or not (spec.label_delay or spec.label_time):
            raise AskanceError("Fraud statistics need label=, and label_delay= or label_time= to say when it is known.")
        spec = spec.replace(label=real(spec.label, "the label"))
        carried = label_column(raw, spec, np.arange(raw.rows))
        assert carried is not None
        spec = settle_label_settings(spec, [carried], events.times, raw)
        events.labels, events.label_delay = carried.log(spec, events.times, raw.findings), spec.delay or 0
    for finding in raw.findings:
        logger.warning("%s", finding)
    if untimed := int((events.times == NO_TIME).sum()):
        logger.warning("no-time: %d rows have no time, so they have no history and give none.", untimed)

    results = compute_history(events, features.values())
    series = in_parallel(lambda feature: feature_series(feature, results[feature]), features.values(), raw.rows)
    return pl.DataFrame(dict(zip(features, series, strict=True)))


def feature_series(feature: Feature, values: np.ndarray) -> pl.Series:
    series = pl.Series(values, nan_to_null=feature.stat != "sum")
    return series.cast(pl.Int32) if feature.stat in WHOLE_NUMBERS else series
