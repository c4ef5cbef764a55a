"""Guesses for what the spec leaves open: each column's type, and the id, time, amount and keys."""

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY
from askance.basics.errors import AskanceError, Finding
from askance.basics.kernels import in_parallel
from askance.basics.names import find_column, hints_at, require_column
from askance.basics.numbers import read_numbers
from askance.basics.text import is_text, read_text, sample_of
from askance.expressions.syntax import parse
from askance.schema.column_types import guess_type
from askance.schema.times import TimeStyle, guess_unit, is_clock, read_times, settle_day_first
from askance.sources.table import RawTable
from askance.spec import ColumnType, Schema, split_key

_MOST_KEYS = 3
_TOKEN = r"@|^[0-9]{1,3}(\.[0-9]{1,3}){3}$|^[\w*:-]*[0-9][\w*:-]*$"


def settle_roles(raw: RawTable, schema: Schema) -> Schema:
    """Return the schema with every role decided, and with a type for every column that is an input."""
    schema = _without_absent(raw, schema) if schema.recipe else schema
    formulas = [*schema.derived.values(), *filter(None, [schema.unobserved])]
    used = [name for formula in formulas for name in parse(formula).columns if name not in schema.derived]
    raw.respell([*schema.types, *used])
    schema = _with_real_names(raw, with_clock_apart(raw, schema))
    not_inputs = (schema.label, schema.label_time, schema.id, schema.exposure, schema.as_of, schema.clock)
    inputs = [name for name in raw.columns if name not in not_inputs]

    def type_of(name: str) -> ColumnType:
        if name == schema.entity:
            return "key"
        return schema.types.get(name) or guess_type(name, raw.columns[name], schema.sentinels(name))

    types = dict(zip(inputs, in_parallel(type_of, inputs, raw.rows), strict=True))
    named_keys = {part for key in schema.keys or [] for part in split_key(key, raw.columns)}
    taken = {schema.time, schema.amount, schema.entity, *named_keys, *schema.drop, *(schema.context or [])}
    non_numbers = [name for name, kind in types.items() if kind != "number" and name not in schema.drop]
    clocks = [name for name in non_numbers if is_clock(raw.columns[name])]
    types |= {name: "category" for name in clocks if name not in schema.types}

    def free(*kinds: str) -> list[str]:
        return [name for name, kind in types.items() if kind in kinds and name not in taken]

    time = _guess_time(raw, free("time"), free("number", "category"), schema) if schema.time is None else schema.time
    if time in clocks:
        raise AskanceError(f"'{time}' holds only times of day. Name the date too, as in --time DATE+{time}.")
    clock = schema.clock
    if time and clock is None and clocks and _is_date_only(raw.columns[time]):
        order = list(raw.columns)
        clock = min(clocks, key=lambda name: abs(order.index(name) - order.index(time) - 0.1))
        del types[clock]
    taken.add(time)
    amount = _guess_amount(raw, free("number")) if schema.amount is None else schema.amount
    taken.add(amount)
    unkept = [name for name in free("number", "category", "key") if name not in schema.keep]
    id_name = _guess_id(raw, unkept, types) if schema.id is None else schema.id
    types.pop(id_name, None)
    keys = _guess_keys(raw, free("number", "category", "key"), types) if schema.keys is None else schema.keys

    for key in keys:
        name, *others = split_key(key, raw.columns)  # A part of a composite key keeps its own type.
        if not others and name in types and name not in schema.types and name != amount:
            types[name] = "key" if _case_matters(raw.columns[name]) else "category"
    types |= {name: "category" for name in schema.context or [] if types.get(name) == "number"}
    types |= {name: kind for name, kind in schema.types.items() if name in schema.attributes}
    if amount in types:
        types[amount] = "number"
    if time:
        types[time] = "time"
        schema = with_time_style(raw.columns[time].alias(time), schema)
    currency = _guess_currency(raw, free("category"), amount) if schema.currency is None and amount else schema.currency
    return schema.settled(id=id_name, time=time, clock=clock, amount=amount, currency=currency, keys=keys, types=types)


def _without_absent(raw: RawTable, schema: Schema) -> Schema:
    """A recipe also serves a part of its data set: settings for columns that are not there are passed over."""
    known = [*raw.columns, *schema.derived, *schema.attributes]
    parts = {key: split_key(key, known) for key in schema.keys or []}
    key_parts = [part for key in parts.values() for part in key]
    named = dict.fromkeys([*key_parts, *schema.drop, *schema.types, *schema.missing])
    if not (absent := [name for name in named if name != "*" and not find_column(name, known)]):
        return schema
    message = f"{raw.name} lacks {', '.join(absent)}, so the settings for them are passed over."
    raw.findings.append(Finding("recipe-columns", message))
    return schema.settled(
        keys=schema.keys and [key for key in schema.keys if set(parts[key]).isdisjoint(absent)],
        drop=[name for name in schema.drop if name not in absent],
        types={name: kind for name, kind in schema.types.items() if name not in absent},
        missing={name: words for name, words in schema.missing.items() if name not in absent},
    )


def with_clock_apart(raw: RawTable, schema: Schema) -> Schema:
    """Split a time such as `Date+Time` into the columns of the date and of the time of day."""
    time, clock = schema.time, schema.clock
    if time and "+" in time and not find_column(time, raw.columns):
        time, clock = (part.strip() for part in time.split("+", 1))
    return schema.settled(time=time, clock=clock and raw.require(clock, "the time of day"))


def _is_date_only(series: pl.Series) -> bool:
    times = read_times(sample_of(series), TimeStyle(day_first=True))[0]
    return bool((times[times != NO_TIME] % DAY != 0).sum() < 0.1 * len(times))


def _case_matters(series: pl.Series) -> bool:
    """Tokens such as `a0Xb` and `a0xB` can be two customers. Names and emails that differ only in case are one."""
    if not is_text(series) or not sample_of(series).str.contains("[A-Z]").any():
        return False
    distinct = series.unique().cast(pl.String).str.strip_chars().unique()
    twins = distinct.filter(distinct.str.to_lowercase().is_duplicated())
    return bool(twins.str.contains(r"^[^@ ]*([a-z][^@ ]*[A-Z])[^@ ]*$").any() and twins.str.contains("[0-9]").any())


def _guess_currency(raw: RawTable, names: list[str], amount: str) -> str | None:
    for name in names:
        if hints_at(name, "currency") and 1 < len(found := read_text(raw.columns[name], fold=True).values) <= 200:
            problem = f"'{name}' holds several currencies ({', '.join(found).upper()})"
            effect = f"so '{amount}' is summed apart for each. If it is in one, set currency = \"\" in the spec."
            raw.findings.append(Finding("mixed-currencies", f"{problem}, {effect}"))
            return name
    return None


def _with_real_names(raw: RawTable, schema: Schema) -> Schema:
    known = [*raw.columns, *schema.derived, *schema.attributes]
    if clashes := [name for name in schema.derived if name in raw.columns]:
        raise AskanceError(f"{raw.name} already has a column '{clashes[0]}'. Rename the derived one.")

    def real(name: str | None, purpose: str, among: list[str] = known) -> str | None:
        return name and require_column(name, among, raw.name, purpose)

    def real_key(key: str) -> str:
        return "+".join(str(real(part, "a key")) for part in split_key(find_column(key, known) or key, known))

    schema = schema.settled(
        label=schema.label and (find_column(schema.label, raw.columns) or schema.label),
        label_time=schema.label_time and (find_column(schema.label_time, raw.columns) or schema.label_time),
        exposure=schema.exposure if schema.entity else real(schema.exposure, "the exposure", list(raw.columns)),
        id=real(schema.id, "the id", list(raw.columns)),
        time=real(schema.time, "the time", list(raw.columns)),
        currency=real(schema.currency, "the currency"),
        amount=real(schema.amount, "the amount"),
        keys=schema.keys and list(dict.fromkeys(map(real_key, schema.keys))),
        drop=[real(name, "in drop") for name in schema.drop],
        keep=[real(name, "in keep") for name in schema.keep],
        missing={name if name == "*" else real(name, "in [missing]"): words for name, words in schema.missing.items()},
    )
    for name in schema.types:
        real(name, "in [types]")
    if not schema.entity and (schema.as_of or schema.context or schema.trips):
        raise AskanceError("`as_of`, contexts and trips are only for entities. Name the entity with --entity COL.")
    key_parts = [part for key in schema.keys or [] for part in split_key(key, known)]
    for name in filter(None, (schema.time, schema.amount, schema.entity, *key_parts)):
        if name in (schema.label, schema.id, schema.label_time, schema.exposure):
            raise AskanceError(f"'{name}' has two roles. The label, its time, the exposure and the id have no other.")
    return schema


def with_time_style(series: pl.Series, schema: Schema) -> Schema:
    unit = schema.time_unit
    if unit is None and not series.dtype.is_temporal():
        sample = sample_of(series)
        read = read_numbers(sample)
        unit = guess_unit(read.values) if len(read.strays) < len(sample) / 2 else None
    return schema.settled(time_unit=unit, day_first=settle_day_first(series, schema.day_first))


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and max((steps >= 0).mean(), (steps <= 0).mean()) > 0.99


def _guess_time(raw: RawTable, times: list[str], numbers: list[str], schema: Schema) -> str:
    """Of several times, the event's is filled, in file order, and not named as something before or after."""

    def merit(name: str) -> tuple:
        values = read_times(sample_of(raw.columns[name]), TimeStyle(day_first=bool(schema.day_first)))[0]
        values = values[values != NO_TIME]
        middle = np.median(values) if len(values) else 0
        return not hints_at(name, "later"), _is_sorted(values), len(np.unique(values)) > len(values) / 2, -middle

    filled = [name for name in times if raw.columns[name].null_count() <= 0.1 * raw.rows]
    if candidates := [name for name in filled if not hints_at(name, "earlier")]:
        return max(candidates, key=merit)
    for name in numbers:
        if hints_at(name, "time") and not hints_at(name, "id") and not raw.columns[name].has_nulls():
            values = read_numbers(raw.columns[name]).values
            is_ticks = values.min() > 1e12 and values.max() < 2 * values.min()  # Hashes would spread wider.
            is_varied = len(np.unique(values[:: len(values) // 2000 + 1])) > min(100, raw.rows / 2)
            if is_varied and (_is_sorted(values) or is_ticks or _rises_with_an_id(raw, values, numbers, schema)):
                return name
    return ""


def _rises_with_an_id(raw: RawTable, values: np.ndarray, names: list[str], schema: Schema) -> bool:
    """In a shuffled file, running ids still tell the order of events."""
    step = raw.rows // 5000 + 1
    for name in [*filter(None, [schema.id]), *(name for name in names if hints_at(name, "id"))][:3]:
        ids = read_numbers(raw.columns[name].gather_every(step)).values
        if len(np.unique(ids[~np.isnan(ids)])) == len(ids) and _is_sorted(values[::step][np.argsort(ids)]):
            return True
    return False


def _guess_amount(raw: RawTable, numbers: list[str]) -> str:
    def fits(name: str) -> bool:
        series = raw.columns[name]
        named = hints_at(name, "amount") and not any(hints_at(name, other) for other in ("later", "id", "count"))
        return named and series.null_count() <= raw.rows / 2 and sample_of(series).n_unique() > 2

    return min(filter(fits, numbers), key=lambda name: ("am" not in name.casefold(), len(name)), default="")


def _is_whole(series: pl.Series) -> bool:
    numbers = read_numbers(sample_of(series)).values
    return bool((np.isnan(numbers) | (numbers == np.floor(numbers))).all())


def _looks_counted(series: pl.Series) -> bool:
    """Counts crowd towards zero; codes are spread over their range."""
    numbers = read_numbers(sample_of(series)).values
    numbers = numbers[~np.isnan(numbers)]
    return not len(numbers) or bool(np.median(numbers) < len(np.unique(numbers)) / 5)


def _guess_id(raw: RawTable, names: list[str], types: dict[str, ColumnType]) -> str:
    """Find a column of distinct values. One that may be a key, or may restart in each file, is passed over."""
    for name in sorted(names, key=lambda name: not hints_at(name, "id")):
        series = raw.columns[name]
        if series.has_nulls() or name in raw.joined or (sample := sample_of(series)).n_unique() < 0.9 * len(sample):
            continue
        named_id, named_key = hints_at(name, "id"), hints_at(name, "key")
        if types[name] == "number":
            plausible = named_id and _is_whole(series)
        else:
            plausible = named_id or (not named_key and bool(sample.cast(pl.String).str.contains(r"^[\w-]+$").all()))
        most_repeats = raw.rows // 100 if named_id and not named_key else 0
        repeated = raw.rows - series.n_unique() if plausible else raw.rows
        if not repeated or (repeated <= most_repeats and _repeats_are_copies(raw, name)):
            return name
    return ""


def _repeats_are_copies(raw: RawTable, name: str) -> bool:
    repeated = raw.columns[name].is_duplicated()
    rows = pl.DataFrame({other: series.filter(repeated) for other, series in raw.columns.items()})
    return rows.is_empty() or rows.n_unique() == rows[name].n_unique()


def _guess_keys(raw: RawTable, names: list[str], types: dict[str, ColumnType]) -> list[str]:
    """Find the columns with many recurring values, and either a key's name or values that look like tokens."""

    def rank(name: str) -> tuple[bool, int, str] | None:
        series = raw.columns[name]
        named = (hints_at(name, "key") or hints_at(name, "id")) and not hints_at(name, "count")
        if types[name] == "number":
            plausible = named and _is_whole(series) and (hints_at(name, "id") or not _looks_counted(series))
        else:
            tokens = sample_of(series).cast(pl.String).str.contains(_TOKEN)
            plausible = named or tokens.sum() > 0.9 * len(tokens)
        if not plausible or series.null_count() > raw.rows / 2:
            return None
        distinct = series.to_physical().n_unique()
        filled = raw.rows - series.null_count()
        fits = min(50, max(5, filled // 50)) <= distinct <= 0.95 * filled
        return (not hints_at(name, "key"), -distinct, name) if fits else None

    ranks = in_parallel(rank, names, raw.rows if raw.rows < 2_000_000 else 0)  # Parallel counts use much memory.
    return [name for *_, name in sorted(filter(None, ranks))[:_MOST_KEYS]]
