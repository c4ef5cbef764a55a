"""Early stopping, for every learner that grows step by step.

A learner is grown on all trials in step, and stopped when their pooled, calibrated loss no longer falls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from askance.basics.kernels import in_threads
from askance.learners.calibration import calibrated_loss
from askance.learners.protocol import Trial

STRIDE = 20  # The rounds of boosting between looks at the check rows.
MORE_DATA = 1.25  # The last fits see more rows than the trials did, and can take more rounds.


@dataclass
class EarlyStopping:
    runs: list[Iterator[np.ndarray]]  # One per trial. Each yields its check rows' raw scores after every stride.
    stride: int
    fewest: int
    most: int
    patience: float
    losses: list[float] = field(default_factory=list)
    best_raw: np.ndarray = field(default_factory=lambda: np.empty(0))

    def best_rounds(self) -> int:
        too_early = max(min(self.fewest // self.stride, len(self.losses)) - 1, 0)
        return (too_early + int(np.argmin(self.losses[too_early:])) + 1) * self.stride

    def curve(self) -> dict[str, list]:
        return {"rounds": [(step + 1) * self.stride for step in range(len(self.losses))], "losses": self.losses}

    def is_over(self) -> bool:
        rounds = len(self.losses) * self.stride
        return rounds >= self.most or (rounds >= self.fewest and rounds - self.best_rounds() >= self.patience)

    def record(self, raw: np.ndarray, trials: Sequence[Trial]) -> None:
        self.losses.append(calibrated_loss(raw, [trial.check for trial in trials]))
        if self.best_rounds() >= len(self.losses) * self.stride:
            self.best_raw = raw


def grow_until_stopped(monitors: Sequence[EarlyStopping], trials: Sequence[Trial]) -> None:
    while going := [monitor for monitor in monitors if not monitor.is_over()]:
        raws = iter(in_threads(next, [run for monitor in going for run in monitor.runs]))
        results = [(monitor, np.concatenate([next(raws) for _ in monitor.runs])) for monitor in going]
        in_threads(lambda result: result[0].record(result[1], trials), results)
