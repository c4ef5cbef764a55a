"""A service's log as tables to train on."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl
from pydantic_core import from_json, to_json

from askance.basics.background import giving_way, pace
from askance.basics.columns import NO_TIME
from askance.basics.durations import SECOND, parse_duration
from askance.basics.errors import logger
from askance.basics.names import is_decided
from askance.events.decided import IMMATURE, WEIGHT
from askance.live.reader import Event, Reader
from askance.model.artifact import Artifact
from askance.schema.cells import spelling
from askance.schema.times import exact_time
from askance.stores.labels import Posted, standing
from askance.stores.log import PAGE, Entry, Store

_CALENDAR_START = 300_000_000 * SECOND  # Smaller times count from an unknown origin.
_MOST_FURTHER = 100  # With more fields than this beside the model's, those of under 1% of the events share one column.
_USUAL_DELAY = "90d"  # For a model without a label delay. Most chargebacks have come by then.
_OTHER_FIELDS = "other_fields"


def export_events(model: Artifact, store: Store, label_delay: str | None = None) -> pl.DataFrame:
    """Return every event as it was sent, as text, with its latest label and what was decided.

    An allowed event without a label is good once the label delay has passed. A flagged event that was never reviewed,
    and an entity without a label, stay blank: nobody knows what they were. Events that are dated ahead are left out.
    """
    schema = model.schema
    reader = Reader(model)
    wait = parse_duration(label_delay or schema.label_delay or _USUAL_DELAY)
    now = time.time_ns()
    young: Counter[bool] = Counter()  # The allowed events that are not yet mature, by whether they have a label.
    posted: list[Entry] = []
    names: Counter[str] = Counter()
    events_seen = last = 0
    for entry in store.entries():
        last = entry.position
        if entry.kind == "label":
            posted.append(entry)
        elif entry.kind == "event":
            names.update(reader.named_fields(entry.body).keys())
            events_seen += 1
    labels = {entry.id: entry for entry in standing(giving_way(posted))}
    further = names.keys() - {*schema.types, reader.id_field, schema.label_name, schema.label_time, schema.exposure}
    rare = {name for name in further if names[name] < events_seen / 100} if len(further) > _MOST_FURTHER else set()

    def row(entry: Entry, event: Event, shadows: list[str]) -> dict[str, str | None]:
        fields: dict[str, str | None] = {reader.id_field: entry.id}
        sent = reader.named_fields(entry.body)
        if rare and (others := {name: sent.pop(name) for name in [*sent] if name in rare}):
            fields[_OTHER_FIELDS] = to_json(others).decode()
        fields |= {name: spelling(value) for name, value in sent.items() if value is not None}
        fields |= {name: None for name in reader.types if name not in fields}
        answer = from_json(entry.answer or "{}")
        label = labels.get(event.subject)
        happened = event.time if event.time > _CALENDAR_START and schema.time_unit != "ticks" else entry.received
        matures = answer.get("decision") == "allow" and not schema.entity
        is_mature = happened + wait <= now
        if label:
            fields |= _label_fields(label, model)
        fields.setdefault(schema.label_name, model.task.target.label_word(0, schema) if matures and is_mature else None)
        fields = {name: value for name, value in fields.items() if not is_decided(name)} | _decided(answer, shadows)
        if matures and not is_mature:
            young[fields[schema.label_name] is not None] += 1
            fields[IMMATURE] = "1"
        return fields

    def all_rows() -> Iterator[dict[str, str | None]]:
        entries = (entry for entry in store.entries(0, last + 1) if entry.kind == "event")
        while some := list(islice(entries, PAGE)):
            for entry, shadows in zip(some, store.shadow_answers([each.position for each in some]), strict=True):
                if not reader.is_ahead((event := reader.logged(entry)).time, entry.received):
                    yield row(entry, event, shadows)

    rows = all_rows()
    frames = [pl.DataFrame()]
    while part := list(islice(rows, 2000 if not pace.get() else 200)):
        frames.append(pl.DataFrame(part, {name: pl.String for fields in part for name in fields}))
    table = pl.concat(frames, how="diagonal")
    if young[False] and not (label_delay or schema.label_delay):
        remedy = "If labels arrive sooner, say how soon with --label-delay."
        logger.warning(
            "%s allowed events are under %s old, and have no label yet. %s", young[False], _USUAL_DELAY, remedy
        )
    # Reports of fraud come early, and would be all that is known of the latest events, unless most have a label.
    table = table.drop(IMMATURE, strict=False) if young[True] >= young[False] else table
    return table[sorted(table.columns, key=is_decided)] if table.width else table


def _decided(answer: dict, shadows: list[str]) -> dict[str, str | None]:
    fields = {f"askance_{name}": answer.get(name) for name in ("score", "decision", "rule")}
    fields["askance_model_version"] = answer.get("model")
    if chance := answer.get("let_through"):
        fields |= {"askance_let_through": chance, WEIGHT: (answer["decision"] == "allow") / chance}
    for shadow in map(from_json, shadows):
        fields |= {f"askance_shadow_{shadow['model']}_{name}": shadow[name] for name in ("score", "decision")}
    return {name: None if value is None else spelling(value) for name, value in fields.items()}


def export_labels(model: Artifact, store: Store) -> pl.DataFrame:
    """Return every label record, for `--labels`. They may be about events of the model's own history too."""
    schema = model.schema
    name = schema.row_id or Reader(model).id_field
    entries = standing(entry for entry in store.entries() if entry.kind == "label")
    if schema.entity or schema.target == "loss":  # Training takes one label for an entity, and adds losses up.
        entries = list({entry.id: entry for entry in entries}.values())
    columns = dict.fromkeys(filter(None, [name, schema.label_name, schema.label_time]), pl.String)
    return pl.DataFrame([{name: entry.id, **_label_fields(entry, model)} for entry in entries], columns)


def _label_fields(entry: Entry, model: Artifact) -> dict[str, str | None]:
    value, known_at, *_ = Posted.of(entry)
    fields: dict[str, str | None] = {model.schema.label_name: model.task.target.label_word(value or 0, model.schema)}
    if name := model.schema.label_time:
        fields[name] = None if known_at is None or known_at == NO_TIME else exact_time(known_at, model.schema.time_unit)
    return fields
