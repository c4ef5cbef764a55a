"""The commands that write a table."""

from contextlib import nullcontext
from typing import Annotated, Any

import typer

import askance
from askance.basics.errors import counted
from askance.cli import options as o


@o.with_options(o.NEW_ROWS)
def score(
    model: o.ModelFolder,
    data: o.Data,
    out: o.OutParts,
    remember: Annotated[bool, typer.Option("--remember", help="Add these rows to the model's history.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Give reasons for all rows, flagged or not.")] = False,
    submission: Annotated[bool, typer.Option("--submission", help="Write the recipe's contest format.")] = False,
    policy: o.PolicyFile = None,
    cluster: o.Cluster = None,
    if_exists: o.IfExists = "fail",
    **settings: Any,
) -> None:
    """Write a score, a decision and reasons for each row."""
    from askance.model.folder import locked
    from askance.sources.output import require_output, write_table

    require_output(out, o.input_files(data, settings), bool(cluster), if_exists)
    settings |= {"remember": remember, "explain": explain, "submission": submission}
    flagged = ""
    with locked(model) if remember else nullcontext():
        loaded = askance.load(model)
        deciding = loaded.with_policy(policy) if policy else loaded
        if cluster:
            with askance.Cluster(cluster) as workers:
                rows = workers.score(deciding, data, out=out, if_exists=if_exists, **settings)
        else:
            write_table(scores := deciding.score(data, **settings), out, if_exists=if_exists)
            rows = len(scores)
            flagged = "" if submission else f", of which {(scores['decision'] != 'allow').sum():,} flagged"
        if remember:
            loaded.history = deciding.history
            loaded.save(model)
    o.tell(f"Scored {counted(rows, 'row')}{flagged}", out)


@o.with_options(o.NEW_ROWS)
def features(
    model: o.ModelFolder,
    data: o.Data,
    out: o.OutParts,
    cluster: o.Cluster = None,
    if_exists: o.IfExists = "fail",
    **settings: Any,
) -> None:
    """Write each row's features, as the model computes them."""
    from askance.sources.output import require_output, write_table

    require_output(out, o.input_files(data, settings), bool(cluster), if_exists)
    loaded = askance.load(model)
    if cluster:
        with askance.Cluster(cluster) as workers:
            rows = workers.features(loaded, data, out=out, if_exists=if_exists, **settings)
    else:
        write_table(table := loaded.features(data, **settings), out, if_exists=if_exists)
        rows = table.height
    o.tell(f"Wrote the features of {counted(rows, 'row')}", out)
