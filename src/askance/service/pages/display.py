"""How the pages spell events and keys, and link to them. No address holds a card number or an email address."""

import math
import re
import time
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from askance.basics.columns import NO_TIME
from askance.basics.durations import SECOND, format_duration
from askance.basics.errors import FieldError
from askance.basics.masking import excerpt, is_sensitive
from askance.basics.numbers import number
from askance.live.live import UnknownIdError
from askance.review.keys import Key
from askance.review.records import Filter, Record, Records
from askance.schema.cells import is_blank, spelling
from askance.schema.money import money_text
from askance.schema.times import clock_time, describe_time

_short = lru_cache(maxsize=4096)(excerpt)
_is_sensitive = lru_cache(maxsize=4096)(is_sensitive)


class Display:
    """Its addresses start from the service's root, and carry the queue's filter along."""

    def __init__(self, records: Records, wanted: Filter) -> None:
        self.records, self.wanted, self.schema = records, wanted, records.schema
        self.target = records.model.task.target
        self.filter = {name: value for name, value in wanted._asdict().items() if value != Filter._field_defaults[name]}
        self.noun = self.schema.event_noun
        self._filter_query = urlencode(self.filter)
        self._key_addresses: dict[Key, str] = {}

    def address(self, path: str, **query: Any) -> str:
        parts = urlencode({name: value for name, value in query.items() if value is not None}), self._filter_query
        return f"review{path}?{'&'.join(filter(None, parts))}".removesuffix("?")

    def reference(self, record: Record) -> str:
        """Name an event without saying anything of it. A row of the history has its place only in this model."""
        return str(record.arrival) + f".{self.records.name}" * (record.arrival < 0)

    def referred(self, reference: str) -> Record:
        arrival, _, model = reference.partition(".")
        found = self.records.at([at]) if (at := whole_number(arrival)) > 0 or model == self.records.name else []
        if not found:
            raise UnknownIdError("at", "That event has expired, or the model has changed. Search for it again.")
        return found[0]

    def case_address(self, record: Record, **query: Any) -> str:
        by_id = record.entry and not _is_sensitive(record.entry.id)
        return self.address("/case", **{"id": record.id} if by_id else {"at": self.reference(record)}, **query)

    def key_query(self, key: Key, record: Record) -> dict[str, Any]:
        """Name a key by its value or, if that is to be masked, by its place among the keys of one of its events."""
        if _is_sensitive(key.value) or len(key.value) > 200:
            return {"at": self.reference(record), "place": self.records.keys_of(record).index(key)}
        return key._asdict()

    def key_address(self, key: Key, record: Record) -> str:
        if key not in self._key_addresses:
            self._key_addresses[key] = self.address("/key", **self.key_query(key, record))
        return self._key_addresses[key]

    def key_in(self, record: Record, column: str) -> Key | None:
        cell = record.cells.get(column)
        return (
            None if column not in self.records.keys or is_blank(cell) else Key.of(column, spelling(cell), self.schema)
        )

    def key_kind(self, key: Key) -> str:
        return "account" if len(self.schema.columns_like(key.column)) > 1 else _short(key.column, 30)

    def name(self, record: Record) -> str:
        return _short(record.subject) if record.subject else f"A past {self.noun}"

    def time(self, record: Record) -> str:
        if record.time == NO_TIME:
            return "no time"
        return describe_time(record.time, self.schema, True) if self.schema.time else self.clock(record.time)

    def clock(self, instant: int) -> str:
        return clock_time(instant, self.schema.timezone, True)

    def length(self, nanoseconds: int) -> str:
        return format_duration(max(nanoseconds, 0) // SECOND * SECOND)

    def age(self, instant: int) -> str:
        return self.length(time.time_ns() - instant)

    def amount(self, record: Record) -> str:
        if is_blank(amount := record.cells.get(self.schema.amount or "", math.nan)):
            return ""
        return money_text(amount, self.schema, _short(record.cells.get(self.schema.currency or "") or "", 8))

    def cell(self, record: Record, name: str) -> str:
        """Times and amounts are shown as they were read, since their digits may look like a card number."""
        if is_blank(cell := record.cells.get(name, math.nan)):
            return ""
        if self.schema.types.get(name) == "time":
            return describe_time(
                cell, self.schema if name == self.schema.time else self.schema.settled(time_unit=None), True
            )
        if name == self.schema.amount:
            return self.amount(record)
        return number(cell) if isinstance(cell, float) and abs(cell) < 1e12 and cell % 1 else _short(spelling(cell), 40)

    def fields(self, record: Record) -> dict[str, str]:
        """Return an event's fields as they were sent, or as the model's history keeps them."""
        if not record.entry:
            return {_short(name): self.cell(record, name) for name in record.cells}
        shown = {}
        for name, value in list(self.records.reader.named_fields(record.entry.body).items())[:500]:
            is_typed = name == self.schema.amount or self.schema.types.get(name) == "time"
            as_sent = "" if value is None else excerpt(spelling(value), 200)
            shown[_short(name)] = (is_typed and self.cell(record, name)) or as_sent
        return shown

    def label(self, value: float | None) -> str:
        return "" if value is None else self.target.label_text(value)

    def reasons(self, record: Record) -> list[str]:
        """List what raised the score, without the rule that decided."""
        text = (record.answer.get("reasons") or "").replace(record.answer.get("rule") or "\0", "", 1)
        return [reason for reason in text.split("; ") if reason]


def whole_number(text: str) -> int:
    """Read a position or a time from an address or a form."""
    if not re.fullmatch(r"-?[0-9]{1,19}", text) or not -(2**63) <= int(text) < 2**63:
        raise FieldError("", "The address or the form is damaged. Go back, and load the page again.")
    return int(text)
