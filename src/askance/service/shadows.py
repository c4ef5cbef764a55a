"""Keeping a service's shadows running, and storing their answers. Whatever befalls one, the service only logs it."""

import asyncio
import pickle
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL, PIPE

from pydantic_core import from_json

from askance.basics.errors import AskanceError, logger
from askance.live.live import Live
from askance.live.shadow import Brief, progress_note
from askance.service.batcher import Loader, RequestBatcher
from askance.stores.opening import State

# Before it loads any library, a shadow lowers its priority and leaves Ctrl-C to the service.
_PROGRAM = """
import os, signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
if hasattr(os, "nice"):
    os.nice(19)
from askance.live.shadow import main
main()
"""
_FIRST_REST, _LONGEST_REST = 1, 300  # Seconds before a shadow that has failed is started again.
_TIME_TO_FINISH = 15


class Shadows:
    def __init__(self, batcher: RequestBatcher, loaders: Sequence[Loader], state: State) -> None:
        self._batcher, self._loaders, self._state = batcher, loaders, state
        self._after = 0
        self._tasks: list[asyncio.Task] = []
        self._processes: set[asyncio.subprocess.Process] = set()
        self._have_scored: set[int] = set()
        self._is_finishing = False
        folder = batcher.live.folder
        self._folders = [folder and folder / f"shadow-{number}" for number in range(len(loaders))]
        for stale in set(folder.glob("shadow-*") if folder else ()) - set(self._folders):
            shutil.rmtree(stale, ignore_errors=True)

    async def start(self) -> None:
        """Start each shadow afresh, with what its folder now holds."""
        await self._stop()
        self._after = self._batcher.live.primary.follower.position
        self._tasks = [asyncio.create_task(self._keep_running(number)) for number in range(len(self._loaders))]

    async def finish(self) -> None:
        """Let each shadow score the rest of the log, if that is quick. The next start does what is left."""
        self._is_finishing = True
        for process in self._processes:
            assert process.stdin
            process.stdin.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIME_TO_FINISH):
                while self._processes:
                    await asyncio.sleep(0.02)
        await self._stop()

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _keep_running(self, number: int) -> None:
        rest, is_up = _FIRST_REST, self._batcher.metrics.shadow_up.labels(number + 1)
        while True:
            is_up.set(0)
            try:
                await self._run(number)
                problem = "Its process ended."
            except (AskanceError, OSError, ValueError) as error:
                problem = str(error)
            rest = _FIRST_REST if number in self._have_scored else min(2 * rest, _LONGEST_REST)
            self._have_scored.discard(number)
            is_up.set(0)
            if self._is_finishing:
                return
            logger.warning("Shadow %d has stopped, and starts again in %d s. %s", number + 1, rest, problem)
            await asyncio.sleep(rest)

    async def _run(self, number: int) -> None:
        metrics, folder = self._batcher.metrics, self._folders[number]
        if folder:
            folder.mkdir(0o700, exist_ok=True)
        program = sys.executable, "-P", "-c", _PROGRAM
        process = await asyncio.create_subprocess_exec(*program, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        self._processes.add(process)
        try:
            assert process.stdin and process.stdout
            process.stdin.write(pickle.dumps(Brief(self._loaders[number], self._state, folder, self._after)))
            async for line in process.stdout:
                if "error" in (message := from_json(line)):
                    raise AskanceError(message["error"])
                if answers := message["answers"]:
                    await self._when_idle()
                    await self._batcher.submit(partial(_store, message["model"], answers), 0)
                    self._have_scored.add(number)
                else:
                    logger.info("Shadow %d is scoring.", number + 1, extra={"facts": {"model": message["model"]}})
                metrics.shadow_up.labels(number + 1).set(1)
                metrics.shadow_answers.labels(number + 1).inc(len(answers))
        finally:
            self._processes.discard(process)
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _when_idle(self) -> None:
        """Wait a little for a moment without requests. Under steady load there may be none."""
        for _ in range(3):
            await asyncio.sleep(0.001)
            if not self._batcher.under_way:
                return


def _store(model: str, answers: list, live: Live) -> None:
    live.store.add_shadow_answers(model, answers)
    live.store.note(progress_note(model), str(answers[-1][0]))
