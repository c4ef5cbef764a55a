"""Training on a cluster: the usual training on a weighted sample, whose features come from the whole log."""

from dataclasses import replace
from typing import Any

import numpy as np

from askance.api.model import Model
from askance.basics.durations import ALL_TIME
from askance.cluster.connection import Connection
from askance.cluster.entity_features import ClusterProfiler
from askance.cluster.event_features import for_sample
from askance.cluster.history import with_new_events
from askance.cluster.log import Log
from askance.cluster.pieces import cut_into_parts
from askance.cluster.sampling import sample_log
from askance.events.history import History
from askance.events.labels.log import LabelLog
from askance.learners.choice import learner_for
from askance.model.baseline import has_identity
from askance.spec.feature import Feature
from askance.spec.spec import Spec
from askance.training.pipeline import train_on
from askance.training.preparation import prepare
from askance.training.workbench import Workbench


def train_on_cluster(cluster: Connection, source: Any, spec: Spec, join: Any, labels: Any) -> Model:
    learner, given = learner_for(spec, spec.seed), cut_into_parts(source)
    sampled = sample_log(cluster, given, spec, join, labels)
    prepared = prepare(sampled.pieces, sampled.spec, None, sampled.labels, None if spec.entity else sampled.counts)
    data, numbers, findings = prepared.data, sampled.numbers, sampled.findings
    del sampled
    columns = [name for name in data.spec.types if name not in data.spec.attributes]
    log = Log.read(cluster, History(), given, data.spec, columns, join, may_lack=True)
    log.merge(LabelLog.empty(), None if spec.entity else labels)
    told = {finding.code for finding in data.findings}
    data.findings[:0] = [finding for finding in findings if finding.code not in told]

    def history(features: list[Feature], rows: np.ndarray) -> dict[Feature, np.ndarray]:
        sample = data.table.select(feature.by[0] for feature in features).take(rows)
        return for_sample(log, features, sample, numbers[data.arrival[rows]], "sorted-ties" in told)

    profiler = ClusterProfiler(log, data.activity, data.spec) if data.activity else None
    parts = train_on(prepared, Workbench(data, prepared.split, prepared.groups, history, profiler), learner)
    roster = data.activity.roster if data.activity else None
    start = History(longest_quiet=int(np.diff(data.times).max(initial=0)), roster=roster)
    learnt_until = int(data.times[~np.isnan(data.outcomes)][-1]) if np.isnan(data.outcomes[-1]) else ALL_TIME
    parts.history, runs = with_new_events(log, start, parts.spec, learnt_until)
    if has_identity(parts.spec) and not roster:
        parts.baseline = replace(parts.baseline, learnt=runs)
    return Model(**vars(parts))
