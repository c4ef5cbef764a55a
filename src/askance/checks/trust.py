"""Reasons to distrust the reported figures."""

from collections.abc import Iterator

from askance.basics.errors import Finding
from askance.metrics.binary import Figures
from askance.metrics.selection import TITLES
from askance.spec.spec import Spec

TRUST_CODES = ("few-positives", "no-better-than-chance")
_ENOUGH = 30


def doubts(spec: Spec, figures: Figures, positives: int, reported: int) -> Iterator[Finding]:
    if reported < _ENOUGH:
        among = "" if reported == positives else f" ({reported:,} of them in the reported rows)"
        remedy = "Read the intervals, and add labelled data."
        yield Finding(
            "few-positives", f"{positives:,} {spec.nouns[1]}{among} are too few to trust these figures. {remedy}"
        )
    name, ranking = next(iter(figures.items()))
    if ranking["low"] <= ranking["chance"]:
        message = (
            f"The model is no better than chance: {TITLES[name]} may be anywhere from "
            f"{ranking['low']:.2f} to {ranking['high']:.2f}. Do not act on its scores. Check the label."
        )
        yield Finding("no-better-than-chance", message)
