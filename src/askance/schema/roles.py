"""Guesses for what the spec leaves open: each column's type, and the id, time, amount and keys."""

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, Finding
from askance.basics.kernels import in_parallel
from askance.basics.names import find_column, hints_at, is_decided, require_column
from askance.basics.numbers import read_numbers
from askance.basics.text import sample_of
from askance.expressions.syntax import parse
from askance.schema.column_types import guess_type, is_whole
from askance.schema.money import guess_currency
from askance.schema.parties import settle_parties
from askance.schema.time_parts import is_clock
from askance.schema.time_role import settle_time, with_parts_apart
from askance.schema.tokens import text_type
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
    schema = _with_real_names(raw, with_parts_apart(raw, schema))
    not_inputs = (
        schema.label,
        schema.label_time,
        schema.id,
        schema.exposure,
        schema.weight,
        schema.as_of,
        *schema.time_columns,
    )
    inputs = [name for name in raw.columns if name not in not_inputs and not is_decided(name)]

    def type_of(name: str) -> ColumnType:
        if name == schema.entity:
            return "address" if schema.types.get(name, text_type(raw.columns[name])) == "address" else "key"
        return schema.types.get(name) or guess_type(name, raw.columns[name], schema)

    types = dict(zip(inputs, in_parallel(type_of, inputs, raw.rows), strict=True))
    named_keys = {part for key in schema.keys or [] for part in split_key(key, raw.columns)}
    taken = {schema.time, schema.amount, schema.entity, *named_keys, *schema.drop, *(schema.context or [])}

    def free(*kinds: str) -> list[str]:
        return [name for name, kind in types.items() if kind in kinds and name not in taken]

    schema = settle_time(raw, schema, {name: kind for name, kind in types.items() if name not in taken})
    types = {name: kind for name, kind in types.items() if name not in schema.time_columns}
    taken.add(schema.time)
    clocks = [name for name in free("time", "category") if is_clock(raw.columns[name])]
    types |= {name: "category" for name in clocks if name not in schema.types}
    taken.update(clocks)
    texts = [name for name in free("category") if name not in schema.types]
    amount = _guess_amount(raw, free("number"), texts) if schema.amount is None else schema.amount
    taken.add(amount)
    unkept = [name for name in free("number", "category", "key") if name not in (*schema.keep, *(schema.parties or []))]
    id_name = _guess_id(raw, unkept, types) if schema.id is None else schema.id
    types.pop(id_name, None)
    keys = schema.keys
    if keys is None:
        keys = _guess_keys(raw, free("number", "category", "key", "address"), types)

    for key in keys:
        name, *others = split_key(key, raw.columns)  # A part of a composite key keeps its own type.
        if not others and name in types and name not in schema.types and name != amount:
            types[name] = text_type(raw.columns[name], is_key=True)
    types |= {name: "category" for name in schema.context or [] if types.get(name) == "number"}
    types |= {name: kind for name, kind in schema.types.items() if name in schema.attributes}
    if amount in types:
        types[amount] = "number"
    if schema.time:
        types[schema.time] = "time"
    currency = guess_currency(raw, free("category"), amount) if schema.currency is None and amount else schema.currency
    return settle_parties(raw, schema.settled(id=id_name, amount=amount, currency=currency, keys=keys, types=types))


def _without_absent(raw: RawTable, schema: Schema) -> Schema:
    """A recipe also serves a part of its data set: its settings for columns that are not there are passed over."""
    known = [*raw.columns, *schema.derived, *schema.attributes]
    parts = {key: split_key(key, known) for key in schema.keys or []}
    key_parts = [part for key in parts.values() for part in key]
    named = dict.fromkeys([*key_parts, *schema.drop, *schema.types, *schema.missing])
    insisted = {"*", *(part for name in schema.insisted for part in split_key(name, known))}
    if not (absent := [name for name in named if name not in insisted and not find_column(name, known)]):
        return schema
    message = f"{raw.name} lacks {', '.join(absent)}, so the recipe's settings for them are passed over."
    raw.findings.append(Finding("recipe-columns", message))
    return schema.settled(
        keys=schema.keys and [key for key in schema.keys if set(parts[key]).isdisjoint(absent)],
        drop=[name for name in schema.drop if name not in absent],
        types={name: kind for name, kind in schema.types.items() if name not in absent},
        missing={name: words for name, words in schema.missing.items() if name not in absent},
    )


def _with_real_names(raw: RawTable, schema: Schema) -> Schema:
    known = [*raw.columns, *schema.derived, *schema.attributes]
    if clashes := [name for name in schema.derived if name in raw.columns]:
        raise AskanceError(f"{raw.name} already has a column '{clashes[0]}'. Rename the derived one.")

    def real(name: str | None, purpose: str, among: list[str] = known) -> str | None:
        return name and require_column(name, among, raw.name, purpose)

    def real_key(key: str) -> str:
        return "+".join(str(real(part, "a key")) for part in split_key(find_column(key, known) or key, known))

    open_names = "*", schema.label, schema.label_time  # A label file may hold these.
    schema = schema.settled(
        label=schema.label and (find_column(schema.label, raw.columns) or schema.label),
        label_time=schema.label_time and (find_column(schema.label_time, raw.columns) or schema.label_time),
        weight=real(schema.weight, "the weight", list(raw.columns)),
        exposure=schema.exposure if schema.entity else real(schema.exposure, "the exposure", list(raw.columns)),
        id=real(schema.id, "the id", list(raw.columns)),
        time=real(schema.time, "the time", list(raw.columns)),
        currency=real(schema.currency, "the currency"),
        amount=real(schema.amount, "the amount"),
        keys=schema.keys and list(dict.fromkeys(map(real_key, schema.keys))),
        drop=[real(name, "in drop") for name in schema.drop],
        keep=[real(name, "in keep") for name in schema.keep],
        missing={
            name if name in open_names else real(name, "in --missing"): words for name, words in schema.missing.items()
        },
    )
    for name in schema.types:
        real(name, "in --type")
    if not schema.entity and (schema.as_of or schema.context or schema.trips):
        raise AskanceError("`as_of`, contexts and trips are only for entities. Name the entity with --entity COL.")
    key_parts = [part for key in schema.keys or [] for part in split_key(key, known)]
    for name in filter(None, (schema.time, schema.amount, schema.entity, *key_parts)):
        if name in (schema.label, schema.id, schema.label_time, schema.exposure, schema.weight):
            raise AskanceError(
                f"'{name}' has two roles. The label, its time, the exposure, the weight and the id have one."
            )
    return schema


def _guess_amount(raw: RawTable, numbers: list[str], texts: list[str]) -> str:
    def fits(name: str, fewest: int = 2) -> bool:
        series = raw.columns[name]
        named = hints_at(name, "amount") and not any(hints_at(name, other) for other in ("later", "id", "count"))
        return named and series.null_count() <= raw.rows / 2 and sample_of(series).n_unique() > fewest

    amount = min(filter(fits, numbers), key=lambda name: ("am" not in name.casefold(), len(name)), default="")
    for name in () if amount else (name for name in texts if fits(name, 25)):
        sample = sample_of(raw.columns[name]).cast(pl.String)
        if sample.str.contains(r"^\D{0,12}\d[\d.,' ]*\D{0,12}$").sum() > 0.9 * len(sample):
            example = sample[int(next(iter(read_numbers(sample).strays), 0))]
            remedy = "Write plain numbers, with a minus sign for debits. For a model without one, give --amount ''."
            raise AskanceError(f"'{name}' looks like the amount, but cannot be read ('{example}'). {remedy}")
    return amount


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
            plausible = named_id and is_whole(series)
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
            plausible = named and is_whole(series) and (hints_at(name, "id") or not _looks_counted(series))
        else:
            tokens = sample_of(series).cast(pl.String).str.contains(_TOKEN)
            plausible = named or types[name] in ("key", "address") or tokens.sum() > 0.9 * len(tokens)
        if not plausible or series.null_count() > raw.rows / 2:
            return None
        distinct = series.to_physical().n_unique()
        filled = raw.rows - series.null_count()
        fits = min(50, max(5, filled // 50)) <= distinct <= 0.95 * filled
        return (not hints_at(name, "key"), -distinct, name) if fits else None

    ranks = in_parallel(rank, names, raw.rows if raw.rows < 2_000_000 else 0)  # Parallel counts use much memory.
    return [name for *_, name in sorted(filter(None, ranks))[:_MOST_KEYS]]
