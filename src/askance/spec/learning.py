"""The part of the spec that says how to learn, and what `compare` sets side by side."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from askance.spec.fields import Duration, Part, Value

Resampling = Literal["none", "undersample", "smote", "weights"]
Inputs = Literal["planned", "raw"]


class Range(Part):
    """Values are drawn on a log scale if `low` is above 0, and as whole numbers if both ends are."""

    low: int | float
    high: int | float

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if not self.low < self.high:
            raise ValueError("a range's low must lie below its high.")
        return self


class Search(Part):
    method: Literal["grid", "random"] | None = None
    metric: str | None = None
    trials: int | None = Field(None, ge=1)
    values: dict[str, Annotated[list[Any], Field(min_length=1)] | Range] = {}


class Method(Part):
    learner: str = Field("auto", description="Which learner to use.")
    parameters: dict[str, Any] = Field({}, description="The learner's own settings.")
    hurdle: bool = Field(False, description="Learn a loss as its chance times its size, rather than in one model.")
    resampling: Resampling = Field("none", description="Balance each fit's classes: undersample, smote or weights.")
    balance: float = Field(1, gt=0, le=1, description="Positives per negative after resampling.")
    search: Search | None = Field(None, description="A grid or random search over the learner's parameters.")
    budget: Duration | None = Field(None, description='How long to search for a better model, such as "5m".')
    inputs: Inputs = Field("planned", description="Use planned features, or raw columns or an entity's plain profile.")

    @property
    def title(self) -> str:
        return self.learner if self.resampling == "none" else f"{self.learner} + {self.resampling}"


class Contender(Method):
    name: Value | None = None
    only: list[str] = []  # Patterns of feature names, such as "*_distinct".
    calibrated: bool = True  # If not, the learner's own probability counts, with a threshold of 0.5.


class Submission(Part):
    """A submission has the two columns that a contest asks for."""

    id: str | None = None
    score: str
    flag: bool = False  # 1 for flagged rows and 0 for others, in place of the score.
