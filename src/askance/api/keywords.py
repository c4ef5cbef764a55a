"""The keyword arguments of the public calls, typed for editors. A test keeps them in step with the spec."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, TypedDict, TypeVar, get_args, get_type_hints

from askance.spec.learning import Resampling
from askance.spec.roles import ColumnType, TimeUnit

Function = TypeVar("Function", bound=Callable)
Data = Any  # A path, a glob, an address or a frame, or a list of them.
Place = str | os.PathLike
Names = str | Sequence[str]
Words = str | int | bool | Sequence[str | int | bool]
Duration = str | timedelta
Table = Mapping[str, Any]  # A table of askance.toml.


class Reading(TypedDict, total=False):
    """These say how data is written, where it does not settle that itself."""

    sheet: str | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    columns: Names
    missing: Sequence[Any] | Mapping[str, Sequence[Any]]
    join_on: Names
    timezone: str
    time_unit: TimeUnit | None
    time_format: str | None
    day_first: bool | None
    year_first: bool | None
    month_names: Names | None
    positive: Words | None
    negative: Words
    unknown: Words
    unlisted: Literal["good", "unknown"] | None
    label_id: str | None
    labels_as_of: str | date | None
    trust_input: bool
    query: str | None


class Options(Reading, total=False):
    """These go with new rows for a trained model."""

    join: Data
    labels: Data
    entities: Data
    events: Mapping[str, Data] | None
    allow_gap: bool


class HistorySettings(Reading, total=False):
    label: str | None
    label_delay: Duration | None
    label_time: str | None
    currency: str | None
    derived: Mapping[str, str]


class PolicyParts(TypedDict, total=False):
    decisions: Table
    rules: Sequence[Table]
    block: Mapping[str, Words]
    allow: Mapping[str, Words]


class Settings(HistorySettings, PolicyParts, total=False):
    """These are the keys of askance.toml, and the further sources of a training run."""

    join: Data
    events: Mapping[str, Data] | None
    recipe: str | None
    id: str | None
    time: str | None
    clock: str | None
    time_parts: Mapping[str, str]
    amount: str | None
    keys: Names | None
    parties: Names | None
    drop: Names
    keep: Names
    types: Mapping[str, ColumnType]
    weight: Any  # A column's name, or an array with a weight for each row.
    target: Literal["fraud", "loss"] | None
    exposure: str | None
    unobserved: str | None
    entity: str | None
    as_of: str | None
    context: Names | None
    tables: Mapping[str, Table]
    trips: Table | None
    windows: Duration | Sequence[Duration] | None
    noun: str | None
    features: Mapping[str, Table]
    inputs: Literal["planned", "raw"]
    learner: str
    parameters: Table
    hurdle: bool
    resampling: Resampling
    balance: float
    search: Table | None
    budget: Duration | None
    contenders: Sequence[Table]
    seed: int
    holdout: float
    allow_gap: bool
    submission: Table | None


def with_keywords(function: Function) -> Function:
    """Spell out `**settings: Unpack[...]` in the signature, for `help` and for completion in notebooks."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    keyword, hints = inspect.Parameter.KEYWORD_ONLY, get_type_hints(get_args(rest.annotation)[0])
    more = [inspect.Parameter(name, keyword, default=..., annotation=kind) for name, kind in hints.items()]
    function.__signature__ = signature.replace(parameters=[*own, *more])  # type: ignore[attr-defined]
    return function
