"""Arguments and options that several commands share. Each is declared once."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from askance.basics.masking import without_credentials

Options = dict[str, Any]  # The annotation that Typer reads, by the name of the Python call's keyword.

_ROLES = "Roles (guessed unless given; '' for none)"
_READING = "Reading (only where a file does not settle it)"
_FORMATS = "A .csv, .tsv, .parquet, .jsonl or .json file, here or at s3://; DATABASE#TABLE; - for standard output"
_LEARNERS = "auto (the default), boosting, logistic, forest, xgboost, catboost, network, anomaly, outlier or stack"
_RESAMPLINGS = "none, undersample, smote or weights"


def _option(help: str, metavar: str, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, rich_help_panel=panel)


def _one(help: str, metavar: str, panel: str | None = None, *names: str, kind: Any = str) -> Any:
    return Annotated[kind | None, _option(help, metavar, panel, *names)]


def _many(help: str, metavar: str, panel: str | None = None, *names: str, kind: Any = str) -> Any:
    return Annotated[list[kind] | None, _option(f"{help} Repeatable.", metavar, panel, *names)]


_DATA = "Files, folders or globs, here or at s3://: CSV, xlsx, Parquet or JSON. Or a database, or - for standard input."
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help=_DATA)]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `askance train` wrote.")]
OutFile = Annotated[str, _option(f"{_FORMATS}.", "FILE")]
OutParts = Annotated[str, _option(f"{_FORMATS}; with --cluster, also a folder.", "FILE")]
IfExists = Annotated[
    Any, typer.Option(metavar="fail|append|replace", parser=str, help="What to do if the table exists.")
]
PolicyFile = Annotated[Path | None, _option("Decisions, rules and lists to use in place of the model's.", "FILE")]
ResultName = Annotated[Path, typer.Option(metavar="NAME", help="Write NAME.json and NAME.html.")]
Port = Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="0 takes any free port.")]
State = Annotated[str | None, _option("A folder or redis:// address for the log. Default: MODEL-state.", "DIR_OR_URL")]
_TOKEN = "Callers must send it. Prefer the variable."
Token = Annotated[str | None, typer.Option(envvar="ASKANCE_TOKEN", metavar="SECRET", help=_TOKEN)]
Cluster = Annotated[str | None, _option("A Dask scheduler, or 'local' to work in parts and spill to disk.", "ADDRESS")]

_TIMES = "Times (only where a file does not settle them)"
READING: Options = {
    "query": _one("The SQL to run, or the table to read, where DATA is a database.", "SQL", None, "--query", "--table"),
    "events": _many("A further table of the entities' events, such as logins=logins.csv.", "NAME=DATA", "Entities"),
    "join": _many("A file to left-join, on the columns whose values match.", "FILE"),
    "join_on": _many("The columns to match, once for each --join.", "COL[=THEIR_COL]"),
    "trust_input": _one("Go on where the data looks misread.", "", None, "--trust-input", kind=bool),
    "day_first": _one("How to read 01/02/2024.", "", _TIMES, "--day-first/--month-first", kind=bool),
    "year_first": _one("Read 24/01/15 as in 2024.", "", _TIMES, "--year-first", kind=bool),
    "time_format": _one("The layout of unusual times, such as '%d%m%Y %H%M'.", "FORMAT", _TIMES),
    "month_names": _one("The twelve months as the file writes them.", "JAN,FEB,...", _TIMES),
    "time_unit": _one("What a numeric time counts, such as ms, hours or days.", "UNIT", _TIMES),
    "timezone": _one("The zone of times without an offset and, in training, of clock features.", "ZONE", _TIMES),
    "decimal": _one("The decimal mark, for 1,234 and 1.234.", ".|,", _READING),
    "missing": _many("A value that means missing. Without COL=, in any column.", "COL=VALUE", _READING),
    "sheet": _one("The sheet of a workbook. For one file: 'book.xlsx#NAME'.", "NAME", _READING),
    "encoding": _one("A text encoding, such as cp1251.", "NAME", _READING),
    "columns": _one("The names of the columns, for a file without a header.", "A,B,...", _READING),
}
LABEL_VALUES: Options = {
    "positive": _many("A value of the label that means fraud.", "VALUE", "Labels"),
    "negative": _many("A value that means good.", "VALUE", "Labels"),
    "unknown": _many("A value that means not known.", "VALUE", "Labels"),
    "unlisted": _one("What the rows are that no label file lists.", "good|unknown", "Labels"),
    "label_id": _one("The label file's column that names the event or entity.", "COL", "Labels"),
    "labels_as_of": _one("When the labels were exported.", "DATE", "Labels"),
}
# The commands that start from raw data share these: train, compare, profile and init.
RAW_DATA: Options = {
    "label": _one("The column that says which events were fraud.", "COL", "Labels"),
    "labels": _many("A file of labels, or of frauds only, by id.", "FILE", "Labels"),
    "label_delay": _one("How long a label takes to arrive, such as 7d.", "TIME", "Labels"),
    "label_time": _one("The column that says when each label became known.", "COL", "Labels"),
    **LABEL_VALUES,
    "unobserved": _one("Rows whose outcome cannot be known: \"status == 'blocked'\".", "EXPR", "Labels"),
    "target": _one("Whether the label is yes or no, or an amount.", "fraud|loss", "Labels"),
    "exposure": _one("What losses are per unit of, such as years insured.", "COL", "Labels"),
    "weight": _one("How much each row counts in training.", "COL", "Labels"),
    "entity": _one("Score each value of this column once.", "COL", "Entities"),
    "as_of": _one("The last time that each entity's profile may see.", "COL", "Entities"),
    "context": _many("Where entities' events meet, such as an auction.", "COL", "Entities"),
    "id": _one("The column that names each event.", "COL", _ROLES),
    "time": _one("When each event happened. DATE+TIME or YEAR+MONTH+DAY for several columns.", "COL", _ROLES),
    "amount": _one("The money at stake.", "COL", _ROLES),
    "currency": _one("The column that says which currency each amount is in.", "COL", _ROLES),
    "keys": _many("Who to keep history for, or what links entities.", "COL[+COL]", _ROLES, "--key"),
    "parties": _one("Two columns that name one population of accounts. '' for none.", "SENDER,RECEIVER", _ROLES),
    "drop": _many("A column that is not a feature.", "COL", _ROLES),
    "keep": _many("A column to use though a check would leave it out.", "COL", _ROLES),
    "types": _many("How to read a column: number, category, key, address or time.", "COL=TYPE", _ROLES, "--type"),
    "spec": _one("An askance.toml. Flags override it.", "FILE", kind=Path),
    "recipe": _one("A case study's settings: cards, card-pca, bids, clicks or driving.", "NAME"),
    **READING,
}
# The commands that give a trained model new rows share these: score, features, evaluate and monitor.
NEW_ROWS: Options = {
    "labels": _many("Labels that have arrived since training, or that the rows do not carry.", "FILE", "Labels"),
    **LABEL_VALUES,
    "entities": _one("The entities to score, with their own columns. Default: all.", "FILE"),
    "allow_gap": _one("Go on though events are missing before these.", "", None, "--allow-gap", kind=bool),
    **READING,
}
LEARNING: Options = {
    "hurdle": _one("Learn a loss as its chance times its size.", "", "Learning", "--hurdle", kind=bool),
    "budget": _one("Search for a better model for this long, such as 5m.", "TIME", "Learning"),
    "seed": _one("The same seed gives the same model.", "N", "Learning", kind=int),
}
ONE_METHOD: Options = {
    "learner": _one(f"{_LEARNERS}.", "NAME", "Learning"),
    "parameters": _many("A parameter of the learner.", "NAME=VALUE", "Learning", "--set"),
    "resampling": _one(f"{_RESAMPLINGS}.", "NAME", "Learning"),
    "holdout": _one("The share of rows in the test set. Default: 0.2.", "SHARE", "Learning", kind=float),
}
SEVERAL_METHODS: Options = {
    "learners": _many(f"{_LEARNERS}.", "NAME", "Learning", "--learner"),
    "resamplings": _many(f"{_RESAMPLINGS}.", "NAME", "Learning", "--resampling"),
    "holdouts": _many("The share of rows in the test set.", "SHARE", "Learning", "--holdout", kind=float),
}


def with_options(options: Options) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add shared options to a command. It receives those that were given as `**settings`, ready for the Python call."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            if given.get("keys"):
                given["keys"] = [key for key in given["keys"] if key]
            if given.get("parameters"):
                given["parameters"] = dict(map(_parameter, given["parameters"]))
            if given.get("types"):
                given["types"] = {name: kind for name, _, kind in (text.rpartition("=") for text in given["types"])}
            if given.get("events"):
                given["events"] = _further_events(given["events"])
            if given.get("missing"):
                given["missing"] = _missing_values(given["missing"])
            command(**{name: value for name, value in given.items() if value is not None})

        *own, _ = inspect.signature(command).parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        shared = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in options.items()]
        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = command.__annotations__ | options
        return run

    return decorate


def input_files(data: list[str], settings: dict[str, Any]) -> list[str | None]:
    """List every file that a command reads, so that its output cannot replace one."""
    further = [name for names in settings.get("events", {}).values() for name in names]
    queried = [f"{name}#{settings['query']}" for name in data if "query" in settings]
    return [*data, *queried, *further, *settings.get("join", ()), *settings.get("labels", ()), settings.get("entities")]


def _further_events(texts: list[str]) -> dict[str, list[str]]:
    tables: dict[str, list[str]] = {}
    for name, _, data in (text.partition("=") for text in texts):
        if not data or not name.isidentifier():
            raise typer.BadParameter("write NAME=DATA, as in --events logins=logins.csv.", param_hint="--events")
        tables.setdefault(name, []).append(data)
    return tables


def _missing_values(texts: list[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts:
        name, value = text.split("=", 1) if "=" in text else ("*", text)
        values.setdefault(name, []).append(value)
    return values


def _parameter(text: str) -> tuple[str, Any]:
    """Split NAME=VALUE, and read the value as TOML, or else as plain text."""
    import tomllib

    name, mark, value = text.partition("=")
    if not mark:
        raise typer.BadParameter("write NAME=VALUE, as in --set rate=0.01.", param_hint="--set")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), value


def tell(message: str, out: str) -> None:
    """Say what was written. When `out` is -, standard output holds the table, so use standard error."""
    print(f"{message}." if out == "-" else f"{message}: {shown(out)}", file=sys.stderr if out == "-" else sys.stdout)


def shown(place: str | Path) -> str:
    """Return a path or an address without credentials, and with the slash that a `Path` takes from an address."""
    return without_credentials(re.sub(r"^(\w{2,}:/)(?!/)", r"\1/", str(place)))
