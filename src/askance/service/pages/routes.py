"""The console's routes."""

import io
from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, Query, Request, Response
from pydantic import BeforeValidator
from starlette.datastructures import QueryParams

from askance.live.export import export_events
from askance.review.records import Filter, Order, Queue, Records
from askance.service.batcher import RequestBatcher
from askance.service.bodies import body_of
from askance.service.pages.actions import Actions
from askance.service.pages.display import whole_number
from askance.service.pages.rendering import Visit
from askance.service.pages.views import Views
from askance.service.pages.worker import ConsoleWorker
from askance.sources.output import write_stream

_Least = Annotated[float | None, BeforeValidator(lambda given: given or None)]  # A form sends an empty field too.
_Number = Annotated[int, Query(ge=1, le=10**9)]
_Text = Annotated[str, Query(max_length=1000)]
_FORMS = {
    action.__name__: action
    for action in (Actions.verdict, Actions.undo, Actions.skip, Actions.release, Actions.renew, Actions.listing)
}


async def _filter(
    queue: Queue = "review", order: Order = "loss", rule: _Text = "", amount: _Least = None, score: _Least = None
) -> Filter:
    return Filter(queue, order, rule or None, amount, score)


Wanted = Annotated[Filter, Depends(_filter)]


def add_console(app: FastAPI, batcher: RequestBatcher, worker: ConsoleWorker) -> None:
    async def show(request: Request, wanted: Filter, view: Callable[[Views], Response]) -> Response:
        def work(records: Records, is_current: bool) -> Response:
            return view(Views(batcher.live, records, Visit(request), wanted, is_current))

        return await worker.run(work)

    def page(path: str, summary: str | None = None) -> Callable:
        return app.get(f"/review{path}", summary=summary, include_in_schema=bool(summary), response_class=Response)

    @page("", "The open cases, by expected loss")
    async def queue(request: Request, wanted: Wanted, page: _Number = 1) -> Response:
        return await show(request, wanted, lambda views: views.queue(page))

    @page("/next")
    async def next_case(request: Request, wanted: Wanted) -> Response:
        return await show(request, wanted, Views.next_case)

    @page("/case", "One event, with its reasons, its keys' timelines and its labels")
    async def case(request: Request, wanted: Wanted, id: _Text = "", at: _Text = "") -> Response:
        return await show(request, wanted, lambda views: views.case(id, at))

    @page("/search", "Find an event by its id, or any key by its value")
    async def search(request: Request, wanted: Wanted, q: _Text = "") -> Response:
        return await show(request, wanted, lambda views: views.search(q))

    @page("/key")
    async def key(
        request: Request,
        wanted: Wanted,
        column: _Text = "",
        value: _Text = "",
        at: _Text = "",
        place: int = 0,
        before: _Text = "",
    ) -> Response:
        time, _, arrival = before.partition("_")
        moment = (whole_number(time), whole_number(arrival)) if before else None
        return await show(request, wanted, lambda views: views.key(views.key_named(column, value, at, place), moment))

    @page("/overview")
    async def overview(request: Request, wanted: Wanted, period: Literal["day", "week", "month"] = "day") -> Response:
        return await show(request, wanted, lambda views: views.overview(period))

    @page("/lists")
    async def lists(request: Request, wanted: Wanted, page: _Number = 1) -> Response:
        return await show(request, wanted, lambda views: views.lists(page))

    @page("/export.csv", "Logged events with their labels, to train on")
    async def export() -> Response:
        file, live = io.BytesIO(), batcher.live
        await batcher.in_background(lambda: write_stream(export_events(live.primary.model, live.store), file, "csv"))
        headers = {"Content-Disposition": 'attachment; filename="events.csv"', "Cache-Control": "no-store"}
        return Response(file.getvalue(), media_type="text/csv", headers=headers)

    async def post(request: Request, wanted: Wanted) -> Response:
        form, action = QueryParams(bytes(await body_of(request))), _FORMS[request.scope["path"].rpartition("/")[2]]
        return await show(request, wanted, lambda views: action(Actions(views, form)))

    for name in _FORMS:
        app.post(f"/review/{name}", include_in_schema=False)(post)
