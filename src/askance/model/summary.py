"""The few lines that training ends with."""

from typing import Any

from askance.basics.durations import format_duration
from askance.basics.errors import masked
from askance.measures.metrics import METRICS
from askance.spec.spec import Spec

_STRONGEST = 8


def summary_text(spec: Spec, metrics: dict[str, Any]) -> str:
    split = metrics["split"]
    sides = [["fitted on", _rows(split["fit"])], ["reported on", _rows(split["reported"])]]
    if split["gap_seconds"]:
        sides.insert(1, ["gap", f"{format_duration(int(split['gap_seconds'] * 1e9))}, while labels arrive"])
    figures = [["", "", "95% interval", "chance"]]
    for name, figure in metrics["figures"].items():
        value, low, high, chance = (_number(figure[part]) for part in ("value", "low", "high", "chance"))
        figures.append([METRICS[name], value, f"{low} to {high}", chance])
    strongest = [[masked(name), f"{share:4.0%}"] for name, share in list(metrics["importance"].items())[:_STRONGEST]]
    kind = "forward in time" if split["kind"] == "forward" else "stratified, keys and duplicates on one side"
    sections = {
        "Roles": roles(spec),
        f"Split ({kind})": [*sides, ["final model", _rows(metrics["rows"])]],
        "Figures on the reported rows": figures,
        f"Strongest of {len(spec.features)} features (share of gain)": strongest,
        "Decisions": [[f"review from a score of {_number(metrics['review_from'])} (best F1); nothing is blocked"]],
        "Findings": [[", ".join(dict.fromkeys(finding["code"] for finding in metrics["findings"]))]],
    }
    return "\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in sections.items() if rows and any(rows[-1]))


def roles(spec: Spec) -> list[list[str]]:
    label = f"{spec.label} (fraud is '{spec.positive}')" if spec.label and spec.positive else ""
    known = f"at {spec.label_time}, mature after " if spec.label_time else "after "
    shown = {
        "label": label,
        "label file": spec.labels,
        "labels known": spec.label_delay and known + spec.label_delay,
        "id": spec.id or "none",
        "time": f"{spec.time} ({spec.time_unit})" if spec.time and spec.time_unit else spec.time or "none",
        "amount": spec.amount or "none",
        "keys": ", ".join(spec.keys or []) or "none",
        "left out": ", ".join(spec.drop),
    }
    return [[role, masked(text, 200)] for role, text in shown.items() if text]


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _rows(facts: dict[str, Any]) -> str:
    text = f"{facts['labelled']:,} rows, {facts['positive']:,} frauds ({facts['positive'] / facts['labelled']:.2%})"
    return f"{text}, {facts['from']} to {facts['to']}" if "from" in facts else text


def _number(value: float) -> str:
    return (
        f"{value:.3f}" if abs(value) >= 0.1 or not value else f"{value:.4f}" if abs(value) >= 0.001 else f"{value:.1e}"
    )
