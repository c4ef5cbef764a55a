"""Compiling loops, and running them on all cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable)
Item = TypeVar("Item")
Result = TypeVar("Result")

CORES: int = numba.config.NUMBA_NUM_THREADS
_ROWS_WORTH_A_THREAD = 20_000


def kernel(function: Function) -> Function:
    """Compile on first use. Numba's cache misses edits to callees in other files, so kernels call none."""
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # Nowhere to write the cache.
        return numba.njit(function, nogil=True, error_model="numpy")


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """Map over threads, which pays for work that releases the GIL and covers enough rows."""
    items = list(items)
    if len(items) < 2 or CORES < 2 or rows < _ROWS_WORTH_A_THREAD:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(CORES, len(items))) as pool:
        return list(pool.map(function, items))
