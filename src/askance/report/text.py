"""Results as rows of text, which the terminal aligns and the pages put in tables."""

from typing import Any

from askance.basics.durations import format_duration
from askance.basics.masking import masked_data
from askance.checks.trust import TRUST_CODES
from askance.metrics.binary import Figures
from askance.metrics.selection import TITLES
from askance.spec.spec import Spec

_STRONGEST = 8
UNMEASURED = "Without labels nothing is measured. The score says how unusual a row is, and is no probability."


def training_summary(spec: Spec, metrics: dict[str, Any], policy: str) -> str:
    strongest = [[name, f"{part:4.0%}"] for name, part in list(metrics["importance"].items())[:_STRONGEST]]
    learnt = {f"Strongest of {len(spec.features)} features (share of importance)": strongest}
    findings = {"Findings": [[", ".join(dict.fromkeys(finding["code"] for finding in metrics["findings"]))]]}
    if spec.is_unlabelled:
        unmeasured = {"Caution": [[UNMEASURED]], **learnt, "Decisions": [["policy", policy]]}
        return sections_text({"Roles": roles(spec), **unmeasured, **findings})
    split, apart = metrics["split"], "each entity on one side" if spec.entity else "keys and duplicates on one side"
    kinds = {
        "forward": "forward in time",
        "grouped": f"stratified, {apart}",
        "repeated": f"{split['folds']} folds, {apart}",
    }
    return sections_text(
        {
            "Roles": roles(spec),
            f"Split ({kinds[split['kind']]})": split_rows(spec, metrics),
            "Made of (weights)": [[f"{name} {weight:.2f}" for name, weight in metrics.get("blend", {}).items()]],
            "Search, on the inner folds": search_rows(metrics.get("search")),
            "Figures on the reported rows": figure_rows(metrics["figures"]),
            "Lift by decile, highest scores first": [
                [f"{decile['lift']:.2f}" for decile in metrics.get("deciles", [])]
            ],
            "Caution": [[finding["message"]] for finding in metrics["findings"] if finding["code"] in TRUST_CODES],
            **learnt,
            **decision_sections(spec, metrics["decisions"], policy),
            **findings,
        }
    )


def search_rows(search: dict[str, Any] | None) -> list[list[str]]:
    """The first try, and those that the model is made of."""
    if not search:
        return []
    tried = search["tried"]
    rows = [["weight", TITLES[search["metric"]], f"parameters ({len(tried)} tried)"]]
    for each in (tried[0], *(each for each in tried[1:] if each["weight"])):
        rows.append([f"{each['weight']:.2f}", figure_text(each["value"]), _parameters(each["parameters"])])
    return [*rows, ["result", figure_text(search["value"]), ""]]


def parameters_text(search: dict[str, Any]) -> str:
    return "; ".join(_parameters(each["parameters"]) for each in search["tried"] if each["weight"])


def _parameters(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items()) or "as given"


def sections_text(sections: dict[str, list[list[str]]]) -> str:
    return "\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in sections.items() if rows and any(rows[-1]))


def split_rows(spec: Spec, metrics: dict[str, Any]) -> list[list[str]]:
    split = metrics["split"]
    rows = [] if split["kind"] == "repeated" else [["fitted on", describe_rows(split["fit"], spec)]]
    if split["gap_seconds"]:
        rows.append(["gap", f"{format_duration(int(split['gap_seconds'] * 1e9))}, while labels arrive"])
    return [
        *rows,
        ["reported on", describe_rows(split["reported"], spec)],
        ["final model", describe_rows(metrics["rows"], spec)],
    ]


def decision_sections(spec: Spec, decisions: dict[str, Any], policy: str) -> dict[str, list[list[str]]]:
    every, flagged = decisions["all"], decisions["flagged"]
    caught = (
        f"flags {share(flagged['rows'], every['rows'])} of {spec.nouns[0]}, catches "
        f"{share(flagged['frauds'], every['frauds'])} of {spec.nouns[1]}, "
        f"precision {share(flagged['frauds'], flagged['rows'])}"
    )
    return {
        "Decisions": [["policy", policy], ["backtest", caught]],
        "Cost": cost_rows(decisions),
        "Rules and lists": rule_rows(decisions),
    }


def cost_rows(decisions: dict[str, Any]) -> list[list[str]]:
    names = {
        "policy": "this policy",
        "allow_all": "allowing everything",
        "block_from_half": "blocking from a score of 0.5",
    }
    return [[names[name], money(cost)] for name, cost in decisions.get("cost", {}).items()]


def rule_rows(decisions: dict[str, Any]) -> list[list[str]]:
    def row(rule: dict[str, Any]) -> list[str]:
        amounts = [money(rule[part]) if part in rule else "-" for part in ("fraud_money", "good_money")]
        counts = [f"{rule['rows']:,.0f}", f"{rule['decided']:,.0f}", share(rule["frauds"], rule["rows"])]
        return [rule["name"], rule["then"], *counts, *amounts, share(rule["flagged_by_score"], rule["rows"])]

    header = ["", "then", "hits", "decided", "precision", "fraud money", "good money", "score flags too"]
    return [header, *map(row, decisions["rules"])] if decisions["rules"] else []


def share(part: float, whole: float) -> str:
    return (
        "-"
        if not whole
        else f"{part / whole:.{0 if part >= 0.1 * whole or not part else 1 if part >= 0.01 * whole else 2}%}"
    )


def money(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.2f}"


def figure_rows(figures: Figures) -> list[list[str]]:
    rows = [["", "", "95% interval", "chance"]]
    for name, figure in figures.items():
        value, low, high, chance = (figure_text(figure[part]) for part in ("value", "low", "high", "chance"))
        rows.append([TITLES[name], value, f"{low} to {high}", chance])
    return rows


def roles(spec: Spec) -> list[list[str]]:
    meaning = "a loss" if spec.target == "loss" else f"positive is '{spec.positive}'"
    known = f"at {spec.label_time}, mature after " if spec.label_time else "after "
    trips = spec.trips.readings() if spec.trips else {}
    shown = {
        "label": f"{spec.label} ({meaning})" if spec.label and (spec.positive or spec.target == "loss") else spec.label,
        "label file": ", ".join(spec.labels) if isinstance(spec.labels, list) else spec.labels,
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
        "learner": spec.title if spec.title != "auto" else None,
    }
    return [[role, text] for role, text in shown.items() if text]


def aligned(rows: list[list[str]]) -> str:
    rows = masked_data(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def describe_rows(facts: dict[str, Any], spec: Spec) -> str:
    rows, positives = spec.nouns
    labelled, positive = facts["labelled"], facts["positive"]
    text = f"{labelled:,} {rows}, {positive:,} {positives.replace(f'{rows} ', '')} ({positive / labelled:.2%})"
    return f"{text}, {facts['from']} to {facts['to']}" if "from" in facts else text


def figure_text(value: float) -> str:
    return (
        f"{value:.3f}" if abs(value) >= 0.1 or not value else f"{value:.4f}" if abs(value) >= 0.001 else f"{value:.1e}"
    )
