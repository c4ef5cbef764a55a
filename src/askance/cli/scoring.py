"""The commands that write a table."""

from contextlib import nullcontext
from typing import Annotated

import typer

import askance
from askance.basics.errors import counted
from askance.cli import options as o


def score(
    model: o.ModelFolder,
    data: o.Data,
    out: o.OutParts,
    join: o.Join = None,
    labels: o.NewLabels = None,
    entities: o.Entities = None,
    remember: Annotated[bool, typer.Option("--remember", help="Add these rows to the model's history.")] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Give reasons for every row, not only flagged ones.")
    ] = False,
    submission: Annotated[bool, typer.Option("--submission", help="Write the recipe's contest format.")] = False,
    policy: o.PolicyFile = None,
    allow_gap: o.AllowGap = False,
    cluster: o.Cluster = None,
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Write a score, a decision and reasons for each row."""
    settings = o.keywords(locals(), "model", "out", "policy", "cluster")
    from askance.model.folder import locked
    from askance.tables.write import require_output, write_table

    require_output(out, [*data, *(join or []), *(labels or []), entities], bool(cluster))
    with locked(model) if remember else nullcontext():
        loaded = askance.load(model)
        deciding = loaded.with_policy(policy) if policy else loaded
        if cluster:
            with askance.Cluster(cluster) as workers:
                rows, flagged = workers.score(deciding, out=out, **settings), ""
        else:
            write_table(scores := deciding.score(**settings), out)
            rows, flagged = (
                len(scores),
                "" if submission else f", of which {(scores['decision'] != 'allow').sum():,} flagged",
            )
        if remember:
            loaded.history = deciding.history
            loaded.save(model)
    o.tell(f"Scored {counted(rows, 'row')}{flagged}", out)


def features(
    model: o.ModelFolder,
    data: o.Data,
    out: o.OutParts,
    join: o.Join = None,
    labels: o.NewLabels = None,
    entities: o.Entities = None,
    allow_gap: o.AllowGap = False,
    cluster: o.Cluster = None,
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Write each row's features, as the model computes them."""
    settings = o.keywords(locals(), "model", "out", "cluster")
    from askance.tables.write import require_output, write_table

    require_output(out, [*data, *(join or []), *(labels or []), entities], bool(cluster))
    loaded = askance.load(model)
    if cluster:
        with askance.Cluster(cluster) as workers:
            rows = workers.features(loaded, out=out, **settings)
    else:
        write_table(table := loaded.features(**settings), out)
        rows = table.height
    o.tell(f"Wrote the features of {counted(rows, 'row')}", out)
