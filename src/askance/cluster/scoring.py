"""Scores and features on a cluster, part by part in the order of the input."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.errors import logger
from askance.cluster.connection import Connection
from askance.cluster.entity_features import ClusterProfiler
from askance.cluster.event_features import assembled, for_given_rows
from askance.cluster.frames import RAW, packed, table_of, unpacked
from askance.cluster.history import with_new_events
from askance.cluster.log import Log, batch_of
from askance.cluster.parts import cut_into_parts
from askance.decisions.policy import Admit
from askance.events.history import PREFIX, History
from askance.expressions.table import Table
from askance.features.history.engine import Events
from askance.features.matrix import is_history, row_columns
from askance.metrics.groups import within_capacity
from askance.model.artifact import Artifact
from askance.scoring.output import Job
from askance.scoring.pipeline import Request, check_history, check_request, entity_columns
from askance.spec.feature import Feature
from askance.spec.spec import Spec


@dataclass(frozen=True)
class _Work:
    model: Artifact  # Without its history.
    job: Job

    def finish(
        self, ids: dict[str, pl.Series], table: Table, times: np.ndarray, columns: dict, admit: Admit | None = None
    ) -> pl.DataFrame:
        events, rows = Events(table, times), np.arange(table.rows)
        columns |= row_columns(events, self.job.features, rows, self.model.tables, dtype=self.job.dtype)
        return self.job.frame(self.model, ids, table, columns, admit)


def run_on_cluster(cluster: Connection, model: Artifact, request: Request, job: Job) -> Iterator[pl.DataFrame]:
    """With `remember`, the model's history is longer once the last part has been taken."""
    request, spec = replace(request, columns=job.columns), model.spec.for_new_files(request.reading)
    inputs, merges = check_request(request, spec, job.features)
    history = model.history if merges else History()
    log = Log.read(cluster, history, cut_into_parts(request.inputs.events), spec, inputs, request.inputs.joins)
    if merges:
        log.merge(history.labels, () if spec.entity else request.inputs.labels)
    work, roster = _Work(replace(model, history=History()), job), None
    if spec.entity:
        frame, roster = _of_entities(log, history, request, work)
        frames: Any = [frame]
    else:
        frames = _of_events(log, history, request, work)
    for finding in log.findings:
        logger.warning("%s", finding)
    yield from frames
    if request.remember:
        longer = with_new_events(log, history, spec)[0]
        if roster or len(longer.parts) > len(history.parts) or not longer.labels.same_as(history.labels):
            model.history = replace(longer, roster=roster, remembered=(*history.remembered, secrets.token_hex(8)))


def _of_events(log: Log, history: History, request: Request, work: _Work) -> Iterator[pl.DataFrame]:
    cluster, spec, from_history = log.cluster, log.spec, list(filter(is_history, work.job.features))
    old = new = np.empty(0, np.int64)
    if from_history:
        step = max(history.longest_pause(spec) // 4, 1)
        times = list(cluster.results([cluster.task(_landmarks, part, step) for part in log.events([])], "Checking"))
        old, new = (
            np.concatenate([old, *side])
            for side in (times[: log.numbering.old_parts], times[log.numbering.old_parts :])
        )
    log.findings += check_history(
        request, spec, history, from_history, old, new, log.labels, log.numbering.names[log.numbering.old_parts]
    )
    shared, swept = cluster.shared(work), for_given_rows(log, from_history, work.job.dtype)
    groups = cluster.shared([features for features, _ in swept[0]])
    inputs = [
        (log.parts[n], int(log.numbering.starts[n]), groups, [tasks for _, tasks in own], shared)
        for n, own in zip(log.new_parts, swept, strict=True)
    ]
    admitted: list = [None] * len(inputs)
    if work.job.decides and spec.decisions.capacity is not None:  # A day's reviews may lie in several parts.
        wishes = list(cluster.results([cluster.task(_wishes, *each) for each in inputs], "Ranking reviews"))
        priorities, days, counts = map(np.concatenate, zip(*wishes, strict=True))
        fits = within_capacity(priorities, days, counts, spec.decisions.capacity)
        admitted = np.split(fits, np.cumsum([len(each[0]) for each in wishes])[:-1])
    tasks = [cluster.task(_answers, *each, fits) for each, fits in zip(inputs, admitted, strict=True)]
    return map(unpacked, cluster.results(tasks, "Scoring"))


def _landmarks(events: bytes, step: int) -> np.ndarray:
    """The first and last time of each step. They show the same gaps as all times do."""
    times = np.sort(unpacked(events)["time"].to_numpy())
    times = times[times != NO_TIME]
    return times[
        (np.diff(times // step, prepend=NO_TIME // 2) != 0) | (np.diff(times // step, append=NO_TIME // 2) != 0)
    ]


def _finished(
    part: bytes, start: int, groups: list[list[Feature]], answers: list, work: _Work, admit: Admit | None
) -> pl.DataFrame:
    frame, spec, columns = unpacked(part), work.model.spec, dict[Feature, np.ndarray]()
    for features, own in zip(groups, answers, strict=True):
        columns |= assembled(features, own, start, frame.height, work.job.dtype)
    ids = {spec.id: frame[RAW + spec.id]} if spec.id else {}
    return work.finish(ids, table_of(frame, spec), frame["time"].to_numpy(), columns, admit)


def _wishes(part: bytes, start: int, groups: list, answers: list, work: _Work) -> list[np.ndarray]:
    """What the part's reviews would ask of the capacity."""
    asked: list[np.ndarray] = []

    def admit(*wishes: np.ndarray) -> np.ndarray:
        asked.extend(wishes)
        return np.zeros(len(wishes[0]), bool)

    _finished(part, start, groups, answers, work, admit)
    return asked


def _answers(part: bytes, start: int, groups: list, answers: list, work: _Work, fits: np.ndarray | None) -> bytes:
    return packed(_finished(part, start, groups, answers, work, None if fits is None else lambda *_: fits))


def _of_entities(log: Log, history: History, request: Request, work: _Work) -> tuple[pl.DataFrame, Any]:
    cluster, spec = log.cluster, log.spec
    named = cluster.results([cluster.task(_named_in, log.parts[n], log.shared_spec) for n in log.new_parts], "Listing")
    batch = batch_of(pl.concat(named, how="diagonal_relaxed"), spec, lambda _: "the data", log.entity_type)
    nothing = Events(batch.table.take(np.empty(0, np.int64)), np.empty(0, np.int64))
    ids, table, columns, roster = entity_columns(
        request, spec, history, batch, nothing, work.job.features, partial(ClusterProfiler, log)
    )
    log.findings += batch.raw.findings
    return work.finish(ids, table, np.zeros(table.rows, np.int64), columns), roster


def _named_in(part: bytes, spec: Spec) -> pl.DataFrame:
    frame = unpacked(part, ["time", PREFIX + str(spec.entity), RAW + str(spec.as_of)])
    return frame.unique(frame.drop("time").columns, keep="first", maintain_order=True)
