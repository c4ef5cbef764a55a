"""The choice of a learner from the spec."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from askance.basics.durations import parse_duration
from askance.basics.errors import AskanceError, suggestion
from askance.basics.extras import library
from askance.learners.hurdle import Hurdle
from askance.learners.protocol import Configured, Learner
from askance.learners.resampling import Resampled
from askance.learners.search import Search
from askance.learners.stack import Assisted, Stack
from askance.learners.storage import member
from askance.spec import Feature, Method, Range
from askance.spec import Search as SearchSettings

LEARNERS = {
    "auto": "trees.boosting.Boosting",
    "boosting": "trees.boosting.Boosting",
    "logistic": "logistic.Logistic",
    "forest": "trees.random_forest.RandomForest",
    "xgboost": "trees.xgboost_trees.XGBoost",
    "catboost": "trees.catboost_trees.CatBoost",
    "network": "neural.network.Network",
    "outlier": "unlabelled.outlier.Outlier",
    "anomaly": "unlabelled.anomaly.Anomaly",
}
# The learners that join boosting on little data, each with its parameters.
_HELPERS: dict[str, tuple[str, dict]] = {
    "logistic": ("logistic", {}),
    "forest": ("forest", {"trees": 60, "leaves": 64}),
    "extra": ("forest", {"trees": 60, "leaves": 64, "random_cuts": True}),
    "stumps": ("boosting", {"leaves": 3, "rate": 0.1}),
}
# These are unlike boosting, and so the likeliest to add to it. A budget tries them first.
_RIVALS = ({"learner": "forest", "random_cuts": True}, {"learner": "forest"}, {"learner": "logistic"})


def learner_for(method: Method, seed: int) -> Learner:
    """Build the learner, and fail at once on a wrong name, a wrong parameter or a missing library."""
    plain = _learner(method, seed)
    if not method.search and not method.budget:
        return plain

    def make(changes: dict[str, Any]) -> Learner:
        if "learner" in changes:
            own = {name: value for name, value in changes.items() if name != "learner"}
            return _learner(method.model_copy(update={"learner": changes["learner"], "parameters": own}), seed)
        return _learner(method.model_copy(update={"parameters": method.parameters | changes}), seed)

    settings = method.search or SearchSettings()
    values = {name: (v.low, v.high) if isinstance(v, Range) else v for name, v in settings.values.items()}
    for name, choices in values.items():
        for choice in choices:
            make({name: choice})
    if not values and method.learner != "stack":
        ranges = _learner_class(method.learner).RANGES
        values = {name: choices for name, choices in ranges.items() if name not in method.parameters}
    rivals = _RIVALS if method.learner == "auto" and not settings.values else ()
    return Search(make, settings, values, parse_duration(method.budget) if method.budget else None, seed, rivals)


def coded_for(method: Method, features: dict[str, Feature]) -> dict[str, Feature]:
    """Give each categorical feature as many codes as the learner takes."""
    stat = "vocabulary" if all(_learner_class(name).TAKES_VOCABULARY for name in _member_names(method)) else "category"
    return {name: replace(feature, stat=stat) if feature.is_code else feature for name, feature in features.items()}


def _member_names(method: Method) -> list[str]:
    if method.learner != "stack":
        return [method.learner]
    names = method.parameters.get("members", Stack.USUAL)
    if not isinstance(names, list | tuple) or len(set(map(str, names))) < 2 or "stack" in names:
        raise AskanceError('A stack\'s `members` are two or more other learners, such as ["boosting", "xgboost"].')
    for name, parameters in method.parameters.items():
        if name != "members" and (name not in names or not isinstance(parameters, dict)):
            raise AskanceError(f"A stack takes `members`, and a table of parameters for each; not '{name}'.")
    return list(map(str, names))


def _learner(method: Method, seed: int) -> Learner:
    def one(name: str, parameters: dict[str, Any]) -> Learner:
        own = _configured(name, parameters, seed)
        balanced = own if method.resampling == "none" else Resampled(own, method.resampling, method.balance, seed)
        return Hurdle(balanced, own.for_sizes()) if method.hurdle else balanced

    if method.learner == "stack":
        return Stack({name: one(name, method.parameters.get(name, {})) for name in _member_names(method)}, seed)
    if method.learner == "auto" and not method.parameters and not method.hurdle:
        return Assisted(one("boosting", {}), {name: one(*helper) for name, helper in _HELPERS.items()}, seed)
    return one(method.learner, method.parameters)


def _learner_class(name: str) -> type[Configured]:
    if name not in LEARNERS:
        raise AskanceError(f"There is no learner '{name}'. {suggestion(name, [*LEARNERS, 'stack'])}")
    return member(LEARNERS[name])


def _configured(name: str, parameters: dict[str, Any], seed: int) -> Configured:
    kind = _learner_class(name)
    known = [field for field, about in kind.model_fields.items() if not about.exclude]
    if unknown := [field for field in parameters if field not in known]:
        raise AskanceError(f"'{unknown[0]}' is not a parameter of {name}. {suggestion(unknown[0], known)}")
    for needed in kind.LIBRARIES:
        library(needed)
    try:
        return kind(seed=seed, **parameters)
    except ValidationError as error:
        problem = error.errors()[0]
        raise AskanceError(f"The parameter '{problem['loc'][0]}' of {name}: {problem['msg']}.") from None
