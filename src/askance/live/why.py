"""One past decision as it was made, from the log alone."""

from datetime import UTC, datetime

import numpy as np
from pydantic_core import from_json

from askance.basics.columns import NO_TIME
from askance.basics.durations import SECOND
from askance.basics.errors import AskanceError
from askance.basics.masking import masked, masked_data
from askance.live.reader import read_id
from askance.live.versions import read_version
from askance.metrics.results import DecisionRecord, PostedLabel
from askance.model.artifact import Artifact
from askance.schema.times import describe_time
from askance.spec import policy_text
from askance.stores.labels import Posted
from askance.stores.log import Entry, Store


def decision_record(model: Artifact, store: Store, id: object) -> DecisionRecord:
    """Look an event up by its id, or an entity's latest one. The model only says how labels and times are spelled."""
    name = read_id(id, "id")
    entry = store.find("event", name) or store.latest_of(name)
    if entry and name not in (entry.id, _subject(entry)):  # Up to state format 2, events were found by their key too.
        entry = None
    if entry is None:
        remedy = "Check the id and --state. Events that have expired or were forgotten leave no record."
        raise AskanceError(f"The service has answered no event '{name}'. {remedy}")
    if not entry.answer:
        raise AskanceError(f"The event '{name}' is logged, but was never answered. Send it again for an answer.")
    answer = from_json(entry.answer)
    version, stored = read_version(store, answer["model"]), store.features_of(entry)
    features = None
    if version and stored:
        row = np.frombuffer(stored, np.float32).tolist()
        features = {name: None if np.isnan(row[at]) else row[at] for name, at in version["features"].items()}

    def label(entry: Entry) -> PostedLabel:
        value, known_at, by, note, _, is_undo = Posted.of(entry)
        known = None if known_at in (None, NO_TIME) else describe_time(known_at or 0, model.schema)
        meaning = "undone" if is_undo or value is None else model.task.target.label_text(value)
        return PostedLabel(
            label=value, meaning=meaning, posted=_instant(entry.received), known_at=known, by=by, note=note
        )

    record = DecisionRecord(
        id=entry.id,
        received=_instant(entry.received),
        input=from_json(entry.body),
        model=answer["model"],
        policy=policy_text(version["policy"]) if version else None,
        score=answer["score"],
        decision=answer["decision"],
        rule=answer.get("rule"),
        let_through=answer.get("let_through"),
        reasons=answer["reasons"],
        warnings=answer.get("warnings", []),
        features=features,
        labels=[label(each) for each in store.labels_of(_subject(entry) or entry.id)],
        shadows=sorted(map(from_json, store.shadow_answers([entry.position])[0]), key=lambda each: each["model"]),
    )
    lines = record["policy"] and "\n".join(map(masked, record["policy"].splitlines()))
    return masked_data(record | {"policy": None}) | {"policy": lines}


def _subject(entry: Entry) -> str | None:
    """Return what labels call the event: the id in its answer, which for an entity model is the entity."""
    return read_id(from_json(entry.answer)["id"], "id") if entry.answer else None


def _instant(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds // SECOND, UTC).isoformat()
