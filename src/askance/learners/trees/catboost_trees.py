"""CatBoost, stored in its own format."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from askance.basics.errors import AskanceError
from askance.basics.extras import library
from askance.basics.kernels import cores
from askance.learners.early_stopping import MORE_DATA, STRIDE, EarlyStopping, grow_until_stopped
from askance.learners.protocol import Configured, Examples, Fitted, Trial, Tuning, shares
from askance.learners.storage import pack, unpack
from askance.learners.trees.lightgbm_trees import fills_for, with_fills

_UNTUNED = 200


class CatBoost(Configured):
    RANGES: ClassVar = {"depth": (3, 8), "rate": (0.04, 0.2), "l2": (1.0, 50.0)}
    LIBRARIES: ClassVar = ("catboost",)
    TAKES_VOCABULARY: ClassVar = True

    depth: int = Field(6, ge=1, le=12, description="The levels of a tree.")
    rate: float = Field(0.1, gt=0, le=1, description="The learning rate.")
    rounds: int | None = Field(None, ge=1, description="The most rounds to try.")
    l2: float = Field(5, ge=0, description="The penalty on leaf values.")

    def _tune(self, trials: Sequence[Trial]) -> Tuning:
        """CatBoost cannot pause, so each trial grows all its rounds and is then read in stages."""
        most = self.rounds or 300
        stride = min(STRIDE, most)

        def run(trial: Trial) -> Iterator[np.ndarray]:
            fitted = self.but(rounds=most).fit(trial.fit)
            yield from fitted.model.staged_predict(fitted.pool(trial.check.matrix), "RawFormulaVal", eval_period=stride)

        monitor = EarlyStopping([run(trial) for trial in trials], stride, 60, most, most)
        grow_until_stopped([monitor], trials)
        tuned = self.but(rounds=round(monitor.best_rounds() * MORE_DATA))
        return Tuning(tuned, monitor.best_raw, {"CatBoost": monitor.curve()})

    def fit(self, examples: Examples) -> "FittedCatBoost":
        catboost = library("catboost")
        outcomes, weights = examples.in_units()
        settings = {
            "loss_function": "Tweedie:variance_power=1.5" if examples.is_loss else "Logloss",
            "iterations": self.rounds or _UNTUNED,
            "depth": self.depth,
            "learning_rate": self.rate,
            "l2_leaf_reg": self.l2,
            "border_count": 63,
            "rsm": 0.5,
            "max_ctr_complexity": 1,
            "leaf_estimation_iterations": 1,
            "random_seed": self.seed,
            "thread_count": cores(),
            "allow_writing_files": False,
        }
        fitted = FittedCatBoost(catboost.CatBoost(settings), fills_for(examples), np.array(examples.categories, int))
        pool = fitted.pool(examples.matrix, label=outcomes, weight=weights)
        pool.set_baseline(np.full(len(outcomes), examples.base_margin))
        try:
            fitted.model.fit(pool, verbose=False)
        except catboost.CatBoostError as error:
            raise AskanceError(f"CatBoost stopped: {error} Try another --learner.") from None
        fitted.model.set_scale_and_bias(1, [examples.base_margin])
        return fitted


@dataclass(frozen=True)
class FittedCatBoost(Fitted):
    model: Any
    fills: np.ndarray
    categories: np.ndarray

    def pool(self, matrix: np.ndarray, **labels: np.ndarray) -> Any:
        """Return the rows as CatBoost takes them: the numbers, then the categories."""
        catboost = library("catboost")
        matrix = with_fills(matrix, self.fills)
        codes = np.nan_to_num(matrix[:, self.categories], nan=-1).astype(np.int32)
        distinct, places = np.unique(codes, return_inverse=True)
        numbers = np.delete(matrix, self.categories, axis=1)
        words = distinct.astype(bytes).astype(object)[places]
        data = catboost.FeaturesData(numbers if numbers.shape[1] else None, words if words.shape[1] else None)
        return catboost.Pool(data, **labels)

    def _in_order(self, values: np.ndarray) -> np.ndarray:
        columns = np.arange(len(self.fills))
        return values[..., np.argsort(np.r_[np.delete(columns, self.categories), self.categories])]

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        return self.model.predict(self.pool(matrix), "RawFormulaVal", thread_count=1 + len(matrix) // 10_000)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        values = self.model.get_feature_importance(self.pool(matrix), "ShapValues")
        return np.column_stack([self._in_order(values[:, :-1]), values[:, -1]])

    def importance(self, matrix: np.ndarray) -> np.ndarray:
        return shares(self._in_order(np.nan_to_num(self.model.get_feature_importance(type="PredictionValuesChange"))))

    def to_files(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_model(f"{folder}/model")
            model = Path(folder, "model").read_bytes()
        return {"catboost.cbm": model, "columns.npz": pack({"fills": self.fills, "categories": self.categories})}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "FittedCatBoost":
        model = library("catboost").CatBoost().load_model(blob=files["catboost.cbm"])
        return cls(model, **unpack(files["columns.npz"]))
