"""From sources and a partial spec to typed, time-ordered, labelled events."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, time_order
from askance.basics.errors import AskanceError, Finding, counted
from askance.events.batch import type_events
from askance.events.joins import read_joined
from askance.events.labels.log import LabelLog
from askance.events.labels.losses import read_amounts, settle_target, without_exposure
from askance.events.labels.maturity import find_immature, labels_as_of
from askance.events.labels.tables import (
    combined,
    guess_label_time,
    label_column,
    label_file,
    lists_frauds_only,
    read_label_file,
    settle_label_settings,
    with_usual_label,
)
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.sources.table import Coverage, RawTable
from askance.spec.spec import Spec
from askance.tasks.data import TrainingData


def read_training_data(inputs: Inputs, spec: Spec) -> TrainingData:
    raw = read_joined(inputs, spec)
    events = type_events(raw, with_usual_label(spec, raw) if inputs.labels else spec)
    table, times, ids, first, rows = events.table, events.times, events.ids, events.first, np.arange(raw.rows)
    findings: list[Finding] = []
    spec, log, outcomes, losses, as_of = read_labels(raw, inputs.labels, events.spec, ids, times, first, findings)
    exposure = None
    if losses is not None:
        exposure = read_amounts(raw, spec.exposure, spec) if spec.exposure else np.ones(raw.rows)
        outcomes[without_exposure(exposure, outcomes, findings)] = np.nan
    findings = [*raw.findings, *findings]
    if len(untimed := np.flatnonzero(times == NO_TIME)):
        message = f"{counted(len(untimed), 'row')} without a time, left out (first: {raw.where(untimed[0])})."
        findings.append(Finding("no-time", message))
    if spec.unobserved:
        outcomes[table.holds(spec.unobserved)] = np.nan

    result = TrainingData(
        spec, table, ids, times, rows, outcomes, log, findings, losses, exposure, coverage=raw.coverage
    )
    kept = np.flatnonzero((first == rows) & (times != NO_TIME))
    result.reorder(kept[time_order(times[kept])])
    if spec.time:
        immature, notes = find_immature(result.times, result.outcomes, spec, as_of)
        result.outcomes[immature] = np.nan
        findings += notes
    return result


def read_labels(
    raw: RawTable,
    sources: Sequence[Source],
    spec: Spec,
    ids: pl.Series | None,
    times: np.ndarray,
    events: np.ndarray,
    findings: list[Finding],
) -> tuple[Spec, LabelLog, np.ndarray, np.ndarray | None, int | None]:
    """The settled spec, the label records, each event's outcome and loss, and when the labels were gathered."""
    if spec.is_unlabelled:
        return spec.replace(target="fraud"), LabelLog.empty(), np.zeros(raw.rows, np.float32), None, None
    listing = read_label_file(sources, spec) if sources else None
    spec = settle_target(spec, [raw, *filter(None, [listing])])
    column, file = label_column(raw, spec, events), None
    if listing is not None:
        assert ids is not None  # read_label_file insists on an id.
        if spec.label_time is None and spec.time and (name := guess_label_time(listing, spec, ids, times)):
            spec = spec.replace(label_time=name)
        file = label_file(listing, spec, ids, findings)
        raw.coverage.append(
            Coverage(f"labels in {listing.name} that have an event", int((file.events >= 0).sum()), listing.rows)
        )
        if (file.events < 0).all():
            raise AskanceError(f"No id in {listing.name} is in {raw.name}. Check that both spell '{spec.id}' alike.")
    parts = [part for part in (column, file) if part is not None]
    spec = settle_label_settings(spec, parts, times, raw)
    log = combined([part.log(spec, times, findings) for part in parts])
    outcomes = log.outcomes(raw.rows)
    if column is not None and file is not None:  # The file has the last word, whatever its times.
        listed = file.log(spec, times, []).outcomes(raw.rows)
        outcomes = np.where(np.isnan(listed), outcomes, listed)
    if file is not None and lists_frauds_only(file, spec):
        is_silent = np.isnan(outcomes) & raw.lacking.get(spec.label_name, column is None)  # A blank cell is unknown.
        is_silent[file.events[file.events >= 0]] = False
        outcomes[is_silent] = 0
    losses = None
    if spec.target == "loss":  # A file may list several claims for one event; they add up.
        losses = np.zeros(raw.rows) if column is None or column.losses is None else column.losses
        losses = np.where(raw.lacking.get(spec.label_name, False), 0, losses)
        if file is not None and file.losses is not None:
            stated_rows = (file.events >= 0) & ~np.isnan(file.losses)
            totals = np.bincount(file.events[stated_rows], file.losses[stated_rows], raw.rows)
            losses = np.where(np.isin(np.arange(raw.rows), file.events[stated_rows]), totals, losses)
        outcomes = np.where(np.isnan(outcomes) | np.isnan(losses), np.nan, losses > 0).astype(np.float32)
    as_of = labels_as_of(spec)
    stated = [part.stated_times for part in parts if part.stated_times is not None]
    if as_of is None and stated:
        as_of = max(int(part.max()) for part in (times, *stated))
    return spec, log, outcomes, losses, as_of
