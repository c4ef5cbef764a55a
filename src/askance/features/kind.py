"""The interface of a kind of feature. A kind is one class, listed in `registry.KINDS`, and a `FeatureSet` calls it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl

from askance.basics.numbers import LARGEST
from askance.events.index import HistoryIndex
from askance.events.log import Events
from askance.expressions.table import Table
from askance.features.survey import Survey
from askance.features.wording import Meaning
from askance.schema.cells import Cell, RowCells
from askance.schema.traces import Trace
from askance.spec import Feature, Schema
from askance.tasks.data import TrainingData
from askance.tasks.per_entity import PerEntity
from askance.tasks.per_event import PerEvent
from askance.tasks.unit import Unit

Columns = dict[Feature, np.ndarray]
Folds = np.ndarray | None  # For each training row, where those have no time. Fold -1 is none.
Cells = Mapping[str, Cell]
Learnt = Mapping[Feature, Any]  # What `fit` has learnt for each feature that learns anything.
WHOLE_LOG = "0 + 0"  # The partition key of features that may read any event. All rows have one value of it.


def narrowed(values: np.ndarray, dtype: type) -> np.ndarray:
    return np.clip(values, -LARGEST, LARGEST).astype(dtype)


@dataclass(frozen=True)
class Scope:
    """A scope holds the rows that a kind is asked about, and all that it may read to answer."""

    schema: Schema
    events: Events
    rows: np.ndarray  # Places in the events or, where those are an entity's `Activity`, in its roster.
    dtype: type = np.float32
    folds: Folds = None  # A row must not see what was learnt from its own fold.
    outcomes: np.ndarray | None = None  # They come with the folds, and are NaN outside them.

    def narrowed(self, values: np.ndarray) -> np.ndarray:
        return narrowed(values, self.dtype)


class Proposal(NamedTuple):
    """A proposal holds features for the planner to try beside its best so far. In round 1 no column is ranked yet."""

    title: str
    features: Iterable[Feature]
    round: Literal[1, 2, 3] = 2


class Records(Protocol):
    """Records are bytes by key, which outlive a restart. A live scorer's snapshot keeps them."""

    def add(self, key: bytes, content: bytes) -> None: ...
    def read(self, key: bytes) -> bytes: ...


class Online(ABC):
    """This computes features for one event at a time, and writes them at their places in `row` unless it is empty."""

    @abstractmethod
    def look(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        """Fill in the features from what came before this time and arrival, and record nothing."""

    def add(self, cells: Cells, time: int, arrival: int, row: np.ndarray) -> None:
        """Fill in the features of a new event, and record it."""
        self.look(cells, time, arrival, row)

    def extend(self, events: Events, arrivals: np.ndarray) -> None:
        """Record many events at once, as when catching up with a log. Whatever is cached is evicted afterwards."""
        for row, arrival in enumerate(arrivals.tolist()):
            self.add(RowCells(events.table, row), events.times.item(row), arrival, np.empty(0))

    def warm_up(self) -> None:  # noqa: B027
        """Load whatever would hold up the answer that first needs it."""

    def label(self, cells: Cells, posted: bytes) -> None:  # noqa: B027
        """Record a `POSTED_LABEL` about the event with these cells."""

    def knows(self, entity: str) -> bool:
        """Say whether it has met an entity that may have no event of its own."""
        return False

    def evict(self, oldest: int, newest: int) -> None:  # noqa: B027
        """Drop what is cached for keys whose last events lie outside these times."""


class Digest(ABC):
    """A digest stands in for the old events of one busy entity, so that a live answer reads only its recent ones."""

    @abstractmethod
    def absorb(self, events: Table) -> None:
        """Take in the entity's next events. No later event will be dated before them."""

    @abstractmethod
    def compute(self, recent: Table) -> Columns:
        """Return the entity's features from what was absorbed and from these events, which follow it."""


class FeatureKind(ABC):
    """A subclass states its `forms` and writes `compute`. Everything else has a default that is right for most."""

    units: ClassVar[tuple[type[Unit], ...]] = (PerEvent, PerEntity)
    # For each series and statistic, the parts of a `Feature` that it needs: by, of, window or at.
    forms: ClassVar[Mapping[tuple[str | None, str], tuple[str, ...]]]
    # For each statistic, its sentence in reasons and the one for when it has no value. See `wording.py`.
    sentences: ClassVar[Mapping[str, tuple[str, str]]] = {}
    # For each statistic, what it is as a noun phrase, and its unit. Reports show these.
    meanings: ClassVar[Mapping[str, tuple[str, str]]] = {}
    whole_numbers: ClassVar[Collection[str]] = ()  # The statistics that `askance features` writes as integers.
    reads_tables: ClassVar[bool] = False  # Whether a feature may name a further table of events.

    def lacking(self, feature: Feature, schema: Schema) -> str | None:
        """Name a setting that the feature needs and the schema lacks."""
        return None

    def inputs(self, feature: Feature, schema: Schema) -> Sequence[str]:
        """List the columns and expressions that the feature reads."""
        return feature.inputs

    def partition_keys(self, feature: Feature, schema: Schema) -> tuple[str, ...]:
        """List the columns whose values bring together all the events that a row's feature needs.

        Without any, it reads only its own row. With them its inputs are kept in the model's history, and `compute` may
        be given just the events that share some values. A feature of events has one at most.
        A blank value is shared with nobody.
        """
        return ()

    def reads_labels(self, feature: Feature) -> bool:
        return False

    def standard(self, schema: Schema) -> list[Feature]:
        """List what follows from the schema alone. `askance features` always gives these."""
        return []

    def for_rules(self, name: str, schema: Schema) -> list[Feature]:
        """List further features that a rule may mean by this name."""
        return []

    def raw(self, survey: Survey) -> Iterable[Feature]:
        """List its features for `inputs = "raw"`, where nothing is planned."""
        return []

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        """Propose candidates. It is asked first with None, for round 1, and then with the columns, strongest first."""
        return []

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        """List features whose extreme values mark a row as odd, for the learner that needs no label."""
        return []

    def tail(self, feature: Feature) -> int:
        """Say which extreme is odd: 1 for high values, -1 for low ones, or 0 for either."""
        return 1

    def fit(self, features: list[Feature], data: TrainingData, rows: np.ndarray, folds: Folds) -> Learnt:
        """Learn from these training rows alone. A kind that learns also writes `save`, `load` and `forget`."""
        return {}

    @abstractmethod
    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        """Return each feature's value for the scope's rows, with NaN for a missing one."""

    def online(self, places: Mapping[Feature, int], learnt: Learnt, past: HistoryIndex, log: Records) -> list[Online]:
        """Return a quicker way to score live events. Without one, `compute` runs on the events that bear on each."""
        return []

    def digest(self, features: list[Feature], schema: Schema) -> Digest | None:
        """Return an empty digest for one entity. Without one, `compute` reads all of its events for each answer."""
        return None

    def save(self, state: Any) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Return what was learnt as a private table, and as JSON values that hold nothing of the users'."""
        raise NotImplementedError

    def load(self, feature: Feature, table: pl.DataFrame, values: Mapping[str, Any]) -> Any:
        raise NotImplementedError

    def forget(self, state: Any, trace: Trace, alias: str) -> Any:
        """Return what was learnt without any trace of a value. The alias may stand in for it."""
        raise NotImplementedError

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        """Features of one topic tell one story, so their SHAP values add up and the strongest speaks for them."""
        return tuple(schema.mentioned(feature.inputs))

    def subject(self, feature: Feature, schema: Schema) -> Hashable | None:
        """Say what a feature is about, since no two of a row's reasons share that. With None, it is never a reason."""
        return tuple(schema.mentioned([feature.of] if feature.of else feature.by[-1:])) or self.topic(feature, schema)

    def meaning(self, name: str, feature: Feature, schema: Schema) -> Meaning:
        """Return the template of the feature's description, and its unit."""
        return Meaning(*self.meanings.get(feature.stat, ("{name}", "number")))

    def quote(self, feature: Feature, learnt: Learnt, table: Table, row: int) -> str:
        """Return what a reason shows of the row itself, as its {text}."""
        return ""

    def sentence(self, name: str, feature: Feature, value: float) -> str:
        """Return the template of the feature's reason."""
        return self.sentences.get(feature.stat, ("{name} is {value}", ""))[value != value] or "{name} is missing"
