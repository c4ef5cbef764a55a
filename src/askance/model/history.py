"""The narrow log that a model carries: each past event's id, time and the columns that history reads."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from askance.basics.columns import Column, Text, concatenate, factorize
from askance.expressions.table import Table, sources
from askance.features.matrix import is_history
from askance.planning.history_candidates import standard_features
from askance.spec.spec import Spec
from askance.tables.label_log import LabelLog

_PREFIX = "column:"  # Keeps the user's names apart from ours.


def logged_columns(spec: Spec) -> list[str]:
    features = [*filter(is_history, spec.features.values()), *standard_features(spec)]
    inputs = sources([name for feature in features for name in feature.inputs], spec.types, spec.derived)
    return [name for name in inputs if name != spec.time]


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    frame.write_parquet(file, compression="lz4", statistics=False)
    return file.getvalue()


@dataclass(frozen=True)
class History:
    """Events are numbered in order of arrival. The first part is the training data; the others were remembered."""

    parts: tuple[bytes, ...] = ()  # Parquet.
    labels: LabelLog = LabelLog.empty()  # noqa: RUF009
    longest_quiet: int = 0
    remembered: tuple[str, ...] = ()  # A token for each time that something was remembered.

    def extended(
        self, spec: Spec, table: Table, ids: pl.Series | None, times: np.ndarray, rows: np.ndarray
    ) -> "History":
        if self.parts and not len(rows):
            return self
        columns = {"time": pl.Series(times[rows]), **({} if ids is None else {"id": ids.gather(rows)})}
        columns |= {_PREFIX + name: _series(table[name][rows]) for name in logged_columns(spec)}
        return replace(self, parts=(*self.parts, parquet_bytes(pl.DataFrame(columns))))

    @cached_property
    def _frame(self) -> pl.DataFrame:
        return pl.concat([pl.read_parquet(part) for part in self.parts], how="vertical_relaxed")

    @cached_property
    def times(self) -> np.ndarray:
        return self._frame["time"].to_numpy()

    @property
    def ids(self) -> pl.Series | None:
        return self._frame.get_column("id", default=None)

    @cached_property
    def columns(self) -> dict[str, Column]:
        logged = [series for series in self._frame if series.name.startswith(_PREFIX)]
        return {series.name.removeprefix(_PREFIX): _column(series) for series in logged}

    def followed_by(self, spec: Spec, table: Table, rows: np.ndarray) -> Table:
        """The logged columns of the past events, then of some new rows."""
        columns = {**self.columns, str(spec.time): self.times}
        merged = {name: concatenate(column, table[name][rows]) for name, column in columns.items()}
        return Table(merged, len(self.times) + len(rows), spec.derived, spec.timezone)

    def to_files(self) -> dict[str, bytes]:
        files = {f"events{number}.parquet": part for number, part in enumerate(self.parts)}
        return files | {"labels.parquet": parquet_bytes(pl.DataFrame(vars(self.labels)))}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], longest_quiet: int, remembered: Iterable[str]) -> "History":
        parts = tuple(content for name, content in files.items() if name.startswith("events"))
        labels = LabelLog(**{series.name: series.to_numpy() for series in pl.read_parquet(files["labels.parquet"])})
        return cls(parts, labels, longest_quiet, tuple(remembered))


def _series(column: Column) -> pl.Series:
    return column.to_series() if isinstance(column, Text) else pl.Series(column)


def _column(series: pl.Series) -> Column:
    if series.dtype != pl.String:
        return series.to_numpy()
    codes, firsts = factorize(series)
    return Text(codes, series.gather(firsts).to_list())
