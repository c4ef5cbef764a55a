"""`askance init` and `askance profile`: the data as training would read it, with or without a label."""

import numpy as np

from askance.basics.columns import take_or_missing
from askance.basics.errors import AskanceError, Finding, announce
from askance.basics.names import hints_at
from askance.events.batch import training_batch
from askance.events.joins import read_joined
from askance.events.labels.words import label_words, looks_like_labels
from askance.features.feature_set import FeatureSet
from askance.features.kind import Scope
from askance.metrics.distributions import compare_classes, describe_columns, volume_over_time
from askance.metrics.results import ProfileResult
from askance.schema.roles import settle_roles
from askance.sources.inputs import Inputs
from askance.sources.table import RawTable
from askance.spec import Schema, Spec
from askance.tasks.data import TrainingData
from askance.tasks.task import Task, describe_roles, read_training_data
from askance.training.preparation import check_and_split, prepare


def guess_spec(inputs: Inputs, spec: Spec) -> tuple[Spec, dict[str, str], list[Finding]]:
    """Return the spec with its roles spelled out, why each dropped column was dropped, and the findings."""
    spec, raw = _with_likely_label(inputs, spec)
    if raw:
        finding = Finding("no-label", "No one column looks like the label. Set `label` before training.")
        return settle_roles(raw, Schema.stated_in(spec)).as_spec(spec, spec.features), {}, [*raw.findings, finding]
    prepared = prepare(inputs, spec)
    return prepared.task.schema.as_spec(spec, prepared.features), prepared.left_out, prepared.data.findings


def profile_data(inputs: Inputs, spec: Spec) -> tuple[Task, ProfileResult]:
    spec, raw = _with_likely_label(inputs, spec)
    if raw:
        batch = training_batch(raw, Schema.stated_in(spec))
        own = batch.events.table, None, batch.events.times, np.arange(raw.rows)
        data = TrainingData(batch.schema, *own, np.full(raw.rows, np.nan), raw.findings, raw.coverage)
    else:
        data = read_training_data(inputs, spec)
        try:
            data = check_and_split(data, spec).data
        except AskanceError as error:  # Data that is too small to train on can still be described.
            data.findings.append(Finding("cannot-train", str(error)))
    task = Task.of(data.schema)
    events, outcomes = data.events, data.outcomes
    compared = dict(events.table.columns)
    columns = describe_columns(events.table)
    by_event = outcomes
    if data.activity:
        counts = FeatureSet(task, spec.features).with_standard()
        counts = counts.where(lambda feature: feature.stat == "distinct" or feature.series == "events")
        found = counts.run(Scope(data.schema, events, np.arange(len(outcomes)), np.float64))
        compared = {f"log10 {name}": np.log10(1 + found[f]) for name, f in counts.named.items()} | data.table.columns
        columns += describe_columns(data.table)
        by_event = take_or_missing(outcomes, data.activity.owners)
    classes = {"positive": outcomes > 0, "negative": outcomes == 0, "unlabelled": np.isnan(outcomes)}
    return task, {
        "roles": describe_roles(task, spec.title),
        "events": events.table.rows,
        "classes": {name: int(rows.sum()) for name, rows in classes.items()},
        "labels": list(data.label_counts),
        "coverage": data.coverage,
        "columns": columns,
        "over_time": volume_over_time(events.times, by_event, data.schema) if data.schema.time else [],
        **compare_classes(compared, outcomes),
        "findings": announce(data.findings),
    }


def _with_likely_label(inputs: Inputs, spec: Spec) -> tuple[Spec, RawTable | None]:
    """Name the label if exactly one column looks like it. The raw table comes back only where there is no label."""
    if spec.label or inputs.labels:
        return spec, None
    raw = read_joined(inputs, Schema.stated_in(spec))
    likely = [n for n, column in raw.columns.items() if hints_at(n, "label") and looks_like_labels(label_words(column))]
    return (spec.replace(label=likely[0]), None) if len(likely) == 1 else (spec, raw)
