"""The roles that only an entity's events have: contexts, and the readings of a trip."""

import numpy as np

from askance.basics.columns import NO_TIME, Text, kind_of
from askance.basics.errors import AskanceError
from askance.basics.names import hints_at, require_column
from askance.events.entities import Activity
from askance.expressions.table import Table, sources
from askance.spec import Schema, Trips

_RANGES = {
    "latitude": (-90, 90),
    "longitude": (-180, 360),
    "speed": (-1, 400),
    "heading": (-1, 360),
    "height": (-1500, 30_000),
    "phone": (0, 1),
}


def settle_entity_roles(activity: Activity, schema: Schema) -> Schema:
    table = activity.table
    usable = schema.without_roles(table.columns)
    if (schema.as_of or (schema.trips and schema.trips.readings())) and not schema.time:
        raise AskanceError("`as_of` and trips need each event's time. Name that column with --time COL.")
    if schema.context is None:
        context = _guess_context(activity, usable, schema)
    else:
        known = [*table.columns, *schema.derived]
        context = [require_column(name, known, "The data", "a context") for name in schema.context if name]
    trips = schema.trips
    if trips is None and schema.time and schema.time_unit != "ticks":
        trips = _guess_trips(table, usable)
    for role, reading in (trips.readings() if trips else {}).items():
        sources([reading], table.columns, schema.derived)
        if kind_of(table[reading]) != "number":
            raise AskanceError(f"The {role} '{reading}' is not a number. Name another column, or an expression.")
    return schema.settled(context=context, trips=trips)


def _guess_context(activity: Activity, names: list[str], schema: Schema) -> list[str]:
    """Find columns where entities meet: their values are shared, and are named so or each last only a while."""
    timed = np.flatnonzero(activity.times != NO_TIME)
    timed = timed[:: len(timed) // 1_000_000 + 1]
    times = activity.times[timed].astype(np.float64)
    owners = activity.owners[timed].astype(np.float64)
    found = []
    for name in names:
        column = activity.table[name]
        if not isinstance(column, Text) or not 10 <= len(column.values) <= len(column) / 4:
            continue
        codes = column.codes[timed] + 1
        is_shared = (_ranges(codes, owners) > 0).mean() > 0.5
        lifetime = _ranges(codes, times).mean()
        if is_shared and (hints_at(name, "context") or (schema.time and lifetime < 0.3 * np.ptp(times))):
            found.append((not hints_at(name, "context"), lifetime, name))
    return [name for *_, name in sorted(found)[:2]]


def _ranges(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return, for each row, the range of the values that have its code."""
    low, high = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(low, codes, values)
    np.maximum.at(high, codes, values)
    return (high - low)[codes]


def _guess_trips(table: Table, names: list[str]) -> Trips | None:
    """Both the name and the values must fit. Speed alone could be a connection's."""
    found = {}
    for role, (low, high) in _RANGES.items():
        for name in names:
            if role not in found and hints_at(name, role) and kind_of(table[name]) == "number":
                values = table.numbers(name, slice(None, None, table.rows // 10_000 + 1))
                if ((values < low) | (values > high)).mean() < (0.2 if role != "phone" else 1e-9):
                    found[role] = name
    if not {"latitude", "longitude"} <= set(found):
        found = {role: name for role, name in found.items() if role not in ("latitude", "longitude")}
    return Trips.model_validate(found) if "latitude" in found or ("speed" in found and len(found) > 1) else None
