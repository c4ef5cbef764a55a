"""The `askance` command. Heavy imports wait inside the commands, so that --help is quick."""

import logging
import os
import sys
from typing import Annotated

import typer

from askance.basics.errors import AskanceError, logger
from askance.cli import checking, scoring, serving, training

app = typer.Typer(
    help="Fraud and risk scoring from raw event logs. Try `askance demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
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


for command in (
    training.demo,
    checking.profile,
    training.init,
    training.train,
    checking.compare,
    scoring.score,
    scoring.features,
    checking.evaluate,
    checking.monitor,
    serving.serve,
    serving.export,
    serving.forget,
):
    app.command()(command)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"warning: {record.getMessage()}", file=sys.stderr)  # Looked up now, as a progress bar may wrap it.


def main(arguments: list[str] | None = None) -> None:
    handler = _Warnings()
    logger.addHandler(handler)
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
