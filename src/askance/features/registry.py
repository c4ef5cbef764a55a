"""Every kind of feature. The planner hears their proposals in this order."""

from askance.basics.durations import parse_window
from askance.basics.errors import AskanceError, suggestion
from askance.features.columns import ColumnKind
from askance.features.encodings.kind import EncodingKind
from askance.features.graph.entity_kind import AccountKind
from askance.features.graph.event_kind import GraphKind
from askance.features.history.kind import HistoryKind
from askance.features.kind import FeatureKind
from askance.features.links import LinkKind
from askance.features.peers import PeerKind
from askance.features.profiles.kind import ProfileKind
from askance.features.text.kind import TextKind
from askance.spec import Feature
from askance.tasks.task import Task

KINDS: list[FeatureKind] = [
    ColumnKind(),
    HistoryKind(),
    ProfileKind(),
    LinkKind(),
    GraphKind(),
    AccountKind(),
    EncodingKind(),
    TextKind(),
    PeerKind(),
]


def feature_kind(feature: Feature) -> FeatureKind:
    for kind in KINDS:
        if (feature.series, feature.stat) in kind.forms:
            return kind
    forms = [form for kind in KINDS for form in kind.forms]
    if stats := [stat for series, stat in forms if series == feature.series]:
        wanted = "statistic" if feature.series is None else f"summary of '{feature.series}'"
        raise AskanceError(f"'{feature.stat}' is not a {wanted}. {suggestion(feature.stat, stats)}")
    choices = filter(None, dict(forms))
    raise AskanceError(f"'{feature.series}' is not a series. {suggestion(str(feature.series), choices)}")


def kinds_for(task: Task) -> list[FeatureKind]:
    return [kind for kind in KINDS if isinstance(task.unit, kind.units)]


def check_feature(name: str, feature: Feature, task: Task) -> None:
    """Refuse a definition that lacks a part which its statistic needs, has one too many, or does not suit the task."""
    kind = feature_kind(feature)
    needs = kind.forms[feature.series, feature.stat]
    for part in ("by", "of", "window", "at"):
        if bool(getattr(feature, part)) != (part in needs):
            raise AskanceError(f"The feature '{name}' {'needs' if part in needs else 'takes no'} '{part}'.")
    if feature.table and not kind.reads_tables:
        raise AskanceError(f"The feature '{name}' takes no 'table'.")
    if feature.window:
        parse_window(feature.window)
    if kind not in kinds_for(task):
        noun = task.unit.noun
        raise AskanceError(f"The feature '{name}' does not describe an {noun}. Remove it, or change --entity.")
    if setting := kind.lacking(feature, task.schema):
        raise AskanceError(f"The feature '{name}' needs {setting}.")
