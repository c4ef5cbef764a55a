"""Choosing features: rough models compare a few nested sets on the validation folds. The kinds propose the sets."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import attrgetter

import numpy as np

from askance.basics.errors import AskanceError
from askance.basics.kernels import in_threads
from askance.basics.progress import step
from askance.features.feature_set import standard_features
from askance.features.kind import Proposal
from askance.features.registry import feature_kind, kinds_for
from askance.features.survey import Errors, Survey
from askance.learners.calibration import Calibration, calibrated_loss
from askance.learners.trees.boosting import Boosting
from askance.metrics.results import PlanningStep
from askance.spec import Feature, named
from askance.tasks.task import Task
from askance.training.workbench import Workbench

_MOST_FEATURES = 100
_CLEAR_GAIN = 0.98
_MOST_TURNS = 4
_FEWEST_TO_TELL = 10  # With fewer positives in the validation folds, any set may win by luck.
_KEPT_GAIN = 0.99
_TOLERATED = 1.02  # A rough model cannot tell smaller differences in loss from noise.


@dataclass(frozen=True)
class Attempt:
    title: str
    importance: dict[Feature, float]
    loss: float
    raw: np.ndarray  # Its out-of-fold scores.

    def strongest(self, most: int = _MOST_FEATURES) -> list[Feature]:
        """Return the features that hold nearly all of the gain, in their own order."""
        shares = np.array(list(self.importance.values()))
        order = np.argsort(-shares, kind="stable")
        enough = int(np.searchsorted(np.cumsum(shares[order]), _KEPT_GAIN)) + 1
        kept = set(order[: min(max(enough, 30), most)].tolist())
        return [feature for number, feature in enumerate(self.importance) if number in kept]


def plan_features(
    bench: Workbench, inputs: str, spare_seconds: float = 0
) -> tuple[dict[str, Feature], list[PlanningStep]]:
    """Return the chosen features by name, and the sets that were compared. With time to spare, more are."""
    task = bench.prepared.task
    survey = Survey(bench.prepared.data, bench.prepared.split.open_rows)
    attempts: list[Attempt] = []

    def proposals(ranked: list[str] | None) -> list[Proposal]:
        return [proposal for kind in kinds_for(task) for proposal in kind.propose(survey, ranked)]

    if inputs == "raw":
        chosen = [feature for kind in kinds_for(task) for feature in kind.raw(survey)]
    elif bench.prepared.spec.learner == "anomaly":
        chosen = _signs_of_anomaly(survey, task)
    elif bench.planning:
        attempts = _compare(bench, survey, proposals, spare_seconds)
        chosen = _consensus(bench, attempts).strongest() if attempts else []
    else:  # With too few positives to choose, everything is taken.
        chosen = [feature for proposal in (*proposals(None), *proposals([])) for feature in proposal.features]
    if not task.target.is_labelled:
        chosen = [feature for feature in chosen if not (feature.is_code or feature_kind(feature).reads_labels(feature))]
    if not chosen:
        raise AskanceError("No column is left to learn from. Add columns, name a --key and --time, or use `keep`.")
    # Standard features take their names first, so that a name means the same in every model.
    names = named([*standard_features(task), *chosen], survey.aliases, [task.schema.row_id or ""])
    name_of = {feature: name for name, feature in names.items()}
    steps = [PlanningStep(set=each.title, features=len(each.importance), loss=each.loss) for each in attempts]
    return {name_of[feature]: feature for feature in chosen}, steps


def _consensus(bench: Workbench, attempts: list[Attempt]) -> Attempt:
    """Return the best set. With too few positives to tell the sets apart, pool the importance in all of them."""
    best = min(attempts, key=attrgetter("loss"))
    if sum(bench.prepared.data.outcomes[stage.check.rows].sum() for stage in bench.planning) >= _FEWEST_TO_TELL:
        return best
    features = dict.fromkeys(feature for each in (best, *attempts) for feature in each.importance)
    pooled = {name: sum(each.importance.get(name, 0) for each in attempts) / len(attempts) for name in features}
    return replace(best, importance=pooled)


def _signs_of_anomaly(survey: Survey, task: Task) -> list[Feature]:
    """A number is judged by itself only where no peer group judges it."""
    found = [feature for kind in kinds_for(task) for feature in kind.unusual(survey)]
    compared = {name for f in found if f.by and f.of and not f.window for name in survey.schema.mentioned([f.of])}
    return [feature for feature in found if feature.by or feature.of not in compared]


def _compare(
    bench: Workbench, survey: Survey, proposals: Callable[..., list[Proposal]], spare_seconds: float
) -> list[Attempt]:
    """Round 1 adds its proposals up. Round 2 tries each beside the best of those, and round 3 beside the leader."""
    attempts: list[Attempt] = []

    def attempt(sets: Mapping[str, Iterable[Feature]]) -> None:
        fresh: dict[tuple[Feature, ...], str] = {}
        for title, features in sets.items():
            distinct = tuple(dict.fromkeys(features))
            if distinct and all(set(distinct) != set(earlier.importance) for earlier in attempts):
                fresh.setdefault(distinct, title)
        trials = {features: [bench.trial(stage, features) for stage in bench.planning] for features in fresh}

        def run(features: tuple[Feature, ...]) -> Attempt:
            tuning = Boosting.scout(bench.prepared.spec.seed).tune(trials[features])
            loss = calibrated_loss(tuning.raw, [trial.check for trial in trials[features]])
            return Attempt(
                fresh[features], dict(zip(features, tuning.importance.tolist(), strict=True)), loss, tuning.raw
            )

        attempts.extend(in_threads(run, fresh))

    def strongest(among: list[Attempt], tolerance: float) -> list[Feature]:
        return [f for each in among if each.loss <= tolerance * attempts[0].loss for f in each.strongest()]

    with step("Choosing features", 3) as advance:
        first = {each.title: list(each.features) for each in proposals(None)}
        attempt(dict(zip(first, accumulate(first.values()), strict=True)))
        advance()
        first_round = len(attempts)
        base = strongest(attempts[::-1], _TOLERATED)
        survey.errors = _errors(bench, attempts)
        later = proposals(_ranked_columns(survey, attempts))
        second = {each.title: [*base, *each.features] for each in later if each.round == 2}
        attempt(second)
        advance()
        if attempts:
            leader = min(attempts, key=attrgetter("loss")).strongest()
            third = {each.title: [*leader, *each.features] for each in later if each.round == 3}
            attempt(third | {"combined": [*leader, *strongest(attempts[first_round:], 1)]})
    deadline, survey.is_thorough = time.monotonic() + spare_seconds, True
    for turn in range(1, _MOST_TURNS + 1) if attempts else ():
        if time.monotonic() >= deadline:
            break
        best, before = min(attempts, key=attrgetter("loss")), len(attempts)
        survey.errors = _errors(bench, attempts)
        sets = {each.title: [*best.strongest(), *each.features] for each in proposals(_ranked_columns(survey, [best]))}
        sets |= {f"the strongest {most}": best.strongest(most) for most in (15, 40)}
        attempt({f"{title}, search {turn}": features for title, features in sets.items()})
        # Among so many tries, one is a little better by luck.
        attempts[before:] = [each for each in attempts[before:] if each.loss < _CLEAR_GAIN * best.loss]
        if len(attempts) == before:
            break
    return attempts


def _errors(bench: Workbench, attempts: list[Attempt]) -> Errors | None:
    stage = bench.planning[-1]
    outcomes = bench.prepared.data.outcomes[stage.check.rows].astype(float)
    if not attempts or not 0 < outcomes.mean() < 1:
        return None
    raw = min(attempts, key=attrgetter("loss")).raw[-len(outcomes) :]
    calibration = Calibration.fit(raw, outcomes, np.ones(len(raw)), False)
    return Errors(stage.known, stage.check.rows, calibration.slope * raw + calibration.intercept)


def _ranked_columns(survey: Survey, attempts: list[Attempt]) -> list[str]:
    """List the usable columns, strongest first."""
    merit = dict.fromkeys(survey.columns, 0.0)
    for attempt in attempts:
        for feature, gain in attempt.importance.items():
            for name in merit.keys() & survey.schema.mentioned(feature.inputs):
                merit[name] += gain
    return sorted(merit, key=lambda name: -merit[name])
