"""The `askance` command. Heavy imports wait inside the commands, so that --help is quick."""

import logging
import os
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import askance
from askance.basics.errors import AskanceError, counted, logger
from askance.cli import options as o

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


def _settings(given: dict[str, Any], *others: str) -> dict[str, Any]:
    """A command's own arguments as keywords of the Python call."""
    settings = {name: value for name, value in given.items() if name not in others}
    if settings.get("keys"):
        settings["keys"] = [key for key in settings["keys"] if key]
    return settings


@app.command()
def train(
    data: o.Data,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.", show_default=False)],
    label: o.Label = None,
    positive: o.Positive = None,
    labels: o.Labels = None,
    label_delay: o.LabelDelay = None,
    label_time: o.LabelTime = None,
    labels_as_of: o.LabelsAsOf = None,
    unobserved: o.Unobserved = None,
    hurdle: o.Hurdle = None,
    target: o.Target = None,
    exposure: o.Exposure = None,
    entity: o.Entity = None,
    as_of: o.AsOf = None,
    context: o.Context = None,
    id: o.Id = None,
    time: o.Time = None,
    amount: o.Amount = None,
    keys: o.Keys = None,
    drop: o.Drop = None,
    keep: o.Keep = None,
    timezone: o.Timezone = None,
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    join: o.Join = None,
    spec: o.SpecFile = None,
    seed: o.Seed = None,
    discard_history: Annotated[
        bool, typer.Option("--discard-history", help="Replace a model even if it holds remembered history.")
    ] = False,
) -> None:
    """Learn from a log with labels, and say how good the model is."""
    settings = _settings(locals(), "out", "discard_history")
    from askance.model.folder import require_replaceable

    require_replaceable(out, (), discard_history)
    model = askance.train(**settings)
    model.save(out, discard_history=discard_history)
    print(f"{model.summary()}\n\n{_where_files_are(out)}")


@app.command()
def score(
    model: o.ModelFolder,
    data: o.Data,
    out: o.OutFile,
    join: o.Join = None,
    labels: o.NewLabels = None,
    entities: o.Entities = None,
    remember: Annotated[bool, typer.Option("--remember", help="Add these rows to the model's history.")] = False,
    allow_gap: o.AllowGap = False,
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Write a score, a decision and reasons for each row."""
    settings = _settings(locals(), "model", "out")
    from askance.model.folder import locked
    from askance.tables.write import require_output, write_table

    require_output(out, [*data, *(join or []), labels, entities])
    with locked(model) if remember else nullcontext():
        loaded = askance.load(model)
        scores = loaded.score(**settings)
        write_table(scores, out)
        if remember:
            loaded.save(model)
    flagged = (scores["decision"] != "allow").sum()
    _tell(f"Scored {counted(len(scores), 'row')}, of which {flagged:,} flagged", out)


@app.command()
def features(
    model: o.ModelFolder,
    data: o.Data,
    out: o.OutFile,
    join: o.Join = None,
    labels: o.NewLabels = None,
    entities: o.Entities = None,
    allow_gap: o.AllowGap = False,
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Write each row's features, as the model computes them."""
    settings = _settings(locals(), "model", "out")
    from askance.tables.write import require_output, write_table

    require_output(out, [*data, *(join or []), labels, entities])
    table = askance.load(model).features(**settings)
    write_table(table, out)
    _tell(f"Wrote {counted(table.width, 'column')} for {counted(table.height, 'row')}", out)


@app.command()
def init(
    data: o.Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The spec to write.")] = Path("askance.toml"),
    label: o.Label = None,
    positive: o.Positive = None,
    labels: o.Labels = None,
    label_delay: o.LabelDelay = None,
    label_time: o.LabelTime = None,
    target: o.Target = None,
    exposure: o.Exposure = None,
    entity: o.Entity = None,
    as_of: o.AsOf = None,
    context: o.Context = None,
    id: o.Id = None,
    time: o.Time = None,
    amount: o.Amount = None,
    keys: o.Keys = None,
    drop: o.Drop = None,
    timezone: o.Timezone = None,
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    join: o.Join = None,
) -> None:
    """Guess each column's role, and write a commented askance.toml to edit."""
    spec = askance.init(**_settings(locals()))
    from askance.model.summary import aligned, roles

    command = shlex.join(["askance", "train", *data, "--spec", str(out), "--out", "model"])
    print(f"Roles\n{aligned(roles(spec))}\n\nWrote {out}. Check it, then run:\n  {command}")


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="Which data to simulate: cards, bids or driving.")] = "cards",
    rows: Annotated[int | None, typer.Option(metavar="N", help="How many events.", show_default=False)] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put the files.")] = Path("askance-demo"),
) -> None:
    """Simulate data, train on it and score it."""
    from askance.recipes.demos import find_demo

    model = askance.demo(name, rows, out)
    print("The data is simulated: these figures show how askance works, not how accurate it is.\n")
    print(f"{model.summary()}\n\n{_where_files_are(out / 'model')}\n\nThe same by hand")
    print("\n".join(f"  {command}" for command in find_demo(name).commands(out)))


def _where_files_are(folder: Path) -> str:
    from askance.model.summary import aligned

    files = {
        "askance.toml": "roles and features; edit it and retrain with --spec",
        "metrics.json": "figures and findings",
        "history": "past events, as sensitive as the data",
    }
    return "Files\n" + aligned([[str(folder / name), purpose] for name, purpose in files.items()])


def _tell(message: str, out: Path) -> None:
    """Standard output holds the table itself when `out` is -."""
    print(f"{message}." if str(out) == "-" else f"{message}: {out}", file=sys.stderr if str(out) == "-" else sys.stdout)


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
        print("error: Out of memory. Use fewer rows or columns, or a larger machine.", file=sys.stderr)
        sys.exit(1)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    finally:
        logger.removeHandler(handler)
