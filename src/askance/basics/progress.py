"""Progress bars on standard error, shown only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_display: ContextVar[Progress | None] = ContextVar("progress", default=None)


_is_hidden = ContextVar("hidden", default=False)


@contextmanager
def hidden() -> Iterator[None]:
    token = _is_hidden.set(True)
    try:
        yield
    finally:
        _is_hidden.reset(token)


@contextmanager
def step(title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar while the block runs, under those of the steps around it. Yields a call that advances it."""
    if _is_hidden.get() or (total is not None and total < 2):
        yield lambda: None
        return
    with _shown() as display:
        task = display.add_task(title, total=total)
        try:
            yield lambda: display.advance(task)
        finally:
            display.remove_task(task)


@contextmanager
def _shown() -> Iterator[Progress]:
    if (display := _display.get()) is not None:
        yield display
        return
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as display:
        token = _display.set(display)
        try:
            yield display
        finally:
            _display.reset(token)
