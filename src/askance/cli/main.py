"""The `askance` command. Heavy imports wait inside the commands, so that --help is quick."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from askance.basics import extras
from askance.basics.errors import AskanceError, logger
from askance.cli import reports, scoring, serving, training


class _Plain(TyperGroup):
    """The list of commands needs no panels, and loading what draws them would double its time."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.rich_markup_mode = None


app = typer.Typer(
    cls=_Plain,
    help="Fraud and risk scoring from raw event logs. Try `askance demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"askance {version('askance')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_show_version)] = False,
) -> None:
    pass


# --help lists the commands in this order.
_BEFORE_A_MODEL = (training.demo, reports.profile, training.init, training.train, reports.compare)
_ON_NEW_ROWS = (scoring.score, scoring.features, reports.evaluate, reports.monitor, reports.rules)
_LIVE = (serving.serve, serving.why, serving.export, serving.promote, serving.rollback, serving.forget)
for command in (*_BEFORE_A_MODEL, *_ON_NEW_ROWS, *_LIVE):
    app.command()(command)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " * (record.levelno >= logging.WARNING)
        print(prefix + record.getMessage(), file=sys.stderr)  # Looked up now, as a progress bar may wrap it.


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        extras.owns_process = True
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        gc.set_threshold(500_000)  # Loading libraries makes many objects, and no garbage.
        atexit.register(gc.freeze)
    handler = _Warnings()
    logger.addHandler(handler)
    level = logger.level
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="askance")
    except AskanceError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == 130:
            print("Interrupted. No file was left half written.", file=sys.stderr, flush=True)
            if arguments is None:
                os._exit(130)  # Fits on other threads need not finish.
        raise
    except MemoryError:
        print("error: Out of memory. Work through the data in parts, with --cluster local.", file=sys.stderr)
        sys.exit(1)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
