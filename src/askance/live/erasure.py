"""Erasing values of keys, such as cards, from a service's state. The service may be running."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic_core import from_json

from askance.live.listings import Listing, listings_without
from askance.live.reader import Reader
from askance.live.versions import versions_without
from askance.model.artifact import Artifact
from askance.model.forgetting import events_holding
from askance.schema.traces import Trace
from askance.stores.labels import Posted
from askance.stores.log import HOLDS, Entry, Store
from askance.stores.snapshot import discard_snapshots


def subjects_in_model(model: Artifact, traces: Sequence[Trace]) -> set[str]:
    """Return what labels in a log would call the model's own events, or entities, that hold the values."""
    if entity := model.schema.entity:
        return {trace.text for trace in traces if entity in trace.columns}
    if (ids := model.history.ids) is None:
        return set()
    return {id for trace in traces for id in ids.filter(events_holding(model.history, trace))}


def forget_in_state(
    model: Artifact, store: Store, folder: Path | None, traces: Sequence[Trace], subjects: Collection[str]
) -> int:
    """Erase the events that hold any of the values, their labels and those of the `subjects`. Count the events."""
    reader = Reader(model)
    own = [(trace, name, reader.lenient(name)) for trace in traces for name in trace.columns]

    def holds_value(entry: Entry) -> bool:
        fields = reader.named_fields(entry.body)
        text = "\n".join(map(str, [entry.id, *fields, *fields.values()]))
        return any(read(fields.get(name)) == trace.cell or trace.is_in(text) for trace, name, read in own)

    events: list[Entry] = []
    others: list[Entry] = []
    named = set(subjects)
    for entry in store.entries():
        if entry.kind == "event" and holds_value(entry):
            events.append(entry)
            named.update([] if model.schema.entity else [entry.id])
        elif entry.kind == "label":
            text = f"{entry.id}\n{Posted.of(entry).note or ''}"
            others += [entry] * (entry.id in named or any(trace.is_in(text) for trace in traces))
        elif entry.kind == "listing":
            others += [entry] * any(map(Listing(*from_json(entry.body)).mentions, traces))
    notes = versions_without(store, traces) | listings_without(store, traces) | {HOLDS: "{}"}
    try:
        store.forget([*events, *others], notes)
    finally:
        discard_snapshots(folder)
    return len(events)
