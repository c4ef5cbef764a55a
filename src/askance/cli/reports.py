"""The commands that print a summary, and write it as JSON and HTML."""

from pathlib import Path
from typing import Annotated, Any

import typer

import askance
from askance.cli import options as o

WithCurves = Annotated[bool, typer.Option(help="Fit on smaller samples too, for learning curves.")]


@o.with_options(o.RAW_DATA)
def profile(data: o.Data, out: o.ResultName = Path("profile"), **settings: Any) -> None:
    """Describe the data before training."""
    _require_place(out, o.input_files(data, settings))
    _show(askance.profile(data, **settings), out)


@o.with_options(o.RAW_DATA | o.SEVERAL_METHODS | o.LEARNING)
def compare(data: o.Data, out: o.ResultName = Path("comparison"), curves: WithCurves = True, **settings: Any) -> None:
    """Judge several learners and resamplings on the same rows."""
    _require_place(out, o.input_files(data, settings))
    _show(askance.compare(data, curves=curves, **settings), out)


@o.with_options(o.NEW_ROWS)
def evaluate(
    model: o.ModelFolder,
    data: o.Data,
    out: o.ResultName = Path("evaluation"),
    baseline: Annotated[str | None, typer.Option(metavar="COL", help="Your current score, to compare with.")] = None,
    policy: o.PolicyFile = None,
    **settings: Any,
) -> None:
    """Measure a model and its policy on newly labelled rows."""
    _require_place(out, o.input_files(data, settings))
    _show(askance.load(model).with_policy(policy).evaluate(data, baseline=baseline, **settings), out)


@o.with_options(o.NEW_ROWS)
def monitor(model: o.ModelFolder, data: o.Data, out: o.ResultName = Path("monitoring"), **settings: Any) -> None:
    """Check new rows for drift, without labels. Exits with 1 if anything has drifted."""
    _require_place(out, o.input_files(data, settings))
    result = askance.load(model).monitor(data, **settings)
    _show(result, out)
    raise typer.Exit(0 if result.ok else 1)


def _require_place(out: Path, inputs: list[str | None]) -> None:
    from askance.basics.files import require_new_or_ours
    from askance.report.results import result_paths

    for path in result_paths(out):
        require_new_or_ours(path, inputs)


def _show(result: Any, out: Path) -> None:
    from askance.report.results import result_paths

    result.save(out)
    print(f"{result.summary()}\n\nWrote {' and '.join(map(str, result_paths(out)))}")
