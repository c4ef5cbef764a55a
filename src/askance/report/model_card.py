"""The model card: all that a model-risk review asks of a model, in tables that print."""

from askance.basics.durations import SECOND, format_duration
from askance.basics.numbers import share
from askance.metrics.results import SplitSummary
from askance.model.artifact import Artifact
from askance.report.page import Card
from askance.report.performance import label_cards
from askance.report.text import UNMEASURED, Rows, headline_rows, metric_rows, rule_rows, split_rows
from askance.tasks.task import describe_roles


def model_card(model: Artifact) -> list[Card]:
    task, metrics, schema = model.task, model.metrics, model.schema
    version = [["version", model.version], ["trained with", f"askance {metrics.get('release', '(not recorded)')}"]]
    version += [["score", f"{task.target.score_meaning}, for each {task.unit.noun}"], ["learner", model.settings.title]]
    version += [["made of", ", ".join(metrics["blend"])]] if "blend" in metrics else []
    rows = metrics["rows"]
    data = [["data", metrics.get("data", "not recorded")], [task.nouns[0], f"{rows['rows']:,}"]]
    data += [["period", f"{rows['from']} to {rows['to']}"]] if "from" in rows else []
    causes = dict.fromkeys(schema.drop, "The settings leave it out.") | metrics["left_out"]
    unused = [
        name for name in schema.without_roles(schema.types) if name not in metrics["inputs"] and name not in causes
    ]
    left_out = [*map(list, causes.items()), *[[", ".join(unused), "No chosen feature reads these."]] * bool(unused)]
    cards = [
        _plain("Version", [*version, ["seed", str(model.settings.seed)]]),
        _plain("Data and period", [*data, *describe_roles(task)]),
        *label_cards(metrics.get("labels", [])),
        _plain("What was left out, and why", left_out, "" if left_out else "Every column is used."),
    ]
    if task.target.is_labelled:
        decisions = metrics["decisions"]
        cards.append(
            _plain("Validation method", split_rows(task, metrics), _method(metrics["split"], task.unit.kept_apart))
        )
        cards.append(
            Card("Results", "On the test set. Chance is a constant guess.", table=metric_rows(metrics["figures"]))
        )
        cards.append(_plain("Policy", headline_rows(task, decisions), f"As measured: {decisions['policy']}."))
        cards += [Card("The policy's rules and lists", table=rule_rows(task, decisions), wide=True)] * bool(
            decisions["rules"]
        )
    else:
        cards.append(Card("Policy", f"{model.policy().describe()}. {UNMEASURED}"))
    findings = [(each["code"], each["message"]) for each in metrics["findings"]]
    limits = "The results hold for data like the test set's, with labels as complete. A column that is filled in after "
    limits += "the decision would make them too good. "
    limits += "Nothing here tests fairness: the option --by of the command evaluate compares groups."
    columns = [f"{name} {share(part)}" for name, part in metrics["inputs"].items()]
    wordings, importance = model.feature_set.wordings, metrics["importance"]
    features = [
        [name, share(part), *wordings[name].meaning[::-1]] for name, part in importance.items() if name in wordings
    ]
    return [
        *cards,
        Card("Limits", limits, items=findings, wide=True),
        Card("Columns, by their share of importance", chips=columns, wide=True),
        Card("Features", table=[["feature", "importance", "unit", "description"], *features], wide=True, stacks=True),
    ]


def _plain(title: str, rows: Rows, text: str = "") -> Card:
    return Card(title, text, table=rows, has_header=False)


def _method(split: SplitSummary, kept_apart: str) -> str:
    final = "The saved model was then fitted again on all labelled rows."
    if split["kind"] == "repeated":
        method = (
            f"With few positives, no choice was tuned. Each of {split['folds']} folds was scored by a model fitted on "
        )
        return f"{method}the other rows, with {kept_apart} on one side, at the threshold that those rows gave. {final}"
    choices = (
        "Features and tuning were chosen on validation folds within the fitted rows. So was the threshold, unless "
    )
    choices += "those had under 100 positives: then each fifth of the test set was judged at the other rows' threshold."
    if split["kind"] == "grouped":
        return f"The test set is a stratified sample, with {kept_apart} on one side. {choices} {final}"
    gap = f", after a gap of {format_duration(int(split['gap_seconds'] * SECOND))}" * bool(split["gap_seconds"])
    return (
        f"The test set is the latest rows{gap}. Features saw only what was known at each row's time. {choices} {final}"
    )
