"""The few lines that training ends with."""

from typing import Any

from askance.basics.durations import format_duration
from askance.basics.errors import masked
from askance.evaluation import trust
from askance.measures.loss_metrics import LOSS_METRICS
from askance.measures.metrics import METRICS, Figures
from askance.spec.spec import Spec

_STRONGEST = 8


def summary_text(spec: Spec, metrics: dict[str, Any]) -> str:
    split, findings = metrics["split"], metrics["findings"]
    sides = [["fitted on", _rows(split["fit"], spec)], ["reported on", _rows(split["reported"], spec)]]
    if split["gap_seconds"]:
        sides.insert(1, ["gap", f"{format_duration(int(split['gap_seconds'] * 1e9))}, while labels arrive"])
    apart = "each entity on one side" if spec.entity else "keys and duplicates on one side"
    kinds = {
        "forward": "forward in time",
        "grouped": f"stratified, {apart}",
        "repeated": f"{split['folds']} folds, {apart}",
    }
    strongest = [[masked(name), f"{share:4.0%}"] for name, share in list(metrics["importance"].items())[:_STRONGEST]]
    lifts = [f"{decile['lift']:.2f}" for decile in metrics.get("deciles", [])]
    cautions = [finding["message"] for finding in findings if finding["code"] in trust.CODES]
    sections = {
        "Roles": roles(spec),
        f"Split ({kinds[split['kind']]})": [
            *sides[split["kind"] == "repeated" :],
            ["final model", _rows(metrics["rows"], spec)],
        ],
        "Figures on the reported rows": figure_rows(metrics["figures"]),
        "Lift by decile, highest scores first": [lifts],
        "Caution": [[message] for message in cautions],
        f"Strongest of {len(spec.features)} features (share of gain)": strongest,
        "Decisions": [[f"review from a score of {_number(metrics['review_from'])} (best F1); nothing is blocked"]],
        "Findings": [[", ".join(dict.fromkeys(finding["code"] for finding in findings))]],
    }
    return "\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in sections.items() if rows and any(rows[-1]))


def figure_rows(figures: Figures) -> list[list[str]]:
    rows = [["", "", "95% interval", "chance"]]
    for name, figure in figures.items():
        value, low, high, chance = (_number(figure[part]) for part in ("value", "low", "high", "chance"))
        rows.append([(METRICS | LOSS_METRICS)[name], value, f"{low} to {high}", chance])
    return rows


def roles(spec: Spec) -> list[list[str]]:
    meaning = "a loss" if spec.target == "loss" else f"positive is '{spec.positive}'"
    known = f"at {spec.label_time}, mature after " if spec.label_time else "after "
    trips = spec.trips.readings() if spec.trips else {}
    shown = {
        "label": f"{spec.label} ({meaning})" if spec.label and (spec.positive or spec.target == "loss") else spec.label,
        "label file": spec.labels,
        "labels known": spec.label_delay and known + spec.label_delay,
        "exposure": spec.exposure,
        "entity": spec.entity,
        "as of": spec.as_of,
        "id": spec.id or "none",
        "time": f"{spec.time} ({spec.time_unit})" if spec.time and spec.time_unit else spec.time or "none",
        "time of day": spec.clock,
        "amount": spec.amount or "none",
        "currency": spec.currency,
        "links" if spec.entity else "keys": ", ".join(spec.keys or []) or "none",
        "context": ", ".join(spec.context or []),
        "trips": ", ".join(trips.values())
        + (f" (speed in {spec.trips.speed_unit})" if spec.trips and "speed" in trips else ""),
        "left out": ", ".join(spec.drop),
    }
    return [[role, masked(text, 200)] for role, text in shown.items() if text]


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _rows(facts: dict[str, Any], spec: Spec) -> str:
    rows, positives = spec.nouns
    labelled, positive = facts["labelled"], facts["positive"]
    text = f"{labelled:,} {rows}, {positive:,} {positives.replace(f'{rows} ', '')} ({positive / labelled:.2%})"
    return f"{text}, {facts['from']} to {facts['to']}" if "from" in facts else text


def _number(value: float) -> str:
    return (
        f"{value:.3f}" if abs(value) >= 0.1 or not value else f"{value:.4f}" if abs(value) >= 0.001 else f"{value:.1e}"
    )
