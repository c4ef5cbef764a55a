"""The roles of a task in words, as commands and pages show them."""

from askance.tasks.task import Task


def describe_roles(task: Task, learner: str = "auto") -> list[list[str]]:
    schema = task.schema
    meaning = task.target.describe_label(schema)
    known = f"at {schema.label_time}, mature after " if schema.label_time else "after "
    trips = schema.trips.readings() if schema.trips else {}
    speed_unit = f" (speed in {schema.trips.speed_unit})" if schema.trips and "speed" in trips else ""
    shown = {
        "label": f"{schema.label} ({meaning})" if schema.label and meaning else schema.label,
        "label file": ", ".join(schema.labels) if isinstance(schema.labels, list) else schema.labels,
        "labels known": schema.label_delay and known + schema.label_delay,
        "exposure": schema.exposure,
        "entity": schema.entity,
        "as of": schema.as_of,
        "id": schema.id or "none",
        "time": f"{schema.time} ({schema.time_unit})" if schema.time and schema.time_unit else schema.time or "none",
        "time of day": schema.clock,
        "amount": schema.amount or "none",
        "currency": schema.currency,
        task.unit.key_role: ", ".join(schema.keys or []) or "none",
        "context": ", ".join(schema.context or []),
        "trips": ", ".join(trips.values()) + speed_unit,
        "left out": ", ".join(schema.drop),
        "learner": learner if learner != "auto" else None,
    }
    return [[role, text] for role, text in shown.items() if text]
