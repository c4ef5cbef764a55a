"""The keys that analysts can search for and follow, and the columns that a timeline shows."""

from typing import NamedTuple

from askance.basics.columns import Text
from askance.events.index import HistoryIndex
from askance.model.artifact import Artifact
from askance.spec import Schema

_MOST_KEYS, _MOST_SHOWN = 8, 7
_MANY = 100  # Values, with which a column that features follow names someone or something, and is no mere category.


class Key(NamedTuple):
    column: str  # For the two parties of a transfer, it is the first.
    value: str  # Canonical text.

    @classmethod
    def of(cls, column: str, value: str, schema: Schema) -> "Key":
        return cls(schema.parties[0] if schema.parties and column in schema.parties else column, value)


def key_columns(model: Artifact, past: HistoryIndex) -> list[str]:
    """List the columns that name keys. The first says whose an event is."""
    schema, followed = model.schema, model.feature_set.partition_keys
    stated = [schema.entity, *(schema.parties or []), *schema.key_parts(), *(schema.context or [])]
    typed = [name for name, kind in schema.types.items() if kind in ("key", "address")]
    sizes = {name: len(each.values) for name, each in past.table.columns.items() if isinstance(each, Text)}
    varied = [name for name, size in sizes.items() if size >= _MANY * (1 if name in followed else 10)]
    names = dict.fromkeys(filter(None, [*stated, *typed, *varied]))
    return [name for name in names if name in schema.derived or schema.types.get(name, "time") != "time"][:_MOST_KEYS]


def shown_columns(model: Artifact, keys: list[str]) -> list[str]:
    """List the keys, then the events' categories and then their numbers, each as strongly as the model uses them."""
    schema = model.schema
    others = [name for name in (*model.metrics["inputs"], *schema.without_roles(schema.types)) if name in schema.types]
    others = [name for name in others if name not in (schema.time, schema.amount, *schema.attributes)]
    others.sort(key=lambda name: schema.types[name] != "category")
    return list(dict.fromkeys([*keys, *others]))[: max(_MOST_SHOWN, len(keys))]
