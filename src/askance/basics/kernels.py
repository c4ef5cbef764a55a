"""Compiling loops, and running them on all cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import numba
import numpy as np
import polars as pl

from askance.basics import extras
from askance.basics.errors import AskanceError

Function = TypeVar("Function", bound=Callable)
Item = TypeVar("Item")
Result = TypeVar("Result")

if extras.owns_process:
    extras.library("numba.np.arraymath")

_ROWS_WORTH_A_THREAD = 20_000
_working_process = cache(os.getpid)


@cache
def cores() -> int:
    """Return how many threads to run. Polars counts the cores that this process may use, within a container's quota."""
    return min(numba.config.NUMBA_NUM_THREADS, pl.thread_pool_size())


def require_own_process() -> None:
    """Refuse to work in a fork of a process that has worked, where libraries would wait for threads that are gone."""
    if _working_process() != os.getpid():
        raise AskanceError(
            "This process is a fork of one that had used askance, and would hang. Start processes with the 'spawn' "
            "method, or load the model after the fork (in gunicorn, without --preload)."
        )


def kernel(function: Function) -> Function:
    """Compile on first use. Numba's cache misses edits to callees in other files, so kernels call none."""
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # Nowhere to write the cache.
        return numba.njit(function, nogil=True, error_model="numpy")


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a read-only view of an input that may come from Polars, so that Numba compiles its kernel only once."""
    view = array.view()
    view.flags.writeable = False
    return view


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over all cores, for work that releases the GIL."""
    items = list(items)
    if len(items) < 2 or cores() < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(min(cores(), len(items)))
    try:
        context = copy_context()  # Carries the progress display along.
        return list(pool.map(lambda item: context.copy().run(function, item), items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for the rest.


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """Map with `in_threads` where there are enough rows for it to pay, and else in this thread."""
    return in_threads(function, items) if rows >= _ROWS_WORTH_A_THREAD else [function(item) for item in items]
