"""Features that are a row's own numbers, or expressions over its columns."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import combinations, product
from typing import ClassVar

import numpy as np

from askance.basics.columns import is_missing
from askance.basics.kernels import in_parallel
from askance.checks.leaks import follows_order
from askance.events.index import HistoryIndex
from askance.expressions.syntax import quote
from askance.features.kind import Cells, Columns, FeatureKind, Learnt, Online, Proposal, Records, Scope
from askance.features.survey import Survey
from askance.features.wording import OF_COLUMN, SECONDS, Meaning, literal
from askance.spec import Feature, Schema

_READING = re.compile(r"(number|missing|hour|weekday|cents)\((\w+|`[^`]+`)\)")
_READINGS = {
    "number": ("the code in {} read as a number", "number"),
    "missing": ("whether {} is missing", "1 or 0"),
    "hour": ("the hour of the day of {}", "hour"),
    "weekday": ("the day of the week of {}", "0 for Monday"),
    "cents": ("the cents of {}", "cents"),
}
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class ColumnKind(FeatureKind):
    forms: ClassVar = {(None, "value"): ("of",)}

    def raw(self, survey: Survey) -> Iterable[Feature]:
        return [feature for feature in _readings(survey) if feature.inputs[0] in survey.columns]

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        return [Proposal("raw columns", _readings(survey), 1)] if ranked is None else []

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        return [Feature("value", of=name) for name in survey.of_kind("number")]

    def tail(self, feature: Feature) -> int:
        return 0

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        def column(feature: Feature) -> np.ndarray:
            return scope.narrowed(scope.events.table.numbers(str(feature.of), scope.rows))

        return dict(zip(features, in_parallel(column, features, len(scope.rows)), strict=True))

    def online(self, places: Mapping[Feature, int], learnt: Learnt, past: HistoryIndex, log: Records) -> list[Online]:
        return [_OwnValues(places)]

    def subject(self, feature: Feature, schema: Schema) -> Hashable | None:
        """Neighbouring codes may be alike, but that a code is large explains nothing."""
        reading = _READING.fullmatch(str(feature.of))
        return None if reading and reading[1] == "number" else super().subject(feature, schema)

    def meaning(self, name: str, feature: Feature, schema: Schema) -> Meaning:
        if feature.of not in schema.types and (reading := _READING.fullmatch(str(feature.of))):
            text, unit = _READINGS[reading[1]]
            return Meaning(text.format(literal(reading[2].strip("`"))), unit)
        if name.startswith("seconds_") and feature.of != name:
            return Meaning("the time " + literal(name.removeprefix("seconds_").replace("_", " ", 1)), SECONDS)
        formula = schema.derived.get(str(feature.of), str(feature.of))
        return Meaning("the column {of}" if formula in schema.types else literal(formula), OF_COLUMN)

    def sentence(self, name: str, feature: Feature, value: float) -> str:
        if np.isnan(value):
            return "{label} is missing"
        if name == "weekday" and feature.of != name:
            return f"on a {_DAYS[int(value)]}"
        if name.startswith("seconds_") and feature.of != name:
            return "{length} " + literal(name.removeprefix("seconds_").replace("_", " ", 1))
        return "{label} is {value}"


class _OwnValues(Online):
    def __init__(self, places: Mapping[Feature, int]) -> None:
        self.places = np.array(list(places.values()))
        self.names = [str(feature.of) for feature in places]

    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        row[self.places] = [cells[name] for name in self.names]


def _readings(survey: Survey) -> Iterator[Feature]:
    """Yield the columns, some other readings of them, and the clock."""
    schema = survey.schema
    for name in survey.of_kind("number"):
        yield Feature("value", of=name)
    for name in survey.of_kind("text"):
        if survey.columns[name].repeats:
            yield Feature("category", (name,))
            code = f"number({quote(name)})"
            # Neighbouring codes are often alike. Longer ones may be card numbers, which a tree's cut would show.
            is_short = all(value.isdecimal() and len(value) <= 9 for value in survey.some_values(name))
            if is_short and not follows_order(survey.data, code):
                yield Feature("value", of=survey.alias(code, f"{name}_number"))
        elif is_missing(survey.table[name][survey.labelled]).any():
            yield Feature("value", of=survey.alias(f"missing({quote(name)})", f"{name}_missing"))
    times = survey.of_kind("time")[:6]
    if schema.row_time and schema.time and schema.time_unit != "ticks":
        days = np.ptp(survey.data.times[survey.rows]) / 86_400e9
        for part, fewest_days in (("hour", 1.5), ("weekday", 14)):
            if days >= fewest_days:  # In less, the clock would only stand for the raw time.
                yield Feature("value", of=survey.alias(f"{part}({quote(schema.time)})", part))
        times.insert(0, schema.time)
    elif not schema.row_time:
        for name, part in product(times, ("hour", "weekday")):
            yield Feature("value", of=survey.alias(f"{part}({quote(name)})", f"{name}_{part}"))
    for later, earlier in combinations(times, 2):
        name = f"seconds_since_{earlier}" if later == schema.time else f"seconds_from_{earlier}_to_{later}"
        yield Feature("value", of=survey.alias(f"{quote(later)} - {quote(earlier)}", name))
    if schema.amount in survey.columns and not survey.columns[schema.amount].is_whole:
        yield Feature("value", of=survey.alias(f"cents({quote(schema.amount)})", f"{schema.amount}_cents"))
