"""The task of a model, which is chosen once from its schema."""

from dataclasses import dataclass

from askance.sources.inputs import Inputs
from askance.spec.schema import Schema
from askance.spec.spec import Spec
from askance.tasks.data import TrainingData
from askance.tasks.per_entity import PerEntity
from askance.tasks.per_event import PerEvent
from askance.tasks.targets import Binary, Loss, Target, Unlabelled
from askance.tasks.unit import Unit


@dataclass(frozen=True)
class Task:
    schema: Schema
    unit: Unit
    target: Target

    @classmethod
    def of(cls, schema: Schema) -> "Task":
        target = Unlabelled() if schema.is_unlabelled else Loss() if schema.target == "loss" else Binary()
        return cls(schema, unit_of(schema), target)

    @property
    def nouns(self) -> tuple[str, str]:
        """Return what the scored rows are called, and what the positive ones are called."""
        rows, bad = self.unit.nouns(self.schema)
        return rows, self.target.positives.format(rows=rows, bad=bad)


def unit_of(schema: Schema) -> Unit:
    return PerEntity() if schema.entity else PerEvent()


def read_training_data(inputs: Inputs, spec: Spec) -> TrainingData:
    stated = Schema.stated_in(spec)
    return unit_of(stated).read(inputs, stated)
