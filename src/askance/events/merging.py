"""Rows to score, merged with a model's history so that no event counts twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from askance.events.batch import Batch
from askance.events.entities import Roster
from askance.events.history import History, joins_history, stored_parts
from askance.events.identity import Identity, find_repeats
from askance.events.labels.files import read_label_file
from askance.events.labels.log import LabelLog
from askance.events.labels.tables import LabelCount, combined_labels, label_column, label_file, with_words_of
from askance.events.log import Events
from askance.sources.source import Source


@dataclass(frozen=True)
class Merge:
    events: Events  # The history, then the rows that are new to it.
    places: np.ndarray  # Each given row's event.
    new_rows: np.ndarray
    label_counts: Sequence[LabelCount] = ()

    @classmethod
    def of(cls, history: History, batch: Batch, labels: Sequence[Source]) -> "Merge":
        schema, given = batch.schema, batch.events
        if not history.parts:  # Nothing needs the history, so it was not even read.
            return cls(given, np.arange(len(given.times)), np.arange(len(given.times)))
        past = Events(history.table(schema), history.times, ids=history.ids)
        places, reused = find_repeats(given, past, Identity.of(schema, history.logged))
        if schema.row_time:
            what = "with the id of a past event, but another time and other keys; taken as new"
            batch.raw.findings += batch.raw.finding("reused-ids", reused, what)
        new_rows = np.flatnonzero((places < 0) & batch.is_first)
        places[new_rows] = len(past.times) + np.arange(len(new_rows))
        places = np.where(places < 0, places[batch.first], places)
        events = Events.of(past.table.followed_by(given.table, new_rows), schema, history.labels)
        counts: list[LabelCount] = []
        if schema.delay is not None:
            ids = None if given.ids is None or past.ids is None else pl.concat([past.ids, given.ids.gather(new_rows)])
            arrived, counts = _new_labels(batch, labels, places, ids, events.times)
            events = replace(events, labels=(history.labels + arrived).about_frauds())
        return cls(events, places, new_rows, counts)

    def remembered_in(self, history: History, batch: Batch, roster: Roster | None) -> History:
        """Return the history with the new rows and their labels."""
        is_kept = joins_history(self.events.times, batch.schema)
        parts = stored_parts(batch.events, history.logged, self.new_rows[is_kept[len(history.times) :]])
        return history.remembering(parts, self.events.labels.among(np.flatnonzero(is_kept)), roster)


def _new_labels(
    batch: Batch, files: Sequence[Source], places: np.ndarray, ids: Any, times: np.ndarray
) -> tuple[LabelLog, list[LabelCount]]:
    """Read the labels that the rows carry, and then those of the files."""
    schema, findings = batch.schema, batch.raw.findings
    parts = [label_column(batch.raw, schema, places)]
    if files:
        listing = read_label_file(files, schema, batch.raw, lambda: ids)
        parts.append(label_file(listing, schema, ids, findings, latest=True))
    given = [part for part in parts if part]
    schema = with_words_of(given, schema)
    log = combined_labels([part.log(schema, times, findings) for part in given])
    return log, [count for part in given for count in part.counts(schema)]
