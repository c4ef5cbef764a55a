"""Trying many parameters on the validation folds: a grid, a random search, or as many as a time budget allows."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, product
from typing import Any

import numpy as np

from askance.basics.durations import SECOND
from askance.basics.errors import AskanceError
from askance.basics.progress import step
from askance.learners.calibration import Calibration
from askance.learners.protocol import Examples, Fitted, Learner, Trial, Tuning, checked, own_trials
from askance.learners.stack import blended
from askance.metrics.results import SearchTry
from askance.metrics.selection import LOWER_IS_BETTER, metric_named
from askance.spec import Search as Settings

_BLEND_STEPS = 8


@dataclass(frozen=True)
class Search:
    make: Callable[[dict[str, Any]], Learner]  # From parameters that override the spec's.
    settings: Settings
    values: Mapping[str, Any]  # A list, or a (low, high).
    budget: int | None
    seed: int
    openers: Sequence[dict[str, Any]] = ()  # What a budget tries first.

    def tune(self, trials: Sequence[Trial]) -> Tuning:
        if not trials:  # Too few positives for validation folds. A budget would only buy noise.
            return self.make({}).tune([]) if self.budget else Tuning(self, np.empty(0))
        metric, merit = self._merit(trials)
        tried, tunings = [], list[Tuning]()
        started = time.monotonic()
        slowest = 0.0
        with step("Searching") as advance:
            for parameters in self._candidates():
                began = time.monotonic()
                if tunings and self.budget and began + slowest / 2 > started + self.budget / SECOND:
                    break
                tunings.append(self.make(parameters).tune(trials))
                tried.append(parameters)
                slowest = max(slowest, time.monotonic() - began)
                advance()
        raws = [tuning.raw for tuning in tunings]
        merits = [merit(raw) for raw in raws]
        weights = _blend(raws, merit, self.seed) if self.budget else np.eye(len(tried))[np.argmax(merits)]
        chosen = tunings[weights.argmax()]
        if weights.max() < 1:
            chosen = blended({f"try{n}": replace(t, curves={}) for n, t in enumerate(tunings)}, weights, self.seed)
        sign = -1 if metric in LOWER_IS_BETTER else 1
        results = zip(tried, merits, weights, strict=True)
        rows = [SearchTry(parameters=own, value=sign * value, weight=float(weight)) for own, value, weight in results]
        return replace(chosen, search={"metric": metric, "value": sign * merit(chosen.raw), "tried": rows})

    def fit(self, examples: Examples) -> Fitted:
        """Search within these rows, then fit. This is reached only where the split has no validation folds."""
        trials = own_trials(examples, self.seed)
        return (self.tune(trials).learner if trials else self.make({})).fit(examples)

    def _merit(self, trials: Sequence[Trial]) -> tuple[str, Callable[..., float]]:
        outcomes, weights = checked(trials)
        is_loss = trials[0].check.is_loss
        metric = self.settings.metric or ("deviance" if is_loss else "log_loss")
        judge = metric_named(metric, is_loss)

        def merit(raw: np.ndarray, draw: Any = 1) -> float:
            value = judge(outcomes, Calibration.fit(raw, outcomes, weights, is_loss)(raw), raw, weights * draw)
            return -value if metric in LOWER_IS_BETTER else value

        return metric, merit

    def _candidates(self) -> Iterator[dict[str, Any]]:
        """A budget starts with the parameters as given, which the others must beat."""
        start = [{}, *self.openers] if self.budget else []
        is_listed = all(isinstance(values, list) for values in self.values.values())
        grid = (dict(zip(self.values, each, strict=True)) for each in product(*self.values.values()))
        if (self.settings.method or ("grid" if is_listed else "random")) == "grid":
            if not is_listed:
                raise AskanceError('A grid needs a list of values for each parameter. Give lists or method = "random".')
            return chain(start, grid)
        random = np.random.default_rng(self.seed)
        if is_listed:
            every = list(grid)
            draws: Iterator[dict[str, Any]] = (every[place] for place in random.permutation(len(every)))
        else:
            draws = iter(lambda: {name: _draw(values, random) for name, values in self.values.items()}, None)
        return chain(start, islice(draws, self.settings.trials or (None if self.budget else 20)))


def _draw(values: list | tuple, random: np.random.Generator) -> Any:
    if isinstance(values, list):
        return values[random.integers(len(values))]
    low, high = values
    value = np.exp(random.uniform(np.log(low), np.log(high))) if low > 0 else random.uniform(low, high)
    is_whole = isinstance(low, int) and isinstance(high, int)
    return round(value) if is_whole else min(max(float(f"{value:.3g}"), low), high)


def _is_clear_gain(found: Any, given: np.ndarray, merit: Callable[..., float], seed: int) -> bool:
    """Say whether the gain is over twice its standard error. Many tries always find a small one by luck."""
    random = np.random.default_rng(seed)
    gains = [merit(found, draw) - merit(given, draw) for draw in (random.poisson(1, len(given)) for _ in range(30))]
    return bool(np.nanmean(gains) > 2 * np.nanstd(gains))


def _blend(raws: list[np.ndarray], merit: Callable[..., float], seed: int) -> np.ndarray:
    """Weigh the candidates: start with the first, and add whichever helps most.

    The winner of many tries is partly lucky, and an average keeps more of its gain on new rows. Without a clear gain,
    the weights go halfway back to the first.
    """
    first_alone = np.eye(len(raws))[0]
    counts, total = first_alone.copy(), raws[0]
    best = merit(total)
    for size in range(2, _BLEND_STEPS + 1):
        merits = [merit((total + raw) / size) for raw in raws]
        if max(merits) <= best:
            break
        added = int(np.argmax(merits))
        counts[added] += 1
        total = total + raws[added]
        best = max(merits)
    weights = counts / counts.sum()
    blend = sum(weight * raw for weight, raw in zip(weights, raws, strict=True))
    return weights if _is_clear_gain(blend, raws[0], merit, seed) else (weights + first_alone) / 2
