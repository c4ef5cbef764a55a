"""report.html: first what a manager needs, then what an analyst does."""

from askance.metrics.results import Charts, TrainingResult
from askance.model.artifact import Artifact
from askance.report import plots
from askance.report.page import Card, render
from askance.report.performance import curve_cards, decision_cards, distrust, tiles
from askance.report.text import UNMEASURED, search_rows, split_rows
from askance.tasks.description import describe_roles
from askance.tasks.task import Task

_MOST_INPUTS = 40


def training_page(model: Artifact) -> str:
    task, metrics = model.task, model.metrics
    roles = Card("Roles", table=[["role", ""], *describe_roles(task, model.settings.title)])
    if not task.target.is_labelled:
        cards = [_importance_card(metrics), roles]
        sections = {"": [*cards, distrust(metrics["findings"], "No check found a problem.")]}
        return render("Model of unusual rows", UNMEASURED, [], sections)
    reported, inputs = metrics["split"]["reported"], metrics["inputs"]
    span = f", from {reported['from']} to {reported['to']}" if "from" in reported else ""
    lead = f"Measured on {reported['labelled']:,} {task.nouns[0]} that the model had not learnt from{span}."
    lead += f" Policy: {metrics['decisions']['policy']}."
    chips = [f"{name} {part:.0%}" if part >= 0.005 else name for name, part in inputs.items()]
    left_out = f" Left out: {', '.join(task.schema.drop)}." if task.schema.drop else ""
    first = [
        distrust(metrics["findings"], "No check found a problem. Fraud changes, so evaluate again on new labels."),
        Card(
            "Is each of these known at decision time?",
            "The model uses these columns, in these shares. "
            f"One that is filled in later makes every metric too good: drop it.{left_out}",
            chips=chips[:_MOST_INPUTS],
        ),
    ]
    about = [
        roles,
        Card("Split", table=[["", ""], *split_rows(task, metrics)]),
    ]
    if len(chips) > _MOST_INPUTS:
        first[1].chips.append(f"and {len(chips) - _MOST_INPUTS} more, listed at the end")
        about.append(Card("Further columns", chips=chips[_MOST_INPUTS:], wide=True))
    sections = {
        "": first,
        "Decisions": decision_cards(task, metrics),
        "Performance": curve_cards(task, metrics),
        "What the model learnt": _learning_cards(task, metrics),
        "Cases": _case_cards(task, metrics["charts"]),
        "The data": about,
    }
    return render(f"Model of {task.schema.label or 'fraud'}", lead, tiles(task, metrics), sections)


def _importance_card(metrics: TrainingResult) -> Card:
    importance = [(name, part) for name, part in metrics["importance"].items()]
    table = [["feature", "share"], *([name, f"{part:.1%}"] for name, part in importance[:100])]
    return Card("Importance", "Each feature's share of what was learnt.", plots.ranking(dict(importance[:12])), table)


def _learning_cards(task: Task, metrics: TrainingResult) -> list[Card]:
    cards, charts = [_importance_card(metrics)], metrics["charts"]
    if curves := charts["training"]:
        series = {name: (curve["rounds"], curve["losses"]) for name, curve in curves.items()}
        table = [
            ["features tried", "count", "loss"],
            *([each["set"], str(each["features"]), f"{each['loss']:.4g}"] for each in metrics["planning"]),
        ]
        cards.append(
            Card(
                "Training curve",
                f"Loss of: {', '.join(curves)}.",
                plots.lines(series, "rounds", "loss"),
                table,
            )
        )
    if rows := search_rows(metrics.get("search")):
        cards.append(Card("Search", "On the validation folds.", table=rows))
    for effect in charts["effects"]:
        table = [
            ["value", "mean SHAP value"],
            *([name, f"{push:+.2f}"] for name, push in zip(effect["bins"], effect["push"], strict=True)),
        ]
        cards.append(
            Card(
                f"Effect of {effect['feature']}",
                "",
                plots.bars(effect["bins"], {"SHAP value": effect["push"]}, f"SHAP value, in {task.target.scale}"),
                table,
            )
        )
    return cards


def _case_cards(task: Task, charts: Charts) -> list[Card]:
    def outcome(value: float) -> str:
        return f"{value:,.4g}" if not task.target.is_chance else "positive" if value else "negative"

    rows = [[case["id"], f"{case['score']:.3g}", outcome(case["outcome"]), case["reasons"]] for case in charts["cases"]]
    cards = [Card("The highest scores", table=[["id", "score", "label", "reasons"], *rows], wide=True)]
    if (ranks := charts.get("ranks")) and ranks["features"]:
        names = [
            f"{'▲' * positive} {name}".strip()
            for name, positive in zip(ranks["entities"], ranks["positive"], strict=True)
        ]
        text = f"Where some {task.nouns[0]} stand among all, from high to low scores. ▲ marks {task.nouns[1]}."
        table = [
            ["", *names],
            *(
                [name, *("-" if v is None else str(v) for v in row)]
                for name, row in zip(ranks["features"], ranks["ranks"], strict=True)
            ),
        ]
        cards.append(
            Card(
                "Percentile ranks",
                text,
                plots.heat_map(names, ranks["features"], ranks["ranks"], 0, 100),
                table,
                wide=True,
            )
        )
    if routes := charts.get("routes"):
        everyone, text = (
            [*routes["positive"], *routes["negative"]],
            "Each trip is drawn from its own start, so no place is shown. Drag to zoom.",
        )
        cards.append(Card(f"Routes of {task.nouns[1]}", text, plots.routes(routes["positive"], everyone, plots.ORANGE)))
        cards.append(Card("Routes of the others", text, plots.routes(routes["negative"], everyone, plots.BLUE)))
    return cards
