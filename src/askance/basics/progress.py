"""Progress bars on standard error, shown only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_display: ContextVar[Progress | None] = ContextVar("progress", default=None)
_is_hidden = ContextVar("hidden", default=False)


@contextmanager
def _set_to(variable: ContextVar, value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def hidden() -> AbstractContextManager[None]:
    return _set_to(_is_hidden, True)


@contextmanager
def step(title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar while the block runs, under those of the steps around it. Yield a call that advances it."""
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
    options: dict = {"transient": True, "refresh_per_second": 4, "redirect_stdout": False}
    display = Progress(*columns, console=console, disable=not console.is_terminal, **options)
    with display, _set_to(_display, display):
        yield display
