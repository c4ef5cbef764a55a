"""Training on a cluster: the usual training on a weighted sample, whose features come from the whole log."""

from dataclasses import dataclass, replace

import numpy as np

from askance.basics.durations import ALL_TIME
from askance.cluster.connection import Connection
from askance.cluster.entity_features import EntityFeatures
from askance.cluster.event_features import for_sample
from askance.cluster.history import longest_quiet_in, stored_events
from askance.cluster.log import Log, read_log
from askance.cluster.sampling import sample_log
from askance.events.history import History
from askance.events.joins import require_matches
from askance.features.feature_set import FeatureSet
from askance.features.kind import Columns, Scope
from askance.learners.protocol import Learner
from askance.model.artifact import Artifact
from askance.model.baseline import has_identity
from askance.sources.inputs import Inputs
from askance.spec import Schema, Spec
from askance.training.pipeline import train_on
from askance.training.preparation import prepare
from askance.training.workbench import WholeLog


def train_on_cluster(cluster: Connection, inputs: Inputs, spec: Spec, learner: Learner) -> Artifact:
    given = inputs.in_parts()
    sampled = sample_log(cluster, given, inputs, Schema.stated_in(spec))
    require_matches(sampled.findings)
    prepared = prepare(sampled.inputs, spec.replace(**sampled.settled), sampled.counts)
    data = prepared.data
    numbers = sampled.numbers
    told = {finding.code for finding in data.findings}
    data.findings[:0] = [finding for finding in sampled.findings if finding.code not in told]
    del sampled
    columns = [name for name in data.schema.types if name not in data.schema.attributes]
    log = read_log(cluster, History(), given, data.schema, columns, inputs.joins, data.span)
    log.merge(History(), prepared.task.unit.event_inputs(inputs, [])[1])
    if data.activity:
        return train_on(prepared, _EntityLog(data, EntityFeatures(log, data.activity)), learner)
    return train_on(prepared, _EventLog(data, log, numbers, spec.seed if "sorted-ties" in told else None), learner)


@dataclass
class _EventLog(WholeLog):
    log: Log
    numbers: np.ndarray  # Each sampled row's place in the log.
    tie_seed: int | None
    most_frauds = np.inf

    def compute(self, features: FeatureSet, scope: Scope) -> Columns:
        sample = self.data.table.select(features.partition_keys).take(scope.rows)
        return for_sample(self.log, features, sample, self.numbers[self.data.arrival[scope.rows]], self.tie_seed)

    def store_in(self, model: Artifact) -> None:
        is_unknown = np.isnan(self.data.outcomes)
        learnt_until = int(self.data.times[~is_unknown][-1]) if is_unknown[-1] else ALL_TIME
        parts, labels, learnt = stored_events(self.log, model.feature_set.logged_columns(), learnt_until)
        model.history = History.initial(parts, labels, longest_quiet_in(self.log, self.data.times), None)
        if has_identity(model.schema):  # The baseline has places in the sample, and needs those in the whole log.
            model.baseline = replace(model.baseline, learnt=learnt)


@dataclass
class _EntityLog(WholeLog):
    features: EntityFeatures
    most_frauds = np.inf

    def compute(self, features: FeatureSet, scope: Scope) -> Columns:
        return self.features.compute(features, scope)

    def store_in(self, model: Artifact) -> None:
        parts, labels, _ = stored_events(self.features.log, model.feature_set.logged_columns())
        model.history = History.initial(parts, labels, 0, self.features.activity.roster)
