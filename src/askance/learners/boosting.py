"""The default learner: an average of LightGBM models with trees of different sizes, since no one size wins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import lightgbm
import numpy as np

from askance.basics.kernels import CORES, in_threads
from askance.basics.progress import step
from askance.learners.calibration import calibrated_loss
from askance.learners.forest import Forest
from askance.learners.protocol import Examples, Trial, Tuning
from askance.learners.trees import Trees, fills_for, gain_shares

_SHARED = {
    "objective": "binary",
    "learning_rate": 0.06,
    "feature_fraction": 0.4,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "max_bin": 127,
    "bin_construct_sample_cnt": 20_000,
    "max_cat_to_onehot": 64,
    "min_data_in_leaf": 10,
    "min_sum_hessian_in_leaf": 0.01,
    "max_delta_step": 5,  # With rare frauds the first Newton steps would be huge.
    "feature_pre_filter": False,
    "is_enable_sparse": False,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "none",
    "verbosity": -1,
}
_FOR_LOSSES = {"objective": "tweedie", "tweedie_variance_power": 1.5, "lambda_l2": 10}
_STRIDE = 20  # Rounds between looks at the check rows.
_UNTUNED = 130
_MORE_DATA = 1.25  # The last fits see more rows than the trials did, and bear more rounds.


@dataclass(frozen=True)
class Member:
    settings: Mapping[str, Any]
    rounds: int  # The most to try, until tuned.
    fewest: int = 100


_BLEND = (
    Member(
        {"num_leaves": 48, "lambda_l2": 1, "extra_trees": True, "feature_fraction": 0.6, "min_data_in_leaf": 3}, 400
    ),
    Member({"num_leaves": 24, "lambda_l2": 5}, 400),
    Member({"num_leaves": 6, "max_depth": 3, "lambda_l2": 10}, 400),
)
_SCOUT = (Member({"num_leaves": 16, "lambda_l2": 5, "learning_rate": 0.12, "max_bin": 63}, 120, 40),)


@dataclass(frozen=True)
class Boosting:
    seed: int
    members: Sequence[Member] = _BLEND

    @classmethod
    def scout(cls, seed: int) -> "Boosting":
        """A rough, quick model for comparing sets of features."""
        return cls(seed, _SCOUT)

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        """Grow each member on all trials in step, and stop it when their pooled loss no longer falls."""
        if not trials:
            return Tuning(
                replace(self, members=[replace(m, rounds=_UNTUNED) for m in self.members]), np.empty(0), np.empty(0)
            )
        checks = [trial.check for trial in trials]
        pairs = [(number, trial) for number in range(len(self.members)) for trial in trials]
        runs = in_threads(lambda pair: _Run.start(self._booster(pair[0], pair[1].fit, len(pairs)), pair[1]), pairs)
        races = [_Race(member, runs[n * len(trials) : (n + 1) * len(trials)]) for n, member in enumerate(self.members)]
        while going := [race for race in races if not race.is_over()]:
            in_threads(_Run.advance, [run for race in going for run in race.runs])
            in_threads(lambda race: race.record(checks), going)
        members = [replace(race.member, rounds=round(race.best_rounds() * _MORE_DATA)) for race in races]
        gains = [run.booster.feature_importance("gain", race.best_rounds()) for race in races for run in race.runs]
        curves = {f"{race.member.settings['num_leaves']} leaves": race.curve() for race in races}
        raw = np.mean([race.best_raw for race in races], axis=0)
        return Tuning(replace(self, members=members), raw, gain_shares(gains), curves)

    def fit(self, examples: Examples) -> Trees:
        with step("Growing trees", sum(member.rounds for member in self.members)) as advance:

            def grow(number: int) -> str:
                booster = self._booster(number, examples, len(self.members))
                for _ in range(self.members[number].rounds):
                    booster.update()
                    advance()
                return booster.model_to_string()

            return Trees(in_threads(grow, range(len(self.members))), fills_for(examples))

    def _booster(self, number: int, examples: Examples, beside: int) -> lightgbm.Booster:
        """Whole fits side by side use the cores better than LightGBM's own threads do."""
        own = {"seed": self.seed + number, "num_threads": max(1, CORES // beside)}
        settings = {**_SHARED, **self.members[number].settings, **own}
        outcomes, weights = examples.tamed, examples.weights
        if examples.is_loss:  # In units of one typical loss, so that the penalties suit any currency and exposure.
            outcomes = outcomes / np.average(outcomes, weights=weights)
            weights = weights * examples.counts[outcomes > 0].sum() / weights.sum()
            settings |= _FOR_LOSSES
        data = lightgbm.Dataset(
            examples.matrix, outcomes, weight=weights, categorical_feature=examples.categories, params=settings
        )
        return lightgbm.Booster(settings, data)


def _hush() -> None:
    """LightGBM keeps its log level per thread, and sets it only when it reads settings."""
    lightgbm.Dataset(np.zeros((1, 1)), params={"verbosity": -1, "num_threads": 1}).construct()


@dataclass
class _Run:
    """One member on one trial."""

    booster: lightgbm.Booster
    matrix: np.ndarray
    fills: np.ndarray
    raw: np.ndarray

    @classmethod
    def start(cls, booster: lightgbm.Booster, trial: Trial) -> "_Run":
        return cls(booster, trial.check.matrix, fills_for(trial.fit), np.zeros(len(trial.check.matrix)))

    def advance(self) -> None:
        _hush()
        before = self.booster.current_iteration()
        for _ in range(_STRIDE):
            self.booster.update()
        if self.booster.current_iteration() > before:
            added = Forest.from_lightgbm(self.booster.model_to_string(start_iteration=before), self.fills)
            self.raw = self.raw + added.predict(self.matrix)


@dataclass
class _Race:
    """One member on all trials."""

    member: Member
    runs: list[_Run]
    losses: list[float] = field(default_factory=list)
    best_raw: np.ndarray = field(default_factory=lambda: np.empty(0))

    def record(self, checks: list[Examples]) -> None:
        raw = np.concatenate([run.raw for run in self.runs])
        self.losses.append(calibrated_loss(raw, checks))
        if self.best_rounds() >= len(self.losses) * _STRIDE:
            self.best_raw = raw

    def best_rounds(self) -> int:
        too_early = min(self.member.fewest // _STRIDE, len(self.losses)) - 1
        return (too_early + int(np.argmin(self.losses[too_early:])) + 1) * _STRIDE

    def curve(self) -> dict[str, list]:
        return {"rounds": [(step + 1) * _STRIDE for step in range(len(self.losses))], "losses": self.losses}

    def is_over(self) -> bool:
        rounds = len(self.losses) * _STRIDE
        if rounds < self.member.fewest:
            return False
        return rounds >= self.member.rounds or rounds - self.best_rounds() >= 0.4 * self.member.fewest
