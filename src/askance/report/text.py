"""Results as rows of text, which the terminal aligns and the pages put in tables."""

from collections.abc import Mapping

from askance.basics.durations import format_duration
from askance.basics.masking import masked_data
from askance.basics.numbers import share
from askance.checks.trust import TRUST_CODES
from askance.metrics.results import Backtest, Estimates, RowCounts, RuleCatch, SearchResult, TrainingResult
from askance.metrics.selection import TITLES
from askance.model.artifact import Artifact
from askance.tasks.description import describe_roles
from askance.tasks.task import Task

_STRONGEST = 8
UNMEASURED = "Without labels nothing is measured. The score says how unusual a row is, and is no probability."


def training_summary(model: Artifact) -> str:
    task, metrics, policy = model.task, model.metrics, model.policy().describe()
    roles = {"Roles": describe_roles(task, model.settings.title)}
    strongest = [[name, f"{part:4.0%}"] for name, part in list(metrics["importance"].items())[:_STRONGEST]]
    learnt = {f"Strongest of {len(model.feature_set.named)} features (share of importance)": strongest}
    findings = {"Findings": [[", ".join(dict.fromkeys(finding["code"] for finding in metrics["findings"]))]]}
    if not task.target.is_labelled:
        return sections_text(
            {**roles, "Caution": [[UNMEASURED]], **learnt, "Decisions": [["policy", policy]], **findings}
        )
    split, apart = metrics["split"], f"{task.unit.kept_apart} on one side"
    kinds = {
        "forward": "forward in time",
        "grouped": f"stratified, {apart}",
        "repeated": f"{split['folds']} folds, {apart}",
    }
    return sections_text(
        {
            **roles,
            f"Split ({kinds[split['kind']]})": split_rows(task, metrics),
            "Made of (weights)": [[f"{name} {weight:.2f}" for name, weight in metrics.get("blend", {}).items()]],
            "Search, on the validation folds": search_rows(metrics.get("search")),
            "Metrics on the test set": metric_rows(metrics["figures"]),
            "Lift by decile, highest scores first": [
                [f"{decile['lift']:.2f}" for decile in metrics.get("deciles", [])]
            ],
            "Caution": [[finding["message"]] for finding in metrics["findings"] if finding["code"] in TRUST_CODES],
            **learnt,
            **decision_sections(task, metrics["decisions"], policy),
            **findings,
        }
    )


def search_rows(search: SearchResult | None) -> list[list[str]]:
    """The first try, and those that the model is made of."""
    if not search:
        return []
    tried = search["tried"]
    rows = [["weight", TITLES[search["metric"]], f"parameters ({len(tried)} tried)"]]
    for each in (tried[0], *(each for each in tried[1:] if each["weight"])):
        rows.append([f"{each['weight']:.2f}", metric_text(each["value"]), _parameters(each["parameters"])])
    return [*rows, ["result", metric_text(search["value"]), ""]]


def parameters_text(search: SearchResult) -> str:
    return "; ".join(_parameters(each["parameters"]) for each in search["tried"] if each["weight"])


def _parameters(parameters: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items()) or "as given"


def sections_text(sections: dict[str, list[list[str]]]) -> str:
    return "\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in sections.items() if rows and any(rows[-1]))


def split_rows(task: Task, metrics: TrainingResult) -> list[list[str]]:
    split = metrics["split"]
    rows = [] if split["kind"] == "repeated" else [["fitted on", describe_rows(split["fit"], task)]]
    if split["gap_seconds"]:
        rows.append(["gap", f"{format_duration(int(split['gap_seconds'] * 1e9))}, while labels arrive"])
    return [
        *rows,
        ["tested on", describe_rows(split["reported"], task)],
        ["final model", describe_rows(metrics["rows"], task)],
    ]


def decision_sections(task: Task, decisions: Backtest, policy: str) -> dict[str, list[list[str]]]:
    every, flagged = decisions["all"], decisions["flagged"]
    caught = (
        f"flags {share(flagged['rows'], every['rows'])} of {task.nouns[0]}, catches "
        f"{share(flagged['frauds'], every['frauds'])} of {task.nouns[1]}, "
        f"precision {share(flagged['frauds'], flagged['rows'])}"
    )
    return {
        "Decisions": [["policy", policy], ["backtest", caught]],
        "Cost": cost_rows(decisions),
        "Rules and lists": rule_rows(decisions),
    }


def cost_rows(decisions: Backtest) -> list[list[str]]:
    names = {
        "policy": "this policy",
        "allow_all": "allowing everything",
        "block_from_half": "blocking from a score of 0.5",
    }
    return [[names[name], money(cost)] for name, cost in decisions.get("cost", {}).items()]


def rule_rows(decisions: Backtest) -> list[list[str]]:
    def row(rule: RuleCatch) -> list[str]:
        amounts = [money(rule["fraud_money"]), money(rule["good_money"])] if "fraud_money" in rule else ["-", "-"]
        counts = [f"{rule['rows']:,.0f}", f"{rule['decided']:,.0f}", share(rule["frauds"], rule["rows"])]
        return [rule["name"], rule["then"], *counts, *amounts, share(rule["flagged_by_score"], rule["rows"])]

    header = ["", "then", "hits", "decided", "precision", "fraud money", "good money", "score flags too"]
    return [header, *map(row, decisions["rules"])] if decisions["rules"] else []


def money(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.2f}"


def metric_rows(figures: Estimates) -> list[list[str]]:
    rows = [["", "", "95% interval", "chance"]]
    for name, figure in figures.items():
        value, low, high, chance = map(metric_text, (figure["value"], figure["low"], figure["high"], figure["chance"]))
        rows.append([TITLES[name], value, f"{low} to {high}", chance])
    return rows


def aligned(rows: list[list[str]]) -> str:
    rows = masked_data(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def describe_rows(facts: RowCounts, task: Task) -> str:
    rows, positives = task.nouns
    labelled, positive = facts["labelled"], facts["positive"]
    text = f"{labelled:,} {rows}, {positive:,} {positives.replace(f'{rows} ', '')} ({positive / labelled:.2%})"
    return f"{text}, {facts['from']} to {facts['to']}" if "from" in facts else text


def metric_text(value: float) -> str:
    return (
        f"{value:.3f}" if abs(value) >= 0.1 or not value else f"{value:.4f}" if abs(value) >= 0.001 else f"{value:.1e}"
    )
