"""Keys that analysts have put on the block or allow list. They belong to the log, and so outlast any model."""

import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from askance.basics.errors import FieldError
from askance.basics.masking import excerpt
from askance.basics.text import folded
from askance.decisions.costs import ACTIONS
from askance.decisions.rules import Hits
from askance.live.reader import Event, Reader
from askance.schema.cells import key_text
from askance.schema.traces import Trace
from askance.stores.log import Change, Entry, Store

_NOTE = "listings"  # It has those in force. Each change is a log entry too, which tells every replica to read it.
_MOST = 10_000


class Listing(NamedTuple):
    column: str
    value: str
    action: str | None  # None takes the key off its list.
    until: int | None
    by: str
    at: int
    note: str = ""
    keeps_case: bool = False  # Whether its column told capitals from small letters. A later model's may differ.

    def is_in_force(self, now: int) -> bool:
        return self.action is not None and (self.until is None or now < self.until)

    def mentions(self, trace: Trace) -> bool:
        return trace.is_listed_as(self.value, self.column) or trace.is_in(self.note)


def listings_in(store: Store) -> list[Listing]:
    return _in_force(store.note(_NOTE))


def put_on_list(store: Store, listing: Listing) -> None:
    """Replace the key's listing, and record that."""
    entry = Entry("listing", secrets.token_hex(12), to_json(listing), listing.at)
    while True:
        seen = store.note(_NOTE)
        kept = [each for each in _in_force(seen) if each[:2] != listing[:2]] + [listing] * bool(listing.action)
        if len(kept) > _MOST:
            raise FieldError("", f"The lists have {_MOST:,} keys. Move the lasting ones to the policy's own lists.")
        if store.change(Change([entry], notes={_NOTE: to_json(kept).decode()}, seen_notes={_NOTE: seen})):
            return


def listings_without(store: Store, traces: Sequence[Trace]) -> dict[str, str]:
    """Return the note without these values. Another key's listing only loses a remark that mentions one."""
    others = [each for each in listings_in(store) if not any(map(each._replace(note="").mentions, traces))]
    kept = [each._replace(note="") if any(map(each.mentions, traces)) else each for each in others]
    return {_NOTE: to_json(kept).decode()}


class Listings:
    """This matches events with the listings that were in force when it was made."""

    def __init__(self, store: Store, reader: Reader) -> None:
        self._reader = reader
        self._by_column: dict[str, dict[str, list[Listing]]] = {}
        for listing in listings_in(store):
            for column in reader.schema.columns_like(listing.column):
                self._by_column.setdefault(column, {}).setdefault(folded(listing.value), []).append(listing)
        self._further = {name: reader.lenient(name) for name in self._by_column if name not in reader.types}

    def hits(self, event: Event) -> list[Hits]:
        if not self._by_column:
            return []
        fields = self._reader.named_fields(event.body) if self._further else {}
        cells = event.cells | {name: read(fields.get(name)) for name, read in self._further.items()}
        found, now = [], time.time_ns()
        for column, listed in self._by_column.items():
            value = key_text([cells[column]]) or ""
            keeps_case = self._reader.schema.types.get(column) == "key"
            for each in listed.get(folded(value), ()):
                if each.is_in_force(now) and not (keeps_case and each.keeps_case and each.value != value):
                    name = f"{excerpt(column)} on the analysts' {each.action} list"
                    found.append(Hits(name, ACTIONS.index(str(each.action)), np.ones(1, bool)))
        return found


def _in_force(note: str | None) -> list[Listing]:
    now = time.time_ns()
    return [listing for fields in from_json(note or "[]") if (listing := Listing(*fields)).is_in_force(now)]
