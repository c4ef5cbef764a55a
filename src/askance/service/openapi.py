"""The OpenAPI descriptions of bodies, with the model's own fields. The scorer, not these, does the checking."""

from typing import Any

from askance.live.reader import Reader
from askance.service.bodies import MOST_BYTES, MOST_ITEMS

Json = dict[str, Any]
_KINDS = {"number": ["number", "string"], "time": ["string", "number"], "category": ["string", "number", "boolean"]}
_ID = {"type": ["string", "number"]}
_ERRORS = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    404: "No event or entity has this id.",
    409: "The id already names other content.",
    413: f"Over {MOST_ITEMS:,} items or {MOST_BYTES // 10**6} MB.",
    415: "The content type is not application/json.",
    422: "A field is missing or wrong.",
    503: "Too busy, or the store is full or away. Send it again.",
}
_ERROR_FIELDS = {"error": {"type": "string"}, "field": {"type": "string"}, "item": {"type": "integer"}}
_ERROR = {"type": "object", "properties": _ERROR_FIELDS}
_ANSWER_FIELDS = {
    "id": {},
    "score": {"type": "number"},
    "decision": {"enum": ["allow", "review", "block"]},
    "reasons": {"type": ["string", "null"]},
    "model": {"type": "string"},
    "rule": {"type": "string"},
    "let_through": {"type": "number"},
    "warnings": {"type": "array", "items": {"type": "string"}},
}
_ANSWER = {"type": "object", "required": ["id", "score", "decision", "reasons", "model"], "properties": _ANSWER_FIELDS}


def example_event(reader: Reader) -> Json:
    time = 86400 if reader.schema.time_unit not in (None, "epoch") else "2025-01-31T12:00:00Z"
    values = {"number": 1.5, "time": time, "category": "example", "key": "example", "address": "192.0.2.7"}
    currency = dict(zip([reader.schema.currency], reader.schema.currencies, strict=False))
    return {reader.id_field: "example-1"} | {
        name: currency.get(name, values[kind]) for name, kind in reader.types.items()
    }


def example_label(reader: Reader) -> Json:
    """Label the example event, or its entity."""
    return {"id": example_event(reader)[reader.schema.row_id or reader.id_field], "label": reader.target.label_example}


def score_operation(reader: Reader) -> Json:
    fields: Json = {reader.id_field: _ID}
    for name, kind in reader.types.items():
        fields[name] = {"type": [*_KINDS.get(kind, _KINDS["category"]), "null"], "description": kind}
    event = {"type": "object", "required": reader.required, "properties": fields, "examples": [example_event(reader)]}
    flags = {"record": "Set false to leave history alone.", "explain": "Set true for reasons on allowed events too."}
    parameters = [{"name": n, "in": "query", "description": d, "schema": {"type": "boolean"}} for n, d in flags.items()]
    return _operation(event, _one_or_many(_ANSWER), never=404) | {"parameters": parameters}


def label_operation(reader: Reader) -> Json:
    fields = {"id": _ID, "label": reader.target.label_schema, "known_at": {"type": [*_KINDS["time"], "null"]}}
    label = {"type": "object", "required": ["id", "label"], "properties": fields, "examples": [example_label(reader)]}
    return _operation(label, {"type": "object", "properties": {"labelled": {"type": "integer"}}}, never=409)


def _one_or_many(item: Json) -> Json:
    return {"oneOf": [item, {"type": "array", "items": item, "maxItems": MOST_ITEMS}]}


def _json(schema: Json, **more: Any) -> Json:
    return {"content": {"application/json": {"schema": schema}}, **more}


def _operation(item: Json, answer: Json, never: int) -> Json:
    errors = {str(status): _json(_ERROR, description=text) for status, text in _ERRORS.items() if status != never}
    responses = {"200": _json(answer, description="Done."), **errors}
    return {"requestBody": _json(_one_or_many(item), required=True), "responses": responses}
