"""A service's log as tables to train on."""

import time
from itertools import islice
from typing import Any

import polars as pl
from pydantic_core import from_json

from askance.basics.columns import NO_TIME
from askance.basics.durations import SECOND
from askance.live.reader import Event, Reader
from askance.model.artifact import Artifact
from askance.schema.cells import spelling
from askance.schema.times import exact_time
from askance.spec.spec import Spec
from askance.stores.log import Entry, Store

_CALENDAR_START = 300_000_000 * SECOND  # Smaller times count from an unknown origin.


def export_events(model: Artifact, store: Store) -> pl.DataFrame:
    """Every event as it was sent, as text, with its latest label. One that was dated ahead of the clock is left out.

    An allowed event without one is good once the label delay has passed. One that was flagged and never reviewed, and
    an entity without one, stay blank: nobody knows what they were.
    """
    reader, spec, now = Reader(model), model.spec, time.time_ns()
    labels = {entry.id: entry for entry in store.entries() if entry.kind == "label"}

    def row(entry: Entry, event: Event) -> dict[str, Any]:
        fields: dict[str, Any] = {reader.id_field: entry.id}
        fields |= {
            name: spelling(value) for name, value in reader.named_fields(entry.body).items() if value is not None
        }
        fields |= {name: None for name in reader.types if name not in fields}
        if label := labels.get(event.cells[spec.entity] if spec.entity else entry.id):
            return fields | _label_fields(label, spec)
        happened = event.time if event.time > _CALENDAR_START and spec.time_unit != "ticks" else entry.received
        was_allowed = entry.answer and from_json(entry.answer)["decision"] == "allow"
        is_good = was_allowed and not spec.entity and happened + (spec.delay or 0) <= now
        return fields | {spec.label_name: fields.get(spec.label_name, _negative(spec) if is_good else None)}

    events = ((entry, reader.typed(entry.body, entry.id)) for entry in store.entries() if entry.kind == "event")
    rows, frames = (row(*pair) for pair in events if not reader.is_ahead(pair[1], pair[0].received)), [pl.DataFrame()]
    while part := list(islice(rows, 50_000)):
        frames.append(pl.DataFrame(part, {name: pl.String for fields in part for name in fields}))
    return pl.concat(frames, how="diagonal")


def export_labels(model: Artifact, store: Store) -> pl.DataFrame:
    """Every label record, for `--labels`. They may be about events of the model's own history too."""
    spec = model.spec
    name = spec.entity or Reader(model).id_field
    entries = [entry for entry in store.entries() if entry.kind == "label"]
    entries = list({entry.id: entry for entry in entries}.values()) if spec.entity or spec.target == "loss" else entries
    columns = dict.fromkeys(filter(None, [name, spec.label_name, spec.label_time]), pl.String)
    return pl.DataFrame([{name: entry.id, **_label_fields(entry, spec)} for entry in entries], columns)


def _label_fields(entry: Entry, spec: Spec) -> dict[str, str | None]:
    value, known_at = from_json(entry.body).values()
    word = spelling(value) if spec.target == "loss" else (spec.positive or "1") if value else _negative(spec)
    when = None if known_at in (None, NO_TIME) else exact_time(known_at, spec.time_unit)
    return {spec.label_name: word, **({spec.label_time: when} if spec.label_time else {})}


def _negative(spec: Spec) -> str:
    return "1" if spec.positive == "0" else "0"
