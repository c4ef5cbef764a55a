"""History features for a frame, without a model."""

from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column
from askance.basics.errors import AskanceError, announce
from askance.basics.kernels import in_parallel
from askance.basics.names import find_column, hints_at
from askance.basics.text import read_text
from askance.checks.misreading import refuse_misreadings
from askance.events.labels.tables import LabelRows, settle_label_settings
from askance.events.log import Events
from askance.expressions.table import Table, sources
from askance.features.feature_set import feature_series
from askance.features.history.candidates import Names, history_features
from askance.features.history.engine import LABEL_STATS, compute_history
from askance.features.history.kind import HistoryKind
from askance.schema.column_types import read_column
from askance.schema.money import guess_currency
from askance.schema.time_role import with_parts_apart, with_time_style, with_zone_column
from askance.schema.tokens import text_type
from askance.sources.inputs import sources_of
from askance.sources.table import RawTable, read_table
from askance.spec import ColumnType, Schema, named, split_key


def history_frame(data: Any, schema: Schema, stats: Names, values: Names, distinct: Names) -> pl.DataFrame:
    raw = read_table(sources_of(data), schema, distinct)
    schema = with_parts_apart(raw, schema)
    time = raw.require(str(schema.time), "the time")
    spellings = [find_column(key, raw.columns) or key for key in schema.keys or []]
    keys = [tuple(raw.require(part, "a key") for part in split_key(key, raw.columns)) for key in spellings]
    values = [name if name in schema.derived else raw.require(name, "in values") for name in values]
    numbers = sources(values, raw.columns, schema.derived)
    distinct = [raw.require(name, "in distinct") for name in distinct]
    features = named(history_features(keys, schema.windows or [], stats, values, distinct), {})
    for stat in stats:
        if not any(feature.stat == stat for feature in features.values()):
            raise AskanceError(f"The statistic '{stat}' needs a key, a window, and a column in values= or distinct=.")

    schema = with_time_style(raw, schema.settled(time=time, keys=["+".join(key) for key in keys]))
    texts = [*(part for key in keys for part in key), *distinct]
    schema = with_zone_column(raw, schema, [name for name in raw.columns if name not in texts])
    for name in numbers:
        _require_one_currency(raw, name, keys, schema)
    types: dict[str, ColumnType] = {n: "address" if text_type(raw.columns[n]) == "address" else "key" for n in texts}
    types |= {**dict.fromkeys(numbers, "number"), time: "time"}
    columns: list[Column] = in_parallel(lambda name: read_column(raw, name, types[name], schema), types, raw.rows)
    table = Table(dict(zip(types, columns, strict=True)), raw.rows, schema.derived, schema.timezone)
    events = Events.of(table, schema)
    if LABEL_STATS.intersection(stats):
        if not schema.label or not (schema.label_delay or schema.label_time):
            raise AskanceError("Fraud statistics need label=, and label_delay= or label_time= to say when it is known.")
        schema = schema.settled(label=raw.require(schema.label, "the label"))
        carried = LabelRows(raw, np.arange(raw.rows), schema)
        schema = settle_label_settings(schema, [carried], events.times, raw)
        events = Events.of(table, schema, carried.log(schema, events.times, raw.findings))
    untimed = np.flatnonzero(events.times == NO_TIME)
    refuse_misreadings(raw.findings, schema.trust_input)
    announce([*raw.findings, *raw.finding("no-time", untimed, "without a time, and so without history")])
    results = compute_history(events, features.values())
    series = in_parallel(lambda f: feature_series(HistoryKind(), f, results[f]), features.values(), raw.rows)
    return pl.DataFrame(dict(zip(features, series, strict=True)))


def _require_one_currency(raw: RawTable, name: str, keys: list[tuple[str, ...]], schema: Schema) -> None:
    if schema.currency == "" or not (schema.currency or hints_at(name, "amount")):
        return
    named = [column for column in raw.columns if hints_at(column, "currency")]
    currency = raw.require(schema.currency, "the currency") if schema.currency else guess_currency(raw, named, name)
    key = next((key for key in keys if currency not in key), None)
    if currency and key and len(read_text(raw.columns[currency], fold=True).values) > 1:
        remedy = f"Use the key '{'+'.join(key)}+{currency}', or currency=\"\" if the amounts are converted."
        raise AskanceError(f"'{currency}' holds several currencies, so '{name}' cannot be added up. {remedy}")
