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
    out: o.OutFile,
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
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Write a score, a decision and reasons for each row."""
    settings = o.keywords(locals(), "model", "out", "policy")
    from askance.model.folder import locked
    from askance.tables.write import require_output, write_table

    require_output(out, [*data, *(join or []), labels, entities])
    with locked(model) if remember else nullcontext():
        loaded = askance.load(model)
        deciding = loaded.with_policy(policy) if policy else loaded
        scores = deciding.score(**settings)
        write_table(scores, out)
        if remember:
            loaded.history = deciding.history
            loaded.save(model)
    flagged = "" if submission else f", of which {(scores['decision'] != 'allow').sum():,} flagged"
    o.tell(f"Scored {counted(len(scores), 'row')}{flagged}", out)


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
    settings = o.keywords(locals(), "model", "out")
    from askance.tables.write import require_output, write_table

    require_output(out, [*data, *(join or []), labels, entities])
    table = askance.load(model).features(**settings)
    write_table(table, out)
    o.tell(f"Wrote {counted(table.width, 'column')} for {counted(table.height, 'row')}", out)
