"""The user's settings. Flags, keyword arguments and TOML keys are three spellings of them."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from pydantic import Field, ValidationError

from askance.basics.errors import AskanceError, suggestion
from askance.spec.feature import Feature
from askance.spec.learning import Contender, Method, Search, Submission
from askance.spec.policy import Decisions, PolicySettings, Rule
from askance.spec.roles import EventTable, Roles, Trips

# The chosen features depend on these, so a change to one of them plans afresh.
_PLANNED_FROM = (
    "time amount keys parties windows keep label_delay label_time derived entity context tables trips inputs"
)
# What training settles for one value of a role does not hold for another.
_SETTLED_WITH = {
    "time": "time_unit clock time_parts",
    "label": "positive negative unknown target",
    "positive": "negative",
    "currency": "currencies",
    "entity": "parties",
}


class Spec(PolicySettings, Roles, Method):
    """A spec is all that the user asked for. It is immutable, and what askance infers goes into a `Schema`."""

    seed: int = Field(0, ge=0, lt=2**31 - 1000, description="The same seed gives the same model.")
    holdout: float = Field(0.2, ge=0.01, le=0.5, description="The share of labelled rows in the test set.")
    allow_gap: bool = Field(False, description="Score files that start long after the history ends, with a warning.")
    submission: Submission | None = Field(None, description="The columns that `score --submission` writes.")
    contenders: list[Contender] = Field([], description="The methods that `compare` sets side by side.")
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
                    "tables": EventTable.model_fields,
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
        """Apply flags. Some, such as `drop`, add to what is there. Another role outdates the chosen features."""
        given = Spec.of(settings)
        changes = {name: getattr(given, name) for name in settings}
        changes["drop"] = [name for name in dict.fromkeys([*self.drop, *given.drop]) if name not in given.keep]
        changes["keep"] = [name for name in dict.fromkeys([*self.keep, *given.keep]) if name not in given.drop]
        changes |= {name: getattr(self, name) | changes[name] for name in ("missing", "types") if name in changes}
        differing = {name for name, value in changes.items() if value != getattr(self, name)}
        if differing.intersection(_PLANNED_FROM.split()):
            changes.setdefault("features", {})
        for role, dependents in _SETTLED_WITH.items():
            if role in differing and getattr(self, role):
                changes = {name: Spec.model_fields[name].default for name in dependents.split()} | changes
        if "learner" in differing:
            changes = {"parameters": {}, "search": None} | changes
        elif "parameters" in changes:
            changes["parameters"] = self.parameters | given.parameters
        return self.replace(**changes)

    def with_paths(self, moved_file: Callable[[str], str]) -> "Spec":
        """Move the local files that it names. An address stays where it is."""
        return self.with_places(lambda place: place if "://" in place else moved_file(place))

    def with_places(self, moved: Callable[[str], str]) -> "Spec":
        labels = [*map(moved, self.labels)] if isinstance(self.labels, list) else self.labels and moved(self.labels)
        return self.replace(join=[moved(file) for file in self.join], labels=labels)

    def settings(self) -> dict[str, Any]:
        """Return the settings that differ from the defaults, as plain values."""
        settings = self.model_dump(mode="json", exclude_defaults=True)
        return {name: value for name, value in settings.items() if name != "decisions" or value}

    @property
    def is_unlabelled(self) -> bool:
        return self.label == "" and self.needs_no_label

    @property
    def needs_no_label(self) -> bool:
        return self.learner in ("anomaly", "outlier")
