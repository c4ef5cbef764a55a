"""Rare values that differ from a usual one only in punctuation. Nothing proves them the same, so they are named."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from askance.basics.columns import Text
from askance.basics.errors import Finding
from askance.checks.subjects import NewColumns
from askance.tasks.data import TrainingData

_MOST_VALUES = 200


def similar_in_training(data: TrainingData) -> Iterator[Finding]:
    for name in data.schema.without_roles(data.events.table.columns):
        if isinstance(text := data.events.table[name], Text) and len(text.values) <= _MOST_VALUES:
            yield from _similar(name, [text.values[code] for code in np.argsort(-text.counts(), kind="stable")], [])


def similar_to_training(new: NewColumns) -> Iterator[Finding]:
    for name, text in new.table.columns.items():
        usual = new.references.get(name, {}).get("values", [])
        if isinstance(text, Text) and 0 < len(usual) <= _MOST_VALUES:
            yield from _similar(name, set(text.values).difference(usual), usual)


def _similar(name: str, values: Iterable[str], usual: list[str]) -> Iterator[Finding]:
    def bare(value: str) -> str:
        return re.sub(r"(?<=[^\W\d])[.,;:!]+$", "", value)

    seen = {bare(value): value for value in usual}
    for value in values if not usual else sorted(values):
        if (other := seen.setdefault(bare(value), value)) != value:
            problem = f"'{name}' has '{value}', which is taken as another value than '{other}'."
            yield Finding("similar-values", f"{problem} If they are one, correct the export.")
            return
