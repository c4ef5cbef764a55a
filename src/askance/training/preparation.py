"""From sources to events that are safe to learn from, with their split."""

from dataclasses import dataclass

import numpy as np

from askance.basics.columns import codes_of
from askance.basics.durations import format_duration
from askance.basics.errors import AskanceError, Finding
from askance.basics.progress import step
from askance.checks.duplicates import duplicates_across
from askance.checks.label_gaps import label_gaps
from askance.checks.leaks import Exclusion, find_exclusions
from askance.checks.placeholders import placeholders
from askance.checks.ties import shuffle_telling_ties
from askance.expressions.table import sources
from askance.features.history.engine import LABEL_STATS
from askance.features.matrix import check_feature, is_history
from askance.features.profiles.layout import Layout
from askance.features.profiles.track import Track, guess_speed_unit
from askance.metrics.groups import groupings, own_groups
from askance.metrics.sampling import row_draws, sample_rows
from askance.metrics.splits import Fold, Split, forward_split, grouped_split, require_both_classes
from askance.sources.inputs import Inputs
from askance.spec.feature import Feature
from askance.spec.spec import Spec
from askance.tasks.data import TrainingData
from askance.tasks.entity_data import read_entity_data
from askance.tasks.per_event import read_training_data

_ROWS_FOR_THE_UNIT = 200_000
_ANSWERS = ("score", "decision", "reasons")


@dataclass(frozen=True)
class Prepared:
    data: TrainingData
    split: Split
    groups: np.ndarray  # Rows that are not independent of each other.
    exclusions: list[Exclusion]


def prepare(inputs: Inputs, spec: Spec, counts: np.ndarray | None = None) -> Prepared:
    """`counts` say how many rows each of the source's stands for, if it is a sample."""
    with step("Reading"):
        data = (read_entity_data if spec.entity else read_training_data)(inputs, spec)
    if (name := data.spec.entity or data.spec.id) in _ANSWERS:
        raise AskanceError(f"The id column cannot be named '{name}', as one of the answers is. Rename it.")
    with step("Checking"):
        if not spec.is_unlabelled:
            require_both_classes(data.outcomes)
        shuffle_telling_ties(data)
        data.counts = None if counts is None else counts[data.arrival]
        split, groups = _split(data)
        sample = sample_rows(
            split.open_rows, data.outcomes, row_draws(data.times, spec.seed), 5000, 10_000, data.counts
        )
        exclusions = find_exclusions(data, sample)
    data.findings += label_gaps(data.times, data.outcomes, data.spec) if data.spec.row_time else []
    data.findings += placeholders(data.activity.table if data.activity else data.table, data.spec)
    data.findings += [exclusion.finding() for exclusion in exclusions]
    data.spec = data.spec.replace(drop=[*data.spec.drop, *(exclusion.column for exclusion in exclusions)])
    data.findings += duplicates_across(data, split)
    data.spec = data.spec.replace(features=_usable_features(data.spec))
    if data.activity and (trips := data.spec.trips) and trips.speed and not trips.speed_unit:
        unit = guess_speed_unit(Track.of(Layout(data.activity.head(_ROWS_FOR_THE_UNIT), data.spec)))
        data.spec = data.spec.replace(trips=trips.model_copy(update={"speed_unit": unit}))
    return Prepared(data, split, groups, exclusions)


def _split(data: TrainingData) -> tuple[Split, np.ndarray]:
    spec, table = data.spec, data.table
    if spec.is_unlabelled:
        return Split([Fold(np.arange(table.rows), np.empty(0, np.int64))], []), np.arange(table.rows)
    keys = [] if spec.entity else [codes_of([table[part] for part in key]) for key in spec.key_columns()]
    if spec.row_time and (split := forward_split(data.times, data.outcomes, spec.delay or 0, spec.holdout)):
        if split.gap < (spec.delay or 0):
            message = (
                f"The data is too short to wait {spec.label_delay} before the reported rows, so the gap is "
                f"{format_duration(split.gap)}. The figures may be a little high."
            )
            data.findings.append(Finding("short-gap", message))
        return split, own_groups(max(keys, key=np.max)) if keys else np.arange(table.rows)
    inputs = [column for name, column in table.columns.items() if name not in (spec.time, *spec.drop)]
    for groups in [np.arange(table.rows)] if spec.entity else groupings(keys, inputs, table.rows):
        if split := grouped_split(groups, data.outcomes, spec.seed, spec.holdout):
            if spec.row_time:
                message = (
                    "No point in time has both classes before and after it, so validation does not look forward, "
                    "and the figures may be too high. Add data over a longer time."
                )
                data.findings.append(Finding("not-forward", message))
            return split, groups
    raise AskanceError("There are too few labelled rows to set some aside for validation. Add labelled data.")


def _usable_features(spec: Spec) -> dict[str, Feature]:
    """The features that the spec lists, without those that read a dropped column."""
    with_roles = {spec.time, spec.amount, *(part for key in spec.key_columns() for part in key)}
    dropped = set(spec.drop)
    usable = {}
    for name, feature in spec.features.items():
        check_feature(name, feature, spec)
        if is_history(feature) and not spec.row_time:
            raise AskanceError(f"The feature '{name}' is the history of an event. It needs --time, and no --entity.")
        if feature.stat in LABEL_STATS and spec.delay is None:
            raise AskanceError(f"The feature '{name}' needs --label-delay or --label-time.")
        sources(feature.inputs, spec.types, spec.derived)
        read = sources(feature.inputs, {*spec.types, *spec.derived}, {})
        if (dropped - with_roles if is_history(feature) else dropped).isdisjoint(read):
            usable[name] = feature
    return usable
