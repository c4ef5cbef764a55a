"""A Dask client: of a scheduler elsewhere, or of one in this process that spills to disk."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from operator import getitem
from typing import Any

from askance.basics.errors import AskanceError
from askance.basics.extras import library
from askance.basics.kernels import cores
from askance.basics.progress import hidden, step

_KEPT_IN_MEMORY = 400_000_000  # Bytes of waiting results, beyond which a local cluster spills.
_PATIENCE = 5  # Seconds.
_WAIT_FOR_WORKERS = 30  # Seconds.
_LOCAL = {
    "distributed.worker.memory.target": 1.0,
    # The others go by the whole process's memory, which here includes the learner's.
    **{f"distributed.worker.memory.{limit}": False for limit in ("spill", "pause", "terminate", "max-spill")},
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-ttl": None,
}


class Connection:
    def __init__(self, client: Any) -> None:
        self.client = client

    def task(self, function: Callable, *arguments: Any, outputs: int | None = None) -> Any:
        """Start a call on a worker. Arguments may be other tasks, or lists of them.

        The result stays there while it is wanted, and Dask makes it again if its worker dies. Futures are used
        because building one delayed graph takes time in the square of its size.
        """
        future = self.client.submit(_quietly, function, *arguments, pure=False)
        if outputs is None:
            return future
        # The result is taken apart at once, or the whole would be spilled and read back for each piece.
        return self.client.map(getitem, [future] * outputs, range(outputs), pure=False, priority=1)

    def shared(self, value: Any) -> Any:
        """Send a value to the workers once, whole, for all the tasks that take it."""
        return self.task(library("dask").core.literal(value))  # It keeps Dask from looking for tasks inside the value.

    def result(self, task: Any) -> Any:
        """Wait for a task for as long as some worker is left to run it."""
        alone = 0
        while alone < _WAIT_FOR_WORKERS:
            try:
                return task.result(_PATIENCE)
            except TimeoutError:
                if task.status == "error":
                    raise
            alone = 0 if self.client.nthreads() else alone + _PATIENCE
        raise AskanceError("The cluster has lost its last worker. Start `dask worker` again, and repeat the command.")

    def results(self, tasks: list[Any], title: str) -> Iterator[Any]:
        """Yield the results one at a time, in order, so that this process never holds them all. Empty the list."""
        with step(title, len(tasks)) as advance:
            while tasks:
                yield self.result(tasks.pop(0))
                advance()


def _quietly(function: Callable, *arguments: Any) -> Any:
    with hidden():
        return function(*arguments)


@contextmanager
def connected(address: str) -> Iterator[Connection]:
    distributed, dask = library("distributed"), library("dask")
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        log = logging.getLogger("distributed")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)  # A task's error is raised here, and need not be logged too.
        place = _local(stack, distributed, dask) if address == "local" else address
        try:
            client = stack.enter_context(distributed.Client(place, timeout=_PATIENCE, set_as_default=False))
            client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
        except (OSError, ValueError, distributed.exceptions.WorkerStartTimeoutError):
            remedy = "Start `dask scheduler` and `dask worker`, or use --cluster local."
            raise AskanceError(f"No Dask scheduler with a worker answers at {address}. {remedy}") from None
        try:
            _require_same_versions(client)
            yield Connection(client)
        except distributed.KilledWorker:
            raise AskanceError("A task ended several workers. Give each more memory, and the same askance.") from None
        except (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError):
            raise AskanceError(f"The Dask scheduler at {address} is gone. Start it, and repeat the command.") from None


def _require_same_versions(client: Any) -> None:
    """A worker that cannot import a task's code would wait without a word."""
    for package in ("askance", "polars"):
        for worker, found in client.run(version, package, on_error="return").items():
            if found != (own := version(package)):
                has = f"{package} {found}" if isinstance(found, str) else f"no {package}"
                raise AskanceError(f"The worker at {worker} has {has}. Install {package}=={own} on every worker.")


def _local(stack: ExitStack, distributed: Any, dask: Any) -> Any:
    """Start a cluster of threads, as the kernels and Polars release the GIL. No port is opened for tasks."""
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="askance-"))
    stack.enter_context(dask.config.set(_LOCAL | {"temporary-directory": folder}))
    worker = {"n_workers": 1, "threads_per_worker": cores(), "processes": False, "memory_limit": _KEPT_IN_MEMORY}
    addresses = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": logging.CRITICAL}
    return stack.enter_context(distributed.LocalCluster(**worker, **addresses, **quiet))
