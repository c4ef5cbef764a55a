"""Candidate features of an entity's profile."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from askance.basics.columns import NO_TIME, Text, kind_of
from askance.basics.masking import excerpt
from askance.expressions.syntax import quote
from askance.features.profiles.summaries import OF_COUNTS
from askance.features.survey import Survey
from askance.spec import Feature, Schema, Trips
from askance.spec.schema import MAIN_TABLE

_SPREAD = ("mean", "std", "min", "p10", "median", "p90", "max")
_MANY_COLUMNS = 20
_SHARES = 10


def event_inputs(schema: Schema) -> list[str]:
    """List the events' columns, stored or derived, that have no other role."""
    stored = [name for name in schema.types if name not in schema.attributes]
    derived = [name for name in schema.derived if set(schema.stored([name])) <= set(stored)]
    readings = schema.trips.readings().values() if schema.trips else ()
    return sorted(name for name in schema.without_roles([*stored, *derived]) if name not in readings)


def standard_profile(schema: Schema) -> list[Feature]:
    inputs = [name for name in event_inputs(schema) if name in schema.types]
    numbers = [name for name in inputs if schema.types[name] == "number"]
    features = [Feature("count", series="events")]
    for name in inputs:
        if name == schema.amount and schema.mixes_currencies:
            continue
        if name in numbers:
            features += _of_number(name, is_one_of_many=len(numbers) > _MANY_COLUMNS and name != schema.amount)
        elif schema.types[name] != "time":
            features += _summaries("values", OF_COUNTS, of=name)
    if schema.time:
        features += [*_summaries("gap", ("sum", *_SPREAD)), Feature("mean", series="simultaneous")]
        features += [] if schema.time_unit == "ticks" else _pace(schema.windows or ["1m", "1h", "1d"])
    for name in schema.context or []:
        features += _summaries("own_events", ("mean", "median", "max"), by=(name,))
        if schema.time:
            for series in ("gap_by_anyone", "mean_gap_by_anyone"):
                features += _summaries(series, ("mean", "min", "median", "max"), by=(name,))
            features += [Feature("mean", (name,), series=series) for series in ("first_place", "last_place")]
    return [*features, *(_of_trips(schema.trips) if schema.trips and schema.trips.readings() else ())]


def by_table(features: list[Feature], schema: Schema) -> list[Feature]:
    """With several tables, a column is summarised within its own, and the rhythm of events within each and overall."""

    def tables_for(feature: Feature) -> Sequence[str | None]:
        own = {
            schema.table_of(name) for name in schema.stored(feature.inputs) if name not in (schema.time, schema.entity)
        }
        if not schema.tables or feature.by or len(own) > 1:
            return [None]
        return list(own) or [None, MAIN_TABLE, *schema.tables]

    return [replace(feature, table=table) for feature in features for table in tables_for(feature)]


def _summaries(series: str, stats: Sequence[str], **parts: object) -> list[Feature]:
    return [Feature(stat, series=series, **parts) for stat in stats]  # type: ignore[arg-type]


def _of_number(name: str, is_one_of_many: bool) -> list[Feature]:
    if is_one_of_many:
        return _summaries("value", ("mean", "std", "max"), of=name)
    changes = _summaries("change", ("mean", "std", "p10", "median", "p90"), of=name)
    return _summaries("value", ("sum", "skew", *_SPREAD), of=name) + changes


def _pace(windows: list[str]) -> list[Feature]:
    windows = [window for window in windows if window != "all"]
    features = [feature for window in windows for feature in _summaries("burst", ("mean", "max"), window=window)]
    for pause in windows[len(windows) // 2 :][:1]:
        features += _summaries("spell_events", ("count", "mean", "max"), window=pause)
        features += _summaries("spell_length", ("mean", "max"), window=pause)
    return features


def _of_trips(trips: Trips) -> Iterator[Feature]:
    yield from _summaries("trip_minutes", ("count", "sum", "mean", "max"))
    yield from (Feature("mean", series=series) for series in ("night", "rush_hour", "long_drive"))
    yield Feature("max", series="stint_minutes")
    if trips.latitude or trips.speed:
        yield from _summaries("trip_km", ("sum", "mean", "max"))
        yield from _summaries("speed_kmh", ("mean", "std", "median", "p90", "max"))
        yield from _summaries("acceleration", ("std", "min", "max"))
        yield from (Feature("mean", series=series) for series in ("speeding", "harsh_acceleration", "harsh_braking"))
    if trips.heading:
        yield from [*_summaries("turn", ("mean", "std")), Feature("mean", series="harsh_turn")]
    if trips.height:
        yield from [*_summaries("height", ("mean", "std")), *_summaries("climb", ("sum", "mean"))]
    if trips.phone:
        yield Feature("mean", series="phone_use")


def profile_from_values(survey: Survey) -> Iterator[Feature]:
    """Yield shares of common values and hours, and what else the events of the surveyed entities suggest."""
    schema, activity = survey.schema, survey.data.activity
    assert activity is not None
    rows = np.arange(0, activity.table.rows, activity.table.rows // 200_000 + 1)
    rows = rows[np.isin(activity.owners[rows], survey.rows)]
    table = activity.table.take(rows)
    for name in event_inputs(schema):
        kind = kind_of(table[name])
        if name in schema.derived:
            yield from _of_number(name, False) if kind == "number" else _summaries("values", OF_COUNTS, of=name)
        if kind == "time" and schema.time:
            age = survey.alias(f"{quote(schema.time)} - {quote(name)}", f"seconds_since_{name}")
            yield from _summaries("value", ("min", "mean", "max"), of=age)
        if kind == "time" or (kind == "number" and len(np.unique(table.numbers(name))) > _SHARES):
            continue
        text = table.text((name,))
        counts = text.counts()
        if (text.codes < 0).any():
            yield Feature("missing_share", of=name, series="values")
        for code in np.argsort(-counts, kind="stable")[:_SHARES]:
            value = text.values[code]
            is_common = 0.02 * len(rows) <= counts[code] < len(rows)
            if is_common and excerpt(value, 30) == value and name not in (schema.keys or []):
                yield Feature("share", of=name, series="values", at=value)
                if name == schema.currency and schema.mixes_currencies and schema.amount:
                    amount = f"{quote(schema.amount)} / ({quote(name)} == {value!r})"  # Missing in other currencies.
                    yield from _of_number(survey.alias(amount, f"{schema.amount}_in_{value}"), False)
        if kind == "text" and text.values and _often_names_the_entity(table.text((str(schema.entity),)), text):
            is_own = survey.alias(f"{quote(name)} == {quote(str(schema.entity))}", f"is_{name}")
            yield Feature("mean", of=is_own, series="value")
            if schema.amount and not schema.mixes_currencies:
                amount = f"{quote(schema.amount)} / ({is_own})"  # Missing in the other events.
                own_amount = survey.alias(amount, f"{schema.amount}_as_{name}")
                yield from _summaries("value", ("count", "sum", "mean", "median", "max"), of=own_amount)
    if schema.time and schema.time_unit != "ticks":
        for part, count in (("hour", 24), ("weekday", 7)):
            clock = survey.alias(f"{part}({quote(schema.time)})", part)
            yield from _summaries("values", ("entropy", "top_share"), of=clock)
            yield from (Feature("share", of=clock, series="values", at=str(number)) for number in range(count))
        yield Feature("distinct", of=survey.alias(f"day({quote(schema.time)})", "day"), series="values")
    elif schema.time:
        times = activity.times[rows]
        span = int(np.ptp(times[times != NO_TIME])) if (times != NO_TIME).any() else 0
        yield from _pace(schema.windows or [f"{span // share}ticks" for share in (100_000, 3000, 100) if span >= share])


def _often_names_the_entity(entities: Text, text: Text) -> bool:
    """Tell whether a column often names the entity itself, as the sender or the receiver of a transfer does."""
    rows = np.flatnonzero((entities.codes >= 0) & (text.codes >= 0))
    rows = rows[:: len(rows) // 1000 + 1]
    pairs = zip(entities.codes[rows], text.codes[rows], strict=True)
    same = sum(entities.values[entity].casefold() == text.values[code].casefold() for entity, code in pairs)
    return 0.05 * len(rows) < same < len(rows)
