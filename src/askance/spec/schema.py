"""The resolved schema: what each column turned out to mean, kept apart from the user's settings."""

from collections.abc import Iterable, Mapping
from typing import Any

from askance.basics.durations import parse_duration
from askance.basics.errors import AskanceError, suggestion
from askance.expressions.table import sources
from askance.spec.feature import Feature
from askance.spec.roles import Roles, split_key
from askance.spec.spec import Spec

# The options of new files. How training's files were written says little of later ones, so the first start afresh.
_OF_EACH_FILE = ("sheet", "encoding", "decimal", "columns", "join_on", "labels_as_of", "trust_input")
_AS_IN_TRAINING = ("day_first", "year_first", "time_unit", "time_format", "month_names", "label_id", "unlisted")
_WORDS = ("positive", "negative", "unknown")
MAIN_TABLE = "main"
_NOUNS = "payment transaction order click bid transfer purchase login claim booking withdrawal"
_READING = (*_OF_EACH_FILE, *_AS_IN_TRAINING, *_WORDS, "missing", "timezone")


class Schema(Roles):
    """A schema starts as the roles that a spec states, and reading the training data settles the rest.

    From `prepare` on it is final. Each step before that returns a new schema, and leaves the one that it got alone.
    """

    is_unlabelled: bool = False
    written_in: str | None = None  # The zone of new files' times, where it is not that of the clock features.

    @classmethod
    def stated_in(cls, spec: Spec) -> "Schema":
        if spec.hurdle and spec.target == "fraud":
            raise AskanceError("The hurdle model is for losses. Remove it, or set --target loss.")
        roles = {name: getattr(spec, name) for name in Roles.model_fields}
        roles["target"] = "loss" if spec.hurdle else spec.target
        return cls.model_construct(**roles, is_unlabelled=spec.is_unlabelled)

    def settled(self, **roles: Any) -> "Schema":
        """Return a schema in which these roles are decided."""
        return self.model_copy(update=roles)

    def as_spec(self, given: Spec, features: Mapping[str, Feature]) -> Spec:
        """Return the given settings with every role spelled out, as askance.toml shows them."""
        return given.replace(**{name: getattr(self, name) for name in Roles.model_fields}, features=dict(features))

    def for_new_files(self, reading: Mapping[str, Any]) -> "Schema":
        """Return the schema with what the caller says about reading new files. Label words add to training's."""
        if unknown := [name for name in reading if name not in _READING]:
            raise AskanceError(f"'{unknown[0]}' is not an option here. {suggestion(unknown[0], _READING)}")
        given = Spec.of(reading)
        changes = {name: getattr(given, name) for name in _OF_EACH_FILE}
        changes |= {name: value for name in _AS_IN_TRAINING if (value := getattr(given, name)) is not None}
        if given.day_first is not None and given.year_first is None:
            changes["year_first"] = False
        stated = {name: _as_list(getattr(given, name)) for name in _WORDS}
        moved = {word.casefold() for words in stated.values() for word in words}
        for name, words in stated.items() if moved else ():
            changes[name] = [*(word for word in _as_list(getattr(self, name)) if word.casefold() not in moved), *words]
        missing = self.missing | {name: [*self.missing.get(name, []), *own] for name, own in given.missing.items()}
        return self.settled(**changes, missing=missing, written_in=reading.get("timezone"))

    @property
    def positives(self) -> list[str]:
        return _as_list(self.positive)

    @property
    def time_columns(self) -> list[str]:
        """List the columns that complete the time column. They are no inputs of their own."""
        return [*filter(None, [self.clock]), *self.time_parts.values()]

    @property
    def mixes_currencies(self) -> bool:
        return bool(self.currency) and len(self.currencies) != 1

    @property
    def label_name(self) -> str:
        """Return what files call the label. A model that learnt from a list of frauds may have no name for it."""
        return self.label or ("label" if "label" not in self.types else "askance_label")

    @property
    def delay(self) -> int | None:
        """Return the label delay in nanoseconds. Without one, labels never enter history."""
        return None if self.label_delay is None else parse_duration(self.label_delay)

    @property
    def row_id(self) -> str | None:
        """Return the column that names the rows that get a score."""
        return self.entity or self.id

    @property
    def row_time(self) -> str | None:
        """Return the time column of the rows that get a score. An entity has none."""
        return None if self.entity else self.time

    @property
    def row_amount(self) -> str | None:
        return None if self.entity else self.amount

    @property
    def row_columns(self) -> list[str]:
        """List the stored columns of the rows that get a score."""
        return self.attributes if self.entity else list(self.types)

    @property
    def event_noun(self) -> str:
        """Return what one event is called: as the spec says, or as its columns suggest."""
        names = f"{self.id} {self.time} {self.amount}".casefold()
        return self.noun or next((noun for noun in _NOUNS.split() if noun in names), "event")

    @property
    def has_history(self) -> bool:
        return bool(self.time or self.entity)

    @property
    def table_times(self) -> dict[str, str]:
        """Map each further table of events to its time's name in the one log, where only its own rows have that."""
        return {name: f"{name}.{table.time}" for name, table in self.tables.items()}

    def table_of(self, column: str) -> str:
        return next((name for name in self.tables if column.startswith(f"{name}.")), MAIN_TABLE)

    def without_roles(self, names: Iterable[str]) -> list[str]:
        """Leave out the time, the entity and the dropped columns, which are no inputs by themselves."""
        skipped = {self.entity, self.time, *self.drop}
        return [name for name in names if name not in skipped]

    def owner_keys(self) -> list[tuple[str, ...]]:
        """List the keys that say whose an event is."""
        return [(self.entity,)] if self.entity else self.key_columns()

    def key_columns(self) -> list[tuple[str, ...]]:
        return [split_key(key, {**self.types, **self.derived}) for key in self.keys or []]

    def key_parts(self) -> list[str]:
        return list(dict.fromkeys(part for key in self.key_columns() for part in key))

    def columns_like(self, name: str) -> list[str]:
        """List the columns whose values are of one population with this column's, beginning with itself."""
        return [name, *(other for other in self.parties or [] if other != name and name in (self.parties or []))]

    def amount_key(self, key: tuple[str, ...]) -> tuple[str, ...]:
        """Add the currency to a key, so that amounts in different currencies never meet."""
        return (*key, str(self.currency)) if self.mixes_currencies and self.currency not in key else key

    def stored(self, names: Iterable[str | None]) -> list[str]:
        """List the stored columns behind some columns or expressions. Roles that are switched off are passed over."""
        return sources(filter(None, names), self.types, self.derived)

    def mentioned(self, names: Iterable[str]) -> list[str]:
        """List the stored or derived columns that some expressions name, without looking behind the derived ones."""
        return sources(names, {*self.types, *self.derived}, {})

    def sentinels(self, column: str) -> list[str]:
        return [*self.missing.get("*", []), *self.missing.get(column, [])]


def _as_list(words: str | list[str] | None) -> list[str]:
    return [words] if isinstance(words, str) else words or []
