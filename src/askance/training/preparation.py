"""From sources to rows that are safe to learn from, with their split. The schema is final after this."""

from dataclasses import dataclass, replace

import numpy as np

from askance.basics.columns import Text, codes_of, take_or_missing
from askance.basics.durations import format_duration
from askance.basics.errors import AskanceError, Finding
from askance.basics.kernels import in_parallel
from askance.basics.progress import step
from askance.checks.duplicates import without_copies
from askance.checks.label_gaps import never_filled_in
from askance.checks.misreading import refuse_misreadings
from askance.checks.registry import run_checks
from askance.checks.subjects import ColumnSample, SplitData
from askance.events.entities import filled_rows
from askance.features.feature_set import FeatureSet
from askance.features.profiles.layout import Layout
from askance.features.profiles.trips import Track, guess_speed_unit
from askance.features.registry import check_feature
from askance.metrics.groups import own_groups
from askance.metrics.sampling import Sample, row_draws, sample_rows
from askance.metrics.splits import Fold, Split, forward_split, grouped_split, require_both_classes
from askance.sources.inputs import Inputs
from askance.spec import Feature, Spec, Trips
from askance.tasks.data import TrainingData
from askance.tasks.task import Task, read_training_data, unit_of

_ROWS_FOR_THE_UNIT = 200_000
_ANSWERS = ("score", "decision", "reasons")


@dataclass(frozen=True)
class Prepared:
    spec: Spec
    task: Task
    data: TrainingData
    split: Split
    groups: np.ndarray  # Rows that are not independent of each other.
    left_out: dict[str, str]  # Why each column was left out by a check.
    features: dict[str, Feature]  # The spec's features that can be used.


def prepare(inputs: Inputs, spec: Spec, counts: np.ndarray | None = None) -> Prepared:
    """Read, check and split the data. `counts` say how many rows each given one stands for, in a sample."""
    with step("Reading"):
        data = read_training_data(inputs, spec)
    refuse_misreadings(data.findings, spec.trust_input)
    return check_and_split(data, spec, counts)


def check_and_split(data: TrainingData, spec: Spec, counts: np.ndarray | None = None) -> Prepared:
    if data.schema.row_id in _ANSWERS:
        raise AskanceError(f"The id column cannot be named '{data.schema.row_id}', as an answer is. Rename it.")
    with step("Checking"):
        if not data.schema.is_unlabelled:
            require_both_classes(data.outcomes)
        data.findings.extend(run_checks(data))
        if _has(data, "missing-labels") and not spec.trust_input:
            data.outcomes[never_filled_in(data)] = np.nan
        if _has(data, "sorted-ties"):
            data = data.reordered(np.lexsort((row_draws(data.times, spec.seed + 1), data.times)))
        data = replace(data, counts=None if counts is None else counts[data.arrival])
        split, groups = _split(data, spec)
        draws = row_draws(data.times, spec.seed)
        excluded = _exclusions(data, sample_rows(split.open_rows, data.outcomes, draws, 5000, 10_000, data.counts))
    task = Task.of(data.schema.settled(drop=[*data.schema.drop, *excluded], trips=_with_speed_unit(data)))
    data = replace(data, schema=task.schema)
    for name, finding in excluded.items():
        remedy = "If it is known at decision time and means more than that, give it to --keep."
        data.findings.append(Finding(finding.code, f"'{name}' {finding.message}, so it is left out. {remedy}"))
    data.findings.extend(run_checks(SplitData(data, split)))
    split = without_copies(data, split) if _has(data, "duplicates-across-split") else split
    is_outdated = len(spec.currencies) == 1 and task.schema.mixes_currencies  # They would add the currencies up.
    left_out = {name: finding.message for name, finding in excluded.items()}
    return Prepared(spec, task, data, split, groups, left_out, _usable({} if is_outdated else spec.features, task))


def _has(data: TrainingData, code: str) -> bool:
    return any(finding.code == code for finding in data.findings)


def _split(data: TrainingData, spec: Spec) -> tuple[Split, np.ndarray]:
    schema = data.schema
    rows = np.arange(data.table.rows)
    if schema.is_unlabelled:
        return Split([Fold(rows, rows[:0])], []), rows
    moments = unit_of(schema).moments(data)
    if moments is not None and (split := forward_split(moments, data.outcomes, schema.delay or 0, spec.holdout)):
        if split.gap < (schema.delay or 0):
            problem = f"The data is too short to wait {schema.label_delay} before the test set"
            effect = f"the gap is {format_duration(split.gap)}. The metrics may be a little high."
            data.findings.append(Finding("short-gap", f"{problem}, so {effect}"))
        keys = [codes_of([data.table[part] for part in key]) for key in schema.key_columns() if schema.row_time]
        return split, own_groups(max(keys, key=np.max)) if keys else rows
    for groups in unit_of(schema).groupings(data):
        if split := grouped_split(groups, data.outcomes, spec.seed, spec.holdout):
            if moments is not None:
                problem = "No point in time has both classes before and after it, so validation does not look forward"
                message = f"{problem}, and the metrics may be too high. Add data over a longer time."
                data.findings.append(Finding("not-forward", message))
            return split, groups
    raise AskanceError("There are too few labelled rows to set some aside for validation. Add labelled data.")


def _exclusions(data: TrainingData, sample: Sample) -> dict[str, Finding]:
    """Check every column that has no role, and return the first finding about each."""
    schema, activity = data.schema, data.activity
    spared = {schema.time, schema.amount, schema.entity, *schema.drop, *schema.keep, *schema.key_parts()}
    spared.update(schema.parties or [])

    def examine(name: str) -> list[Finding]:
        if data.table.has(name):
            column = data.table[name][sample.rows]
            times = data.times[sample.rows] if schema.row_time else None
        elif activity and activity.table.has(name):  # An entity's last value stands for its events.
            rows = filled_rows(activity.table[name], Text(activity.seen_by(), activity.roster.names))[sample.rows]
            column = take_or_missing(activity.table[name], rows)
            times = activity.times[rows] if schema.time else None
        else:
            raise AskanceError(f"'{name}' mixes columns of events and of entities. Use --join for the latter.")
        return run_checks(ColumnSample(name, column, data.outcomes[sample.rows] > 0, sample.weights, times, data))

    names = [name for name in (*schema.types, *schema.derived) if name not in spared.union(schema.context or [])]
    found = in_parallel(examine, names, len(sample.rows))
    return {name: findings[0] for name, findings in zip(names, found, strict=True) if findings}


def _with_speed_unit(data: TrainingData) -> Trips | None:
    if not (data.activity and (trips := data.schema.trips) and trips.speed and not trips.speed_unit):
        return data.schema.trips
    track = Track.of(Layout(data.activity.head(_ROWS_FOR_THE_UNIT), data.schema))
    return trips.model_copy(update={"speed_unit": guess_speed_unit(track)})


def _usable(named: dict[str, Feature], task: Task) -> dict[str, Feature]:
    """Leave out the features that read a dropped column. History may still read one that has a role."""
    schema = task.schema
    of_amounts = {name: each for name, each in named.items() if each.by and each.of and each.of == schema.row_amount}
    named = named | {name: replace(each, by=schema.amount_key(each.by)) for name, each in of_amounts.items()}
    features = FeatureSet(task, named)
    for name, feature in named.items():
        check_feature(name, feature, task)
        schema.stored(feature.inputs)
    with_roles = (
        {schema.time, schema.amount, *schema.key_parts(), *(schema.parties or [])} if schema.row_time else set()
    )

    def is_usable(feature: Feature) -> bool:
        dropped = set(schema.drop) - (with_roles if features.keys_of(feature) else set())
        return dropped.isdisjoint(schema.mentioned(feature.inputs))

    return dict(features.where(is_usable).named)
