"""What a caller asks of a model, and what must be read and computed to answer. A cluster uses the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.errors import AskanceError, Finding, announce, logger
from askance.basics.masking import masked
from askance.checks.misreading import refuse_misreadings
from askance.checks.registry import run_checks
from askance.checks.subjects import NewRows
from askance.decisions.capacity import Capacity
from askance.decisions.rules import policy_inputs
from askance.events.history import History
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.labels.tables import LabelCount, describe_counts
from askance.features.feature_set import FeatureSet
from askance.metrics.results import Subject
from askance.model.artifact import Artifact
from askance.schema.times import describe_time
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.spec import Schema


@dataclass(frozen=True)
class Request:
    model: Artifact
    inputs: Inputs
    schema: Schema  # The model's, with what the caller said about reading these files.
    allow_gap: bool
    features: FeatureSet  # These are computed.
    columns: Sequence[str] = ()  # These are read beside those of the features.
    if_present: Sequence[str] = ()
    dtype: type = np.float32
    remember: bool = False
    capacity: int | None = None  # The reviews a day, where decisions are asked for.
    merges: bool = False  # Whether to merge with the history even where no feature needs that.
    only_reports: bool = False  # Whether a likely misreading is left to the caller, as an alarm.

    @classmethod
    def of(cls, model: Artifact, data: Any, given: Mapping[str, Any], **fields: Any) -> "Request":
        """Ask for the learner's features, `given` the keyword arguments of the public call."""
        options = dict(given)
        inputs = Inputs.of(
            data, *(options.pop(name, None) for name in ("join", "labels", "entities", "events", "query"))
        )
        allow_gap = options.pop("allow_gap", False) or model.settings.allow_gap
        return cls(model, inputs, model.schema.for_new_files(options), allow_gap, model.feature_set, **fields)

    def for_decisions(self) -> "Request":
        columns, named = policy_inputs(self.model.settings, self.model.feature_set)
        capacity = self.model.settings.decisions.capacity
        return replace(self, features=self.features.plus(named), columns=[*self.columns, *columns], capacity=capacity)

    @cached_property
    def computed(self) -> FeatureSet:
        return self.features.plus(self.model.task.unit.extra_features(self.schema))

    @property
    def names(self) -> list[str]:
        """Return the columns and expressions that will be read."""
        return [*self.columns, *self.features.inputs]

    def to_read(self) -> tuple[History, list[str], Sequence[Source]]:
        """Return the history to merge with, which is empty if none is needed; the columns; and the events' labels."""
        if self.remember and not self.schema.has_history:
            raise AskanceError("This model has no time column, so it has no history to add to. Leave out --remember.")
        columns, labels = self.model.task.unit.event_inputs(self.inputs, self.names)
        history = self.model.history if self.remember or self.merges or self.computed.keyed.named else History()
        return history, [*columns, *history.logged], labels

    @property
    def looks_back(self) -> bool:
        """Say whether any feature reads the events before a row's time."""
        return bool(self.schema.row_time and self.features.keyed.named)

    def subject(self, times: np.ndarray) -> Subject:
        """Name the model, the data and the period of a result, given the times of its events."""
        model, times = self.model, times[times != NO_TIME]
        subject = Subject(model=model.version, data=self.inputs.name, is_simulated="is_simulated" in model.metrics)
        if self.schema.time and len(times):
            subject["from"], subject["to"] = (
                describe_time(int(time), self.schema) for time in (times.min(), times.max())
            )
        return subject

    def open_capacity(self) -> Capacity | None:
        """Return what remembered files have left of each day's reviews. Rows without days have them all, per file."""
        has_days = self.capacity is not None and self.schema.row_time
        return Capacity(self.capacity or 0, self.model.history.reviews) if has_days else None

    def remember_as(self, history: History, capacity: Capacity | None) -> None:
        self.model.history = replace(history, reviews=capacity.reviews) if capacity else history

    def refuse_misreadings(self, findings: list[Finding]) -> None:
        refuse_misreadings(findings, self.schema.trust_input or self.only_reports)

    def conclude(self, findings: list[Finding], labels: Sequence[LabelCount]) -> None:
        """Stop on a misreading, or else log the findings and what the labels were taken to mean."""
        self.refuse_misreadings(findings)
        announce(findings)
        if labels:
            logger.info(
                "%s", masked("Labels: " + "; ".join("'{}', {}, {}".format(*row) for row in describe_counts(labels)))
            )

    def check_history(self, name: str, times: np.ndarray, past_times: np.ndarray, labels: LabelLog) -> list[Finding]:
        keyed = self.features.keyed
        pause = self.model.history.longest_pause(self.schema)
        times, past_times = (times, past_times) if self.looks_back else (times[:0], past_times[:0])
        labels = labels if any(map(keyed.reads_labels, keyed.kinds)) else NO_LABELS
        has_files = bool(self.to_read()[2])
        return run_checks(NewRows(name, self.schema, times, past_times, labels, pause, has_files, self.allow_gap))
