"""The pages for people: the review queue, a case, and the routes. They load nothing from elsewhere."""

import io
import json
import secrets
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import jinja2
from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic_core import from_json

from askance.basics.columns import NO_TIME
from askance.basics.masking import excerpt
from askance.basics.numbers import number
from askance.live.export import export_events
from askance.live.live import Live, UnknownIdError
from askance.report import page
from askance.schema.cells import is_blank, spelling
from askance.schema.times import describe_time
from askance.service.batcher import RequestBatcher
from askance.service.openapi import example_event
from askance.sources.output import write_stream
from askance.stores.log import Entry

_SHOWN = 100
_FOLDERS = Path(__file__).parent / "templates", Path(page.__file__).parent
_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(_FOLDERS), autoescape=True)
Context = dict[str, object]  # The values that a template shows.
Queue = Literal["review", "block"]


def add_pages(app: FastAPI, batcher: RequestBatcher) -> None:
    @app.get("/review", summary="The review queue, by expected loss", response_class=HTMLResponse)
    async def queue(queue: Queue = "review") -> Response:
        return _render("queue", queue=queue, **await batcher.submit(lambda live: _queue(live, queue)))

    @app.get("/review/next", include_in_schema=False)
    async def next_case(queue: Queue = "review") -> Response:
        _, cases = await batcher.submit(lambda live: live.store.cases(queue, 1))
        query = urlencode({"queue": queue, **({"id": cases[0].event} if cases else {})})
        return RedirectResponse(f"case?{query}" if cases else f"../review?{query}")

    @app.get("/review/case", summary="One event, with its reasons and its key's timeline", response_class=HTMLResponse)
    async def case(id: str, queue: Queue = "review") -> Response:
        return _render("case", queue=queue, **await batcher.submit(lambda live: _case(live, id)))

    @app.get("/review/export.csv", summary="Logged events with their labels, to train on", response_class=Response)
    async def export() -> Response:
        file = io.BytesIO()
        live = batcher.live
        await batcher.in_background(lambda: write_stream(export_events(live.primary.model, live.store), file, "csv"))
        headers = {"Content-Disposition": 'attachment; filename="events.csv"', "Cache-Control": "no-store"}
        return Response(file.getvalue(), media_type="text/csv", headers=headers)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        reader = batcher.live.primary.reader
        example = json.dumps(example_event(reader), indent=1, ensure_ascii=False)
        return _render("docs", paths=app.openapi()["paths"], reader=reader, example=example)


def _render(name: str, **values: Any) -> Response:
    nonce = secrets.token_hex(12)
    policy = f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
    policy += "connect-src 'self'; img-src data:; frame-ancestors 'none'"
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return HTMLResponse(_TEMPLATES.get_template(f"{name}.html").render(nonce=nonce, **values), headers=headers)


def _queue(live: Live, decision: str) -> Context:
    counts = {name: live.store.cases(name, 1)[0] for name in ("review", "block")}
    rows = []
    for case in live.store.cases(decision, _SHOWN)[1]:
        if entry := live.store.find("event", case.event):
            rows.append(_described(live, entry) | {"priority": number(case.priority)})
    return {"counts": counts, "rows": rows}


def _case(live: Live, id: str) -> Context:
    if not (entry := live.store.find("event", id)):
        raise UnknownIdError("id", f"No logged event has the id '{id}'.")
    sent = live.primary.reader.fields(entry.body)
    fields = {excerpt(name): "" if value is None else excerpt(spelling(value), 200) for name, value in sent.items()}
    timeline = [_described(live, each) for each in live.store.timeline(entry.key)] if entry.key else []
    key = " and ".join(live.primary.reader.timeline_parts)
    is_loss = live.primary.model.schema.target == "loss"
    return {"case": _described(live, entry), "fields": fields, "timeline": timeline, "key": key, "is_loss": is_loss}


def _described(live: Live, entry: Entry) -> Context:
    schema = live.primary.model.schema
    event = live.primary.reader.logged(entry)
    answer = from_json(entry.answer or "{}")
    amount = event.cells.get(schema.amount or "")
    label = live.store.find("label", event.subject or "")
    value = from_json(label.body)["label"] if label else None
    time = event.time if schema.time else entry.received
    return {
        "event": entry.id,
        "subject": event.subject,
        "name": excerpt(event.subject) if schema.entity else entry.id,
        "time": "" if time == NO_TIME else describe_time(time, schema),
        "amount": "" if amount is None or is_blank(amount) else number(amount),
        "score": f"{answer['score']:.3g}" if answer else "",
        "decision": answer.get("decision", ""),
        "reasons": answer.get("reasons") or "",
        "warnings": answer.get("warnings", []),
        "label": "" if value is None else live.primary.model.task.target.label_text(value),
    }
