"""Saving a fitted learner to files that name its class, and loading it again."""

import io
from collections.abc import Mapping
from importlib import import_module

import numpy as np

from askance.learners.protocol import Fitted

KIND = "kind.txt"
# Saved models hold the names on the left, so those never change.
_KINDS = {
    "trees": "trees.lightgbm_trees.Trees",
    "sum": "sums.Sum",
    "linear": "logistic.Linear",
    "votes": "trees.random_forest.Votes",
    "xgboost": "trees.xgboost_trees.FittedXGBoost",
    "catboost": "trees.catboost_trees.FittedCatBoost",
    "fences": "unlabelled.outlier.Fences",
    "tails": "unlabelled.anomaly.Tails",
    "network": "neural.network.FittedNetwork",
}


def member(place: str) -> type:
    """Import a class of this package by its `module.Class`, so that unused learners are never loaded."""
    module, name = place.rsplit(".", 1)
    return getattr(import_module(f"askance.learners.{module}"), name)


def store(fitted: Fitted) -> dict[str, bytes]:
    kind = next(kind for kind, place in _KINDS.items() if place.endswith(f".{type(fitted).__name__}"))
    return fitted.to_files() | {KIND: kind.encode()}


def restore(files: Mapping[str, bytes]) -> Fitted:
    return member(_KINDS[files[KIND].decode()]).from_files(files)  # type: ignore[attr-defined]


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(content: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))
