"""What a model keeps of its training for later: to set thresholds, to watch for drift, and to know its own rows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME, Text, time_order
from askance.events.entities import Activity
from askance.events.history import parquet_bytes
from askance.features.feature_set import FeatureSet
from askance.metrics.binary import Curve, Predictions
from askance.metrics.drift import Reference, amount_shape, reference_of, returning_shares
from askance.metrics.sampling import uniform_hash
from askance.model.fingerprints import Likeness, row_fingerprints, to_remember
from askance.schema.money import amounts_in
from askance.spec import Schema
from askance.tasks.data import TrainingData


@dataclass(frozen=True)
class Baseline:
    out_of_fold: pl.DataFrame  # Its columns are score, is_fraud, weight and, from format 4 on, sets_threshold.
    columns: dict[str, Reference]
    typical_amount: float
    learnt: np.ndarray  # Runs of places in the history or the roster where rows have an identity; else of fingerprints.
    likeness: Likeness

    @classmethod
    def of(cls, data: TrainingData, features: FeatureSet, scored: Predictions, validated: int = 0) -> "Baseline":
        """The first rows were `validated`. If there are any, they alone set thresholds, so the rest can judge those."""
        schema, events = data.schema, data.events.table
        texts = np.arange(events.rows)
        if data.counts is not None:  # A cluster's sample has too many positives, so it is thinned.
            texts = texts[uniform_hash(texts, 0) < data.counts / data.counts.max()]
        sample = texts[:: len(texts) // 200_000 + 1]
        watched = [name for name in schema.without_roles(events.columns) if schema.types[name] != "time"]
        columns = {n: reference_of(events[n][texts if isinstance(events[n], Text) else sample]) for n in watched}
        _add_habits(columns, data, sample)
        learnt, likeness = np.flatnonzero(~np.isnan(data.outcomes)), Likeness()
        if not has_identity(schema):
            learnt, likeness = to_remember(row_fingerprints(data.events, features), ~np.isnan(data.outcomes))
        out_of_fold = pl.DataFrame({"score": scored.scores, "is_fraud": scored.outcomes > 0, "weight": scored.weights})
        out_of_fold = out_of_fold.with_columns(sets_threshold=pl.int_range(pl.len()) < (validated or pl.len()))
        amounts = events.numbers(schema.amount, sample) if schema.amount and events.has(schema.amount) else np.empty(0)
        typical_amount = float(np.nanmedian(np.abs(amounts))) if np.isfinite(amounts).any() else 0.0
        return cls(out_of_fold, columns, typical_amount, runs_of(np.unique(learnt)), likeness)

    @property
    def curve(self) -> Curve:
        is_marked = "sets_threshold" in self.out_of_fold
        rows = self.out_of_fold.filter("sets_threshold") if is_marked else self.out_of_fold
        columns = rows.select("is_fraud", "score", "weight").cast(pl.Float64)
        return replace(Curve.of(*(column.to_numpy() for column in columns)), is_rounded=is_marked)

    def has_learnt(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.learnt.ravel(), places, "right") % 2 == 1

    def to_files(self) -> dict[str, bytes]:
        facts = {"columns": self.columns, "typical_amount": self.typical_amount, "likeness": self.likeness}
        return {
            "held.parquet": parquet_bytes(self.out_of_fold),
            "learnt.parquet": parquet_bytes(pl.DataFrame({"runs": np.diff(self.learnt.ravel(), prepend=0)})),
            "columns.json": json.dumps(facts).encode(),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Baseline":
        steps = pl.read_parquet(files["learnt.parquet"]).to_series()  # Steps compress well.
        places = steps.to_numpy().cumsum()
        learnt = places.reshape(-1, 2) if steps.name == "runs" else runs_of(np.unique(places))  # As in format 1.
        facts = json.loads(files["columns.json"])
        facts["likeness"] = Likeness(*facts.get("likeness", ()))  # Formats 1 and 2 have none.
        return cls(pl.read_parquet(files["held.parquet"]), learnt=learnt, **facts)


def _add_habits(columns: dict[str, Reference], data: TrainingData, sample: np.ndarray) -> None:
    """Note what tells a misreading from drift: how values return, how large amounts are, and how often times lack."""
    schema, events = data.schema, data.events
    orders = [np.arange(events.table.rows)]
    if isinstance(events, Activity):  # New entities may bring values of their own, though no later time does.
        orders.append(time_order(events.owners.astype(np.int64)))
    for name, reference in columns.items():
        if isinstance(column := events.table[name], Text):
            reference["returning"] = np.min([returning_shares(column, order) for order in orders], 0).tolist()
    if schema.amount in columns:
        currencies = columns.get(str(schema.currency), {}).get("values", [])
        table = events.table.select(filter(None, [schema.amount, schema.currency])).take(sample)
        columns[schema.amount] |= amount_shape(amounts_in(table, schema, currencies))
    if schema.time:
        columns[schema.time] = {"missing": float((events.times == NO_TIME).mean())}


def runs_of(places: np.ndarray) -> np.ndarray:
    """Return where each run of some rising whole numbers starts and stops.

    >>> runs_of(np.array([0, 1, 5])).tolist()
    [[0, 2], [5, 6]]
    """
    return np.stack([places[np.diff(places, prepend=-2) > 1], places[np.diff(places, append=-1) != 1] + 1], axis=1)


def has_identity(schema: Schema) -> bool:
    """Without a time, an id may be a row number that restarts in each file."""
    return bool(schema.entity or (schema.id and schema.time))
