"""Choosing features: rough models compare a few nested sets on the validation folds. The kinds propose the sets."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

import numpy as np

from askance.basics.errors import AskanceError
from askance.basics.kernels import in_threads
from askance.basics.progress import step
from askance.features.feature_set import standard_features
from askance.features.kind import Proposal
from askance.features.registry import feature_kind, kinds_for
from askance.features.survey import Survey
from askance.learners.calibration import calibrated_loss
from askance.learners.trees.boosting import Boosting
from askance.metrics.results import PlanningStep
from askance.spec import Feature, named
from askance.training.workbench import Workbench

_MOST_FEATURES = 100
_KEPT_GAIN = 0.99
_TOLERATED = 1.02  # A rough model cannot tell smaller differences in loss from noise.


@dataclass(frozen=True)
class Attempt:
    title: str
    importance: dict[Feature, float]
    loss: float

    def strongest(self) -> list[Feature]:
        """Return the features that hold nearly all of the gain, in their own order."""
        shares = np.array(list(self.importance.values()))
        order = np.argsort(-shares, kind="stable")
        enough = int(np.searchsorted(np.cumsum(shares[order]), _KEPT_GAIN)) + 1
        kept = set(order[: min(max(enough, 30), _MOST_FEATURES)].tolist())
        return [feature for number, feature in enumerate(self.importance) if number in kept]


def plan_features(bench: Workbench, inputs: str) -> tuple[dict[str, Feature], list[PlanningStep]]:
    """Return the chosen features by name, and the sets that were compared."""
    task = bench.prepared.task
    survey = Survey(bench.prepared.data, bench.prepared.split.open_rows)
    attempts: list[Attempt] = []

    def proposals(ranked: list[str] | None) -> list[Proposal]:
        return [proposal for kind in kinds_for(task) for proposal in kind.propose(survey, ranked)]

    if inputs == "raw":
        chosen = [feature for kind in kinds_for(task) for feature in kind.raw(survey)]
    elif bench.planning:
        attempts = _compare(bench, survey, proposals)
        chosen = min(attempts, key=attrgetter("loss")).strongest() if attempts else []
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


def _compare(bench: Workbench, survey: Survey, proposals: Callable[..., list[Proposal]]) -> list[Attempt]:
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
            return Attempt(fresh[features], dict(zip(features, tuning.importance.tolist(), strict=True)), loss)

        attempts.extend(in_threads(run, fresh))

    def strongest(among: list[Attempt], tolerance: float) -> list[Feature]:
        return [f for each in among if each.loss <= tolerance * attempts[0].loss for f in each.strongest()]

    with step("Choosing features", 3) as advance:
        first = {each.title: list(each.features) for each in proposals(None)}
        attempt(dict(zip(first, accumulate(first.values()), strict=True)))
        advance()
        base = strongest(attempts[::-1], _TOLERATED)
        later = proposals(_ranked_columns(survey, attempts))
        second = {each.title: [*base, *each.features] for each in later if each.round == 2}
        attempt(second)
        advance()
        if attempts:
            leader = min(attempts, key=attrgetter("loss")).strongest()
            third = {each.title: [*leader, *each.features] for each in later if each.round == 3}
            attempt(third | {"combined": [*leader, *strongest(attempts[-len(second) :], 1)]})
    return attempts


def _ranked_columns(survey: Survey, attempts: list[Attempt]) -> list[str]:
    """List the usable columns, strongest first."""
    merit = dict.fromkeys(survey.columns, 0.0)
    for attempt in attempts:
        for feature, gain in attempt.importance.items():
            for name in merit.keys() & survey.schema.mentioned(feature.inputs):
                merit[name] += gain
    return sorted(merit, key=lambda name: -merit[name])
