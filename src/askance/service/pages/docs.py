"""The page for those who call the service, with commands that run as they stand."""

import json
import shlex

from fastapi import FastAPI, Request, Response

from askance.basics.errors import FieldError
from askance.live.live import Live
from askance.metrics.results import Answer
from askance.service.batcher import RequestBatcher
from askance.service.guard import Tokens
from askance.service.openapi import example_event, example_label
from askance.service.pages.rendering import Visit


def add_docs(app: FastAPI, batcher: RequestBatcher, tokens: Tokens) -> None:
    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> Response:
        reader = batcher.live.primary.reader
        event = example_event(reader)
        variable = "ASKANCE_SCORE_TOKEN" if tokens.scoring else "ASKANCE_TOKEN"
        sign_in = f' \\\n  -H "Authorization: Bearer ${variable}"' * bool(tokens.full)

        def answer(live: Live) -> Answer | None:
            try:
                return live.score(event, record=False, explain=True)
            except FieldError:  # The example's id names a real event.
                return None

        def options(body: object) -> str:
            content = shlex.quote(json.dumps(body, ensure_ascii=False))
            return f"{sign_in} \\\n  -H 'Content-Type: application/json' \\\n  -d {content}"

        commands = {"score": options(event), "label": options(example_label(reader))}
        shown = json.dumps(await batcher.submit(answer), indent=1, ensure_ascii=False)
        values = {"paths": app.openapi()["paths"], "reader": reader, "has_token": bool(tokens.full), "answer": shown}
        return Visit(request).page("docs", commands=commands, base=str(request.base_url), **values)
