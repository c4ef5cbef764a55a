"""History features for a frame, without a model."""

from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column
from askance.basics.errors import AskanceError, announce
from askance.basics.kernels import in_parallel
from askance.basics.names import find_column
from askance.events.labels.tables import LabelRows, settle_label_settings
from askance.events.log import Events
from askance.expressions.table import Table
from askance.features.feature_set import feature_series
from askance.features.history.candidates import Names, history_features
from askance.features.history.engine import LABEL_STATS, compute_history
from askance.features.history.kind import HistoryKind
from askance.schema.column_types import read_column
from askance.schema.roles import with_clock_apart, with_time_style
from askance.sources.inputs import sources_of
from askance.sources.table import read_table
from askance.spec import ColumnType, Schema, named, split_key


def history_frame(data: Any, schema: Schema, stats: Names, values: Names, distinct: Names) -> pl.DataFrame:
    raw = read_table(sources_of(data), schema, distinct)
    schema = with_clock_apart(raw, schema)
    time = raw.require(str(schema.time), "the time")
    spellings = [find_column(key, raw.columns) or key for key in schema.keys or []]
    keys = [tuple(raw.require(part, "a key") for part in split_key(key, raw.columns)) for key in spellings]
    values = [raw.require(name, "in values") for name in values]
    distinct = [raw.require(name, "in distinct") for name in distinct]
    features = named(history_features(keys, schema.windows or [], stats, values, distinct), {})
    for stat in stats:
        if not any(feature.stat == stat for feature in features.values()):
            raise AskanceError(f"The statistic '{stat}' needs a key, a window, and a column in values= or distinct=.")

    schema = with_time_style(raw.columns[time].alias(time), schema.settled(time=time))
    types: dict[str, ColumnType] = dict.fromkeys([*(part for key in keys for part in key), *distinct], "key")
    types |= {**dict.fromkeys(values, "number"), time: "time"}
    columns: list[Column] = in_parallel(lambda name: read_column(raw, name, types[name], schema), types, raw.rows)
    table = Table(dict(zip(types, columns, strict=True)), raw.rows)
    events = Events.of(table, schema)
    if LABEL_STATS.intersection(stats):
        if not schema.label or not (schema.label_delay or schema.label_time):
            raise AskanceError("Fraud statistics need label=, and label_delay= or label_time= to say when it is known.")
        schema = schema.settled(label=raw.require(schema.label, "the label"))
        carried = LabelRows(raw, np.arange(raw.rows), schema)
        schema = settle_label_settings(schema, [carried], events.times, raw)
        events = Events.of(table, schema, carried.log(schema, schema.positive, events.times, raw.findings))
    untimed = np.flatnonzero(events.times == NO_TIME)
    announce([*raw.findings, *raw.finding("no-time", untimed, "without a time, and so without history")])
    results = compute_history(events, features.values())
    series = in_parallel(lambda f: feature_series(HistoryKind(), f, results[f]), features.values(), raw.rows)
    return pl.DataFrame(dict(zip(features, series, strict=True)))
