"""Scores and features on a cluster, part by part in the order of the input. The steps are `scoring/pipeline.py`'s."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from askance.cluster.connection import Connection
from askance.cluster.entity_features import EntityFeatures
from askance.cluster.event_features import assembled, for_given_rows
from askance.cluster.frames import RAW, events_of, packed, table_of, unpacked
from askance.cluster.history import sorted_times, stored_events
from askance.cluster.log import Log, batch_of, read_log
from askance.decisions.capacity import Capacity
from askance.decisions.policy import Admit
from askance.events.entities import Activity, Roster
from askance.events.history import PREFIX, History, Reviews, landmarks
from askance.events.merging import Merge
from askance.features.kind import Columns, Scope
from askance.scoring.input_check import check_table
from askance.scoring.pipeline import Output
from askance.scoring.request import Request
from askance.sources.inputs import Inputs
from askance.spec import Schema
from askance.tasks.data import Selection

_Work = tuple[Request, Output]  # The request is without its sources and the model's history.


def run_on_cluster(cluster: Connection, request: Request, output: Output) -> Iterator[pl.DataFrame]:
    """Yield the output part by part. With `remember`, the model's history grows once the last has been taken."""
    model = request.model
    history, names, labels = request.to_read()
    given = request.inputs.in_parts()
    log = read_log(cluster, history, given, request.schema, names, request.inputs.joins)
    name, sample = log.numbering.names[log.numbering.old_parts], table_of(log.sample, log.schema)
    log.findings += check_table(model, name, sample, model.history.holding, log.unmatched)
    request.refuse_misreadings(log.findings)
    if history.parts:
        log.merge(history, labels)
    capacity = request.open_capacity()
    frames, roster = (
        _of_entities(log, request, output) if request.schema.entity else _of_events(log, request, output, capacity)
    )
    request.conclude(log.findings, log.label_counts)
    yield from frames
    if request.remember:
        parts, records, _ = stored_events(log, history.logged)
        request.remember_as(history.remembering(parts, records, roster), capacity)


def _of_events(
    log: Log, request: Request, output: Output, capacity: Capacity | None
) -> tuple[Iterable[pl.DataFrame], Roster | None]:
    cluster, old_parts = log.cluster, log.numbering.old_parts
    times = []
    if request.looks_back:
        step = max(request.model.history.longest_pause(log.schema) // 4, 1)
        times = list(cluster.results([cluster.task(_landmarks, part, step) for part in log.events([])], "Checking"))
    past, new = (np.concatenate([np.empty(0, np.int64), *side]) for side in (times[:old_parts], times[old_parts:]))
    log.findings += request.check_history(log.numbering.names[old_parts], new, past, log.labels)
    for_workers = replace(request, model=replace(request.model, history=History()), inputs=Inputs([]))
    shared = cluster.shared((for_workers, output))
    swept = for_given_rows(log, request.computed.by_partition_key(), request.dtype)
    inputs = [(*part, answers, shared) for part, answers in zip(list(log.started())[old_parts:], swept, strict=True)]
    admitted: list = [None] * len(inputs)
    if request.capacity is not None:  # A day's reviews may lie in several parts.
        requests = list(cluster.results([cluster.task(_review_requests, *each) for each in inputs], "Ranking reviews"))
        fits = (capacity or Capacity(request.capacity, Reviews()))(*map(np.concatenate, zip(*requests, strict=True)))
        admitted = np.split(fits, np.cumsum([len(each[0]) for each in requests])[:-1])
    tasks = [cluster.task(_answers, *each, fits) for each, fits in zip(inputs, admitted, strict=True)]
    return map(unpacked, cluster.results(tasks, "Scoring")), None


def _landmarks(events: bytes, step: int) -> np.ndarray:
    return landmarks(sorted_times(events), step)


def _finished(part: bytes, start: int, answers: list, work: _Work, admit: Admit | None) -> pl.DataFrame:
    request, output = work
    schema = request.model.schema
    frame = unpacked(part)
    keyed: Columns = {}
    for features, own in zip(request.computed.by_partition_key().values(), answers, strict=True):
        keyed |= assembled(features, own, start, frame.height, request.dtype)
    events = events_of(frame, schema)
    ids = {schema.id: frame[RAW + schema.id]} if schema.id else {}
    selection = Selection(ids, events, events, np.arange(frame.height))
    return output(request.model, selection, request.computed.of_selection(selection, request.dtype, keyed), admit)


def _review_requests(part: bytes, start: int, answers: list, work: _Work) -> list[np.ndarray]:
    """Return what the part's reviews would ask of the capacity."""
    asked: list[np.ndarray] = []

    def admit(*requests: np.ndarray) -> np.ndarray:
        asked.extend(requests)
        return np.zeros(len(requests[0]), bool)

    _finished(part, start, answers, work, admit)
    return asked


def _answers(part: bytes, start: int, answers: list, work: _Work, fits: np.ndarray | None) -> bytes:
    return packed(_finished(part, start, answers, work, None if fits is None else lambda *_: fits))


def _of_entities(log: Log, request: Request, output: Output) -> tuple[Iterable[pl.DataFrame], Roster | None]:
    cluster, schema = log.cluster, log.schema
    unit = request.model.task.unit
    tasks = [cluster.task(_named_in, log.parts[number], log.shared_schema) for number in log.new_parts]
    named = cluster.results(tasks, "Listing")
    batch = batch_of(pl.concat(named, how="diagonal_relaxed"), schema, lambda _: "the data", log.entity_type)
    none = np.empty(0, np.int64)  # The events stay on the workers.
    merge = Merge(batch.events.take(none, batch.events.table.columns), none, none)
    selection = unit.select(request.inputs, batch, request.model.history, merge, request.names)
    scope = Scope(schema, selection.log, selection.places, request.dtype)
    keyed = EntityFeatures(log, cast(Activity, scope.events)).compute(request.computed, scope)
    columns = request.computed.of_selection(selection, request.dtype, keyed)
    log.label_counts += selection.label_counts
    log.findings += [*batch.raw.findings, *unit.findings_in(columns)]
    return [output(request.model, selection, columns, None)], selection.roster


def _named_in(part: bytes, schema: Schema) -> pl.DataFrame:
    frame = unpacked(
        part, ["time", *(PREFIX + name for name in schema.columns_like(str(schema.entity))), RAW + str(schema.as_of)]
    )
    return frame.unique(frame.drop("time").columns, keep="first", maintain_order=True)
