"""What checks look at. Each class is one moment in a pipeline, and a check takes one of them."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from askance.basics.columns import Column, Text
from askance.events.labels.log import LabelLog
from askance.expressions.table import Table
from askance.learners.protocol import Trial
from askance.metrics.drift import Reference
from askance.metrics.results import Estimates, Performance
from askance.metrics.sampling import Sample
from askance.metrics.splits import Split
from askance.spec import Feature, Schema
from askance.tasks.data import TrainingData
from askance.tasks.task import Task


class ColumnSample(NamedTuple):
    """This is one input column, on labelled rows outside the test set. A finding leaves it out of the model."""

    name: str
    column: Column
    is_fraud: np.ndarray
    weights: np.ndarray
    times: np.ndarray | None
    data: TrainingData


class SplitData(NamedTuple):
    data: TrainingData
    split: Split


class Measurement(NamedTuple):
    task: Task
    metrics: Estimates
    positives: int
    tested_positives: int


class SinceTraining(NamedTuple):
    task: Task
    before: Performance  # On training's test set.
    now: Performance


class TrainedModel(NamedTuple):
    data: TrainingData
    split: Split
    sample: Sample  # The rows that `trial` is fitted on.
    trial: Trial  # The first test fold.
    strongest: dict[str, tuple[int, Feature]]  # A few features by name, each with its column in the matrix.
    had_budget: bool


class NewColumns(NamedTuple):
    """This is a typed sample of new rows, beside what training saw. A finding means a likely misreading."""

    name: str
    table: Table
    schema: Schema
    references: Mapping[str, Reference]
    importance: Mapping[str, float]
    in_history: Callable[[str, Text], np.ndarray | None]  # It marks the distinct values that a history's column holds.
    unmatched: Collection[str] = ()  # The columns of joins that matched next to nothing.


class NewRows(NamedTuple):
    """These rows are scored beside a model's history. The times and labels are empty where no feature reads them."""

    name: str
    schema: Schema
    times: np.ndarray
    past_times: np.ndarray
    labels: LabelLog
    longest_pause: int
    has_label_files: bool
    allows_gap: bool
