"""Erasing one value of a key, such as a card, from a service's state."""

import time
from pathlib import Path
from typing import Any

from askance.basics.errors import AskanceError
from askance.live.reader import Reader
from askance.model.artifact import Artifact
from askance.model.forgetting import events_holding
from askance.schema.cells import Cell, cell_reader
from askance.stores.log import Entry, Store
from askance.stores.snapshot import discard_snapshots


def forget_in_state(model: Artifact, store: Store, folder: Path | None, column: str, cell: Cell) -> int:
    """Erase the value from the log. Call this before `forget_in_model`, whose events may have labels here."""
    ids: Any = [] if (known := model.history.ids) is None else known.filter(events_holding(model.history, column, cell))
    reader = Reader(model)
    read = cell_reader(column, model.schema.types[column], model.schema)

    def holds_value(entry: Entry) -> bool:
        try:
            return bool(read(reader.named_fields(entry.body).get(column)) == cell)
        except AskanceError:
            return False

    with store.together():
        events = [entry for entry in store.entries() if entry.kind == "event" and holds_value(entry)]
        named = {*ids, *(entry.id for entry in events)}
        if entity := model.schema.entity:  # Its labels name entities.
            named = {cell} if column == entity else set()
        store.erase([*events, *(entry for entry in store.entries() if entry.kind == "label" and entry.id in named)])
        count = str(int(store.note("erasures") or 0) + 1)
        store.note("erasures", count)
        store.append([Entry("erasure", count, b"{}", time.time_ns())])  # Running replicas then apply the log afresh.
        discard_snapshots(folder)
    return len(events)
