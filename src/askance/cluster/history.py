"""The log's new events as parts of a model's history, which wait on disk until the model is saved."""

from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.files import Spool, Stored
from askance.cluster.frames import unpacked
from askance.cluster.log import Log
from askance.events.history import History, logged_columns, parquet_bytes
from askance.model.baseline import runs_of
from askance.spec.spec import Spec


def with_new_events(log: Log, history: History, spec: Spec, learnt_until: int = NO_TIME) -> tuple[History, np.ndarray]:
    """The longer history, and the runs of its new places whose events are no later than `learnt_until`."""
    cluster, labels, spool = log.cluster, log.labels.without_repeats(), Spool()
    about, events = cluster.shared(labels.events), log.events(logged_columns(spec), ["id"], log.new_parts)
    tasks = [cluster.task(_stored, part, about, bool(spec.entity), learnt_until) for part in events]
    del events
    parts, start, runs = list[Stored](), log.numbering.past, []
    places = np.where(labels.events < start, labels.events, -1)
    for content, rows, (records, found), own_runs in cluster.results(tasks, "Storing history"):
        parts += [spool.add(content)] if rows or not (parts or history.parts) else []
        places[records] = start + found
        runs.append(start + own_runs)
        start += rows
    labels = replace(labels, events=places)[places >= 0]
    return replace(history, parts=(*history.parts, *parts), labels=labels), np.concatenate(runs)


def _stored(events: bytes, labelled: np.ndarray, keeps_untimed: bool, learnt_until: int) -> tuple:
    frame = unpacked(events).filter((pl.col("time") != NO_TIME) | keeps_untimed)
    numbers = frame["number"].to_numpy()
    records = np.flatnonzero(np.isin(labelled, numbers, kind="table")) if len(numbers) else np.empty(0, np.int64)
    runs = runs_of(np.flatnonzero(frame["time"].to_numpy() <= learnt_until))
    return (
        parquet_bytes(frame.drop("number")),
        frame.height,
        (records, np.searchsorted(numbers, labelled[records])),
        runs,
    )
