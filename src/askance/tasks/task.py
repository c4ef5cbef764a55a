"""The task of a model, which is chosen once from its schema."""

from dataclasses import dataclass

from askance.schema.time_role import time_names
from askance.sources.inputs import Inputs
from askance.spec import Schema, Spec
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

    @property
    def bad_event(self) -> str:
        """Return what an event with a positive label is called, in the singular."""
        return self.unit.bad_event(self.schema, self.target.positive)


def unit_of(schema: Schema) -> Unit:
    return PerEntity() if schema.entity else PerEvent()


def read_training_data(inputs: Inputs, spec: Spec) -> TrainingData:
    stated = Schema.stated_in(spec)
    return unit_of(stated).read(inputs, stated)


def describe_roles(task: Task, learner: str = "auto") -> list[list[str]]:
    """List the roles in words, as commands and pages show them."""
    schema = task.schema
    meaning = task.target.describe_label(schema)
    known = f"at {schema.label_time}, mature after " if schema.label_time else "after "
    trips = schema.trips.readings() if schema.trips else {}
    speed_unit = f" (speed in {schema.trips.speed_unit})" if schema.trips and "speed" in trips else ""
    time = "+".join(time_names(schema))
    shown = {
        "label": f"{schema.label} ({meaning})" if schema.label and meaning else schema.label,
        "label file": ", ".join(schema.labels) if isinstance(schema.labels, list) else schema.labels,
        "matched by": schema.label_id,
        "labels known": schema.label_delay and known + schema.label_delay,
        "joined on": ", ".join(schema.joined),
        "exposure": schema.exposure,
        "weight": schema.weight,
        "entity": schema.entity,
        "further events": ", ".join(f"{name} (at {own.time})" for name, own in schema.tables.items()),
        "as of": schema.as_of,
        "id": schema.id or "none",
        "time": f"{time} ({schema.time_unit})" if time and schema.time_unit else time or "none",
        "amount": schema.amount or "none",
        "currency": schema.currency,
        task.unit.key_role: ", ".join(schema.keys or []) or "none",
        "parties": " to ".join(schema.parties or []) + " (one population)" * bool(schema.parties),
        "context": ", ".join(schema.context or []),
        "trips": ", ".join(trips.values()) + speed_unit,
        "left out": ", ".join(schema.drop),
        "learner": learner if learner != "auto" else None,
    }
    return [[role, text] for role, text in shown.items() if text]
