"""A model's report.html: first what a manager needs, then what an analyst needs."""

from askance.basics.numbers import significant
from askance.metrics.results import Charts
from askance.model.artifact import Artifact
from askance.report import plots
from askance.report.headline import SIMULATED
from askance.report.model_card import model_card
from askance.report.page import PRINTED, Card, render
from askance.report.performance import case_rows, curve_cards, decision_cards, mistake_cards, tiles, trust_card
from askance.report.text import UNMEASURED, policy_change, search_rows
from askance.tasks.task import Task

_MOST_INPUTS = 40


def training_page(model: Artifact) -> str:
    task, metrics, rows = model.task, model.metrics, model.metrics["rows"]
    period = f", from {rows['from']} to {rows['to']}" if "from" in rows else ""
    about = f"Version {model.version}, trained on {metrics.get('data', 'its data')}{period}."
    warning = SIMULATED * ("is_simulated" in metrics)
    if not task.target.is_labelled:
        sections = {"": [_importance_card(model)], PRINTED: model_card(model)}
        return render("Model of unusual rows", about, UNMEASURED, [], sections, warning)
    test_set = metrics["split"]["reported"]
    span = f", from {test_set['from']} to {test_set['to']}" if "from" in test_set else ""
    lead = f"Policy: {metrics['decisions']['policy']}. Measured on {test_set['labelled']:,} {task.nouns[0]} "
    lead += f"that the model had not learnt from{span}. Ranges are 95% intervals."
    chips = [f"{name} {part:.0%}" if part >= 0.005 else name for name, part in metrics["inputs"].items()]
    advice = "The model uses these columns, in these shares. "
    advice += "One that is filled in later makes every metric too good: drop it."
    advice += f" Left out: {', '.join(task.schema.drop)}." if task.schema.drop else ""
    inputs = Card("Is each of these known at decision time?", advice, chips=chips[:_MOST_INPUTS])
    if len(chips) > _MOST_INPUTS:
        inputs.chips.append(f"and {len(chips) - _MOST_INPUTS} more, listed in the model card")
    sections = {
        "": [trust_card(metrics["findings"]), inputs],
        "Where it goes wrong": mistake_cards(task, metrics),
        "Decisions": decision_cards(task, metrics),
        "Performance": curve_cards(task, metrics),
        "What the model learnt": _learning_cards(model),
        "Cases": _case_cards(task, metrics["charts"]),
        PRINTED: model_card(model),
    }
    title, warning = f"Model of {task.schema.label or task.target.harm}", f"{warning} {policy_change(model)}".strip()
    return render(title, about, lead, tiles(task, metrics), sections, warning)


def _described(model: Artifact, name: str) -> str:
    """A name that had to be masked has no description."""
    return "{} ({})".format(*wording.meaning) if (wording := model.feature_set.wordings.get(name)) else ""


def _importance_card(model: Artifact) -> Card:
    strongest = dict(list(model.metrics["importance"].items())[:12])
    meanings = [(name, _described(model, name)) for name in strongest]
    return Card(
        "Importance", "Each feature's share of what was learnt.", plots.ranking(strongest), items=meanings, wide=True
    )


def _learning_cards(model: Artifact) -> list[Card]:
    task, metrics = model.task, model.metrics
    cards = [_importance_card(model)]
    if curves := metrics["charts"]["training"]:
        rows = [[each["set"], str(each["features"]), significant(each["loss"], 4)] for each in metrics["planning"]]
        table = [["features tried", "count", "loss"], *rows]
        cards.append(Card("Training curve", f"Loss of: {', '.join(curves)}.", plots.loss_curves(curves), table))
    if rows := search_rows(metrics.get("search")):
        cards.append(Card("Search", "On the validation folds.", table=rows))
    for effect in metrics["charts"]["effects"]:
        bins, shap_values = effect["bins"], effect["push"]
        rows = [[name, f"{value:+.2f}"] for name, value in zip(bins, shap_values, strict=True)]
        chart = plots.bars(
            bins, {"SHAP value": shap_values}, effect["feature"][:45], f"SHAP value, in {task.target.scale}"
        )
        cards.append(
            Card(
                f"Effect of {effect['feature']}",
                _described(model, effect["feature"]),
                chart,
                [["value", "mean SHAP value"], *rows],
            )
        )
    return cards


def _case_cards(task: Task, charts: Charts) -> list[Card]:
    outcomes = ["label", *(task.target.label_text(case["outcome"]) for case in charts["cases"])]
    listed = zip(case_rows(charts["cases"], "reasons", False), outcomes, strict=True)
    cards = [
        Card("The highest scores", table=[[*row[:-1], label, row[-1]] for row, label in listed], wide=True, stacks=True)
    ]
    if (ranks := charts.get("ranks")) and ranks["features"]:
        entities = zip(ranks["entities"], ranks["positive"], strict=True)
        names = [f"{'▲' * positive} {name}".strip() for name, positive in entities]
        text = f"Where some {task.nouns[0]} stand among all, from high to low scores. ▲ marks {task.nouns[1]}."
        features = zip(ranks["features"], ranks["ranks"], strict=True)
        rows = [[name, *("-" if rank is None else str(rank) for rank in row)] for name, row in features]
        chart = plots.heat_map(names, ranks["features"], ranks["ranks"], 0, 100, task.nouns[0], "feature")
        cards.append(Card("Percentile ranks", text, chart, [["", *names], *rows], wide=True))
    if routes := charts.get("routes"):
        everyone = [*routes["positive"], *routes["negative"]]
        text = "Each trip is drawn from its own start, so no place is shown. Drag to zoom."
        cards.append(Card(f"Routes of {task.nouns[1]}", text, plots.routes(routes["positive"], everyone, plots.ORANGE)))
        cards.append(Card("Routes of the others", text, plots.routes(routes["negative"], everyone, plots.BLUE)))
    return cards
