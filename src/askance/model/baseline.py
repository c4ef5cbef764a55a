"""What a model keeps of its training for later: to set thresholds, to watch for drift, and to know its own rows."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from askance.basics.columns import Column, Text
from askance.basics.matching import fingerprints
from askance.events.history import parquet_bytes
from askance.expressions.table import Table, sources
from askance.metrics.binary import Curve
from askance.metrics.drift import reference_of
from askance.metrics.sampling import uniform_hash
from askance.spec.spec import Spec
from askance.tasks.data import TrainingData


@dataclass(frozen=True)
class Baseline:
    held: pl.DataFrame  # Out-of-sample rows: score, is_fraud and weight.
    columns: dict[str, dict[str, Any]]
    typical_amount: float
    learnt: np.ndarray  # Runs of places in the history or the roster where rows have an identity; else of fingerprints.

    @classmethod
    def of(cls, data: TrainingData, spec: Spec, held: pl.DataFrame) -> "Baseline":
        events = data.activity.table if data.activity else data.table
        sample = np.arange(events.rows)
        if data.counts is not None:  # Positives are then too many.
            sample = sample[uniform_hash(sample, 0) < data.counts / data.counts.max()]
        texts, sample = sample, sample[:: len(sample) // 200_000 + 1]
        watched = [
            name for name in events.columns if spec.types[name] != "time" and name not in (spec.entity, *spec.drop)
        ]
        columns = {
            name: reference_of(events[name][texts if isinstance(events[name], Text) else sample]) for name in watched
        }
        learnt = np.flatnonzero(~np.isnan(data.outcomes))
        if not has_identity(spec):
            learnt = row_fingerprints(data.table, data.ids, spec)[learnt]
        return cls(held, columns, typical_amount(events, spec, sample), runs_of(np.unique(learnt)))

    @property
    def curve(self) -> Curve:
        return Curve.of(*(self.held[name].cast(pl.Float64).to_numpy() for name in ("is_fraud", "score", "weight")))

    def has_learnt(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.learnt.ravel(), places, "right") % 2 == 1

    def to_files(self) -> dict[str, bytes]:
        return {
            "held.parquet": parquet_bytes(self.held),
            "learnt.parquet": parquet_bytes(pl.DataFrame({"runs": np.diff(self.learnt.ravel(), prepend=0)})),
            "columns.json": json.dumps({"columns": self.columns, "typical_amount": self.typical_amount}).encode(),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Baseline":
        steps = pl.read_parquet(files["learnt.parquet"]).to_series()  # Steps pack small. Format 1 listed each place.
        learnt = (
            steps.to_numpy().cumsum().reshape(-1, 2)
            if steps.name == "runs"
            else runs_of(np.unique(steps.to_numpy().cumsum()))
        )
        return cls(pl.read_parquet(files["held.parquet"]), learnt=learnt, **json.loads(files["columns.json"]))


def runs_of(places: np.ndarray) -> np.ndarray:
    """Where each run of some rising whole numbers starts and stops.

    >>> runs_of(np.array([0, 1, 5])).tolist()
    [[0, 2], [5, 6]]
    """
    return np.stack([places[np.diff(places, prepend=-2) > 1], places[np.diff(places, append=-1) != 1] + 1], axis=1)


def typical_amount(events: Table, spec: Spec, sample: np.ndarray) -> float:
    amounts = events.numbers(spec.amount, sample) if spec.amount and events.has(spec.amount) else np.empty(0)
    return float(np.nanmedian(amounts)) if np.isfinite(amounts).any() else 0.0


def has_identity(spec: Spec) -> bool:
    """Without a time, an id may be a row number that restarts in each file."""
    return bool(spec.entity or (spec.id and spec.time))


def row_fingerprints(table: Table, ids: pl.Series | None, spec: Spec) -> np.ndarray:
    """The same in any file and release, as no library's hash is."""

    def stable(column: Column) -> np.ndarray:
        if isinstance(column, Text):
            return column.spread([zlib.crc32(value.encode()) for value in column.values], -1, np.int64)
        return column

    inputs = [*filter(None, [spec.time]), *(name for feature in spec.features.values() for name in feature.inputs)]
    columns = [table[name] for name in sources(inputs, spec.types, spec.derived)]
    return fingerprints(map(stable, [*columns, *([] if ids is None else [Text.of(ids)])]), table.rows)
