"""Candidate features that need no history."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from askance.basics.columns import Text, is_missing
from askance.checks.leaks import follows_order
from askance.expressions import text_parts
from askance.expressions.syntax import quote
from askance.features.survey import Survey
from askance.spec.feature import Feature

_MANY_VALUES = 12
_PARTS = ("email_domain", "ip_prefix", "card_bin", "version", "first_word")


def plain_features(survey: Survey) -> list[Feature]:
    """The columns as they stand."""
    return [feature for feature in raw_features(survey) if feature.inputs[0] in survey.columns]


def raw_features(survey: Survey) -> Iterator[Feature]:
    """The columns, some other readings of them, and the clock."""
    spec = survey.spec
    for name in survey.of_kind("number"):
        yield Feature("value", of=name)
    for name in survey.of_kind("text"):
        if survey.columns[name].repeats:
            yield Feature("category", (name,))
            code = f"number({quote(name)})"
            # Neighbouring codes are often alike. Longer ones may be card numbers, which a tree's cut would show.
            is_short = all(value.isdecimal() and len(value) <= 9 for value in _some_values(survey, name))
            if is_short and not follows_order(survey.data, code):
                yield Feature("value", of=survey.alias(code, f"{name}_number"))
        elif is_missing(survey.table[name][survey.labelled]).any():
            yield Feature("value", of=survey.alias(f"missing({quote(name)})", f"{name}_missing"))
    times = survey.of_kind("time")[:6]
    if spec.row_time and spec.time and spec.time_unit != "ticks":
        for part in ("hour", "weekday"):
            clock = f"{part}({quote(spec.time)})"
            days = np.ptp(survey.data.times[survey.rows]) / 86_400e9
            if days >= (1.5 if part == "hour" else 14):  # In less, the clock would only stand for the raw time.
                yield Feature("value", of=survey.alias(clock, part))
        times.insert(0, spec.time)
    elif not spec.row_time:
        for name in times:
            yield from (
                Feature("value", of=survey.alias(f"{p}({quote(name)})", f"{name}_{p}")) for p in ("hour", "weekday")
            )
    for later, earlier in combinations(times, 2):
        name = f"seconds_since_{earlier}" if later == spec.time else f"seconds_from_{earlier}_to_{later}"
        yield Feature("value", of=survey.alias(f"{quote(later)} - {quote(earlier)}", name))
    if spec.amount in survey.columns and not survey.columns[spec.amount].is_whole:
        yield Feature("value", of=survey.alias(f"cents({quote(spec.amount)})", f"{spec.amount}_cents"))


def encoded_features(survey: Survey) -> Iterator[Feature]:
    """Encoding statistics of many-valued text, and of its parts."""
    for name in survey.of_kind("text"):
        shape = survey.columns[name]
        if shape.distinct < _MANY_VALUES:
            continue
        if shape.distinct < shape.filled:
            yield from _statistics(survey, name)
        for part in _parts(survey, name):
            yield Feature("category", (part,))
            yield from _statistics(survey, part) if survey.shape(part).distinct >= _MANY_VALUES else ()


def crossed_features(survey: Survey, ranked: list[str]) -> Iterator[Feature]:
    """What trees find hard to build from the strongest columns: ratios, norms, pairs and numbers that are codes."""
    shapes, amount = survey.columns, survey.spec.amount
    numbers = [name for name in ranked if shapes[name].kind == "number"]
    texts = [name for name in ranked if shapes[name].kind == "text" and shapes[name].repeats]
    for name in numbers[:10]:
        if shapes[name].is_whole and _MANY_VALUES <= shapes[name].distinct <= shapes[name].filled / 5:
            yield from _statistics(survey, name)
    quantities = [name for name in numbers[:12] if shapes[name].lowest >= 0 and shapes[name].distinct > 20][:5]
    for top, bottom in combinations(quantities, 2):
        yield Feature("value", of=survey.alias(f"{quote(top)} / {quote(bottom)}", f"{top}_over_{bottom}"))
    if amount in shapes:
        yield from (Feature("norm_ratio", survey.spec.amount_key((name,)), amount) for name in texts[:3])
    for pair in combinations([] if survey.spec.entity else texts[:3], 2):
        yield Feature("label_rate", pair)


def _statistics(survey: Survey, name: str) -> list[Feature]:
    """For entities, links take the place of label rates: they never hold a scored entity's own label."""
    return [Feature("frequency", (name,)), *([] if survey.spec.entity else [Feature("label_rate", (name,))])]


def _some_values(survey: Survey, name: str) -> list[str]:
    text = survey.table.text((name,))
    codes = np.unique(text.codes[survey.sample])
    codes = codes[codes >= 0]
    return [text.values[code] for code in codes[:: len(codes) // 300 + 1]]


def _parts(survey: Survey, name: str) -> Iterator[str]:
    """The first kind of part that most values have, and that many share."""
    values = _some_values(survey, name)
    sample = Text(np.arange(len(values), dtype=np.int32), values)
    has_words = sum(not value.isalnum() for value in values) > len(values) / 2
    for part in _PARTS if has_words else _PARTS[:-1]:
        found = sample.map(getattr(text_parts, part))
        if (found.codes >= 0).sum() >= 0.7 * len(values):
            is_structured = part in _PARTS[:3] or len(found.values) <= 0.6 * len(values)
            if len(found.values) > 1 and is_structured:
                yield survey.alias(f"{part}({quote(name)})", f"{name}_{part}")
                if part != "version":
                    return
