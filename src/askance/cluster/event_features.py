"""History features on the workers: events meet by key, are swept, and their features go to whoever asked."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from askance.cluster.frames import (
    buckets_of,
    dealt,
    draws_by,
    draws_of,
    rows_in_each,
    stacked_frames,
    stored_names,
    table_of,
)
from askance.cluster.log import Log, Repeats, events_in
from askance.cluster.shuffle import Bundles, received, shuffled
from askance.events.labels.log import LabelLog
from askance.expressions.table import Table
from askance.features.history.engine import Events, by_first_part, compute_history
from askance.metrics.sampling import uniform_hash
from askance.spec.feature import Feature
from askance.spec.spec import Spec

Answers = tuple[np.ndarray, np.ndarray]  # Who asked, and a row per feature.


def for_given_rows(log: Log, features: list[Feature], dtype: type) -> list[list[tuple[list[Feature], list[Any]]]]:
    """For each new part, and each group of features, the tasks that give `Bundles` of its `Answers`."""
    starts = log.numbering.starts[log.numbering.old_parts :]
    swept = [(own, _swept(log, root, own, None, starts, dtype)) for root, own in by_first_part(features).items()]
    return [[(own, parts[n]) for own, parts in swept] for n in range(len(starts) - 1)]


def for_sample(log: Log, features: list[Feature], sample: Table, numbers: np.ndarray, shuffles_ties: bool) -> dict:
    """The features of a sample's rows, which are these events of the log. Events of other keys stay where they are."""
    columns, everyone = dict[Feature, np.ndarray](), np.array([0, len(numbers)])
    for root, own in by_first_part(features).items():
        wanted = np.stack([numbers, np.arange(len(numbers))]), np.unique(draws_of(sample[root]))
        (tasks,) = _swept(log, root, own, log.cluster.shared(wanted), everyone, np.float32, shuffles_ties)
        answers = log.cluster.results(tasks, f"Computing history by {root}")
        columns |= assembled(own, answers, 0, len(numbers), np.float32)
    return columns


def assembled(features: list[Feature], answers: Iterable[list[Answers]], start: int, rows: int, dtype: type) -> dict:
    columns: dict[Feature, np.ndarray] = {feature: np.empty(rows, dtype) for feature in features}
    for askers, values in chain.from_iterable(answers):
        places = askers - start
        for column, own in zip(columns.values(), values, strict=True):
            column[places] = own
    return columns


def _swept(
    log: Log,
    root: str,
    features: list[Feature],
    wanted: Any,
    starts: np.ndarray,
    dtype: type,
    shuffles_ties: bool = False,
) -> list[Any]:
    """For each range of askers between `starts`, the tasks that give `Bundles` of its `Answers`."""
    cluster, count, spec = log.cluster, log.buckets, log.shared_spec
    columns = stored_names([name for feature in features for name in feature.inputs], log.spec)
    labels, shared = cluster.shared(log.labels), cluster.shared(features)
    calls = [
        (part, start, log.repeats[n], columns, root, wanted, n in log.new_parts, spec, count)
        for n, (part, start) in enumerate(log.started())
    ]
    met = shuffled(cluster, _by_key, calls, count)
    sweeps = [(bundles, labels, shared, spec, starts, dtype, shuffles_ties) for bundles in met]
    return shuffled(cluster, _sweep, sweeps, len(starts) - 1, bulk=len(features))


def _by_key(
    part: bytes,
    start: int,
    repeats: Repeats,
    columns: list[str],
    root: str,
    wanted: Any,
    is_new: bool,
    spec: Spec,
    count: int,
) -> list[tuple[bytes, np.ndarray]]:
    """For each bucket: events, and questions about them as event numbers over askers."""
    frame = events_in(part, start, repeats, columns)
    numbers, draws = frame["number"].to_numpy(), draws_by(frame, root, spec)
    if wanted is None:
        questions = np.hstack([repeats.questions, *([np.stack([numbers, numbers])] if is_new else [])])
    else:
        questions = wanted[0][:, (wanted[0][0] >= start) & (wanted[0][0] <= numbers.max(initial=-1))]
    buckets, asked = buckets_of(draws, count), np.searchsorted(numbers, questions[0])
    is_kept = ~np.isnan(draws) if wanted is None else _is_among(draws, wanted[1])
    is_kept[asked] = True
    events = dealt(frame.filter(is_kept), buckets[is_kept], count)
    return [(own, questions[:, rows]) for own, rows in zip(events, rows_in_each(buckets[asked], count), strict=True)]


def _is_among(draws: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """It may say yes to a few others too."""
    size = 2**25
    marks = np.zeros(size + 1, bool)
    marks[(wanted[~np.isnan(wanted)] * size).astype(np.int64)] = True
    return marks[(np.nan_to_num(draws, nan=1) * size).astype(np.int64)]


def _sweep(
    bundles: Bundles[tuple[bytes, np.ndarray]],
    labels: LabelLog,
    features: list[Feature],
    spec: Spec,
    starts: np.ndarray,
    dtype: type,
    shuffles_ties: bool,
) -> list[Answers]:
    pieces = received(bundles)
    frame, (asked, askers) = stacked_frames([events for events, _ in pieces]), np.hstack([own for _, own in pieces])
    numbers = frame["number"].to_numpy()
    rows, labels = np.asarray(np.searchsorted(numbers, asked)), labels.among(numbers)
    if shuffles_ties:
        order = np.argsort(uniform_hash(numbers, spec.seed))
        frame, rows, labels = frame[order], (places := np.argsort(order))[rows], labels.renumbered(places)
    events = Events(table_of(frame, spec), frame["time"].to_numpy(), labels, spec.delay or 0)
    del frame
    columns = (
        compute_history(events, features, rows, dtype) if len(rows) else dict.fromkeys(features, np.empty(0, dtype))
    )
    groups = rows_in_each(np.digitize(askers, starts) - 1, len(starts) - 1)
    return [(askers[own], np.stack([columns[feature][own] for feature in features])) for own in groups]
