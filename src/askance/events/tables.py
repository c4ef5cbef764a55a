"""Several tables of one entity's events as one log. A further table's columns get its name and a full stop in front."""

import polars as pl

from askance.basics.columns import NO_TIME, is_missing
from askance.basics.errors import AskanceError
from askance.basics.names import find_column
from askance.events.joins import read_joined
from askance.expressions.table import Table
from askance.schema.column_types import read_column
from askance.schema.roles import settle_roles
from askance.sources.inputs import Inputs
from askance.sources.table import RawTable, read_table, stack
from askance.spec import Schema
from askance.spec.roles import EventTable
from askance.spec.schema import MAIN_TABLE


def read_for_training(inputs: Inputs, stated: Schema) -> tuple[RawTable, Schema]:
    """Read the tables, and settle each one's time and id while it is still by itself."""
    main = read_joined(inputs, stated)
    if not inputs.tables and not stated.tables:
        return main, stated
    _require_names(inputs, {**dict.fromkeys(inputs.tables), **stated.tables})
    blank = Schema.model_construct(entity=stated.entity, label=stated.label, keys=[], amount="", parties=[])
    blank = blank.settled(
        **{name: getattr(stated, name) for name in ("timezone", "day_first", "year_first", "exposure", "as_of")}
    )
    others = {
        name: read_table(sources, stated.settled(time=(stated.tables.get(name) or EventTable()).time))
        for name, sources in inputs.tables.items()
    }
    first = settle_roles(
        main, blank.settled(time=stated.time, id=stated.id, time_unit=stated.time_unit, time_format=stated.time_format)
    )
    own = {name: settle_roles(raw, blank.settled(**dict(stated.tables.get(name, ())))) for name, raw in others.items()}
    for raw, each in zip([main, *others.values()], [first, *own.values()], strict=True):
        if not each.time or each.time_columns:
            raise AskanceError(
                f"{raw.name} needs its time in one column. Name it with --time, or under [tables] in the spec."
            )
    units, orders = ({getattr(each, part) for each in (first, *own.values())} for part in ("time_unit", "day_first"))
    if (len(units) > 1 and not units <= {None, "epoch"}) or {True, False} <= orders:
        raise AskanceError(
            "The tables' times count in different units, or order day and month differently. Make them alike."
        )
    has_ids = bool(first.id) and all(each.id for each in own.values())
    tables = {name: EventTable(time=each.time, id=each.id or "") for name, each in own.items()}
    schema = stated.settled(tables=tables, time=first.time, id=first.id if has_ids else "", time_unit=first.time_unit)
    schema = schema.settled(
        day_first=next(iter(orders - {None}), None),
        types=stated.types | dict.fromkeys(schema.table_times.values(), "time"),
    )
    unused = [*schema.table_times.values(), *filter(None, [not has_ids and first.id])]
    schema = schema.settled(drop=list(dict.fromkeys([*stated.drop, *unused])))
    return _stacked(main, others, schema), schema


def read_for_scoring(inputs: Inputs, schema: Schema) -> RawTable:
    _require_names(inputs, schema.tables)
    main = read_joined(inputs, schema)
    others = {
        name: read_table(inputs.tables[name], schema.settled(time=own.time, id=own.id))
        for name, own in schema.tables.items()
    }
    return _stacked(main, others, schema) if others else main


def fill_times(table: Table, schema: Schema) -> None:
    """Give the rows of further tables their own times as the log's."""
    for name in filter(table.columns.__contains__, schema.table_times.values()):
        times = table.columns[str(schema.time)] = table[str(schema.time)].copy()  # type: ignore[union-attr]
        times[times == NO_TIME] = table[name][times == NO_TIME]


def _require_names(inputs: Inputs, wanted: dict) -> None:
    if absent := [name for name in wanted if name not in inputs.tables]:
        raise AskanceError(
            f"The entities' profiles need the table '{absent[0]}' too. Give it with --events {absent[0]}=FILE."
        )
    if odd := [name for name in inputs.tables if name not in wanted]:
        raise AskanceError(
            f"The model has no table of events named '{odd[0]}'. Leave it out, or train with it and --entity."
        )
    if odd := [name for name in wanted if name == MAIN_TABLE or not name.isidentifier()]:
        raise AskanceError(
            f"'{odd[0]}' cannot name a table of events. Use one word other than {MAIN_TABLE}, such as logins."
        )


def _stacked(main: RawTable, others: dict[str, RawTable], schema: Schema) -> RawTable:
    main.respell([str(schema.entity), str(schema.time), *filter(None, [schema.id])])
    for name, raw in others.items():
        own, entity = schema.tables[name], raw.require(str(schema.entity), "the entity")
        time, id = raw.require(str(own.time), "the time"), own.id and raw.require(own.id, "the id")
        if is_missing(read_column(raw, time, "time", schema)).any():
            raise AskanceError(f"{raw.name} has rows without a '{time}'. Fill them in, or leave those rows out.")
        ids = raw.columns.pop(id) if id else None
        for role in filter(
            None, [schema.label, schema.as_of, schema.exposure]
        ):  # The main table and the list give these.
            raw.columns.pop(find_column(role, raw.columns) or "", None)
        raw.rename(
            {column: f"{name}.{column}" for column in raw.columns}
            | {entity: str(schema.entity), time: schema.table_times[name]}
        )
        if schema.id and ids is not None:
            raw.columns[schema.id] = f"{name} " + ids.cast(pl.String)
    tables = [main, *others.values()]
    types = {name: column.dtype for raw in tables for name, column in raw.columns.items()}
    marks = {name: mark for raw in reversed(tables) for name, mark in raw.decimals.items()}
    for raw in tables:
        raw.columns |= {
            name: pl.Series(dtype=kind).extend_constant(None, raw.rows)
            for name, kind in types.items()
            if name not in raw.columns
        }
    whole = stack(tables)
    whole.name, whole.decimals, whole.files = (
        main.name,
        marks,
        [],
    )  # No table is checked by itself for the others' columns.
    whole.coverage, whole.links, whole.joined = main.coverage, main.links, main.joined
    return whole
