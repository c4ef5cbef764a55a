"""The narrow log that a model carries: each past event's id, its time and the columns that features read."""

import io
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Column, Text
from askance.basics.durations import HOUR
from askance.basics.files import OnDisk, Stored
from askance.basics.kernels import in_threads
from askance.events.entities import Roster
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.log import Events
from askance.expressions.table import Table
from askance.spec import Schema

PREFIX = "column:"  # Keeps the user's names apart from ours.
FORGOT = "forgot-"  # It starts the token of an erasure.
_ROWS_AT_ONCE = 500_000


class Reviews(NamedTuple):
    """These are the reviews that remembered rows were given, which count against their days' capacity."""

    days: np.ndarray = np.empty(0)
    marks: np.ndarray = np.empty(0, np.int64)  # The rows' fingerprints.


@dataclass(frozen=True)
class History:
    """Events are numbered in order of arrival: the training data, then what was remembered."""

    parts: tuple[Any, ...] = ()  # Stored Parquet; on a worker, a frame.
    labels: LabelLog = NO_LABELS
    longest_quiet: int = 0  # The longest time between two of training's events.
    remembered: tuple[str, ...] = ()  # A token for each time that something was remembered or forgotten.
    roster: Roster | None = None
    reviews: Reviews = field(default_factory=Reviews)

    @classmethod
    def initial(cls, parts: Sequence, labels: LabelLog, quiet: int, roster: Roster | None) -> "History":
        """Return a new model's history. It is of the whole log, even where the learner saw a sample."""
        return cls(tuple(parts), labels.about_frauds().without_repeats(), quiet, (), roster)

    def remembering(self, parts: Sequence[Stored], labels: LabelLog, roster: Roster | None) -> "History":
        """Append scored rows, given the labels of old and new events. Rows that add nothing leave it as it is."""
        labels = labels.without_repeats()
        if not parts and labels.same_as(self.labels) and roster is None:
            return self
        tokens = (*self.remembered, secrets.token_hex(8))
        return History((*self.parts, *parts), labels, self.longest_quiet, tokens, roster, self.reviews)

    def _read(self, name: str) -> pl.Series:
        """Read a single column, since text takes several times as much memory until it is encoded."""
        places = [names.index(name) for names in self._layouts]
        parts = [scan_part(part).select(pl.nth(at)).collect() for part, at in zip(self.parts, places, strict=True)]
        return pl.concat(parts, how="vertical_relaxed").to_series()

    @cached_property
    def _layouts(self) -> list[list[str]]:
        return [scan_part(part).collect_schema().names() for part in self.parts]

    @property
    def rows(self) -> int:
        return sum(scan_part(part).select(pl.len()).collect().item() for part in self.parts)

    @cached_property
    def times(self) -> np.ndarray:
        return self._read("time").to_numpy()

    @property
    def ids(self) -> pl.Series | None:
        return self._read("id") if "id" in self._layouts[0] else None

    @property
    def logged(self) -> list[str]:
        """List the columns that the history keeps, beside the id and the time."""
        return [name.removeprefix(PREFIX) for name in next(iter(self._layouts), []) if name.startswith(PREFIX)]

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {name: as_column(self._read(PREFIX + name)) for name in self.logged}

    def holding(self, name: str, text: Text) -> np.ndarray | None:
        """Mark the distinct values that one of the history's columns has, without decoding it for that alone."""
        if name not in self.logged:
            return None
        values = text.value_series()[:-1]
        if "columns" in vars(self):
            known = cast(Text, self.columns[name]).value_series()
        else:
            own = [
                (part, pl.nth(names.index(PREFIX + name)))
                for part, names in zip(self.parts, self._layouts, strict=True)
            ]
            found = [
                scan_part(part).select(column).filter(pl.first().is_in(values.implode())).unique()
                for part, column in own
            ]
            known = pl.concat(found).collect().to_series()
        return values.is_in(known.filter(known.is_in(values.implode())).implode()).to_numpy()

    def table(self, schema: Schema) -> Table:
        columns = {**self.columns, **({schema.time: self.times} if schema.time else {})}
        return Table(columns, len(self.times), schema.derived, schema.timezone)

    def longest_pause(self, schema: Schema) -> int:
        """Return the longest time without events that is believable. A longer one means that events are missing."""
        return max(3 * self.longest_quiet, 0 if schema.time_unit == "ticks" else HOUR)

    def to_files(self) -> dict[str, Stored]:
        files = {f"events{number}.parquet": part for number, part in enumerate(self.parts)}
        files["labels.parquet"] = parquet_bytes(pl.DataFrame(vars(self.labels)))
        if len(self.reviews.days):
            files["reviews.parquet"] = parquet_bytes(pl.DataFrame(self.reviews._asdict()))
        if roster := self.roster:
            own = {"name": pl.Series(roster.names, dtype=pl.String), "as_of": roster.as_of, "outcome": roster.outcomes}
            files["entities.parquet"] = parquet_bytes(pl.DataFrame(own | stored_columns(roster.attributes)))
        return files

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], longest_quiet: int, remembered: Iterable[str]) -> "History":
        parts = tuple(content for name, content in files.items() if name.startswith("events"))
        labels = LabelLog(**{series.name: series.to_numpy() for series in pl.read_parquet(files["labels.parquet"])})
        roster = None
        if "entities.parquet" in files:
            names, as_of, outcomes, *own = pl.read_parquet(files["entities.parquet"])
            attributes = {series.name.removeprefix(PREFIX): as_column(series) for series in own}
            roster = Roster(names.to_list(), attributes, as_of.to_numpy(), outcomes.to_numpy())
        reviews = (
            map(pl.Series.to_numpy, pl.read_parquet(files["reviews.parquet"])) if "reviews.parquet" in files else ()
        )
        return cls(parts, labels, longest_quiet, tuple(remembered), roster, Reviews(*reviews))


def joins_history(times: Any, schema: Schema) -> Any:
    """Say which events a history keeps. One without a time counts only for an entity."""
    return (times != NO_TIME) | bool(schema.entity)


def longest_quiet(times: np.ndarray) -> int:
    """Return the longest step between some times, which are in order."""
    return int(np.diff(times).max(initial=0))


def landmarks(times: np.ndarray, step: int) -> np.ndarray:
    """Return the first and last of some times, which are in order, in each step. They show the same long gaps."""
    steps = times // step
    return times[(np.diff(steps, prepend=NO_TIME // 2) != 0) | (np.diff(steps, append=NO_TIME // 2) != 0)]


def stored_parts(events: Events, logged: list[str], rows: np.ndarray) -> list[bytes]:
    """Write some rows as the Parquet parts of a history."""

    def part(rows: np.ndarray) -> bytes:
        ids = {} if events.ids is None else {"id": events.ids.gather(rows)}
        columns = stored_columns({name: events.table[name][rows] for name in logged})
        return parquet_bytes(pl.DataFrame({"time": events.times[rows], **ids, **columns}))

    return in_threads(part, [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)])


def stored_columns(columns: Mapping[str, Column]) -> dict[str, Any]:
    return {PREFIX + name: each.to_series() if isinstance(each, Text) else each for name, each in columns.items()}


def as_column(series: pl.Series) -> Column:
    return Text.of(series) if series.dtype == pl.String else series.to_numpy()


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    frame.write_parquet(file, compression="lz4", statistics=False)
    return file.getvalue()


def scan_part(part: Stored | pl.DataFrame) -> pl.LazyFrame:
    if isinstance(part, pl.DataFrame):
        return part.lazy()
    return pl.scan_parquet(part.existing() if isinstance(part, OnDisk) else part, glob=False)
