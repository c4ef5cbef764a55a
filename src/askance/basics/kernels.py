"""Compiling loops, and running them on all cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import numba
import numpy as np

from askance.basics import extras

Function = TypeVar("Function", bound=Callable)
Item = TypeVar("Item")
Result = TypeVar("Result")

if extras.owns_process:
    extras.library("numba.np.arraymath")

CORES: int = numba.config.NUMBA_NUM_THREADS
_ROWS_WORTH_A_THREAD = 20_000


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
    if len(items) < 2 or CORES < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(min(CORES, len(items)))
    try:
        context = copy_context()  # Carries the progress display along.
        return list(pool.map(lambda item: context.copy().run(function, item), items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for the rest.


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """Map with `in_threads` where there are enough rows for it to pay, and else in this thread."""
    return in_threads(function, items) if rows >= _ROWS_WORTH_A_THREAD else [function(item) for item in items]
