"""Events and labels as they are posted, checked and typed."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY, HOUR
from askance.basics.errors import FieldError, Finding, suggestion
from askance.basics.names import respellings
from askance.basics.text import canonical
from askance.decisions.rules import policy_inputs
from askance.model.artifact import Artifact
from askance.schema.cells import Cell, TimeReader, cell_reader, spelling
from askance.schema.money import guards_amounts, is_unknown_currency, unknown_currency
from askance.sources.formats.values import cell_text
from askance.stores.log import Entry

_MOST_FIELDS = 10_000
_LONGEST_ID = 500


@dataclass(slots=True)
class Event:
    id: str  # Canonical text.
    subject: str  # What a label about it names: its id, or its entity.
    shown_id: Any  # What the answer calls it: the id or the entity, as it was sent.
    body: bytes
    cells: dict[str, Cell]
    time: int
    warnings: tuple[Finding, ...] = ()
    label: "Label | None" = None  # The label that the event itself carries.
    entity: str | None = None


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    value: float  # 1 or 0, or a loss. NaN takes back what was posted.
    known_at: int | None = None


class Reader:
    def __init__(self, model: Artifact, further: Sequence[str] = ()) -> None:
        """Read the columns that the model and its policy need, and any `further` ones."""
        self.schema = schema = model.schema.for_new_files({})
        self.target = model.task.target
        columns, named = policy_inputs(model.settings, model.feature_set)
        roles = [schema.time, schema.entity, schema.amount, *schema.key_parts()]
        self._currency = str(schema.currency) if guards_amounts(schema) else None
        names = schema.stored(
            [
                *roles,
                self._currency,
                *columns,
                *model.feature_set.plus(named).inputs,
                *model.history.logged,
                *further,
                *schema.table_times.values(),
            ]
        )
        self.types = {name: schema.types[name] for name in names}
        self.id_field = schema.id or ("id" if "id" not in schema.types else "event_id")
        self.required = [name for name in (schema.id, *roles[:3]) if name and name not in schema.derived]
        self.never_blank = [name for name in names if model.baseline.columns.get(name, {}).get("missing") == 0]
        if self._currency and not schema.mixes_currencies and self._currency in self.never_blank:
            self.never_blank.remove(self._currency)  # Without the field, an amount is in the only currency.
        self._table_times = list(schema.table_times.values())
        if self._table_times:  # An event is of one table, and lacks the others' columns.
            self.required = [name for name in self.required if name not in (schema.time, schema.amount)]
            self.never_blank = [name for name in self.never_blank if name != schema.time]
        self._readers = {name: cell_reader(name, kind, schema) for name, kind in self.types.items()}
        self._read_time = cell_reader(schema.label_time or "known_at", "time", schema)
        self._time_columns = schema.time_columns
        self._second_reading = TimeReader(str(schema.time), "time", schema, fold=1) if schema.time else None
        self._read_label = self.target.label_reader(schema)
        self._layout = lru_cache(maxsize=256)(self._lay_out)

    def read(self, given: Any) -> Event:
        """Check and type an event. Its Python objects become JSON first, so that a replay of the log reads the same."""
        if not isinstance(given, Mapping):
            raise FieldError("", "An event is an object with the training file's column names.")
        return self._typed(as_json(given), None, time.time_ns(), is_strict=True)

    def logged(self, entry: Entry) -> Event:
        """Type an event of the log. What cannot be read is missing."""
        return self._typed(entry.body, entry.id, entry.received)

    def _typed(self, body: bytes, id: str | None, received: int, is_strict: bool = False) -> Event:
        schema = self.schema
        fields = self.fields(body)
        renaming, problem, warnings = self._layout(tuple(fields))
        if problem and is_strict:
            raise FieldError(*problem)
        if renaming or self._time_columns:
            fields = self._arranged(fields, renaming)
        cells = {}
        for name, read in self._readers.items():
            try:
                cells[name] = read(fields.get(name))
            except FieldError:
                if is_strict:
                    raise
                cells[name] = read(None)
        for name in self._table_times:
            cells[str(schema.time)] = cells[name] if cells[str(schema.time)] == NO_TIME else cells[str(schema.time)]
        if self._currency and is_unknown_currency(cells[self._currency], schema):
            cells[str(schema.amount)] = np.nan
            warnings = (*warnings, unknown_currency(cells[self._currency], schema))
        if self._second_reading and schema.time in fields and HOUR // 2 < received - cells[str(schema.time)] < 2 * HOUR:
            cells[str(schema.time)] = self._second_reading(
                fields[str(schema.time)]
            )  # It differs only when clocks go back.
        given_id = fields.get(self.id_field)
        if id is None:
            id = secrets.token_hex(12) if given_id is None and not schema.id else read_id(given_id, self.id_field)
        subject, shown, entity = id, id if given_id is None else given_id, None
        if schema.entity:
            entity = subject = cells[schema.entity]
            shown = fields.get(schema.entity)
            if subject is None and is_strict:
                raise FieldError(schema.entity, f"'{schema.entity}' is blank. Say whose event this is.")
        event = Event(
            id, subject, shown, body, cells, cells[str(schema.time)] if schema.time else 0, warnings, None, entity
        )
        if schema.label in fields and schema.delay is not None:
            event.label = self.carried(id, fields)
        return event

    def _arranged(self, fields: dict[str, Any], renaming: dict[str, str]) -> dict[str, Any]:
        """Give the fields the model's names, and put the parts of the time together."""
        fields = {renaming.get(name, name): value for name, value in fields.items()}
        if not fields.keys().isdisjoint(self._time_columns):
            fields[str(self.schema.time)] = tuple(map(fields.get, (str(self.schema.time), *self._time_columns)))
        return fields

    def fields_of_many(self, entries: list[Entry]) -> tuple[list[tuple[str, ...]], list[dict[str, Any]]]:
        """Return the names that some logged events were sent with, and their fields, ready to be typed."""
        content = b"[%s]" % b",".join([entry.body for entry in entries])
        rows = from_json(content, cache_strings="keys")
        rows = list(map(_flattened, rows)) if content.count(b"{") > len(rows) else rows
        layouts = list(map(tuple, rows))
        distinct = {layout: layout for layout in layouts}
        if self._time_columns or any(self._layout(layout)[0] for layout in distinct):
            rows = [self._arranged(row, self._layout(layout)[0]) for row, layout in zip(rows, layouts, strict=True)]
        return list(map(distinct.__getitem__, layouts)), rows

    def lenient(self, name: str) -> Callable[[Any], Cell]:
        """Return a reader of one field that takes what it cannot read as missing."""
        read = self._readers.get(name) or cell_reader(name, self.schema.types.get(name, "key"), self.schema)

        def lenient(value: Any) -> Cell:
            try:
                return read(value)
            except FieldError:
                return read(None)

        return lenient

    def fields(self, body: bytes) -> dict[str, Any]:
        """Return an event's fields. Nested objects give dotted names, as in files."""
        fields = from_json(body)
        return _flattened(fields) if body.count(b"{") > 1 else fields

    def named_fields(self, body: bytes) -> dict[str, Any]:
        """Return an event's fields under the model's spelling of their names."""
        fields = self.fields(body)
        renaming = self._layout(tuple(fields))[0]
        return {renaming.get(name, name): value for name, value in fields.items()}

    def label(self, given: Any) -> Label:
        if not isinstance(given, Mapping):
            raise FieldError("", 'A label is an object, such as {"id": "t17", "label": true}.')
        fields = from_json(as_json(given))
        fields = {respellings(fields, ["known_at"]).get(name, name): value for name, value in fields.items()}
        id = read_id(fields.get("id"), "id")
        if np.isnan(value := self._read_label(fields.get("label"))):
            raise FieldError("label", f"'label' is '{fields.get('label')}'. Send {self.target.label_hint}.")
        known_at = self._read_time(stated := fields.get("known_at", fields.get(self.schema.label_time)))
        if known_at == NO_TIME and stated not in (None, ""):
            raise FieldError("known_at", f"'known_at' is '{stated}', which is no time. Correct it, or omit it.")
        return Label(id, value, None if known_at == NO_TIME else known_at)

    def is_ahead(self, times: Any, received: Any) -> Any:
        """Say whether an event, or each of many, is dated over a day after it arrived."""
        return (times > received + DAY) & (self.schema.time_unit != "ticks")

    def carried(self, id: str, fields: dict[str, Any]) -> Label | None:
        """Return the label that an event carries. As in a file, "good" withdraws no report of fraud, and is ignored."""
        try:
            value = self._read_label(fields.get(str(self.schema.label)))
            known_at = self._read_time(fields.get(str(self.schema.label_time)))
        except FieldError:
            return None
        return Label(id, value, None if known_at == NO_TIME else known_at) if value > 0 else None

    def _lay_out(self, names: tuple[str, ...]) -> tuple[dict[str, str], tuple[str, str] | None, tuple[Finding, ...]]:
        """Match the names to the model's. An absent field is blank, but a main role or a likely typo is refused."""
        schema = self.schema
        if len(names) > _MOST_FIELDS:
            return {}, ("", f"An event has over {_MOST_FIELDS:,} fields. Send only the model's."), ()
        roles = self.id_field, schema.label, schema.label_time, schema.exposure, *self._time_columns
        known = [*schema.types, *filter(None, roles)]
        renaming = respellings(names, known)
        present = {renaming.get(name, name) for name in names}
        spare = [name for name in names if name not in (*known, *renaming)]
        parts = [name for name in self._time_columns if schema.time_parts and present & {*self._time_columns}]
        absent = [name for name in dict.fromkeys([*self.required, *parts, *self.never_blank]) if name not in present]
        for name in absent:
            hint = suggestion(name, spare) if spare else ""
            if name in (*self.required, *parts) or hint.startswith("Did") or present.isdisjoint(self.types):
                remedy = f"{hint} Rename it." if hint.startswith("Did") else "Add it."
                return renaming, (name, f"The event lacks '{name}', which the model needs. {remedy}"), ()
        message = f"The event lacks {', '.join(absent)}, which training always had; read as missing."
        return renaming, None, (Finding("absent-columns", message),) * bool(absent)


def read_id(given: Any, field: str) -> str:
    is_plain = isinstance(given, str | int | float) and not isinstance(given, bool)
    if not is_plain or not (id := canonical(spelling(given))) or len(id) > _LONGEST_ID:
        raise FieldError(field, f"'{field}' must be a number, or text of 1 to {_LONGEST_ID} characters.")
    return id


def as_json(given: Mapping) -> bytes:
    try:  # pandas' blank time claims to be a datetime.
        fields = {name: None if type(value).__name__ == "NaTType" else value for name, value in given.items()}
        fields |= {name: cell_text(value) for name, value in fields.items() if type(value) is bytes}
        return to_json(fields, inf_nan_mode="null", fallback=_plain)
    except (ValueError, TypeError) as error:
        raise FieldError("", f"This cannot be written as JSON: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    return value.item() if isinstance(value, np.generic) else None if str(value) == "<NA>" else str(value)


def _flattened(fields: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= {f"{name}.{n}": v for n, v in _flattened(value).items()} if isinstance(value, dict) else {name: value}
    return flat
