"""The HTTP routes, and how errors become responses."""

import secrets
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import from_json, to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from askance.basics.errors import AskanceError, FieldError, logger
from askance.basics.masking import excerpt
from askance.live.live import ConflictError, UnknownIdError
from askance.service import pages
from askance.service.batcher import BusyError, RequestBatcher
from askance.service.guard import Guard
from askance.service.openapi import MOST_BYTES, MOST_ITEMS, Json, label_operation, score_operation
from askance.stores.log import StoreError

_STATUS = {ConflictError: 409, UnknownIdError: 404, FieldError: 422, StoreError: 503, BusyError: 503, AskanceError: 409}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def build_app(batcher: RequestBatcher, reload_model: Callable[[], Awaitable], token: str | None = None) -> Guard:
    """Return the service as an ASGI app. `reload_model` puts the folder's model in charge."""
    app = FastAPI(docs_url=None, redoc_url=None)
    metrics = batcher.metrics

    @app.post("/v1/score", summary="Score one event, or an array of them in order")
    async def score(request: Request) -> Response:
        answers = await batcher.score(await _body(request), **_flags(request))
        return Response(to_json(answers), media_type="application/json")

    @app.post("/v1/labels", summary="Label one event or entity, or an array of them")
    async def labels(request: Request) -> Response:
        return JSONResponse({"labelled": await batcher.label(await _body(request))})

    @app.post("/v1/reload", summary="Put the model that is now in the served folder in charge")
    async def reload() -> dict[str, str]:
        await reload_model()
        logger.info("The model is reloaded.", extra={"facts": {"model": batcher.live.name}})
        return {"model": batcher.live.name}

    @app.get("/healthz", summary="200 while the service can write to its state")
    async def health() -> dict[str, str]:
        await batcher.submit(lambda live: live.store.note("probe", secrets.token_hex(8)), 0)
        return {"status": "ok", "model": batcher.live.name}

    @app.get("/metrics", summary="Prometheus metrics", response_class=Response)
    async def show_metrics() -> Response:
        scorer = batcher.live.primary
        drift = await batcher.in_background(lambda: scorer.watch.drift(scorer.policy.threshold))
        return Response(metrics.text(drift), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("review")

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, answer, headers = error.status_code, {"error": error.detail}, error.headers
        else:
            status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
            place = {name: getattr(error, name, None) for name in ("field", "item")}
            answer = {"error": str(error)} | {name: value for name, value in place.items() if value not in (None, "")}
            headers = {"Retry-After": "1"} if status == 503 else None
        metrics.errors.labels(status).inc()
        path = request.url.path if request.url.path.startswith("/v1/") and status != 404 else None
        facts = {"status": status, "path": path, "field": answer.get("field")}
        logger.warning("%s", error if status == 503 else "A request was refused.", extra={"facts": facts})
        return JSONResponse(answer, status, headers)

    def openapi() -> Json:
        document = get_openapi(title="askance", version=version("askance"), routes=app.routes)
        document["paths"]["/v1/score"]["post"] |= score_operation(batcher.live.primary.reader)
        document["paths"]["/v1/labels"]["post"] |= label_operation(batcher.live.primary.reader)
        return document

    app.add_exception_handler(AskanceError, refuse)
    app.add_exception_handler(HTTPException, refuse)
    app.openapi = openapi  # type: ignore[method-assign]
    pages.add_pages(app, batcher)

    async def with_short_cut(scope: Any, receive: Any, send: Any) -> None:
        """Scoring skips the framework's layers, which would take a fifth of its time."""
        if scope.get("path") != "/v1/score" or scope.get("method") != "POST":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await score(request)
        except (AskanceError, HTTPException) as error:
            response = await refuse(request, error)
        return await response(scope, receive, send)

    return Guard(with_short_cut, token)


async def _body(request: Request) -> Any:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with the header 'Content-Type: application/json'.")
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > MOST_BYTES:
                raise HTTPException(413, f"The body is over {MOST_BYTES // 10**6} MB. Send smaller arrays.")
        body = from_json(content.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, ClientDisconnect) as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None
    if isinstance(body, list) and len(body) > MOST_ITEMS:
        raise HTTPException(413, f"The array has over {MOST_ITEMS:,} items. Send smaller ones.")
    return body


def _flags(request: Request) -> dict[str, bool]:
    """Read the query's flags, and refuse unknown ones, since a misspelt `record=false` must not record."""
    flags = {}
    for name, value in request.query_params.items() if request.scope["query_string"] else ():
        if name not in ("record", "explain") or value.lower() not in _FLAGS:
            raise FieldError(excerpt(name), "The query takes record=false and explain=true, and nothing else.")
        flags[name] = _FLAGS[value.lower()]
    return flags
