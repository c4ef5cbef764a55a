"""Choosing features: rough models compare a few nested sets on the inner folds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from askance.basics.errors import AskanceError
from askance.basics.kernels import in_threads
from askance.basics.progress import step
from askance.expressions.table import sources
from askance.features.columns import crossed_features, encoded_features, plain_features, raw_features
from askance.features.history.candidates import history_candidates
from askance.features.profiles.candidates import profile_candidates
from askance.features.profiles.profiler import reads_labels
from askance.features.standard import standard_features
from askance.features.survey import Survey
from askance.learners.calibration import calibrated_loss
from askance.learners.trees.boosting import Boosting
from askance.spec.feature import Feature, named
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
        """The features that hold nearly all of the gain, in their own order."""
        shares = np.array(list(self.importance.values()))
        order = np.argsort(-shares, kind="stable")
        enough = int(np.searchsorted(np.cumsum(shares[order]), _KEPT_GAIN)) + 1
        kept = set(order[: min(max(enough, 30), _MOST_FEATURES)].tolist())
        return [feature for number, feature in enumerate(self.importance) if number in kept]


@dataclass(frozen=True)
class Plan:
    features: dict[str, Feature]
    attempts: list[Attempt]


def plan_features(bench: Workbench, inputs: str) -> Plan:
    survey = Survey(bench.data, bench.open_rows)
    attempts: list[Attempt] = []
    if inputs == "raw":
        chosen = [*plain_features(survey), *(profile_candidates(survey)[0] if survey.spec.entity else [])]
    elif bench.scouting:
        attempts = _compare(bench, survey)
        chosen = min(attempts, key=lambda each: each.loss).strongest() if attempts else []
    else:
        own, linked = _behaviour(survey, [])
        chosen = [*raw_features(survey), *encoded_features(survey), *own, *linked]
    if survey.spec.is_unlabelled:
        chosen = [f for f in chosen if not (f.is_code or f.stat == "label_rate" or reads_labels(f))]
    if not chosen:
        raise AskanceError("No column is left to learn from. Add columns, name a --key and --time, or use `keep`.")
    # Standard features take their names first, so that a name means the same in every model.
    names = named(
        [*standard_features(survey.spec), *chosen], survey.aliases, [survey.spec.entity or survey.spec.id or ""]
    )
    name_of = {feature: name for name, feature in names.items()}
    return Plan({name_of[feature]: feature for feature in chosen}, attempts)


def _behaviour(survey: Survey, ranked: list[str]) -> tuple[list[Feature], list[Feature]]:
    """The likeliest features from other events, and further ones."""
    return profile_candidates(survey) if survey.spec.entity else history_candidates(survey, ranked)


def _compare(bench: Workbench, survey: Survey) -> list[Attempt]:
    attempts: list[Attempt] = []

    def attempt(sets: dict[str, Iterable[Feature]]) -> None:
        fresh: dict[tuple[Feature, ...], str] = {}
        for title, features in sets.items():
            distinct = tuple(dict.fromkeys(features))
            if distinct and all(set(distinct) != set(earlier.importance) for earlier in attempts):
                fresh.setdefault(distinct, title)
        trials = {features: [bench.trial(stage, features) for stage in bench.scouting] for features in fresh}

        def run(features: tuple[Feature, ...]) -> Attempt:
            tuning = Boosting.scout(survey.spec.seed).tune(trials[features])
            importance = dict(zip(features, tuning.importance.tolist(), strict=True))
            return Attempt(
                fresh[features], importance, calibrated_loss(tuning.raw, [trial.check for trial in trials[features]])
            )

        attempts.extend(in_threads(run, fresh))

    with step("Choosing features", 3) as advance:
        raw = list(raw_features(survey))
        attempt({"raw columns": raw, "with frozen statistics": [*raw, *encoded_features(survey)]})
        advance()
        ranked = _ranked_columns(survey, attempts)
        base = [
            f
            for each in attempts[-1:] + attempts[:1]
            if each.loss <= _TOLERATED * attempts[0].loss
            for f in each.strongest()
        ]
        main, more = _behaviour(survey, ranked)
        titles = ("with profiles", "with links") if survey.spec.entity else ("with history", "with more keys")
        attempt({titles[0]: [*base, *main], "with crosses": [*base, *crossed_features(survey, ranked)]})
        advance()
        if not attempts:
            return []
        leader = min(attempts, key=lambda each: each.loss)
        helpful = [f for each in attempts[-2:] if each.loss <= attempts[0].loss for f in each.strongest()]
        attempt({titles[1]: [*leader.strongest(), *more], "combined": [*leader.strongest(), *helpful]})
    return attempts


def _ranked_columns(survey: Survey, attempts: list[Attempt]) -> list[str]:
    """The usable columns, strongest first."""
    merit = dict.fromkeys(survey.columns, 0.0)
    for attempt in attempts:
        for feature, share in attempt.importance.items():
            for name in (
                () if feature.series else sources(feature.inputs, {*survey.table.columns, *survey.spec.derived}, {})
            ):
                if name in merit:
                    merit[name] += share
    return sorted(merit, key=lambda name: -merit[name])
