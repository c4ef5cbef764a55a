"""The commands that print a summary, and write it as JSON and HTML."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import askance
from askance.cli import options as o

WithCurves = Annotated[bool, typer.Option(help="Fit on smaller samples too, for learning curves.")]
Against = Annotated[str | None, typer.Option(metavar="OTHER", help="A model folder or a policy file to compare with.")]


@o.with_options(o.RAW_DATA)
def profile(data: o.Data, out: o.ResultName = Path("profile"), **settings: Any) -> None:
    """Describe the data before training."""
    _report(lambda: askance.profile(data, **settings), out, o.input_files(data, settings))


@o.with_options(o.RAW_DATA | o.SEVERAL_METHODS | o.LEARNING)
def compare(data: o.Data, out: o.ResultName = Path("comparison"), curves: WithCurves = True, **settings: Any) -> None:
    """Judge several learners and resamplings on the same rows."""
    _report(lambda: askance.compare(data, curves=curves, **settings), out, o.input_files(data, settings))


@o.with_options(o.NEW_ROWS)
def evaluate(
    model: o.ModelFolder,
    data: o.Data,
    out: o.ResultName = Path("evaluation"),
    baseline: Annotated[str | None, typer.Option(metavar="COL", help="Your current score, to compare with.")] = None,
    against: Against = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COL", help="Give rates for each group. Repeatable.")] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Earlier rows are only history.")] = None,
    policy: o.PolicyFile = None,
    **settings: Any,
) -> None:
    """Measure a model and its policy on newly labelled rows."""
    inputs = o.input_files(data, settings)
    settings |= {"baseline": baseline, "against": against, "by": by or (), "start": start}
    _report(lambda: askance.load(model).with_policy(policy).evaluate(data, **settings), out, inputs)


@o.with_options(o.NEW_ROWS)
def monitor(model: o.ModelFolder, data: o.Data, out: o.ResultName = Path("monitoring"), **settings: Any) -> None:
    """Check new rows for drift, without labels. Exits with 1 if anything has drifted."""
    result = _report(lambda: askance.load(model).monitor(data, **settings), out, o.input_files(data, settings))
    raise typer.Exit(0 if result.ok else 1)


@o.with_options(o.NEW_ROWS)
def rules(
    model: o.ModelFolder,
    data: o.Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The TOML file of rules to write.", show_default=False)],
    alerts: Annotated[str, typer.Option(metavar="SHARE", help="The most that the rules may flag together.")] = "1%",
    max_rules: Annotated[int, typer.Option(metavar="N", help="How many rules at most.")] = 10,
    **settings: Any,
) -> None:
    """Suggest a few short rules from labelled rows, and name the policy's rules that add nothing."""
    from askance.basics.files import require_writable
    from askance.report.rules import MARK

    require_writable(out)
    if out.suffix != ".toml" or (out.is_file() and not out.read_bytes().startswith(MARK.encode())):
        raise askance.AskanceError(
            f"Cannot write {out}. Give --out a .toml file that is new, or that holds earlier suggestions."
        )
    result = askance.load(model).suggest_rules(data, alerts=alerts, max_rules=max_rules, **settings)
    result.save(out)
    print(f"{result.summary()}\n\nWrote {out}. Add its rules to the model's askance.toml, or try them with --policy.")


def _report(compute: Callable[[], Any], out: Path, inputs: list[str | None]) -> Any:
    """Check that the files may be written before the slow work, then compute, save and print the result."""
    from askance.basics.files import require_new_or_ours
    from askance.report.results import result_paths

    for path in result_paths(out):
        require_new_or_ours(path, inputs)
    result = compute()
    result.save(out)
    print(f"{result.summary()}\n\nWrote {' and '.join(map(o.shown, result_paths(out)))}")
    return result
