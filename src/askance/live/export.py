"""A service's log as tables to train on."""

import time
from collections import Counter
from itertools import islice

import polars as pl
from pydantic_core import from_json, to_json

from askance.basics.background import is_busy
from askance.basics.columns import NO_TIME
from askance.basics.durations import SECOND
from askance.live.reader import Event, Reader
from askance.model.artifact import Artifact
from askance.schema.cells import spelling
from askance.schema.times import exact_time
from askance.stores.log import Entry, Store

_CALENDAR_START = 300_000_000 * SECOND  # Smaller times count from an unknown origin.
_MOST_FURTHER = 100  # With more fields than this beside the model's, those of under 1% of the events share one column.
_OTHER_FIELDS = "other_fields"


def export_events(model: Artifact, store: Store) -> pl.DataFrame:
    """Return every event as it was sent, as text, with its latest label, except those dated ahead of the clock.

    An allowed event without a label is good once the label delay has passed. A flagged event that was never reviewed,
    and an entity without a label, stay blank: nobody knows what they were.
    """
    schema = model.schema
    reader = Reader(model)
    now = time.time_ns()
    labels: dict[str, Entry] = {}
    names: Counter[str] = Counter()
    events_seen = last = 0
    for entry in store.entries():
        last = entry.position
        if entry.kind == "label":
            labels[entry.id] = entry
        elif entry.kind == "event":
            names.update(reader.named_fields(entry.body).keys())
            events_seen += 1
    further = names.keys() - {*schema.types, reader.id_field, schema.label_name, schema.label_time, schema.exposure}
    rare = {name for name in further if names[name] < events_seen / 100} if len(further) > _MOST_FURTHER else set()

    def row(entry: Entry, event: Event) -> dict[str, str | None]:
        fields: dict[str, str | None] = {reader.id_field: entry.id}
        sent = reader.named_fields(entry.body)
        if rare and (others := {name: sent.pop(name) for name in [*sent] if name in rare}):
            fields[_OTHER_FIELDS] = to_json(others).decode()
        fields |= {name: spelling(value) for name, value in sent.items() if value is not None}
        fields |= {name: None for name in reader.types if name not in fields}
        if label := labels.get(event.subject):
            return fields | _label_fields(label, model)
        happened = event.time if event.time > _CALENDAR_START and schema.time_unit != "ticks" else entry.received
        was_allowed = entry.answer and from_json(entry.answer)["decision"] == "allow"
        is_good = was_allowed and not schema.entity and happened + (schema.delay or 0) <= now
        fields.setdefault(schema.label_name, model.task.target.label_word(0, schema) if is_good else None)
        return fields

    events = ((entry, reader.logged(entry)) for entry in store.entries(0, last + 1) if entry.kind == "event")
    rows = (row(entry, event) for entry, event in events if not reader.is_ahead(event.time, entry.received))
    frames = [pl.DataFrame()]
    while part := list(islice(rows, 2000 if not is_busy.get() else 200)):
        frames.append(pl.DataFrame(part, {name: pl.String for fields in part for name in fields}))
    return pl.concat(frames, how="diagonal")


def export_labels(model: Artifact, store: Store) -> pl.DataFrame:
    """Return every label record, for `--labels`. They may be about events of the model's own history too."""
    schema = model.schema
    name = schema.entity or Reader(model).id_field
    entries = [entry for entry in store.entries() if entry.kind == "label"]
    if schema.entity or schema.target == "loss":  # Training takes one label for an entity, and adds losses up.
        entries = list({entry.id: entry for entry in entries}.values())
    columns = dict.fromkeys(filter(None, [name, schema.label_name, schema.label_time]), pl.String)
    return pl.DataFrame([{name: entry.id, **_label_fields(entry, model)} for entry in entries], columns)


def _label_fields(entry: Entry, model: Artifact) -> dict[str, str | None]:
    value, known_at = from_json(entry.body).values()
    fields: dict[str, str | None] = {model.schema.label_name: model.task.target.label_word(value, model.schema)}
    if name := model.schema.label_time:
        fields[name] = None if known_at in (None, NO_TIME) else exact_time(known_at, model.schema.time_unit)
    return fields
