"""Raw rows become typed events here: for training, which settles the roles, and for scoring, which follows them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.errors import AskanceError, counted, suggestion
from askance.basics.text import canonical_series
from askance.events.identity import first_copies
from askance.events.joins import require_matches
from askance.events.log import Events
from askance.events.tables import fill_times
from askance.schema.column_types import report_rounding, type_table
from askance.schema.money import blank_unknown_amounts, guards_amounts, settle_currencies
from askance.schema.placeholders import without_placeholders
from askance.schema.roles import settle_roles
from askance.sources.table import RawTable
from askance.spec import Schema


@dataclass(frozen=True)
class Batch:
    """A batch holds the typed rows of one input, in the order given."""

    schema: Schema
    raw: RawTable  # What was not typed: the id as it was spelled, and any labels.
    events: Events
    entity_type: Any = None  # How the input spelled its entities.

    @classmethod
    def of(cls, raw: RawTable, schema: Schema, names: Iterable[str]) -> "Batch":
        """Type the named columns."""
        entity_type = getattr(raw.columns.get(str(schema.entity)), "dtype", None)
        fill_times(table := type_table(raw, schema, names), schema)
        events = Events.of(table, schema)
        ids = None
        if schema.id:
            report_rounding(raw, schema.id, schema)
            ids = canonical_series(raw.columns[schema.id])
        return cls(schema, raw, replace(events, ids=ids), entity_type)

    @cached_property
    def first(self) -> np.ndarray:
        """Return, for each row, the first row with its id."""
        return first_copies(self.events, self.schema, self.raw.where)

    @property
    def is_first(self) -> np.ndarray:
        return self.first == np.arange(len(self.first))


def training_batch(raw: RawTable, stated: Schema) -> Batch:
    """Infer the roles that the user left open, and type every input column."""
    if not raw.rows:
        raise AskanceError(f"{raw.name} has no rows. Give a file with events to learn from.")
    require_matches(raw.findings)
    schema = settle_roles(raw, stated)
    _require_in_each_file(raw, [schema.time, schema.entity, *schema.time_columns])
    batch = Batch.of(raw, schema, [name for name in schema.types if name not in schema.attributes])
    schema.stored([*schema.derived, schema.unobserved])  # An expression over unknown columns fails here.
    schema = without_placeholders(batch.events.table, schema, raw.findings)
    schema = settle_currencies(batch.events.table, schema, raw.findings)
    signs = dict(sorted(raw.currencies.items()))
    batch = replace(batch, schema=schema.settled(signs=signs, joined=raw.links or schema.joined))
    if (batch.events.times == NO_TIME).all():
        raise AskanceError(f"'{schema.time}' holds no times. Name another column with --time.")
    if schema.id:
        raw.note_coverage(f"rows whose {schema.id} is new", int(batch.is_first.sum()), raw.rows)
    raw.findings += raw.finding("repeated-ids", np.flatnonzero(~batch.is_first), "with a repeated id, counted once")
    return batch


def scoring_batch(raw: RawTable, schema: Schema, inputs: Iterable[str], if_present: Iterable[str] = ()) -> Batch:
    """Type rows as training's were. `inputs` are the columns and expressions that will be asked for."""
    roles = [schema.id, schema.label, schema.label_time, schema.as_of, schema.exposure, *schema.time_columns]
    raw.respell([*schema.types, *filter(None, roles)])
    needed = schema.stored([schema.time, *schema.table_times.values(), *inputs])
    _add_fields_of_blank_objects(raw, needed)
    if absent := [name for name in [*filter(None, [schema.id]), *needed] if name not in raw.columns]:
        if not raw.columns:
            raise AskanceError(f"{raw.name} is empty. Give a file with rows to score.")
        names = ", ".join(f"'{name}'" for name in absent[:8]) + (", …" if len(absent) > 8 else "")
        spare = [name for name in raw.columns if name not in schema.types and name != schema.id]
        hint = "Add what is missing."
        if spare and (nearest := suggestion(absent[0], spare)).startswith("Did"):
            hint = f"{nearest} Rename it."
        elif schema.join and not raw.joined:
            hint = "Training had joined files: pass theirs with --join."
        raise AskanceError(f"{raw.name} lacks {counted(len(absent), 'column')} that the model needs: {names}. {hint}")
    _require_in_each_file(raw, needed)
    if schema.id and isinstance(raw.columns[schema.id].dtype, pl.Categorical):
        raw.columns[schema.id] = raw.columns[schema.id].cast(pl.String)
    optional = [*if_present, *([schema.currency] if guards_amounts(schema) else [])]
    batch = Batch.of(raw, schema, dict.fromkeys([*needed, *(name for name in optional if name in raw.columns)]))
    blank_unknown_amounts(batch.events.table, schema, raw)
    untimed = np.flatnonzero(batch.events.times == NO_TIME)
    raw.findings += raw.finding("no-time", untimed, "without a time, and so without history")
    return batch


def _require_in_each_file(raw: RawTable, names: Iterable[str | None]) -> None:
    for name in filter(raw.lacking.__contains__, names):
        problem = f"{raw.where(int(raw.lacking[str(name)].argmax()))} is in a file without the column '{name}'."
        raise AskanceError(f"{problem} Give it the name that it has in the other files.")


def _add_fields_of_blank_objects(raw: RawTable, needed: list[str]) -> None:
    """Where `card` is null in every row, nothing shows its fields, and `card.brand` is blank."""
    blank = [name for name, column in raw.columns.items() if column.null_count() == raw.rows]
    for name in needed:
        if name not in raw.columns and any(name.startswith(f"{parent}.") for parent in blank):
            raw.columns[name] = pl.Series(dtype=pl.String).extend_constant(None, raw.rows)
