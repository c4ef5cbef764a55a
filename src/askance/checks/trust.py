"""Reasons to distrust the reported metrics."""

from collections.abc import Iterator

from askance.basics.errors import Finding
from askance.checks.subjects import Measurement, TrainedModel
from askance.metrics.selection import TITLES

TRUST_CODES = ("few-positives", "no-better-than-chance")
_ENOUGH = 30


def few_positives(measurement: Measurement) -> Iterator[Finding]:
    task, _, positives, tested = measurement
    if tested < _ENOUGH:
        among = "" if tested == positives else f" ({tested:,} of them in the test set)"
        cause = f"{positives:,} {task.nouns[1]}{among} are too few to trust the metrics."
        yield Finding("few-positives", f"{cause} Read the intervals, and add labelled data.")


def no_better_than_chance(measurement: Measurement) -> Iterator[Finding]:
    name, ranking = next(iter(measurement.metrics.items()))
    if ranking["low"] <= measurement.task.target.chance:
        interval = f"{TITLES[name]} may be anywhere from {ranking['low']:.2f} to {ranking['high']:.2f}"
        message = f"The model is no better than chance: {interval}. Do not act on its scores. Check the label."
        yield Finding("no-better-than-chance", message)


def unspent_budget(model: TrainedModel) -> Iterator[Finding]:
    if model.had_budget and not model.split.validation:
        message = "With so few positives a search would only fit noise, so the budget was not spent. Add labelled data."
        yield Finding("no-search", message)
