"""The request batcher: the one queue in front of the scorer. Requests that wait together share a commit."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from askance.basics.background import Pace, always_giving_way, pace
from askance.basics.errors import AskanceError, FieldError
from askance.live.live import Live, of_item
from askance.live.scorer import Scorer
from askance.model.artifact import Artifact
from askance.service.telemetry import Metrics

Loader = Callable[[], Artifact]
Work = Callable[[Live, Any], Any]
_TOO_MANY = "Too many events are waiting. Nothing was recorded. Try again shortly."
MOST_WAITING = 10_000  # Events.
_LONGEST_WAIT = 10  # Seconds.
_SLICE = 0.0006  # Seconds that an array may take at a time, before other requests have their turn.
_TURNS, _MOST_TURNS = 3, 30  # Of the event loop between slices. A request takes a few from its arrival to its answer.
_WHOLE = 8  # An array of up to so many items is not cut into slices.
_QUICK = 64  # Up to so many events are scored between two turns of the loop. Threads would only add latency.


class BusyError(AskanceError):
    pass


class InterruptedArrayError(BusyError):
    def __init__(self, item: int) -> None:
        super().__init__(f"The state failed after the first {item:,} items were recorded. Send the others again.")
        self.item = item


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
        self.under_way = 0  # Requests for single events, to which long work gives way.
        self._jobs: deque[_Job] = deque()
        self._worker: asyncio.Task | None = None
        self._swapping = asyncio.Lock()

    def submit(self, work: Callable[[Live], Any], size: int = 1) -> asyncio.Future:
        """Queue some work, and return a future that has its result once that is committed."""
        if self.waiting + size > MOST_WAITING:
            raise BusyError(_TOO_MANY)
        future = asyncio.get_running_loop().create_future()
        self._jobs.append(_Job(work, size, future, time.monotonic() + _LONGEST_WAIT))
        self.waiting += size
        self._worker = self._worker or asyncio.create_task(self._work())
        return future

    async def score(self, events: Any, **flags: bool) -> Any:
        started = time.perf_counter()
        first: dict = {}

        def check(live: Live, event: Any) -> None:
            live.check_event(first, event, flags.get("record", True))

        parts = await self._record(events, check, lambda live, some: live.score(some, **flags))
        answers = list(chain(*parts)) if isinstance(events, list) else parts
        self.metrics.answered(answers, time.perf_counter() - started)
        return answers if isinstance(events, list) else answers[0]

    async def label(self, labels: Any) -> int:
        self.metrics.labels.inc(count := sum(await self._record(labels, Live.check_label, Live.labels)))
        return count

    def has_requests(self) -> bool:
        return self.under_way > 0 or self._worker is not None

    async def in_background(self, work: Callable[[], Any]) -> Any:
        """Do long work in a thread, which gives way whenever a request is under way."""

        def run() -> Any:
            pace.set(Pace(self.has_requests))
            return work()

        return await asyncio.to_thread(run)

    async def take_over(self, load: Loader, check: Callable[[Scorer], object]) -> None:
        """Another model replays the log while this one goes on answering, and then takes its place."""

        def swap() -> None:
            with always_giving_way():
                model = load()
            self.live.take_over(model, check=check)

        async with self._swapping:
            await self.in_background(swap)

    async def close(self) -> None:
        async with self._swapping:
            if self._worker:
                await self._worker
            self.live.close()

    async def _record(self, given: Any, check: Work, record: Work) -> list:
        """Record one item or an array, and return the result of each slice. A long array is checked whole first."""
        size = len(given) if isinstance(given, list) else 1
        if size <= _WHOLE:
            self.under_way += 1
            try:
                return [await self.submit(lambda live: record(live, given), size)]
            finally:
                self.under_way -= 1

        def check_some(live: Live, places: list[int]) -> None:
            for place in places:
                try:
                    check(live, given[place])
                except FieldError as error:
                    raise of_item(error, place) from None

        if self.waiting + size > MOST_WAITING:
            raise BusyError(_TOO_MANY)
        self.waiting += size
        try:
            await self._in_slices(list(range(size)), check_some, False)
            return await self._in_slices(given, record, True)
        finally:
            self.waiting -= size

    async def _in_slices(self, items: list, work: Work, records: bool) -> list:
        results = []
        start, size = 0, 1
        while some := items[start : start + size]:
            began = time.perf_counter()
            try:
                results.append(await self.submit(partial(lambda some, live: work(live, some), some), 0))
            except AskanceError as error:
                if records and start:
                    raise InterruptedArrayError(start) from error
                raise
            start += len(some)
            size = max(1, min(2 * size, _QUICK, round(size * _SLICE / (time.perf_counter() - began))))
            for turn in range(_MOST_TURNS):
                await asyncio.sleep(0)
                if turn >= _TURNS and not self.under_way:
                    break
        return results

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
