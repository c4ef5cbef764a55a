"""What a model keeps of its training for later: to set thresholds, to watch for drift, and to know its own rows."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from askance.basics.columns import Column, Text
from askance.basics.matching import fingerprints
from askance.events.history import parquet_bytes
from askance.events.log import Events
from askance.features.feature_set import FeatureSet
from askance.metrics.binary import Curve, Predictions
from askance.metrics.drift import Reference, reference_of
from askance.metrics.sampling import uniform_hash
from askance.spec import Schema
from askance.tasks.data import TrainingData


@dataclass(frozen=True)
class Baseline:
    out_of_fold: pl.DataFrame  # Its columns are score, is_fraud and weight.
    columns: dict[str, Reference]
    typical_amount: float
    learnt: np.ndarray  # Runs of places in the history or the roster where rows have an identity; else of fingerprints.

    @classmethod
    def of(cls, data: TrainingData, features: FeatureSet, scored: Predictions) -> "Baseline":
        schema, events = data.schema, data.events.table
        texts = np.arange(events.rows)
        if data.counts is not None:  # A cluster's sample has too many positives, so it is thinned.
            texts = texts[uniform_hash(texts, 0) < data.counts / data.counts.max()]
        sample = texts[:: len(texts) // 200_000 + 1]
        watched = [name for name in schema.without_roles(events.columns) if schema.types[name] != "time"]
        columns = {n: reference_of(events[n][texts if isinstance(events[n], Text) else sample]) for n in watched}
        learnt = np.flatnonzero(~np.isnan(data.outcomes))
        if not has_identity(schema):
            learnt = row_fingerprints(data.events, features)[learnt]
        out_of_fold = pl.DataFrame({"score": scored.scores, "is_fraud": scored.outcomes > 0, "weight": scored.weights})
        amounts = events.numbers(schema.amount, sample) if schema.amount and events.has(schema.amount) else np.empty(0)
        typical_amount = float(np.nanmedian(amounts)) if np.isfinite(amounts).any() else 0.0
        return cls(out_of_fold, columns, typical_amount, runs_of(np.unique(learnt)))

    @property
    def curve(self) -> Curve:
        columns = self.out_of_fold.select("is_fraud", "score", "weight").cast(pl.Float64)
        return Curve.of(*(column.to_numpy() for column in columns))

    def has_learnt(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.learnt.ravel(), places, "right") % 2 == 1

    def to_files(self) -> dict[str, bytes]:
        return {
            "held.parquet": parquet_bytes(self.out_of_fold),
            "learnt.parquet": parquet_bytes(pl.DataFrame({"runs": np.diff(self.learnt.ravel(), prepend=0)})),
            "columns.json": json.dumps({"columns": self.columns, "typical_amount": self.typical_amount}).encode(),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Baseline":
        steps = pl.read_parquet(files["learnt.parquet"]).to_series()  # Steps compress well.
        places = steps.to_numpy().cumsum()
        learnt = places.reshape(-1, 2) if steps.name == "runs" else runs_of(np.unique(places))  # As in format 1.
        return cls(pl.read_parquet(files["held.parquet"]), learnt=learnt, **json.loads(files["columns.json"]))


def runs_of(places: np.ndarray) -> np.ndarray:
    """Return where each run of some rising whole numbers starts and stops.

    >>> runs_of(np.array([0, 1, 5])).tolist()
    [[0, 2], [5, 6]]
    """
    return np.stack([places[np.diff(places, prepend=-2) > 1], places[np.diff(places, append=-1) != 1] + 1], axis=1)


def has_identity(schema: Schema) -> bool:
    """Without a time, an id may be a row number that restarts in each file."""
    return bool(schema.entity or (schema.id and schema.time))


def row_fingerprints(events: Events, features: FeatureSet) -> np.ndarray:
    """Give each row a number that is the same in any file and release, which no library's hash is."""

    def stable(column: Column) -> np.ndarray:
        if isinstance(column, Text):
            return column.spread([zlib.crc32(value.encode()) for value in column.values], -1, np.int64)
        return column

    schema = features.task.schema
    names = schema.stored([schema.time, *(name for feature in features.kinds for name in feature.inputs)])
    columns = [*(events.table[name] for name in names), *([] if events.ids is None else [Text.of(events.ids)])]
    return fingerprints(map(stable, columns), events.table.rows)
