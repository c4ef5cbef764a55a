"""Reasons to distrust the reported metrics."""

from collections.abc import Iterator

from askance.basics.errors import Finding
from askance.basics.numbers import share
from askance.checks.subjects import Measurement, SinceTraining, TrainedModel
from askance.metrics.selection import TITLES

TRUST_CODES = ("few-positives", "no-better-than-chance", "worse-than-training")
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


def worse_than_training(since: SinceTraining) -> Iterator[Finding]:
    """Report a fall by a fifth, and one by a tenth that lies outside the intervals."""
    before, now = since.before["decisions"], since.now["decisions"]
    if now["flagged"]["unknown"] > now["flagged"]["rows"] / 2:  # The known outcomes are then mostly of allowed rows.
        return
    main = since.task.target.ranking_metrics[0]
    pairs = {TITLES[main]: (since.before["figures"][main], since.now["figures"][main])}
    if before["policy"] == now["policy"] and [rule["name"] for rule in before["rules"]] == [
        rule["name"] for rule in now["rules"]
    ]:
        old, new = before.get("intervals", {}), now.get("intervals", {})
        pairs |= {
            name.title(): (old[name], new[name]) for name in ("precision", "recall") if name in old and name in new
        }
    for title, (was, then) in pairs.items():
        is_clear = then["high"] < was["value"] and then["value"] < was["low"]
        if then["value"] < was["value"] * (0.9 if is_clear else 0.8) and was["value"] > 0:
            values = [f"{each['value']:.3f}" if title == TITLES[main] else share(each["value"]) for each in (was, then)]
            doubt = "" if is_clear else ", though with so few cases chance may explain that"
            remedy = "Check that the labels are complete, and train again on recent data."
            yield Finding(
                "worse-than-training", f"{title} fell from {values[0]} in training to {values[1]}{doubt}. {remedy}"
            )


def unspent_budget(model: TrainedModel) -> Iterator[Finding]:
    if model.had_budget and not model.split.validation:
        message = "With so few positives a search would only fit noise, so the budget was not spent. Add labelled data."
        yield Finding("no-search", message)
