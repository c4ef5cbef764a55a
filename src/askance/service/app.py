"""The HTTP routes, and how errors become responses."""

import secrets
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from askance.basics.errors import AskanceError, FieldError, logger
from askance.basics.masking import excerpt
from askance.live.live import ConflictError, UnknownIdError
from askance.service.batcher import BusyError, RequestBatcher
from askance.service.bodies import json_of
from askance.service.guard import Guard, Tokens
from askance.service.openapi import Json, label_operation, score_operation
from askance.service.pages.docs import add_docs
from askance.service.pages.rendering import Visit
from askance.service.pages.routes import add_console
from askance.service.pages.worker import ConsoleWorker
from askance.stores.log import StoreError

_STATUS = {ConflictError: 409, UnknownIdError: 404, FieldError: 422, StoreError: 503, BusyError: 503, AskanceError: 409}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def build_app(
    batcher: RequestBatcher, console: ConsoleWorker, reload_model: Callable[[], Awaitable], tokens: Tokens
) -> Guard:
    """Return the service as an ASGI app. `reload_model` puts the folder's model in charge."""
    app = FastAPI(docs_url=None, redoc_url=None)
    metrics = batcher.metrics

    @app.post("/v1/score", summary="Score one event, or an array of them in order")
    async def score(request: Request) -> Response:
        answers = await batcher.score(await json_of(request), **_flags(request))
        return Response(to_json(answers), media_type="application/json")

    @app.post("/v1/labels", summary="Label one event or entity, or an array of them")
    async def labels(request: Request) -> Response:
        return JSONResponse({"labelled": await batcher.label(await json_of(request))})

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
        if isinstance(error, RequestValidationError):
            first = error.errors()[0]
            error = FieldError(str(first["loc"][-1]), f"'{first['loc'][-1]}' is wrong in the address. {first['msg']}.")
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
        if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/v1/"):
            return Visit(request).page("error", status, message=answer["error"], status_code=status)
        return JSONResponse(answer, status, headers)

    def openapi() -> Json:
        document = get_openapi(title="askance", version=version("askance"), routes=app.routes)
        document["paths"]["/v1/score"]["post"] |= score_operation(batcher.live.primary.reader)
        document["paths"]["/v1/labels"]["post"] |= label_operation(batcher.live.primary.reader)
        return document

    for kind in (AskanceError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, refuse)
    app.openapi = openapi  # type: ignore[method-assign]
    add_console(app, batcher, console)
    add_docs(app, batcher, tokens)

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

    return Guard(with_short_cut, tokens)


def _flags(request: Request) -> dict[str, bool]:
    """Read the query's flags, and refuse unknown ones, since a misspelt `record=false` must not record."""
    flags = {}
    for name, value in request.query_params.items() if request.scope["query_string"] else ():
        if name not in ("record", "explain") or value.lower() not in _FLAGS:
            raise FieldError(excerpt(name), "The query takes record=false and explain=true, and nothing else.")
        flags[name] = _FLAGS[value.lower()]
    return flags
