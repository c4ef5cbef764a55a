"""The default learner: an average of LightGBM models with trees of different sizes, since no one size wins."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from askance.basics.kernels import in_threads
from askance.basics.progress import step
from askance.learners.early_stopping import MORE_DATA, STRIDE, EarlyStopping, grow_until_stopped
from askance.learners.protocol import Configured, Examples, Trial, Tuning
from askance.learners.trees.inference import Forest
from askance.learners.trees.lightgbm_calls import hush, new_booster
from askance.learners.trees.lightgbm_trees import Trees, fills_for, gain_shares

_USUAL = {
    "objective": "binary",
    "learning_rate": 0.06,
    "feature_fraction": 0.4,
    "bagging_fraction": 0.8,
    "min_data_in_leaf": 10,
    "min_sum_hessian_in_leaf": 0.01,
    "max_delta_step": 5,  # With rare frauds the first Newton steps would be huge.
}
_BLEND: tuple[dict[str, Any], ...] = (
    {"num_leaves": 48, "lambda_l2": 1, "extra_trees": True, "feature_fraction": 0.6, "min_data_in_leaf": 3},
    {"num_leaves": 24, "lambda_l2": 5},
    {"num_leaves": 6, "max_depth": 3, "lambda_l2": 10},
)
_FOR_LOSSES = {"objective": "tweedie", "tweedie_variance_power": 1.5, "lambda_l2": 10}
_IN_LIGHTGBM = {
    "leaves": "num_leaves",
    "rate": "learning_rate",
    "l2": "lambda_l2",
    "min_leaf": "min_data_in_leaf",
    "feature_share": "feature_fraction",
    "random_cuts": "extra_trees",
    "bins": "max_bin",
}
_UNTUNED = 130
_MOST_ROUNDS = 400


class Boosting(Configured):
    RANGES: ClassVar = {
        "leaves": (4, 128),
        "rate": (0.025, 0.08),
        "rounds": [1000],
        "l2": (0.3, 50.0),
        "min_leaf": (2, 60),
        "feature_share": (0.15, 0.8),
        "random_cuts": [False, True],
    }
    LIBRARIES: ClassVar = ("lightgbm",)

    leaves: int | None = Field(None, ge=2, le=4096, description="One model of this size, in place of the blend.")
    rate: float | None = Field(None, gt=0, le=1, description="The learning rate.")
    rounds: int | None = Field(None, ge=1, description="The most rounds to try.")
    l2: float | None = Field(None, ge=0, description="The penalty on leaf values.")
    min_leaf: int | None = Field(None, ge=1, description="The fewest rows in a leaf.")
    feature_share: float | None = Field(None, gt=0, le=1, description="The share of features that a tree sees.")
    random_cuts: bool | None = Field(None, description="Try one random cut per feature.")
    bins: int | None = Field(None, ge=2, le=1023, description="How many cuts a feature may have.")
    fewest: int = Field(100, exclude=True)
    tuned_rounds: tuple[int, ...] | None = Field(None, exclude=True)

    @classmethod
    def scout(cls, seed: int) -> "Boosting":
        """Return a rough, quick learner for comparing sets of features."""
        return cls(seed=seed, leaves=16, rate=0.12, bins=63, rounds=120, fewest=40)

    @property
    def members(self) -> tuple[dict[str, Any], ...]:
        return _BLEND if self.leaves is None else ({"num_leaves": self.leaves, "lambda_l2": 5},)

    def _tune(self, trials: Sequence[Trial]) -> Tuning:
        most = self.rounds or _MOST_ROUNDS
        stride = min(STRIDE, most)
        pairs = [(number, trial) for number in range(len(self.members)) for trial in trials]
        boosters = in_threads(lambda pair: self._booster(pair[0], pair[1].fit, len(pairs)), pairs)
        runs = [_grow(booster, trial, stride) for booster, (_, trial) in zip(boosters, pairs, strict=True)]
        by_member = [runs[start : start + len(trials)] for start in range(0, len(runs), len(trials))]
        monitors = [EarlyStopping(own, stride, self.fewest, most, 0.4 * self.fewest) for own in by_member]
        grow_until_stopped(monitors, trials)
        best = [monitor.best_rounds() for monitor in monitors]
        tuned = self.but(tuned_rounds=tuple(round(rounds * MORE_DATA) for rounds in best))
        raw = np.mean([monitor.best_raw for monitor in monitors], axis=0)
        curves = {f"{member['num_leaves']} leaves": monitors[n].curve() for n, member in enumerate(self.members)}
        gains = [booster.feature_importance("gain", best[n]) for booster, (n, _) in zip(boosters, pairs, strict=True)]
        return Tuning(tuned, raw, curves, gain_shares(gains))

    def fit(self, examples: Examples) -> Trees:
        rounds = self.tuned_rounds or [self.rounds or _UNTUNED] * len(self.members)
        with step("Growing trees", sum(rounds)) as advance:

            def grow(number: int) -> str:
                booster = self._booster(number, examples, len(rounds))
                for _ in range(rounds[number]):
                    booster.update()
                    advance()
                return booster.model_to_string()

            return Trees(in_threads(grow, range(len(rounds))), fills_for(examples))

    def _booster(self, number: int, examples: Examples, beside: int) -> Any:
        given = {_IN_LIGHTGBM[name]: value for name, value in self if name in _IN_LIGHTGBM and value is not None}
        settings = _USUAL | self.members[number] | (_FOR_LOSSES if examples.is_loss else {}) | given
        return new_booster(examples, settings, self.seed + number, beside)


def _grow(booster: Any, trial: Trial, stride: int) -> Iterator[np.ndarray]:
    fills = fills_for(trial.fit)
    raw = np.zeros(len(trial.check.matrix))
    while True:
        hush()
        before = booster.current_iteration()
        for _ in range(stride):
            booster.update()
        if booster.current_iteration() > before:
            added = Forest.from_lightgbm(booster.model_to_string(start_iteration=before), fills)
            raw = raw + added.predict(trial.check.matrix)
        yield raw
