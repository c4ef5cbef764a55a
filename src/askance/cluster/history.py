"""The log's new events as parts of a model's history, which wait on disk until the model is saved."""

from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.files import Spool
from askance.cluster.frames import unpacked
from askance.cluster.log import Log
from askance.cluster.shuffle import Bundles, received, shuffled
from askance.events.history import joins_history, longest_quiet, parquet_bytes
from askance.events.labels.log import LabelLog
from askance.model.baseline import runs_of
from askance.spec import Schema


def stored_events(log: Log, logged: list[str], learnt_until: int = NO_TIME) -> tuple[list, LabelLog, np.ndarray]:
    """Return the new events' parts, all labels, and the runs of new places with times up to `learnt_until`."""
    cluster, labels = log.cluster, log.labels
    about = cluster.shared(labels.events)
    events = log.events(logged, ["id"], log.new_parts)
    tasks = [cluster.task(_stored, part, about, log.shared_schema, learnt_until) for part in events]
    del events
    spool = Spool()
    start = log.numbering.past
    parts, runs = [], []
    places = np.where(labels.events < start, labels.events, -1)
    for content, rows, (records, found), own_runs in cluster.results(tasks, "Storing history"):
        parts += [spool.add(content)] if rows else []
        places[records] = start + found
        runs.append(start + own_runs)
        start += rows
    return parts, replace(labels, events=places)[places >= 0], np.concatenate(runs)


def longest_quiet_in(log: Log, sample: np.ndarray) -> int:
    """Return the log's longest quiet time. Each worker takes the span between two sampled times, with both ends."""
    cuts = np.unique(sample[np.linspace(0, len(sample) - 1, log.buckets).astype(int)])
    met = shuffled(log.cluster, _times_between, [(part, cuts) for part in log.events([])], len(cuts) + 1)
    return max(log.cluster.results([log.cluster.task(_longest_quiet, bundles) for bundles in met], "Checking"))


def _stored(events: bytes, labelled: np.ndarray, schema: Schema, learnt_until: int) -> tuple:
    frame = unpacked(events).filter(joins_history(pl.col("time"), schema))
    numbers = frame["number"].to_numpy()
    records = np.flatnonzero(np.isin(labelled, numbers, kind="table")) if len(numbers) else np.empty(0, np.int64)
    places = np.searchsorted(numbers, labelled[records])
    runs = runs_of(np.flatnonzero(frame["time"].to_numpy() <= learnt_until))
    return parquet_bytes(frame.drop("number")), frame.height, (records, places), runs


def sorted_times(events: bytes) -> np.ndarray:
    times = np.sort(unpacked(events)["time"].to_numpy())
    return times[times != NO_TIME]


def _times_between(events: bytes, cuts: np.ndarray) -> list[np.ndarray]:
    pieces = np.split(times := sorted_times(events), np.searchsorted(times, cuts))
    return [np.r_[piece, cuts[max(number - 1, 0) : number + 1]] for number, piece in enumerate(pieces)]


def _longest_quiet(bundles: Bundles[np.ndarray]) -> int:
    return longest_quiet(np.sort(np.concatenate(received(bundles))))
