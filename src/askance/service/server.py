"""Starting and stopping the service."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import uvicorn

from askance.basics.durations import HOUR, SECOND, format_duration, parse_duration
from askance.basics.errors import AskanceError, logger
from askance.live.live import Live
from askance.live.scorer import Scorer
from askance.model.artifact import Artifact
from askance.service.app import build_app
from askance.service.batcher import Loader, RequestBatcher
from askance.service.connections import close_idle, room_for_connections
from askance.service.guard import Tokens
from askance.service.openapi import example_event
from askance.service.pages.worker import ConsoleWorker
from askance.service.shadows import Shadows
from askance.service.telemetry import JsonLines
from askance.stores.log import StoreError
from askance.stores.opening import State

Events = Iterable[Mapping]
_THREAD_TURN = 0.0002  # Seconds that background work may keep a request waiting for the interpreter.
_REPLAYED_A_SECOND = 40


@dataclass(frozen=True)
class Served:
    """This says where a service gets its models. A shadow's loader is sent to another process."""

    load: Loader
    switch: Callable[[], str | None]  # It gives a token that changes with each promotion and rollback.
    shadows: Sequence[Loader] = ()


def run_service(
    served: Served, host: str, port: int, state: State, tokens: Tokens, retention: str | None, traffic: Events = ()
) -> None:
    """Serve until a signal arrives. `traffic` is scored at a steady pace, as a demo."""
    tokens.check(host)
    switch, model = served.switch(), served.load()
    kept = parse_duration(retention) if retention else None
    check = partial(_make_ready, kept)
    with _listener(host, port) as listener:
        live = Live(model, state, check=check)
        live.minds_erasures = False
        batcher = RequestBatcher(live)
        del model, live
        shadows, console = Shadows(batcher, served.shadows, state), ConsoleWorker(batcher)

        async def reload_model() -> None:
            await batcher.take_over(served.load, check)
            await shadows.start()

        app = build_app(batcher, console, reload_model, tokens)
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
        config.proxy_headers = config.server_header = False
        config.timeout_graceful_shutdown = 15
        _log_as_json()
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        listener.listen(config.backlog)
        logger.info("Serving at %s/review", url, extra={"facts": {"url": url, "model": batcher.live.name}})
        for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn stops, and then hands the signal on to these.
            signal.signal(stop, lambda *_: None)
        gc.freeze()  # A collection that walked the model would hold up answers.
        gc.set_threshold(1000, 1, 3000)  # Young objects are collected in short pauses, and the caches seldom walked.
        sys.setswitchinterval(_THREAD_TURN)
        server = uvicorn.Server(config)
        chores = [
            close_idle(server.server_state.connections, room_for_connections()),
            _follow_erasures(batcher, served.load, shadows),
            _follow_switches(served, switch, reload_model),
            shadows.start(),
            console.keep_up(),
            _replay(batcher, traffic),
            *([_expire(batcher, kept)] if kept else []),
        ]
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(_serve(server, listener, chores, [shadows.finish, console.close, batcher.close]))


async def _serve(
    server: uvicorn.Server, listener: socket.socket, work: list[Coroutine], endings: list[Callable[[], Awaitable]]
) -> None:
    chores = list(map(asyncio.create_task, work))
    try:
        await server.serve([listener])
    finally:
        for chore in chores:
            chore.cancel()
        for ending in endings:
            await ending()
        logger.info("Stopped. Every answered request is stored.")


async def _expire(batcher: RequestBatcher, kept: int) -> None:
    while True:
        try:
            count = await batcher.in_background(partial(batcher.live.expire, time.time_ns() - kept))
            logger.info("Old entries are erased.", extra={"facts": {"entries": count}})
        except AskanceError as error:
            logger.warning("%s", error)
        await asyncio.sleep(HOUR / SECOND)


async def _replay(batcher: RequestBatcher, traffic: Events) -> None:
    for event in traffic:
        with suppress(AskanceError):
            await batcher.score(event)
        await asyncio.sleep(1 / _REPLAYED_A_SECOND)


async def _follow_switches(served: Served, switch: str | None, reload_model: Callable[[], Awaitable]) -> None:
    """After `askance promote` or `rollback`, put the folder's model in charge. A refused one is tried only once."""
    while True:
        await asyncio.sleep(0.5)
        try:
            if (found := served.switch()) != switch:
                await reload_model()
                logger.info("The folder's new model is in charge.")
        except AskanceError as error:
            logger.error("The folder's new model is not in charge. %s", error)
            if isinstance(error, StoreError):
                continue
        switch = found


async def _follow_erasures(batcher: RequestBatcher, load: Loader, shadows: Shadows) -> None:
    """After `askance forget`, read the log afresh, with the history that the model's folder now has."""

    def forgetful() -> Artifact:
        serving, saved = batcher.live.primary.model, load()
        return replace(saved, settings=serving.settings) if saved.name == serving.name else serving

    while True:
        await asyncio.sleep(1)
        with suppress(AskanceError):  # Requests report a store that is away.
            if await batcher.submit(Live.is_outdated, 0):
                await batcher.take_over(forgetful, partial(_make_ready, None))
                await shadows.start()
                logger.info("An erasure is applied.")


def _make_ready(kept: int | None, scorer: Scorer) -> None:
    """Refuse a model that needs more of the log than is kept. Then score an example, as kernels load on first use."""
    if kept is not None and kept < (needed := scorer.follower.reach + (scorer.model.schema.delay or 0)):
        raise AskanceError(f"The model looks back {format_duration(needed)}. Give --retention at least that.")
    with suppress(AskanceError):
        scorer.warm_up(example_event(scorer.reader))


def _listener(host: str, port: int) -> socket.socket:
    """Bind the socket before anything slow, so that a port in use is known at once."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, OverflowError) as error:
        raise AskanceError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from None
    return listener


def _log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    for log, level in ((logger, logging.INFO), (logging.getLogger("uvicorn.error"), logging.WARNING)):
        log.handlers = [handler]
        log.propagate = False
        log.setLevel(level)
