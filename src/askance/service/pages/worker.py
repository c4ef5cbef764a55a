"""The one thread that follows the log for the console and answers its pages. It gives way to scoring."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from askance.basics.background import Pace, giving_way, pace
from askance.basics.errors import AskanceError, logger
from askance.review.index import is_damage
from askance.review.records import Records
from askance.service.batcher import BusyError, RequestBatcher
from askance.service.pages.rendering import load_templates
from askance.stores.log import StoreError

Result = TypeVar("Result")
_REST = 0.5  # Seconds between two looks at the log.
_CATCHING_UP = 0.5  # Seconds after which a page shows what has been read so far.
_PAGE_PAUSE = 0.0015  # Under a full load a page still gets a sixth of the time.


class ConsoleWorker:
    """After a change of model, pages use the old model's records until the new one's have caught up with the log."""

    def __init__(self, batcher: RequestBatcher) -> None:
        self._batcher = batcher
        self._thread = ThreadPoolExecutor(1)
        self._records: list[Records] = []  # The last is the current model's.
        self._waiting = 0  # Pages.
        self._is_new = self._is_current = False  # Of the last records.

    async def run(self, work: Callable[[Records, bool], Result]) -> Result:
        """Do a page's work. It is told whether the records have all of the log."""

        def run() -> Result:
            deadline = time.monotonic() + _CATCHING_UP
            while not self._step() and time.monotonic() < deadline:
                pass
            is_current = self._is_current if len(self._records) == 1 else self._records[0].index.step()
            return work(self._records[0], is_current)

        self._waiting += 1
        try:
            return await self._in_thread(run, Pace(self._batcher.has_requests, _PAGE_PAUSE))
        finally:
            self._waiting -= 1

    async def keep_up(self) -> None:
        def tick() -> bool:
            if is_done := self._step():
                self._records[0].index.follow_expiry()
            return is_done

        slowly, last_problem = Pace(lambda: self._batcher.has_requests() and not self._waiting), None
        await asyncio.sleep(_REST)
        await self._in_thread(lambda: list(giving_way(load_templates(), 1)), slowly)
        while True:
            try:
                while not await self._in_thread(tick, slowly):
                    pass
            except BusyError:
                pass
            except AskanceError as error:
                if last_problem != (last_problem := str(error)):
                    logger.warning("The console cannot follow the log. %s", error)
            await asyncio.sleep(_REST)

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._keep_only, 0))
        self._thread.shutdown()

    async def _in_thread(self, work: Callable[[], Result], own: Pace) -> Result:
        def run() -> Any:
            pace.set(own)
            try:
                return work()
            except (sqlite3.Error, StoreError) as error:
                if is_damage(error):
                    self._keep_only(0, discards=True)
                    raise BusyError("The console is reading the log afresh. Try again.") from None
                if isinstance(error, StoreError):
                    raise
                raise StoreError(f"Cannot use the console's index: {error}. Check the disk.") from None

        return await asyncio.wrap_future(self._thread.submit(run))

    def _step(self) -> bool:
        """Read some more of the log for the current model, and say whether that was all."""
        live = self._batcher.live
        follower, erasures = live.primary.follower, live.store.note("erasures")
        if any(records.erasures != erasures for records in self._records):
            self._keep_only(0, discards=True)
        if follower.erasures != erasures:
            raise BusyError("An erasure is being applied. Try again shortly.")
        while self._records[1:] and self._records[-1].name != follower.name:
            self._records.pop().index.close()
        if not self._records or self._records[-1].name != follower.name:
            self._records.append(Records(follower, live.folder and live.folder / "console"))
            self._is_new = True
        self._is_current = self._records[-1].index.step()
        if self._is_current and self._is_new:
            self._keep_only(1)
            self._records[0].discard_older_indexes()
            self._is_new = False
        return self._is_current

    def _keep_only(self, count: int, discards: bool = False) -> None:
        while len(self._records) > count:
            records = self._records.pop(0)
            with suppress(sqlite3.Error):
                records.index.close()
            if discards:
                records.discard_index()
