"""The commands that print a summary, and write it as JSON and HTML."""

from pathlib import Path
from typing import Annotated, Any

import typer

import askance
from askance.cli import options as o


def profile(
    data: o.Data,
    out: o.ResultName = Path("profile"),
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
    spec: o.SpecFile = None,
    recipe: o.Recipe = None,
) -> None:
    """Describe the data before training."""
    settings = o.keywords(locals(), "out")
    _require_place(out, [*data, *(join or []), *(labels or [])])
    _show(askance.profile(**settings), out)


def compare(
    data: o.Data,
    out: o.ResultName = Path("comparison"),
    learners: o.Learners = None,
    resamplings: o.Resamplings = None,
    holdouts: o.Holdouts = None,
    budget: o.Budget = None,
    curves: Annotated[bool, typer.Option(help="Fit on smaller samples too, for learning curves.")] = True,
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
    recipe: o.Recipe = None,
    seed: o.Seed = None,
) -> None:
    """Judge several learners and resamplings on the same rows."""
    settings = o.keywords(locals(), "out")
    _require_place(out, [*data, *(join or []), *(labels or [])])
    _show(askance.compare(**settings), out)


def evaluate(
    model: o.ModelFolder,
    data: o.Data,
    out: o.ResultName = Path("evaluation"),
    labels: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Labels, if the rows carry none.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="COL", help="Your current score, to compare with.")] = None,
    policy: o.PolicyFile = None,
    join: o.Join = None,
    entities: o.Entities = None,
    allow_gap: o.AllowGap = False,
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Measure a model and its policy on newly labelled rows."""
    settings = o.keywords(locals(), "model", "out", "policy")
    _require_place(out, [*data, *(join or []), *(labels or []), entities])
    loaded = askance.load(model)
    _show((loaded.with_policy(policy) if policy else loaded).evaluate(**settings), out)


def monitor(
    model: o.ModelFolder,
    data: o.Data,
    out: o.ResultName = Path("monitoring"),
    labels: o.NewLabels = None,
    join: o.Join = None,
    entities: o.Entities = None,
    allow_gap: o.AllowGap = False,
    day_first: o.DayFirst = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Check new rows for drift, without labels. Exits with 1 if anything has drifted."""
    settings = o.keywords(locals(), "model", "out")
    _require_place(out, [*data, *(join or []), *(labels or []), entities])
    result = askance.load(model).monitor(**settings)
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
