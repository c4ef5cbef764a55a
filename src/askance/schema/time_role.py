"""Which columns say when an event happened. Where the data does not prove one reading, the user is asked."""

from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY
from askance.basics.errors import AskanceError
from askance.basics.names import find_column, header_form, hints_at
from askance.basics.numbers import read_numbers
from askance.basics.text import is_text, read_text, sample_of, spelled
from askance.schema.column_types import TIME_REMEDY, date_share, is_whole
from askance.schema.date_order import settle_order
from askance.schema.time_parts import dates_of, is_clock, is_zone, read_time_parts
from askance.schema.times import TimeStyle, guess_unit, times_as_written
from askance.sources.table import RawTable
from askance.spec import ColumnType, Schema

_NO_TIME_REMEDY = "For a model without time, give --time ''."
_PLAIN_NAMES = ("time", "timestamp", "datetime", "date", "ts", "epoch")
_YEAR_INSIDE = r"^[0-3]?\d[0-3]\d(199|20[0-4])\d(([01]\d|2[0-3])([0-5]\d){1,2})?$"
_RANGES = {"year": (1900, 2100), "day": (1, 31), "hour": (0, 23), "minute": (0, 59), "second": (0, 60)}


def with_parts_apart(raw: RawTable, schema: Schema) -> Schema:
    """Split a time such as `Date+Time+Zone` or `Year+Month+Day+Hour` into its columns."""
    time, clock, parts = schema.time, schema.clock, dict[str, str](schema.time_parts)  # type: ignore[arg-type]
    if time and "+" in time and not find_column(time, raw.columns):
        names = [raw.require(name.strip(), "a part of the time") for name in time.split("+")]
        parts = {"zone": names.pop()} if _holds_zones(raw.columns[names[-1]]) else {}
        if len(names) >= 3 and not date_share(raw.columns[names[0]]):
            for part in ("year", "month"):
                parts[part] = next((name for name in names[:3] if hints_at(name, part)), names[0])
                names.remove(parts[part])
        time, *rest = names
        is_hour = len(rest) > 1 or (rest and _in_range(raw.columns[rest[0]], "hour") and is_whole(raw.columns[rest[0]]))
        parts |= dict(zip(("hour", "minute", "second"), rest if is_hour else [], strict=False))
        clock = rest[0] if rest and not is_hour else None
    if ("year" in parts) != ("month" in parts):
        raise AskanceError("A time in parts needs both its year and its month, as in --time Year+Month+Day.")
    parts = {part: raw.require(name, f"the {part} of the time") for part, name in parts.items()}
    return schema.settled(time=time, clock=clock and raw.require(clock, "the time of day"), time_parts=parts)


def settle_time(raw: RawTable, schema: Schema, free: dict[str, ColumnType]) -> Schema:
    """Decide the time, the columns that complete it and how it is written. `free` has the columns without a role."""
    clocks = [name for name, kind in free.items() if kind != "number" and is_clock(raw.columns[name])]
    if schema.time is None:
        schema = _guess_time(raw, {name: kind for name, kind in free.items() if name not in clocks}, schema)
        if clocks and not schema.time:
            problem = f"'{clocks[0]}' holds times of day, but no column has their dates."
            raise AskanceError(f"{problem} Name both, as in --time DATE+{clocks[0]}. {_NO_TIME_REMEDY}")
    if not (time := schema.time):
        return schema
    if is_clock(raw.columns[time]):
        raise AskanceError(f"'{time}' holds only times of day. Name the date too, as in --time DATE+{time}.")
    schema = with_time_style(raw, schema)
    lacks_hours = schema.clock is None and "hour" not in schema.time_parts
    if clocks and lacks_hours and ("year" in schema.time_parts or _is_date_only(raw.columns[time], schema)):
        order = list(raw.columns)
        schema = schema.settled(clock=min(clocks, key=lambda name: abs(order.index(name) - order.index(time) - 0.1)))
    return with_zone_column(raw, schema, list(free))


def with_time_style(raw: RawTable, schema: Schema) -> Schema:
    series = raw.columns[str(schema.time)].alias(str(schema.time))
    if "year" in schema.time_parts or schema.time_format or series.dtype.is_temporal():
        return schema
    if schema.time_unit is None and _has_year_inside(series):
        problem = f"'{series.name}' holds digits with the day or the month first ('{sample_of(series)[0]}')."
        raise AskanceError(f"{problem} Give their layout, as in --time-format %d%m%Y%H%M, or else their --time-unit.")
    order = settle_order(series, schema.day_first, schema.year_first)
    return schema.settled(time_unit=schema.time_unit or guess_unit(series), **order)


def with_zone_column(raw: RawTable, schema: Schema, names: list[str]) -> Schema:
    """A column of zones may be the time's own, or say where a user is. Its place or the rows' order tells which."""
    time = str(schema.time)
    named = (name for name in names if hints_at(name, "zone") and name not in (*schema.keep, *schema.drop, time))
    if "zone" in schema.time_parts or not (zone := next((n for n in named if _holds_zones(raw.columns[n])), None)):
        return schema
    if not times_as_written(sample_of(raw.columns[time]), TimeStyle.of(schema))[1].any():
        return schema
    zoned = schema.settled(time_parts={**schema.time_parts, "zone": zone})
    remedy = f"If it is not the zone that '{time}' is written in, give --keep {zone} or --drop {zone}."
    try:
        plain, shifted = (read_time_parts(raw, time, each)[0] for each in (schema, zoned))
    except AskanceError as error:
        raise AskanceError(f"{error} {remedy}") from None
    is_read = (plain != NO_TIME) & (shifted != NO_TIME)
    disorder, zoned_disorder = (_disorder(each[is_read]) for each in (plain, shifted))
    if disorder < min(0.01, zoned_disorder) or np.array_equal(plain[is_read], shifted[is_read]):
        return schema
    order = list(raw.columns)
    is_next = any(order.index(zone) == order.index(name) + 1 for name in (time, *schema.time_columns))
    if is_next or zoned_disorder < min(0.01, disorder):
        return zoned
    spelled = "+".join([*time_names(schema), zone])
    raise AskanceError(f"'{zone}' may be the zone of '{time}'. If so, give --time {spelled}. {remedy}")


def time_names(schema: Schema) -> list[str]:
    """List the columns of the time in the order that --time takes them."""
    parts = schema.time_parts
    names = [parts.get("year"), parts.get("month"), schema.time, schema.clock, parts.get("hour"), parts.get("minute")]
    return list(filter(None, [*names, parts.get("second"), parts.get("zone")]))


def _guess_time(raw: RawTable, types: dict[str, ColumnType], schema: Schema) -> Schema:
    """Of several times, the event's is filled, in file order, and not named as something before or after."""

    def merit(name: str) -> tuple:
        values = _rough_times(sample_of(raw.columns[name]), schema)
        middle = np.median(values) if len(values) else 0
        return not hints_at(name, "later"), _is_sorted(values), len(np.unique(values)) > len(values) / 2, -middle

    names = [name for name in types if not hints_at(name, "earlier")]
    times = [name for name in names if types[name] == "time"]
    filled = [name for name in times if raw.columns[name].null_count() <= 0.1 * raw.rows]
    best = max(filled, key=merit, default="")
    is_proven = bool(best) and any(merit(best)[:2])
    for name in names:  # One that cannot be read may be the right one.
        is_rival = not hints_at(name, "later") and not (is_proven and all(merit(best)[:2]))
        if (
            types[name] != "time"
            and name not in schema.types
            and is_rival
            and _resembles_times(raw.columns[name], name)
        ):
            sample = sample_of(raw.columns[name], 300)
            example = sample[int((_all_rough_times(sample, schema) == NO_TIME).argmax())]
            problem = f"'{name}' looks like the time, but cannot be read ('{example}')."
            raise AskanceError(f"{problem} {TIME_REMEDY} Or name another column with --time. {_NO_TIME_REMEDY}")
    if is_proven:
        return schema.settled(time=best)
    others = [name for name in names if types[name] != "time"]
    if calendar := _calendar_columns(raw, others, schema):
        return calendar
    numbers = [name for name in others if hints_at(name, "time") and not hints_at(name, "id")]
    if counted := next((name for name in numbers if _counts_time(raw, name, others, schema)), None):
        return schema.settled(time=counted)
    doubts = {n: "has no order to prove it" for n in numbers if header_form(n) in _PLAIN_NAMES and _is_spread(raw, n)}
    for name in times:
        blank = raw.columns[name].null_count() / raw.rows
        if name in filled or (blank <= 0.7 and not hints_at(name, "later")):
            doubts[name] = "is named like a later one" if name in filled else f"is blank in {blank:.0%} of rows"
    for name, doubt in doubts.items():
        raise AskanceError(f"'{name}' may be the time, but {doubt}. If it is, give --time {name}. {_NO_TIME_REMEDY}")
    return schema.settled(time="")


def _has_year_inside(series: pl.Series) -> bool:
    """Say whether digits such as 310120241530 are dates, which as plain counts would give absurd gaps."""
    digits = spelled(sample_of(series, 300)).unique()
    return len(digits) >= 10 and digits.str.contains(_YEAR_INSIDE).sum() >= 0.97 * len(digits)


def _resembles_times(series: pl.Series, name: str) -> bool:
    is_named = hints_at(name, "time") and not hints_at(name, "id")
    if is_named and _has_year_inside(series):
        return True
    if not is_text(series) or (sample := sample_of(series, 300)).is_empty():
        return False
    with_clock = r"\d{4}.*\b\d\d?[:h]\d\d|\d\d?:\d\d.*\b\d{4}\b|\d[-/.]\d+[-/.]\d+\D{1,3}\d\d?:\d\d"
    pattern = rf"{with_clock}|\d+\D{{1,12}}\d+\D+\d|\d\D{{3,15}}(19|20)\d\d" if is_named else with_clock
    is_short = sample.str.len_chars() <= 60
    if not is_named:  # Addresses and notes have digits and colons too.
        is_short &= sample.str.contains(r"(19|20)\d\d\D|\D(19|20)\d\d") & ~sample.str.contains(r":.*:.*:.*:|::")
    return bool((sample.str.contains(pattern) & is_short).sum() > (0.3 if is_named else 0.9) * len(sample))


def _calendar_columns(raw: RawTable, names: list[str], schema: Schema) -> Schema | None:
    """Find a year, a month and a day that make valid dates together, and any hour, minute and second."""
    names = [name for name in names if not hints_at(name, "week") and not hints_at(name, "later")]
    found: dict[str, str] = {}
    for part in ("year", "day", "month", "hour", "minute", "second"):
        fitting = (
            n for n in names if hints_at(n, part) and n not in found.values() and _in_range(raw.columns[n], part)
        )
        if not (name := min(fitting, key=len, default=None)):
            break
        found[part] = name
    if len(found) < 3:
        return None
    dates = dates_of(*(raw.columns[found[p]].gather_every(raw.rows // 2000 + 1) for p in ("year", "month", "day")))
    if len(_rough_times(dates, schema)) < 0.5 * len(dates):
        return None
    return schema.settled(time=found.pop("day"), time_parts=found)


def _counts_time(raw: RawTable, name: str, others: list[str], schema: Schema) -> bool:
    values = read_numbers(raw.columns[name]).values
    if np.isnan(values).mean() > 0.1 or not _is_varied(raw, name):
        return False
    known = values[~np.isnan(values)]
    is_ticks = known.min() > 1e12 and known.max() < 2 * known.min()  # Hashes would spread wider.
    return _is_sorted(known) or is_ticks or _rises_with_an_id(raw, values, others, schema)


def _rises_with_an_id(raw: RawTable, values: np.ndarray, names: list[str], schema: Schema) -> bool:
    """In a shuffled file, running ids still tell the order of events."""
    step = raw.rows // 5000 + 1
    for name in [*filter(None, [schema.id]), *(name for name in names if hints_at(name, "id"))][:3]:
        ids = read_numbers(raw.columns[name].gather_every(step)).values
        if len(np.unique(ids[~np.isnan(ids)])) == len(ids) and _is_sorted(values[::step][np.argsort(ids)]):
            return True
    return False


def _all_rough_times(sample: pl.Series, schema: Schema) -> np.ndarray:
    """Read a sample well enough to judge it, without asking about the order of its dates."""
    style = replace(TimeStyle.of(schema), day_first=bool(schema.day_first), year_first=bool(schema.year_first))
    return times_as_written(sample, style)[0]


def _rough_times(sample: pl.Series, schema: Schema) -> np.ndarray:
    return (times := _all_rough_times(sample, schema))[times != NO_TIME]


def _is_date_only(series: pl.Series, schema: Schema) -> bool:
    times = _rough_times(sample_of(series), schema)
    return bool((times % DAY != 0).sum() < 0.1 * len(times))


def _holds_zones(series: pl.Series) -> bool:
    labels = read_text(sample_of(series)).values if is_text(series) else []
    return bool(labels) and all(map(is_zone, labels))


def _in_range(series: pl.Series, part: str) -> bool:
    if part == "month":  # It may be a name.
        return True
    numbers = read_numbers(sample_of(series)).values
    numbers = np.where((numbers < 100) & (part == "year"), numbers + 2000, numbers)
    low, high = _RANGES[part]
    return bool(((numbers >= low) & (numbers < high + 1)).sum() > 0.9 * len(numbers))


def _is_varied(raw: RawTable, name: str) -> bool:
    values = read_numbers(sample_of(raw.columns[name])).values
    return len(np.unique(values[~np.isnan(values)])) > min(100, raw.rows / 2)


def _is_spread(raw: RawTable, name: str) -> bool:
    """Instants fill their range, whereas durations crowd towards zero."""
    if not _is_varied(raw, name):
        return False
    low, middle, high = np.nanquantile(read_numbers(sample_of(raw.columns[name])).values, [0.01, 0.5, 0.99])
    return bool(middle - low > 0.25 * (high - low))


def _disorder(values: np.ndarray) -> float:
    """Return the share of steps that go against the usual direction."""
    steps = np.diff(values)
    return 1 - float(max((steps >= 0).mean(), (steps <= 0).mean())) if len(steps) else 1


def _is_sorted(values: np.ndarray) -> bool:
    return _disorder(values) < 0.01
