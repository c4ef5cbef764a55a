"""Arguments and options that several commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(help: str, metavar: str, *names: str, panel: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, rich_help_panel=panel)


def _role(help: str, metavar: str = "COL", *names: str) -> Any:
    return _option(help, metavar, *names, panel="Roles (guessed unless given; '' for none)")


def _labelling(help: str, metavar: str) -> Any:
    return _option(help, metavar, panel="Labels")


Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="Files, folders or globs: CSV, xlsx, Parquet or JSON, plain, gzip or zip; - for standard input.",
    ),
]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `askance train` wrote.")]
OutFile = Annotated[Path, _option("A .csv, .tsv, .parquet, .jsonl or .json file; - for standard output.", "FILE")]
OutParts = Annotated[
    Path,
    _option(
        "A .csv, .tsv, .parquet, .jsonl or .json file; - for standard output; with --cluster, also a folder.", "FILE"
    ),
]
Join = Annotated[list[str] | None, _option("A file to left-join, on the id or on shared columns. Repeatable.", "FILE")]
SpecFile = Annotated[Path | None, _option("An askance.toml. Flags override it.", "FILE")]
PolicyFile = Annotated[
    Path | None, _option("A TOML file of decisions, rules and lists, to use in place of the model's.", "FILE")
]
ResultName = Annotated[Path, typer.Option(metavar="NAME", help="Write NAME.json and NAME.html.")]
Port = Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="0 takes any free port.")]
State = Annotated[str | None, _option("A folder or redis:// address for the log. Default: MODEL-state.", "DIR_OR_URL")]
Cluster = Annotated[str | None, _option("A Dask scheduler, or 'local' to work in parts and spill to disk.", "ADDRESS")]
Seed = Annotated[int | None, _option("The same seed gives the same model.", "N")]
AllowGap = Annotated[bool, typer.Option("--allow-gap", help="Go on though events are missing before these.")]
NewLabels = Annotated[list[str] | None, _option("Labels that have arrived since training. Repeatable.", "FILE")]

Label = Annotated[str | None, _labelling("The column that says which events were fraud.", "COL")]
Positive = Annotated[str | None, _labelling("The label's value for fraud.", "VALUE")]
Labels = Annotated[list[str] | None, _labelling("A file of labels, or of frauds only, by id. Repeatable.", "FILE")]
LabelDelay = Annotated[str | None, _labelling("How long a label takes to arrive, such as 7d.", "TIME")]
LabelTime = Annotated[str | None, _labelling("The column that says when each label became known.", "COL")]
LabelsAsOf = Annotated[str | None, _labelling("When the labels were exported.", "DATE")]
Unobserved = Annotated[str | None, _labelling("Rows whose outcome cannot be known: \"status == 'blocked'\".", "EXPR")]

Target = Annotated[str | None, _labelling("Whether the label is yes or no, or an amount.", "fraud|loss")]
Exposure = Annotated[str | None, _labelling("What losses are per unit of, such as years insured.", "COL")]
Hurdle = Annotated[bool | None, _option("Learn a loss as its chance times its size.", "", "--hurdle", panel="Labels")]

Entity = Annotated[str | None, _option("Score each value of this column once.", "COL", panel="Entities")]
AsOf = Annotated[str | None, _option("The last time that each entity's profile may see.", "COL", panel="Entities")]
Context = Annotated[
    list[str] | None, _option("Where entities' events meet, such as an auction. Repeatable.", "COL", panel="Entities")
]
Entities = Annotated[str | None, _option("The entities to score, with their own columns. Default: all.", "FILE")]

Id = Annotated[str | None, _role("The column that names each event.")]
Time = Annotated[str | None, _role("When each event happened. DATE+TIME for two columns.")]
Amount = Annotated[str | None, _role("The money at stake.")]
Keys = Annotated[
    list[str] | None, _role("Who to keep history for, or what links entities. Repeatable.", "COL[+COL]", "--key")
]
Drop = Annotated[list[str] | None, _role("A column that is not a feature. Repeatable.")]
Keep = Annotated[list[str] | None, _role("A column to use though a check would leave it out. Repeatable.")]
Timezone = Annotated[str | None, _role("The zone of clock features, and of times without an offset.", "ZONE")]


def _reading(help: str, metavar: str, *names: str) -> Any:
    return _option(help, metavar, *names, panel="Reading (only where a file does not settle it)")


DayFirst = Annotated[bool | None, _reading("How to read 01/02/2024.", "", "--day-first/--month-first")]
Decimal = Annotated[str | None, _reading("The decimal mark, for 1,234 and 1.234.", ".|,")]
Sheet = Annotated[str | None, _reading("The sheet of a workbook. For one file: 'book.xlsx#NAME'.", "NAME")]
Encoding = Annotated[str | None, _reading("A text encoding, such as cp1251.", "NAME")]


def _learning(help: str, metavar: str, *names: str) -> Any:
    return _option(help, metavar, *names, panel="Learning")


_LEARNERS = "auto (the default), boosting, logistic, forest, xgboost, catboost, network, outlier or stack"
_RESAMPLINGS = "none, undersample, smote or weights"
Recipe = Annotated[str | None, _option("A case study's settings: cards, card-pca, bids, clicks or driving.", "NAME")]
Learner = Annotated[str | None, _learning(f"{_LEARNERS}.", "NAME")]
Learners = Annotated[list[str] | None, _learning(f"{_LEARNERS}. Repeatable.", "NAME", "--learner")]
Parameters = Annotated[list[str] | None, _learning("A parameter of the learner. Repeatable.", "NAME=VALUE", "--set")]
Resampling = Annotated[str | None, _learning(f"{_RESAMPLINGS}.", "NAME")]
Resamplings = Annotated[list[str] | None, _learning(f"{_RESAMPLINGS}. Repeatable.", "NAME", "--resampling")]
Budget = Annotated[str | None, _learning("Search for a better model for this long, such as 5m.", "TIME")]
Holdout = Annotated[float | None, _learning("The share of rows kept for the figures. Default: 0.2.", "SHARE")]
Holdouts = Annotated[list[float] | None, _learning("The share of rows to judge on. Repeatable.", "SHARE", "--holdout")]


def _parameter(text: str) -> tuple[str, Any]:
    """A value is TOML, or else plain text."""
    import tomllib

    name, mark, value = text.partition("=")
    if not mark:
        raise typer.BadParameter("write NAME=VALUE, as in --set rate=0.01.", param_hint="--set")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), value


def tell(message: str, out: Path) -> None:
    """Standard output holds the table itself when `out` is -."""
    print(f"{message}." if str(out) == "-" else f"{message}: {out}", file=sys.stderr if str(out) == "-" else sys.stdout)


def keywords(given: dict[str, Any], *others: str) -> dict[str, Any]:
    """A command's own arguments as keywords of the Python call."""
    settings = {name: value for name, value in given.items() if name not in others}
    if settings.get("keys"):
        settings["keys"] = [key for key in settings["keys"] if key]
    if settings.get("parameters"):
        settings["parameters"] = dict(map(_parameter, settings["parameters"]))
    return settings
