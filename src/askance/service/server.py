"""Starting and stopping the service."""

import asyncio
import gc
import logging
import signal
import socket
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

import uvicorn

from askance.basics.durations import HOUR, SECOND, format_duration, parse_duration
from askance.basics.errors import AskanceError, logger
from askance.live.live import Live
from askance.service.app import build_app
from askance.service.batcher import Loader, RequestBatcher
from askance.service.guard import is_loopback
from askance.service.openapi import example_event
from askance.service.telemetry import JsonLines
from askance.stores.opening import State

Events = Iterable[Mapping]
_SHORTEST_TOKEN = 16
_MOST_CONNECTIONS = 2000
_REPLAYED_A_SECOND = 40


def run_service(
    load: Loader, host: str, port: int, state: State, token: str | None, retention: str | None, traffic: Events = ()
) -> None:
    """Serve until a signal arrives. `traffic` is scored at a steady pace, as a demo."""
    if not is_loopback(host) and len(token or "") < _SHORTEST_TOKEN:
        raise AskanceError(
            f"Anyone who can reach {host} could read and change the log. Set ASKANCE_TOKEN to a secret of at least "
            f"{_SHORTEST_TOKEN} characters, or leave out --host."
        )
    model = load()
    kept = parse_duration(retention) if retention else None
    with _listener(host, port) as listener:
        live = Live(model, state)
        if kept is not None and kept < (needed := live.primary.follower.reach + (model.schema.delay or 0)):
            live.close()
            raise AskanceError(f"The model looks back {format_duration(needed)}. Give --retention at least that.")
        _warm_up(live)
        batcher = RequestBatcher(live)
        del model, live
        app = build_app(batcher, load, token)
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
        config.proxy_headers = config.server_header = False
        config.timeout_graceful_shutdown = 15
        config.limit_concurrency = _MOST_CONNECTIONS
        _log_as_json()
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        listener.listen(config.backlog)
        logger.info("Serving at %s/review", url, extra={"facts": {"url": url, "model": batcher.live.name}})
        for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn stops, and then hands the signal on to these.
            signal.signal(stop, lambda *_: None)
        gc.freeze()  # A collection that walked the model would hold up answers.
        gc.set_threshold(min(gc.get_threshold()[0], 100_000))  # This bounds the pause of any later one.
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(_serve(uvicorn.Server(config), listener, batcher, kept, traffic))


async def _serve(
    server: uvicorn.Server, listener: socket.socket, batcher: RequestBatcher, kept: int | None, traffic: Events
) -> None:
    chores = [asyncio.create_task(_replay(batcher, traffic))]
    if kept:
        chores.append(asyncio.create_task(_expire(batcher, kept)))
    try:
        await server.serve([listener])
    finally:
        for chore in chores:
            chore.cancel()
        await batcher.close()
        logger.info("Stopped. Every answered request is stored.")


async def _expire(batcher: RequestBatcher, kept: int) -> None:
    while True:
        try:
            count = await asyncio.to_thread(batcher.live.expire, time.time_ns() - kept)
            logger.info("Old entries are erased.", extra={"facts": {"entries": count}})
        except AskanceError as error:
            logger.warning("%s", error)
        await asyncio.sleep(HOUR / SECOND)


async def _replay(batcher: RequestBatcher, traffic: Events) -> None:
    for event in traffic:
        with suppress(AskanceError):
            await batcher.score(event)
        await asyncio.sleep(1 / _REPLAYED_A_SECOND)


def _warm_up(live: Live) -> None:
    """Score an example, since kernels load on first use and no caller should wait for that."""
    with suppress(AskanceError):
        live.answer_of(live.primary, example_event(live.primary.reader), explain=True)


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
