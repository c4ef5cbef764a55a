"""Reasons to distrust the reported figures."""

from collections.abc import Iterator

from askance.basics.errors import Finding, counted

_ENOUGH = 30


def doubts(figures: dict[str, dict[str, float]], frauds: int, reported_frauds: int) -> Iterator[Finding]:
    if reported_frauds < _ENOUGH:
        message = (
            f"{counted(frauds, 'fraud')} ({reported_frauds:,} of them in the reported rows) are too few to trust "
            "these figures. Read the intervals, and add labelled data."
        )
        yield Finding("few-positives", message)
    auc = figures["roc_auc"]
    if auc["low"] <= auc["chance"]:
        message = (
            f"The model is no better than chance: ROC AUC may be anywhere from {auc['low']:.2f} to {auc['high']:.2f}. "
            "Do not act on its scores. Check the label, and add keys or columns."
        )
        yield Finding("no-better-than-chance", message)
