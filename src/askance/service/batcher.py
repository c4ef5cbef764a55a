"""The request batcher: the one queue in front of the scorer. Requests that wait together share a commit."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from askance.basics.errors import AskanceError, FieldError
from askance.live.live import Live
from askance.model.artifact import Artifact
from askance.service.telemetry import Metrics

Loader = Callable[[], Artifact]
MOST_WAITING = 10_000  # Events.
_LONGEST_WAIT = 10  # Seconds.
_QUICK = 64  # Up to so many events are scored between two turns of the loop. Threads would only add latency.


class BusyError(AskanceError):
    pass


class _Job(NamedTuple):
    work: Callable[[Live], Any]
    size: int
    future: asyncio.Future
    deadline: float


class RequestBatcher:
    def __init__(self, live: Live) -> None:
        self.live = live
        self.waiting = 0
        self.metrics = Metrics(lambda: self.waiting)
        self._jobs: deque[_Job] = deque()
        self._worker: asyncio.Task | None = None
        self._swapping = asyncio.Lock()

    def submit(self, work: Callable[[Live], Any], size: int = 1) -> asyncio.Future:
        """Queue some work, and return a future that has its result once that is committed."""
        if self.waiting + size > MOST_WAITING:
            raise BusyError("Too many events are waiting. Nothing was recorded. Try again shortly.")
        future = asyncio.get_running_loop().create_future()
        self._jobs.append(_Job(work, size, future, time.monotonic() + _LONGEST_WAIT))
        self.waiting += size
        self._worker = self._worker or asyncio.create_task(self._work())
        return future

    async def score(self, events: Any, size: int = 1, **flags: bool) -> Any:
        started = time.perf_counter()
        answers = await self.submit(lambda live: live.score(events, **flags), size)
        self.metrics.answered(answers if isinstance(events, list) else [answers], time.perf_counter() - started)
        return answers

    async def take_over(self, load: Loader) -> None:
        """Another model replays the log while this one goes on answering, and then takes its place."""
        async with self._swapping:
            await asyncio.to_thread(lambda: self.live.take_over(load()))

    async def close(self) -> None:
        async with self._swapping:
            if self._worker:
                await self._worker
            self.live.close()

    async def _work(self) -> None:
        while self._jobs:
            jobs = [self._jobs.popleft()]
            size = jobs[0].size
            while self._jobs and size + self._jobs[0].size <= _QUICK:
                jobs.append(self._jobs.popleft())
                size += jobs[-1].size
            is_quick = size <= _QUICK and self.live.primary.follower.is_quick
            results = self._run(jobs) if is_quick else await asyncio.to_thread(self._run, jobs)
            self.waiting -= size
            for job, result in zip(jobs, results, strict=True):
                if not job.future.done():
                    (job.future.set_exception if isinstance(result, Exception) else job.future.set_result)(result)
            if self._jobs:
                await asyncio.sleep(0)
        self._worker = None

    def _run(self, jobs: list[_Job]) -> list[Any]:
        now = time.monotonic()

        def result_of(job: _Job) -> Any:
            if now > job.deadline:
                return BusyError("The request waited too long. Nothing was recorded. Try again shortly.")
            try:
                return job.work(self.live)
            except FieldError as error:
                return error

        try:
            with self.live.together():
                return [result_of(job) for job in jobs]
        except Exception as error:
            return [error] * len(jobs)
