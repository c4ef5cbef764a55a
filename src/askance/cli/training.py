"""The commands that lead to a model."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import askance
from askance.cli import options as o

NewModel = Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.", show_default=False)]
NewSpec = Annotated[Path, typer.Option(metavar="FILE", help="The spec to write.")]
_DISCARD = "Replace a model even if it holds remembered history."
Discard = Annotated[bool, typer.Option("--discard-history", help=_DISCARD)]
_DISCARD_POLICY = "Drop the decisions, rules and lists of the model that is replaced."
DiscardPolicy = Annotated[bool, typer.Option("--discard-policy", help=_DISCARD_POLICY)]


@o.with_options(o.RAW_DATA | o.ONE_METHOD | o.LEARNING)
def train(
    data: o.Data,
    out: NewModel,
    cluster: o.Cluster = None,
    discard_history: Discard = False,
    discard_policy: DiscardPolicy = False,
    **settings: Any,
) -> None:
    """Learn from a log with labels, and say how good the model is."""
    from askance.model.folder import require_replaceable
    from askance.model.kept_policy import with_kept_policy
    from askance.spec import Spec, read_spec

    require_replaceable(out, None, discard_history)
    if not discard_policy:  # Before training, so that the report judges the policy that will be in force.
        settings["spec"] = with_kept_policy(
            read_spec(Path(file)) if (file := settings.get("spec")) else Spec.of({}), out
        )
    model = askance.train(data, cluster=cluster, **settings)
    model.save(out, discard_history=discard_history, discard_policy=discard_policy)
    print(f"{model.summary()}\n\n{_where_files_are(out)}")


@o.with_options(o.RAW_DATA)
def init(data: o.Data, out: NewSpec = Path("askance.toml"), **settings: Any) -> None:
    """Guess each column's role, and write an askance.toml to edit."""
    spec = askance.init(data, out=out, **settings)
    from askance.report.text import aligned
    from askance.spec.schema import Schema
    from askance.tasks.task import Task, describe_roles

    roles = describe_roles(Task.of(Schema.stated_in(spec)), spec.title)
    further = ["--query", settings["query"]] if "query" in settings else []
    further += [f"--events={name}={o.shown(each)}" for name, own in settings.get("events", {}).items() for each in own]
    command = shlex.join(["askance", "train", *map(o.shown, data), *further, "--spec", str(out), "--out", "model"])
    print(f"Roles\n{aligned(roles)}\n\nWrote {out}. Check it, then run:\n  {command}")


def demo(
    name: Annotated[
        str, typer.Argument(help="cards, transfers, cards-ieee, card-pca, bids, clicks, driving.")
    ] = "cards",
    rows: Annotated[int | None, typer.Option(metavar="N", help="How many events.", show_default=False)] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put the files.")] = Path("askance-demo"),
    serve: Annotated[bool, typer.Option("--serve", help="Then serve the model, and replay events into it.")] = False,
    port: o.Port = 8000,
    token: o.Token = None,
) -> None:
    """Simulate data, train on it and score it."""
    from askance.recipes.demos import find_demo
    from askance.report.headline import SIMULATED

    model = askance.demo(name, rows, out)
    print(f"{SIMULATED}\n")
    print(f"{model.summary()}\n\n{_where_files_are(out / 'model')}\n\nThe same by hand")
    print("\n".join(f"  {command}" for command in find_demo(name).commands(out)))
    if serve:
        print("\nReplaying simulated events. Open the address below to see the queue fill; Ctrl-C stops.", flush=True)
        askance.serve(out / "model", port=port, token=token, traffic=find_demo(name).traffic(out))


def _where_files_are(folder: Path) -> str:
    from askance.report.text import aligned

    files = {
        "askance.toml": "edit its policy at any time; edit the rest and retrain with --spec",
        "report.html": "open this first",
        "metrics.json": "metrics and findings",
        "history": "past events, as sensitive as the data",
    }
    return "Files\n" + aligned([[o.shown(folder / name), purpose] for name, purpose in files.items()])
