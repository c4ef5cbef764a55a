"""`askance profile`: the data as training would read it, with or without a label."""

from dataclasses import asdict
from typing import Any

import numpy as np

from askance.basics.columns import Column, take_or_missing
from askance.basics.errors import logger
from askance.evaluation.placeholders import placeholders
from askance.evaluation.profile import compare_classes, describe_columns, volume_over_time
from askance.features.profiles.profiler import Profiler
from askance.model.guessing import with_likely_label
from askance.planning.standard import every_feature
from askance.report.text import roles
from askance.spec.spec import Spec
from askance.tables.entity_data import read_entity_data
from askance.tables.joins import read_joined
from askance.tables.training_data import read_training_data, type_events


def profile_data(source: Any, spec: Spec, join: Any, labels: Any) -> dict[str, Any]:
    if not spec.label and labels is None:
        raw = read_joined(source, join, spec)
        spec = with_likely_label(raw, spec)
    if spec.label or labels is not None:
        data = (read_entity_data if spec.entity else read_training_data)(source, spec, join, labels)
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
