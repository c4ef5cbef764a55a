"""The spec. Flags, keyword arguments and TOML keys are three spellings of it."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, Literal

from pydantic import Field, ValidationError

from askance.basics.durations import parse_duration
from askance.basics.errors import AskanceError, suggestion
from askance.spec.feature import Feature
from askance.spec.fields import Codec, Duration, Formula, Keys, Lists, Names, Part, Sentinels, Value, Windows, Zone
from askance.spec.learning import Contender, Method, Search, Submission
from askance.spec.policy import Decisions, Rule

READING = ("sheet", "encoding", "decimal", "day_first")
ColumnType = Literal["number", "category", "key", "time"]
TimeUnit = Literal["epoch", "s", "ms", "us", "ns", "minutes", "hours", "days", "excel", "digits", "ticks"]


class Trips(Part):
    """Each reading is a column or an expression."""

    latitude: str | None = None
    longitude: str | None = None
    speed: str | None = None
    heading: str | None = None
    height: str | None = None
    phone: str | None = None
    speed_unit: Literal["m/s", "km/h", "mph", "knots"] | None = None
    speed_limit: float = Field(120, gt=0)  # km/h
    gap: Duration = "10m"

    def readings(self) -> dict[str, str]:
        roles = ("latitude", "longitude", "speed", "heading", "height", "phone")
        return {role: getattr(self, role) for role in roles if getattr(self, role)}


class Spec(Method):
    """A role that is None is guessed; one that is empty is switched off."""

    recipe: str | None = Field(None, description="The case study whose settings these began as.")
    label: str | None = Field(None, description="The column that says which events were fraud. Blank means unknown.")
    positive: Value | None = Field(None, description="The label's value for fraud.")
    target: Literal["fraud", "loss"] | None = Field(None, description="Whether the label is yes or no, or an amount.")
    exposure: str | None = Field(None, description="The column that losses are per unit of, such as years insured.")
    entity: str | None = Field(None, description="Score each value of this column once, from all its events.")
    as_of: str | None = Field(None, description="The column with the last time that each entity's profile may see.")
    context: Names | None = Field(None, description="Columns in which entities' events meet, such as an auction.")
    attributes: Names = Field([], description="The columns that come from the list of entities. Set by training.")
    id: str | None = Field(None, description="The column that names each event. Never a feature.")
    time: str | None = Field(None, description="The column that says when each event happened.")
    clock: str | None = Field(None, description="The column with the time of day, where `time` has only the date.")
    currency: str | None = Field(None, description="The column that says which currency each amount is in.")
    amount: str | None = Field(None, description="The money at stake.")
    keys: Keys | None = Field(
        None, description='Who to keep history for, such as "card" or "card+shop"; or what links entities.'
    )
    drop: Names = Field([], description="Columns that are not features, such as those filled in after the decision.")
    keep: Names = Field([], description="Columns to use even though a check would leave them out.")
    join: Names = Field([], description="Files to left-join, on the id or else on the columns that they share.")
    labels: str | list[str] | None = Field(None, description="Files of labels, or of frauds only, keyed by the id.")
    label_delay: Duration | None = Field(None, description='How long a label takes to arrive, such as "7d".')
    label_time: str | None = Field(None, description="The column that says when each label became known.")
    labels_as_of: Value | None = Field(None, description="When the labels were exported.")
    unobserved: Formula | None = Field(None, description="An expression for rows whose outcome cannot be known.")
    timezone: Zone = Field("UTC", description="The zone of clock features, and of times written without an offset.")
    time_unit: TimeUnit | None = Field(None, description="What a numeric time counts.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is the first of February.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where 1,234 or 1.234 is unclear.")
    sheet: Value | None = Field(None, description="The sheet to read, of a workbook that has several.")
    encoding: Codec | None = Field(None, description="The text encoding, if not UTF-8, UTF-16, Windows-1252 or GBK.")
    windows: Windows | None = Field(None, description='The history windows to try, such as ["1h", "7d", "all"].')
    seed: int = Field(0, ge=0, lt=2**31 - 1000, description="The same seed gives the same model.")
    holdout: float = Field(
        0.2, ge=0.01, le=0.5, description="The share of labelled rows kept for the reported figures."
    )
    allow_gap: bool = Field(False, description="Score files that start long after the history ends, with a warning.")
    submission: Submission | None = Field(None, description="The columns that `score --submission` writes.")
    contenders: list[Contender] = Field([], description="The methods that `compare` sets side by side.")
    noun: str | None = Field(None, description='What reasons call one event, such as "payment".')
    decisions: Decisions = Field(
        default_factory=Decisions.model_construct,
        description="Costs or a target. This and the rules and lists may change without training again.",
    )
    rules: list[Rule] = Field([], description="The first rule that matches decides. The lists come before them.")
    block: Lists = Field({}, description="Values to block, by column.")
    allow: Lists = Field({}, description="Values to allow, by column, unless they are on the block list.")
    trips: Trips | None = Field(None, description="The readings of an entity's trips. An empty table means none.")
    missing: Sentinels = Field({}, description='Values that mean missing, by column; "*" is every column.')
    signs: dict[str, str] = Field({}, description="The currency sign that a column had, which later files must match.")
    derived: dict[str, Formula] = Field({}, description="New columns, each an expression over others.")
    types: dict[str, ColumnType] = Field({}, description="How to read each column: number, category, key or time.")
    features: dict[str, Feature] = Field({}, description="The chosen features. Remove them to plan afresh.")

    @classmethod
    def of(cls, settings: Mapping[str, Any], origin: str = "the options") -> "Spec":
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problem = max(error.errors(), key=lambda each: each["type"] == "value_error")  # Ours say the most.
            where = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
            if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
                parts = {
                    "features": [part.name for part in fields(Feature)],
                    "trips": Trips.model_fields,
                    "decisions": Decisions.model_fields,
                    "rules": Rule.model_fields,
                    "search": Search.model_fields,
                    "contenders": Contender.model_fields,
                    "submission": Submission.model_fields,
                }
                hint = suggestion(str(problem["loc"][-1]), parts.get(str(problem["loc"][0]), cls.model_fields))
                raise AskanceError(f"In {origin}, '{where}' is not a setting. {hint}") from None
            raise AskanceError(f"In {origin}, '{where}': {problem['msg'].removeprefix('Value error, ')}") from None

    def replace(self, **changes: Any) -> "Spec":
        return self.model_copy(update=changes)

    def overridden(self, settings: Mapping[str, Any]) -> "Spec":
        """`drop`, `keep` and `parameters` add to what is there. Another role or window outdates the chosen features."""
        given = Spec.of(settings)
        changes = {name: getattr(given, name) for name in settings}
        changes["drop"] = [name for name in dict.fromkeys([*self.drop, *given.drop]) if name not in given.keep]
        changes["keep"] = [name for name in dict.fromkeys([*self.keep, *given.keep]) if name not in given.drop]
        differing = {name for name, value in changes.items() if value != getattr(self, name)}
        if differing & {
            "time",
            "amount",
            "keys",
            "windows",
            "keep",
            "label_delay",
            "label_time",
            "derived",
            "entity",
            "context",
            "trips",
            "inputs",
        }:
            changes.setdefault("features", {})
        for role, dependent in (("time", "time_unit"), ("time", "clock"), ("label", "positive"), ("label", "target")):
            if role in differing and getattr(self, role):
                changes.setdefault(dependent, None)
        if "learner" in differing:
            changes = {"parameters": {}, "search": None} | changes
        elif "parameters" in changes:
            changes["parameters"] = self.parameters | given.parameters
        return self.replace(**changes)

    def for_new_files(self, reading: Mapping[str, Any]) -> "Spec":
        """How training's files were written says little of later ones, except for the order of day and month."""
        if unknown := [name for name in reading if name not in READING]:
            raise AskanceError(f"'{unknown[0]}' is not an option here. {suggestion(unknown[0], READING)}")
        given = Spec.of(reading)
        changes = {name: getattr(given, name) for name in READING}
        return self.replace(**changes | {"day_first": self.day_first if given.day_first is None else given.day_first})

    def amount_key(self, key: tuple[str, ...]) -> tuple[str, ...]:
        """Amounts in different currencies never meet."""
        return (*key, self.currency) if self.currency and self.currency not in key else key

    def with_paths(self, moved: Callable[[str], str]) -> "Spec":
        labels = [*map(moved, self.labels)] if isinstance(self.labels, list) else self.labels and moved(self.labels)
        return self.replace(join=[moved(file) for file in self.join], labels=labels)

    @property
    def label_name(self) -> str:
        """What files call the label. A model that learnt from a list of frauds may have been given no name for it."""
        return self.label or ("label" if "label" not in self.types else "askance_label")

    def settings(self) -> dict[str, Any]:
        """What differs from the defaults, as plain values."""
        settings = self.model_dump(mode="json", exclude_defaults=True)
        return {name: value for name, value in settings.items() if name != "decisions" or value}

    @property
    def delay(self) -> int | None:
        """The label delay in nanoseconds. Without one, labels never enter history."""
        return None if self.label_delay is None else parse_duration(self.label_delay)

    @property
    def is_unlabelled(self) -> bool:
        return self.label == "" and self.learner == "outlier"

    @property
    def row_time(self) -> str | None:
        """The time of the rows that get a score. An entity has none."""
        return None if self.entity else self.time

    @property
    def nouns(self) -> tuple[str, str]:
        """What a scored row is called, and a positive one; both plural."""
        rows = "rows" if not self.entity else "drivers" if self.trips and self.trips.readings() else "entities"
        return rows, f"{rows} with a loss" if self.target == "loss" else f"bad {rows}" if self.entity else "frauds"

    def key_columns(self) -> list[tuple[str, ...]]:
        return [split_key(key, {**self.types, **self.derived}) for key in self.keys or []]

    def sentinels(self, column: str) -> list[str]:
        return [*self.missing.get("*", []), *self.missing.get(column, [])]


def split_key(key: str, columns: Any) -> tuple[str, ...]:
    return (key,) if key in columns else tuple(part.strip() for part in key.split("+"))
