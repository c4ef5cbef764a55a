"""Training on a cluster: the usual training on a weighted sample, whose features come from the whole log."""

from dataclasses import replace

import numpy as np

from askance.api.model import Model
from askance.basics.durations import ALL_TIME
from askance.cluster.connection import Connection
from askance.cluster.entity_features import ClusterProfiler
from askance.cluster.event_features import for_sample
from askance.cluster.history import with_new_events
from askance.cluster.log import Log
from askance.cluster.parts import cut_into_parts
from askance.cluster.sampling import sample_log
from askance.events.history import History
from askance.events.labels.log import LabelLog
from askance.learners.protocol import Learner
from askance.model.baseline import has_identity
from askance.sources.inputs import Inputs
from askance.spec.feature import Feature
from askance.spec.spec import Spec
from askance.training.pipeline import train_on
from askance.training.preparation import prepare
from askance.training.workbench import Workbench


def train_on_cluster(cluster: Connection, inputs: Inputs, spec: Spec, learner: Learner) -> Model:
    given = cut_into_parts(inputs.events)
    sampled = sample_log(cluster, given, inputs, spec)
    prepared = prepare(sampled.inputs, sampled.spec, None if spec.entity else sampled.counts)
    data, numbers, findings = prepared.data, sampled.numbers, sampled.findings
    del sampled
    columns = [name for name in data.spec.types if name not in data.spec.attributes]
    log = Log.read(cluster, History(), given, data.spec, columns, inputs.joins, may_lack=True)
    log.merge(LabelLog.empty(), () if spec.entity else inputs.labels)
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
