"""`askance profile`: the data as training would read it, with or without a label."""

from dataclasses import asdict
from typing import Any

import numpy as np

from askance.basics.columns import Column, take_or_missing
from askance.basics.errors import Finding, logger
from askance.checks.placeholders import placeholders
from askance.events.batch import type_events
from askance.events.joins import read_joined
from askance.events.labels.words import label_words, looks_like_labels
from askance.features.profiles.profiler import Profiler
from askance.features.standard import every_feature
from askance.metrics.distributions import compare_classes, describe_columns, volume_over_time
from askance.report.text import roles
from askance.schema.hints import hints_at
from askance.schema.roles import settle_roles
from askance.sources.inputs import Inputs
from askance.sources.table import RawTable
from askance.spec.spec import Spec
from askance.tasks.entity_data import read_entity_data
from askance.tasks.per_event import read_training_data
from askance.training.preparation import prepare


def profile_data(inputs: Inputs, spec: Spec) -> dict[str, Any]:
    if not spec.label and not inputs.labels:
        raw = read_joined(inputs, spec)
        spec = with_likely_label(raw, spec)
    if spec.label or inputs.labels:
        data = (read_entity_data if spec.entity else read_training_data)(inputs, spec)
        spec, outcomes, findings, coverage = data.spec, data.outcomes, data.findings, data.coverage
        events, times = (data.activity.table, data.activity.times) if data.activity else (data.table, data.times)
    else:
        data, typed = None, type_events(raw, spec)
        spec, events, times, findings, coverage = typed.spec, typed.table, typed.times, raw.findings, raw.coverage
        outcomes = np.full(events.rows, np.nan)
    compared: dict[str, Column] = dict(events.columns)
    by_event = outcomes
    if data and data.activity:
        counts = {name: f for name, f in every_feature(spec).items() if f.stat == "distinct" or f.series == "events"}
        columns = Profiler(data.activity, spec).columns(counts.values(), np.arange(len(outcomes)))
        compared = {
            f"log10 {name}": np.log10(1 + columns[feature]) for name, feature in counts.items()
        } | data.table.columns
        by_event = take_or_missing(outcomes, data.activity.owners)
    findings = [*findings, *placeholders(events, spec)]
    for finding in findings:
        logger.warning("%s", finding)
    return {
        "roles": roles(spec),
        "events": events.rows,
        "classes": {
            "positive": int((outcomes > 0).sum()),
            "negative": int((outcomes == 0).sum()),
            "unlabelled": int(np.isnan(outcomes).sum()),
        },
        "coverage": [asdict(each) for each in coverage],
        "columns": describe_columns(events) + (describe_columns(data.table) if data and data.activity else []),
        "over_time": volume_over_time(times, by_event, spec) if spec.time else [],
        **compare_classes(compared, outcomes),
        "findings": [asdict(finding) for finding in findings],
    }


def with_likely_label(raw: RawTable, spec: Spec) -> Spec:
    likely = [
        name for name in raw.columns if hints_at(name, "label") and looks_like_labels(label_words(raw.columns[name]))
    ]
    return spec.replace(label=likely[0]) if len(likely) == 1 else spec


def guess_spec(inputs: Inputs, spec: Spec) -> tuple[Spec, dict[str, str], list[Finding]]:
    """The spec, why each dropped column was dropped, and the findings."""
    if not spec.label and not inputs.labels:
        raw = read_joined(inputs, spec)
        if not (spec := with_likely_label(raw, spec)).label:
            finding = Finding("no-label", "No one column looks like the label. Set `label` before training.")
            return settle_roles(raw, spec), {}, [*raw.findings, finding]
    prepared = prepare(inputs, spec)
    return prepared.data.spec, {each.column: each.reason for each in prepared.exclusions}, prepared.data.findings
