"""XGBoost, stored in its own format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from askance.basics.extras import library
from askance.basics.kernels import cores
from askance.learners.early_stopping import MORE_DATA, STRIDE, EarlyStopping, grow_until_stopped
from askance.learners.protocol import Configured, Examples, Fitted, Trial, Tuning
from askance.learners.storage import pack, unpack
from askance.learners.trees.lightgbm_trees import fills_for, with_fills

_UNTUNED = 150


class XGBoost(Configured):
    RANGES: ClassVar = {"depth": (2, 10), "rate": (0.02, 0.15), "l2": (0.3, 50.0), "feature_share": (0.2, 0.9)}
    LIBRARIES: ClassVar = ("xgboost",)

    depth: int = Field(6, ge=1, le=20, description="The most levels of a tree.")
    rate: float = Field(0.06, gt=0, le=1, description="The learning rate.")
    rounds: int | None = Field(None, ge=1, description="The most rounds to try.")
    l2: float = Field(5, ge=0, description="The penalty on leaf values.")
    feature_share: float = Field(0.5, gt=0, le=1, description="The share of features that a tree sees.")

    def _tune(self, trials: Sequence[Trial]) -> Tuning:
        most = self.rounds or 600
        stride = min(STRIDE, most)

        def run(trial: Trial) -> Iterator[np.ndarray]:
            raw = None
            for fitted in self._grow(trial.fit, stride, len(trials)):
                matrix = with_fills(trial.check.matrix, fitted.fills)
                rounds = fitted.booster.num_boosted_rounds()
                latest = {"iteration_range": (rounds - stride, rounds), "base_margin": raw}
                raw = fitted.booster.inplace_predict(matrix, predict_type="margin", **latest)
                yield raw.astype(float)

        monitor = EarlyStopping([run(trial) for trial in trials], stride, 60, most, 40)
        grow_until_stopped([monitor], trials)
        tuned = self.but(rounds=round(monitor.best_rounds() * MORE_DATA))
        return Tuning(tuned, monitor.best_raw, {"XGBoost": monitor.curve()})

    def fit(self, examples: Examples) -> "FittedXGBoost":
        return next(self._grow(examples, self.rounds or _UNTUNED, 2))

    def _grow(self, examples: Examples, stride: int, beside: int) -> Iterator["FittedXGBoost"]:
        xgboost = library("xgboost")
        outcomes, weights = examples.in_units()
        threads = max(1, cores() // beside)
        settings = {
            "objective": "reg:tweedie" if examples.is_loss else "binary:logistic",
            "max_depth": self.depth,
            "eta": self.rate,
            "lambda": self.l2,
            "colsample_bytree": self.feature_share,
            "subsample": 0.8,
            "min_child_weight": 0.1,
            "max_delta_step": 5,
            "max_bin": 128,
            "seed": self.seed,
            "seed_per_iteration": True,  # Its generator belongs to the thread, and fits move between threads.
            "nthread": threads,
            "verbosity": 0,
        }
        # Codes rise with rarity, and are given as numbers: XGBoost refuses a category that a fit has not seen.
        data = xgboost.QuantileDMatrix(examples.matrix, outcomes, weight=weights, max_bin=128, nthread=threads)
        fitted = FittedXGBoost(xgboost.Booster(settings, [data]), fills_for(examples))
        while True:
            for _ in range(stride):
                fitted.booster.update(data, fitted.booster.num_boosted_rounds())
            yield fitted


@dataclass(frozen=True)
class FittedXGBoost(Fitted):
    booster: Any
    fills: np.ndarray

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(with_fills(matrix, self.fills), predict_type="margin").astype(float)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        data = library("xgboost").DMatrix(with_fills(matrix, self.fills))
        return self.booster.predict(data, pred_contribs=True).astype(float)

    def to_files(self) -> dict[str, bytes]:
        return {"xgboost.ubj": bytes(self.booster.save_raw("ubj")), "fills.npz": pack({"fills": self.fills})}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "FittedXGBoost":
        booster = library("xgboost").Booster(model_file=bytearray(files["xgboost.ubj"]))
        return cls(booster, unpack(files["fills.npz"])["fills"])
