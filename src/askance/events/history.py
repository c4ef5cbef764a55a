"""The narrow log that a model carries: each past event's id, time and the columns that history reads."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import Column, Text, concatenate
from askance.basics.durations import HOUR
from askance.basics.files import OnDisk, Stored
from askance.basics.kernels import in_threads
from askance.events.entities import Roster
from askance.events.labels.log import LabelLog
from askance.expressions.table import Table, sources
from askance.features.matrix import is_history
from askance.features.profiles.profiler import is_profile
from askance.features.standard import standard_features
from askance.spec.spec import Spec
from askance.tasks.data import TrainingData

PREFIX = "column:"  # Keeps the user's names apart from ours.
_ROWS_AT_ONCE = 500_000


def logged_columns(spec: Spec) -> list[str]:
    features = [f for f in (*spec.features.values(), *standard_features(spec)) if is_history(f) or is_profile(f)]
    names = [*filter(None, [spec.entity]), *(name for feature in features for name in feature.inputs)]
    names += spec.trips.readings().values() if spec.trips else []
    return [name for name in sources(names, spec.types, spec.derived) if name not in (spec.time, *spec.attributes)]


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    frame.write_parquet(file, compression="lz4", statistics=False)
    return file.getvalue()


def scan_part(part: Stored | pl.DataFrame) -> pl.LazyFrame:
    if isinstance(part, pl.DataFrame):
        return part.lazy()
    return pl.scan_parquet(part.existing() if isinstance(part, OnDisk) else part, glob=False)


@dataclass(frozen=True)
class History:
    """Events are numbered in order of arrival: the training data, then what was remembered."""

    parts: tuple[Any, ...] = ()  # Stored Parquet; on a worker, a frame.
    labels: LabelLog = LabelLog.empty()  # noqa: RUF009
    longest_quiet: int = 0
    remembered: tuple[str, ...] = ()  # A token for each time that something was remembered.
    roster: Roster | None = None

    @classmethod
    def of_training(cls, data: TrainingData, spec: Spec) -> "History":
        if activity := data.activity:
            rows = np.arange(activity.table.rows)
            return cls(roster=activity.roster).extended(spec, activity.table, data.event_ids, activity.times, rows)
        labels = LabelLog.empty() if spec.delay is None else data.labels.about_frauds().without_repeats()
        history = cls((), labels, int(np.diff(data.times).max(initial=0)))
        return history.extended(spec, data.table, data.ids, data.times, np.arange(data.table.rows))

    def extended(
        self, spec: Spec, table: Table, ids: pl.Series | None, times: np.ndarray, rows: np.ndarray
    ) -> "History":
        columns = {PREFIX + name: table[name] for name in logged_columns(spec)}
        texts = {name: column.value_series() for name, column in columns.items() if isinstance(column, Text)}

        def part(rows: np.ndarray) -> bytes:
            fixed = {"time": pl.Series(times[rows]), **({} if ids is None else {"id": ids.gather(rows)})}
            own = {n: texts[n].gather(c.codes[rows]) if isinstance(c, Text) else c[rows] for n, c in columns.items()}
            return parquet_bytes(pl.DataFrame({**fixed, **own}))

        pieces = [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]
        return replace(self, parts=(*self.parts, *in_threads(part, pieces)))

    def _read(self, name: str) -> pl.Series:
        """One column at a time, since text takes several times its room until it is coded."""
        parts = [
            scan_part(part).select(pl.nth(names.index(name))).collect()
            for part, names in zip(self.parts, self._layouts, strict=True)
        ]
        return pl.concat(parts, how="vertical_relaxed").to_series()

    @cached_property
    def _layouts(self) -> list[list[str]]:
        return [scan_part(part).collect_schema().names() for part in self.parts]

    @property
    def _names(self) -> list[str]:
        return self._layouts[0]

    @property
    def rows(self) -> int:
        return sum(scan_part(part).select(pl.len()).collect().item() for part in self.parts)

    @cached_property
    def times(self) -> np.ndarray:
        return self._read("time").to_numpy()

    @property
    def ids(self) -> pl.Series | None:
        return self._read("id") if "id" in self._names else None

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {
            name.removeprefix(PREFIX): as_column(self._read(name)) for name in self._names if name.startswith(PREFIX)
        }

    def table(self, spec: Spec) -> Table:
        columns = {**self.columns, **({spec.time: self.times} if spec.time else {})}
        return Table(columns, len(self.times), spec.derived, spec.timezone)

    def followed_by(self, spec: Spec, table: Table, rows: np.ndarray) -> Table:
        """The logged columns of the past events, then of some new rows."""
        past = self.table(spec)
        if not len(rows):
            return past
        columns = {name: concatenate(column, table[name][rows]) for name, column in past.columns.items()}
        return Table(columns, past.rows + len(rows), spec.derived, spec.timezone)

    def longest_pause(self, spec: Spec) -> int:
        """A longer one means that events are missing."""
        return max(3 * self.longest_quiet, 0 if spec.time_unit == "ticks" else HOUR)

    def to_files(self) -> dict[str, Stored]:
        files = {f"events{number}.parquet": part for number, part in enumerate(self.parts)}
        files["labels.parquet"] = parquet_bytes(pl.DataFrame(vars(self.labels)))
        if roster := self.roster:
            fixed = {
                "name": pl.Series(roster.names, dtype=pl.String),
                "as_of": roster.as_of,
                "outcome": roster.outcomes,
            }
            own = {PREFIX + n: c.to_series() if isinstance(c, Text) else c for n, c in roster.attributes.items()}
            files["entities.parquet"] = parquet_bytes(pl.DataFrame({**fixed, **own}))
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
        return cls(parts, labels, longest_quiet, tuple(remembered), roster)


def as_column(series: pl.Series) -> Column:
    return Text.of(series) if series.dtype == pl.String else series.to_numpy()
