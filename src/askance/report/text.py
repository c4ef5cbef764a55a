"""Results as rows of text, which the terminal aligns and the pages put in tables."""

from collections.abc import Mapping

from askance.basics.durations import format_duration
from askance.basics.masking import masked_data
from askance.basics.numbers import share, significant
from askance.checks.trust import TRUST_CODES
from askance.events.labels.tables import describe_counts
from askance.metrics.results import Backtest, Estimates, RowCounts, SearchResult, TrainingResult
from askance.metrics.selection import TITLES
from askance.model.artifact import Artifact
from askance.report.headline import bounds_text, headline, money, precision_text
from askance.tasks.task import Task, describe_roles

Rows = list[list[str]]
_STRONGEST = 8
UNMEASURED = "Without labels nothing is measured. The score says how unusual a row is, and is no probability."


def training_summary(model: Artifact) -> str:
    task, metrics = model.task, model.metrics
    sections = {
        "Roles": describe_roles(task, model.settings.title),
        "Labels": describe_counts(metrics.get("labels", [])),
    }
    if task.target.is_labelled:
        sections |= _test_sections(task, metrics)
        decisions = decision_sections(task, metrics["decisions"]) | {"Since training": [[policy_change(model)]]}
    else:
        sections["Caution"] = [[UNMEASURED]]
        decisions = {"Decisions": [["policy", model.policy().describe()]]}
    shares = list(metrics["importance"].items())[:_STRONGEST]
    strongest = [
        [name, f"{part:4.0%}", model.feature_set.wordings[name].meaning.text]
        for name, part in shares
        if name in model.feature_set.named
    ]
    sections[f"Strongest of {len(model.feature_set.named)} features (share of importance)"] = strongest
    codes = ", ".join(dict.fromkeys(finding["code"] for finding in metrics["findings"]))
    version = [[model.version, "the `model` in its answers, until its policy is edited"]]
    return sections_text({**sections, **decisions, "Findings": [[codes]], "Version": version})


def _test_sections(task: Task, metrics: TrainingResult) -> dict[str, Rows]:
    split = metrics["split"]
    kinds = {"grouped": "stratified", "repeated": f"{split['folds']} folds"}
    is_forward = split["kind"] == "forward"
    kind = "forward in time" if is_forward else f"{kinds[split['kind']]}, {task.unit.kept_apart} on one side"
    return {
        f"Split ({kind})": split_rows(task, metrics),
        "Made of (weights)": [[f"{name} {weight:.2f}" for name, weight in metrics.get("blend", {}).items()]],
        "Search, on the validation folds": search_rows(metrics.get("search")),
        "Metrics on the test set": metric_rows(metrics["figures"]),
        "Lift by decile, highest scores first": [[f"{decile['lift']:.2f}" for decile in metrics.get("deciles", [])]],
        "Caution": [[finding["message"]] for finding in metrics["findings"] if finding["code"] in TRUST_CODES],
    }


def search_rows(search: SearchResult | None) -> Rows:
    """List the first try, and the tries that the model is made of."""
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


def sections_text(sections: dict[str, Rows]) -> str:
    return "\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in sections.items() if rows and any(rows[-1]))


def split_rows(task: Task, metrics: TrainingResult) -> Rows:
    split = metrics["split"]
    rows = [] if split["kind"] == "repeated" else [["fitted on", describe_rows(split["fit"], task)]]
    if split["gap_seconds"]:
        rows.append(["gap", f"{format_duration(int(split['gap_seconds'] * 1e9))}, while labels arrive"])
    rows.append(["tested on", describe_rows(split["reported"], task)])
    return [*rows, ["final model", describe_rows(metrics["rows"], task)]]


def decision_sections(task: Task, decisions: Backtest) -> dict[str, Rows]:
    every, flagged = decisions["all"], decisions["flagged"]
    rows = [["policy", decisions["policy"]], *headline_rows(task, decisions)]
    if unknown := every.get("unknown"):
        bounds = f"precision {bounds_text(flagged['precision_bounds'])}, recall {bounds_text(flagged['recall_bounds'])}"
        rows.append(["bounds", f"{bounds}, as {unknown:,.0f} of {every['rows']:,.0f} outcomes are unknown"])
    return {
        "Decisions (with 95% intervals)": rows,
        "Cost": cost_rows(decisions),
        "Rules and lists": rule_rows(task, decisions),
    }


def headline_rows(task: Task, decisions: Backtest) -> Rows:
    tiles = headline(task, decisions).items()
    return [[name, f"{value} {caption}" + f" ({span})" * bool(span)] for name, (value, caption, span) in tiles]


def policy_change(model: Artifact) -> str:
    """Say so if the policy in force is no longer the one that training measured."""
    policy, measured = model.policy(), model.metrics["decisions"]
    threshold = policy.threshold if policy.threshold < float("inf") else None
    if (threshold, policy.rule_names()) == (measured["threshold"], [rule["name"] for rule in measured["rules"]]):
        return ""
    return f"The policy in force is another: {policy.describe()}. `askance evaluate` measures that one on new labels."


def cost_rows(decisions: Backtest) -> Rows:
    names = {"policy": "this policy", "allow_all": "allowing everything"}
    names["block_from_half"] = "blocking from a score of 0.5"
    return [[names[name], money(cost)] for name, cost in decisions.get("cost", {}).items()]


def rule_rows(task: Task, decisions: Backtest, with_scores: bool = True) -> Rows:
    rules = decisions["rules"]
    columns = {
        "": [rule["name"] for rule in rules],
        "then": [rule["then"] for rule in rules],
        "hits": [f"{rule['rows']:,.0f}" for rule in rules],
        "decided": [f"{rule['decided']:,.0f}" for rule in rules],
        "precision": list(map(precision_text, rules)),
    }
    if any(rule.get("unknown") for rule in rules):
        columns["unknown"] = [f"{rule['unknown']:,.0f}" for rule in rules]
        columns["bounds"] = [bounds_text(rule["precision_bounds"]) for rule in rules]
    if "fraud_money" in decisions["all"]:
        columns[f"money in {task.target.harm}"] = [money(rule["fraud_money"]) for rule in rules]
        columns["good money"] = [money(rule["good_money"]) for rule in rules]
    if with_scores:
        columns["score flags too"] = [share(rule["flagged_by_score"], rule["rows"]) for rule in rules]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))] if rules else []


def metric_rows(estimates: Estimates) -> Rows:
    rows = [["", "", "95% interval", "chance"]]
    for name, each in estimates.items():
        value, low, high, chance = map(metric_text, (each["value"], each["low"], each["high"], each["chance"]))
        rows.append([TITLES[name], value, f"{low} to {high}", chance])
    return rows


def aligned(rows: Rows) -> str:
    rows = masked_data(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def describe_rows(counts: RowCounts, task: Task) -> str:
    rows, positives = task.nouns
    labelled, positive = counts["labelled"], counts["positive"]
    text = f"{labelled:,} {rows}, {positive:,} {positives.replace(f'{rows} ', '')} ({positive / labelled:.2%})"
    return f"{text}, {counts['from']} to {counts['to']}" if "from" in counts else text


def metric_text(value: float) -> str:
    if abs(value) >= 0.1 or not value:
        return f"{value:,.3f}"
    return f"{value:.4f}" if abs(value) >= 0.001 else significant(value, 2)
