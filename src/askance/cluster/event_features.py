"""Keyed features of events on the workers: events meet by partition key, and the results go to whoever asked."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from askance.cluster import frames
from askance.cluster.frames import buckets_of, dealt, draws_by, draws_of, rows_in_each
from askance.cluster.log import Log, Repeats, events_in
from askance.cluster.shuffle import Bundles, received, shuffled
from askance.events.labels.log import LabelLog
from askance.expressions.table import Table
from askance.features.feature_set import FeatureSet
from askance.features.kind import Columns, Scope
from askance.metrics.sampling import uniform_hash

Answers = tuple[np.ndarray, np.ndarray]  # The numbers of the rows that asked, and a row of values per feature.


class _Job(NamedTuple):
    features: FeatureSet
    starts: np.ndarray  # The answers go to the ranges of askers between these.
    dtype: type
    tie_seed: int | None = None  # It is given where rows of one time must be shuffled.


def for_given_rows(log: Log, groups: dict[str, FeatureSet], dtype: type) -> list[list[list[Any]]]:
    """Return, for each new part and each group of features, the tasks that give `Bundles` of its `Answers`."""
    starts = log.numbering.starts[log.numbering.old_parts :]
    swept = [_swept(log, key, _Job(own, starts, dtype), None) for key, own in groups.items()]
    return [[parts[number] for parts in swept] for number in range(len(starts) - 1)]


def for_sample(log: Log, features: FeatureSet, sample: Table, numbers: np.ndarray, tie_seed: int | None) -> Columns:
    """Compute features for a sample's rows, which are these events of the log. Other keys' events do not move."""
    columns: Columns = {}
    for key, own in features.by_partition_key().items():
        wanted = np.stack([numbers, np.arange(len(numbers))]), np.unique(draws_of(sample[key]))
        job = _Job(own, np.array([0, len(numbers)]), np.float32, tie_seed)
        (tasks,) = _swept(log, key, job, log.cluster.shared(wanted))
        answers = log.cluster.results(tasks, f"Computing history by {key}")
        columns |= assembled(own, answers, 0, len(numbers), np.float32)
    return columns


def assembled(features: FeatureSet, answers: Iterable[list[Answers]], start: int, rows: int, dtype: type) -> dict:
    columns: Columns = {feature: np.empty(rows, dtype) for feature in features.kinds}
    for askers, values in chain.from_iterable(answers):
        places = askers - start
        for column, own in zip(columns.values(), values, strict=True):
            column[places] = own
    return columns


def _swept(log: Log, key: str, job: _Job, wanted: Any) -> list[Any]:
    """Return, for each range of askers, the tasks that give `Bundles` of its `Answers`."""
    cluster = log.cluster
    route = cluster.shared((key, frames.stored_names(job.features.inputs, log.schema), log.schema, log.buckets))
    calls = [(*each, log.repeats[n], n in log.new_parts, wanted, route) for n, each in enumerate(log.started())]
    met = shuffled(cluster, _by_key, calls, log.buckets)
    shared = cluster.shared(log.labels), cluster.shared(job)
    return shuffled(cluster, _run, [(each, *shared) for each in met], len(job.starts) - 1, len(job.features.kinds))


def _by_key(part: bytes, start: int, repeats: Repeats, is_new: bool, wanted: Any, route: tuple) -> list[tuple]:
    """Return each bucket's events, and the questions about them. Row 0 of those has events, and row 1 who asks."""
    key, columns, schema, count = route
    frame = events_in(part, start, repeats, columns)
    numbers = frame["number"].to_numpy()
    draws = draws_by(frame, key, schema)
    if wanted is None:
        questions = np.hstack([repeats.questions, *([np.stack([numbers, numbers])] if is_new else [])])
    else:
        questions = wanted[0][:, (wanted[0][0] >= start) & (wanted[0][0] <= numbers.max(initial=-1))]
    buckets = buckets_of(draws, count)
    asked = np.searchsorted(numbers, questions[0])
    is_kept = ~np.isnan(draws) if wanted is None else _is_among(draws, wanted[1])
    is_kept[asked] = True
    events = dealt(frame.filter(is_kept), buckets[is_kept], count)
    return [(own, questions[:, rows]) for own, rows in zip(events, rows_in_each(buckets[asked], count), strict=True)]


def _is_among(draws: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Say which draws are among the wanted ones. A few others may be marked too."""
    size = 2**25
    marks = np.zeros(size + 1, bool)
    marks[(wanted[~np.isnan(wanted)] * size).astype(np.int64)] = True
    return marks[(np.nan_to_num(draws, nan=1) * size).astype(np.int64)]


def _run(bundles: Bundles[tuple[bytes, np.ndarray]], labels: LabelLog, job: _Job) -> list[Answers]:
    schema = job.features.task.schema
    pieces = received(bundles)
    frame = frames.stacked_frames([events for events, _ in pieces])
    asked, askers = np.hstack([questions for _, questions in pieces])
    numbers = frame["number"].to_numpy()
    rows = np.asarray(np.searchsorted(numbers, asked))
    labels = labels.among(numbers)
    if job.tie_seed is not None:
        order = np.argsort(uniform_hash(numbers, job.tie_seed))
        places = np.argsort(order)
        frame = frame[order]
        rows = places[rows]
        labels = labels.renumbered(places)
    scope = Scope(schema, frames.events_of(frame, schema, labels), rows, job.dtype)
    del frame
    columns = job.features.run(scope) if len(rows) else dict.fromkeys(job.features.kinds, np.empty(0, job.dtype))
    groups = rows_in_each(np.digitize(askers, job.starts) - 1, len(job.starts) - 1)
    return [(askers[own], np.stack([columns[feature][own] for feature in job.features.kinds])) for own in groups]
