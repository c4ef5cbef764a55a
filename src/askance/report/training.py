"""A model's report.html: first what a manager needs, then what an analyst needs."""

from askance.metrics.results import Charts, TrainingResult
from askance.model.artifact import Artifact
from askance.report import plots
from askance.report.page import Card, render
from askance.report.performance import NO_PROBLEM, curve_cards, decision_cards, findings_card, label_cards, tiles
from askance.report.text import UNMEASURED, search_rows, split_rows
from askance.tasks.task import Task, describe_roles

_MOST_INPUTS = 40


def training_page(model: Artifact) -> str:
    task, metrics = model.task, model.metrics
    roles = Card("Roles", table=[["role", ""], *describe_roles(task, model.settings.title)])
    if not task.target.is_labelled:
        cards = [_importance_card(metrics), roles, findings_card(metrics["findings"])]
        return render("Model of unusual rows", UNMEASURED, [], {"": cards})
    test_set = metrics["split"]["reported"]
    span = f", from {test_set['from']} to {test_set['to']}" if "from" in test_set else ""
    lead = f"Measured on {test_set['labelled']:,} {task.nouns[0]} that the model had not learnt from{span}."
    lead += f" Policy: {metrics['decisions']['policy']}."
    findings = findings_card(metrics["findings"], f"{NO_PROBLEM} Fraud changes, so evaluate again on new labels.")
    chips = [f"{name} {part:.0%}" if part >= 0.005 else name for name, part in metrics["inputs"].items()]
    advice = "The model uses these columns, in these shares. "
    advice += "One that is filled in later makes every metric too good: drop it."
    advice += f" Left out: {', '.join(task.schema.drop)}." if task.schema.drop else ""
    inputs = Card("Is each of these known at decision time?", advice, chips=chips[:_MOST_INPUTS])
    about = [roles, Card("Split", table=[["", ""], *split_rows(task, metrics)])]
    about += label_cards(metrics.get("labels", []))
    if len(chips) > _MOST_INPUTS:
        inputs.chips.append(f"and {len(chips) - _MOST_INPUTS} more, listed at the end")
        about.append(Card("Further columns", chips=chips[_MOST_INPUTS:], wide=True))
    sections = {
        "": [findings, inputs],
        "Decisions": decision_cards(task, metrics),
        "Performance": curve_cards(task, metrics),
        "What the model learnt": _learning_cards(task, metrics),
        "Cases": _case_cards(task, metrics["charts"]),
        "The data": about,
    }
    return render(f"Model of {task.schema.label or 'fraud'}", lead, tiles(task, metrics), sections)


def _importance_card(metrics: TrainingResult) -> Card:
    importance = list(metrics["importance"].items())
    table = [["feature", "share"], *([name, f"{part:.1%}"] for name, part in importance[:100])]
    return Card("Importance", "Each feature's share of what was learnt.", plots.ranking(dict(importance[:12])), table)


def _learning_cards(task: Task, metrics: TrainingResult) -> list[Card]:
    cards = [_importance_card(metrics)]
    if curves := metrics["charts"]["training"]:
        rows = [[each["set"], str(each["features"]), f"{each['loss']:.4g}"] for each in metrics["planning"]]
        table = [["features tried", "count", "loss"], *rows]
        cards.append(Card("Training curve", f"Loss of: {', '.join(curves)}.", plots.loss_curves(curves), table))
    if rows := search_rows(metrics.get("search")):
        cards.append(Card("Search", "On the validation folds.", table=rows))
    for effect in metrics["charts"]["effects"]:
        bins, shap_values = effect["bins"], effect["push"]
        rows = [[name, f"{value:+.2f}"] for name, value in zip(bins, shap_values, strict=True)]
        chart = plots.bars(bins, {"SHAP value": shap_values}, f"SHAP value, in {task.target.scale}")
        cards.append(Card(f"Effect of {effect['feature']}", "", chart, [["value", "mean SHAP value"], *rows]))
    return cards


def _case_cards(task: Task, charts: Charts) -> list[Card]:
    def outcome(value: float) -> str:
        return f"{value:,.4g}" if not task.target.is_chance else "positive" if value else "negative"

    rows = [[case["id"], f"{case['score']:.3g}", outcome(case["outcome"]), case["reasons"]] for case in charts["cases"]]
    cards = [Card("The highest scores", table=[["id", "score", "label", "reasons"], *rows], wide=True)]
    if (ranks := charts.get("ranks")) and ranks["features"]:
        entities = zip(ranks["entities"], ranks["positive"], strict=True)
        names = [f"{'▲' * positive} {name}".strip() for name, positive in entities]
        text = f"Where some {task.nouns[0]} stand among all, from high to low scores. ▲ marks {task.nouns[1]}."
        features = zip(ranks["features"], ranks["ranks"], strict=True)
        rows = [[name, *("-" if rank is None else str(rank) for rank in row)] for name, row in features]
        chart = plots.heat_map(names, ranks["features"], ranks["ranks"], 0, 100)
        cards.append(Card("Percentile ranks", text, chart, [["", *names], *rows], wide=True))
    if routes := charts.get("routes"):
        everyone = [*routes["positive"], *routes["negative"]]
        text = "Each trip is drawn from its own start, so no place is shown. Drag to zoom."
        cards.append(Card(f"Routes of {task.nouns[1]}", text, plots.routes(routes["positive"], everyone, plots.ORANGE)))
        cards.append(Card("Routes of the others", text, plots.routes(routes["negative"], everyone, plots.BLUE)))
    return cards
