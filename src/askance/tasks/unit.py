"""What a scored row is: an event or an entity."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from askance.basics.columns import Column
from askance.basics.errors import Finding
from askance.events.batch import Batch
from askance.events.history import History
from askance.events.labels.tables import LabelCount
from askance.events.merging import Merge
from askance.expressions.table import Table
from askance.sources.inputs import Inputs
from askance.sources.source import Source
from askance.spec import ColumnType, Feature, Schema
from askance.tasks.data import Selection, TrainingData


class Truth(NamedTuple):
    values: np.ndarray  # Outcomes or losses, with NaN where they are unknown.
    exposure: np.ndarray
    label_counts: list[LabelCount]
    is_first: np.ndarray  # False for a row that repeats another.
    weights: np.ndarray | None = None  # Where some blocks were let through.


class Unit(ABC):
    noun: ClassVar[str]  # What an id in a label names.
    key_role: ClassVar[str]  # What the keys are called among the roles.
    can_let_through: ClassVar[bool] = False  # Whether allowing one row shows that row's outcome.
    kept_apart: ClassVar[str]  # What a split without a time keeps on one side.

    @abstractmethod
    def nouns(self, schema: Schema) -> tuple[str, str]:
        """Return what the rows are called, and what the bad ones are called, both in the plural."""

    def bad_event(self, schema: Schema, positive: str) -> str:
        return positive

    @abstractmethod
    def read(self, inputs: Inputs, stated: Schema) -> TrainingData:
        """Read the training data, and settle the schema from it."""

    @abstractmethod
    def moments(self, data: TrainingData) -> np.ndarray | None:
        """Return the time at which each row is judged, if they have one."""

    @abstractmethod
    def groupings(self, data: TrainingData) -> Iterable[np.ndarray]:
        """Yield ways to group the rows that are not independent of each other, from the strictest."""

    @abstractmethod
    def event_inputs(self, inputs: Inputs, names: list[str]) -> tuple[list[str], Sequence[Source]]:
        """Return the part of what scoring needs that concerns events: some of these columns, and the label files."""

    @abstractmethod
    def select(self, inputs: Inputs, batch: Batch, history: History, merge: Merge, names: list[str]) -> Selection:
        """Choose the rows to score. `names` are the columns and expressions that will be read."""

    def extra_features(self, schema: Schema) -> Mapping[str, Feature]:
        """Return the features that scoring computes for `findings_in`."""
        return {}

    def findings_in(self, columns: Mapping[Feature, np.ndarray]) -> list[Finding]:
        return []

    def for_evaluation(self, inputs: Inputs) -> Inputs:
        """Return the inputs to score when the label files hold the test set's labels."""
        return inputs

    @abstractmethod
    def truth(self, batch: Batch, scored: Table, labels: Sequence[Source], findings: list[Finding]) -> Truth:
        """Read the outcomes of the scored rows, by training's rules."""

    @abstractmethod
    def column(
        self, batch: Batch, scored: Table, labels: Sequence[Source], name: str, kind: ColumnType | None
    ) -> Column:
        """Read any column for the scored rows, as this kind or else as it looks."""

    @abstractmethod
    def stored_places(self, selection: Selection, history: History, schema: Schema) -> np.ndarray:
        """Return each scored row's place among those that the model holds. A new one has -1 or a later place."""
