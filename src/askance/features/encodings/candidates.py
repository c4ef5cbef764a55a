"""Candidate encodings, and crosses of the strongest columns."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from askance.basics.columns import Text
from askance.expressions import text_parts
from askance.expressions.syntax import quote
from askance.features.survey import Survey
from askance.spec import Feature

_MANY_VALUES = 12
_PARTS = ("email_domain", "ip_prefix", "card_bin", "version", "first_word")


def encoded_features(survey: Survey) -> Iterator[Feature]:
    """Yield encodings of many-valued text, and of its parts."""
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
    """Yield what trees find hard to build from the strongest columns: ratios, norms, pairs and numeric codes."""
    shapes = survey.columns
    amount = survey.schema.amount
    numbers = [name for name in ranked if shapes[name].kind == "number"]
    texts = [name for name in ranked if shapes[name].kind == "text" and shapes[name].repeats]
    for name in numbers[:10]:
        if shapes[name].is_whole and _MANY_VALUES <= shapes[name].distinct <= shapes[name].filled / 5:
            yield from _statistics(survey, name)
    quantities = [name for name in numbers[:12] if shapes[name].lowest >= 0 and shapes[name].distinct > 20][:5]
    for top, bottom in combinations(quantities, 2):
        yield Feature("value", of=survey.alias(f"{quote(top)} / {quote(bottom)}", f"{top}_over_{bottom}"))
    if amount in shapes:
        yield from (Feature("norm_ratio", survey.schema.amount_key((name,)), amount) for name in texts[:3])
    yield from _target_encodings(survey, combinations(texts[:3], 2))


def _statistics(survey: Survey, name: str) -> list[Feature]:
    return [Feature("frequency", (name,)), *_target_encodings(survey, [(name,)])]


def _target_encodings(survey: Survey, keys: Iterable[tuple[str, ...]]) -> list[Feature]:
    """List target encodings. Entities get links instead, because those never hold a scored entity's own label."""
    return [] if survey.schema.entity else [Feature("label_rate", key) for key in keys]


def _parts(survey: Survey, name: str) -> Iterator[str]:
    """Yield the first kind of part that most values have, and that many share."""
    values = survey.some_values(name)
    sample = Text(np.arange(len(values), dtype=np.int32), values)
    has_words = sum(not value.isalnum() for value in values) > len(values) / 2
    for part in _PARTS if has_words else _PARTS[:-1]:
        found = sample.map(getattr(text_parts, part))
        is_structured = part in _PARTS[:3] or len(found.values) <= 0.6 * len(values)
        if (found.codes >= 0).sum() >= 0.7 * len(values) and len(found.values) > 1 and is_structured:
            yield survey.alias(f"{part}({quote(name)})", f"{name}_{part}")
            if part != "version":
                return
