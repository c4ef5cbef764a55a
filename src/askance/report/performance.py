"""The parts of a page that show how scores and decisions did, in training's report and in an evaluation."""

from askance.basics.numbers import share
from askance.metrics.results import Performance, Quality
from askance.report import plots
from askance.report.page import Card, Slider
from askance.report.text import cost_rows, metric_rows, money, rule_rows
from askance.tasks.task import Task

_ENDS = [0.0, 1.0]


def tiles(task: Task, result: Performance) -> list[tuple[str, str]]:
    decisions, (rows, positives) = result["decisions"], task.nouns
    every, flagged = decisions["all"], decisions["flagged"]
    shown = [
        (share(flagged["frauds"], every["frauds"]), f"of {every['frauds']:,.0f} {positives} are caught"),
        (share(flagged["rows"], every["rows"]), f"of {rows} are flagged ({flagged['rows']:,.0f})"),
        (share(flagged["frauds"], flagged["rows"]), f"of those flagged are {positives}"),
    ]
    if "fraud_money" in every:
        shown.append(
            (
                share(flagged["fraud_money"], every["fraud_money"]),
                f"of {money(every['fraud_money'])} in {task.target.harm} is caught",
            )
        )
    if cost := decisions.get("cost"):
        shown.append((money(cost["policy"]), f"total cost, against {money(cost['allow_all'])} for allowing all"))
    if gini := result["figures"].get("gini"):
        shown.insert(
            0,
            (f"{result['deciles'][0]['lift']:.1f}\u00d7", f"the mean loss in the top tenth (Gini {gini['value']:.2f})"),
        )
    return shown


def distrust(findings: list[dict[str, str]], otherwise: str) -> Card:
    return Card(
        "What to distrust", "" if findings else otherwise, items=[(each["code"], each["message"]) for each in findings]
    )


def decision_cards(task: Task, result: Performance) -> list[Card]:
    decisions, positives = result["decisions"], task.nouns[1]
    matrix = [
        [action, f"{each['frauds']:,.0f}", f"{each['rows'] - each['frauds']:,.0f}"]
        for action, each in decisions["actions"].items()
    ]
    cards = [
        Card(
            "Try a threshold",
            "By the score alone, without rules or a capacity.",
            slider=_slider(task, result),
            wide=True,
        ),
        Card("Confusion matrix", f"Policy: {decisions['policy']}.", table=[["decision", positives, "others"], *matrix]),
        Card(
            "Metrics",
            "Intervals resample whole keys. Chance is a constant guess.",
            table=metric_rows(result["figures"]),
        ),
    ]
    if "cost" in decisions:
        cards.append(
            Card("Cost", "Missed frauds, wrong blocks and reviews.", table=[["policy", "cost"], *cost_rows(decisions)])
        )
    if decisions["rules"]:
        cards.append(Card("Rules and lists", "In order of precedence.", table=rule_rows(decisions), wide=True))
    return cards


def _slider(task: Task, result: Performance) -> Slider:
    points, decisions = result["charts"]["thresholds"], result["decisions"]
    alerts, frauds = points["alerts"][::-1], points["frauds"][::-1]
    shown = {
        "score": [f"{score:.3g}" for score in points["score"][::-1]],
        "alerts": [f"{count:,.0f}" for count in alerts],
        "precision": [*map(share, frauds, alerts)],
        "recall": [share(count, frauds[0]) for count in frauds],
    }
    captions = {"alerts": "alerts", "precision": "of alerts are right", "recall": f"of {task.nouns[1]} caught"}
    if "saved" in points:
        shown["saved"] = [*map(money, points["saved"][::-1])]
        captions["saved"] = "money saved, after costs" if "cost" in decisions else "money saved, before any costs"
    below = sum(score < (decisions["threshold"] or float("inf")) for score in points["score"])
    return {"shown": shown, "captions": captions, "start": min(below, len(alerts) - 1)}


def curve_cards(task: Task, result: Performance) -> list[Card]:
    charts = result["charts"]
    cards = _loss_cards(result) if "lorenz" in result else _ranking_cards(charts["thresholds"])
    predicted, observed = ([each[part] for each in charts["calibration"]] for part in ("predicted", "observed"))
    series = {"model": (predicted, observed), "ideal": ([0, max(predicted)], [0, max(predicted)])}
    table = [["predicted", "observed"], *([f"{p:.3g}", f"{o:.3g}"] for p, o in zip(predicted, observed, strict=True))]
    cards.append(
        Card(
            "Calibration",
            "Do the scores mean what they say?",
            plots.lines(series, "mean score", "observed", True),
            table,
        )
    )
    if periods := charts.get("over_time"):
        names, values = (
            [each["from"] for each in periods],
            {"average precision": [each["average_precision"] for each in periods]},
        )
        table = _quality_rows("from", dict(zip(names, periods, strict=True)))
        cards.append(
            Card(
                "Over time",
                "A period without both classes has no bar.",
                plots.bars(names, values, "average precision"),
                table,
            )
        )
    key = (task.schema.keys or [""])[0]
    if "by_key" in charts:
        text = f"By whether the fitted rows held the {key}."
        cards.append(Card("New against known keys", text, table=_quality_rows("keys", charts["by_key"])))
    if top := charts.get("top_keys"):
        names, values = [f"top {each['k']}" for each in top], {"precision": [each["precision"] for each in top]}
        text = f"Of each day's highest-scoring {key} values, the share that had a fraud that day."
        table = [["keys a day", "precision"], *([str(each["k"]), f"{each['precision']:.1%}"] for each in top)]
        cards.append(
            Card("Precision in the top keys a day", text, plots.bars(names, values, "precision", ".0%"), table)
        )
    return cards


def _ranking_cards(points: dict[str, list[float]]) -> list[Card]:
    alerts, frauds = points["alerts"], points["frauds"]
    recall, rate = [count / frauds[-1] for count in frauds], frauds[-1] / alerts[-1]
    precision = [count / flagged for count, flagged in zip(frauds, alerts, strict=True)]
    false = [(flagged - count) / (alerts[-1] - frauds[-1]) for count, flagged in zip(frauds, alerts, strict=True)]
    rows = [[f"{value:.3g}" for value in row] for row in zip(points["score"], recall, precision, false, strict=True)]
    table = [["score from", "recall", "precision", "false positive rate"], *rows[:: len(rows) // 20 + 1]]
    pr, roc = (
        {"model": (recall, precision), "chance": (_ENDS, [rate, rate])},
        {"model": ([0, *false], [0, *recall]), "chance": (_ENDS, _ENDS)},
    )
    return [
        Card("Precision and recall", "", plots.lines(pr, "recall", "precision"), table),
        Card("ROC", "", plots.lines(roc, "false positive rate", "recall"), table),
    ]


def _loss_cards(result: Performance) -> list[Card]:
    lorenz = {"model": ([step / 100 for step in range(101)], result["lorenz"]), "chance": (_ENDS, _ENDS)}
    tenths = [str(number) for number in range(1, 11)]
    rates = {part: [each[part] for each in result["deciles"]] for part in ("predicted", "observed")}
    table = [
        ["tenth", "lift", "observed", "predicted"],
        *([name, *(f"{v:.3g}" for v in each.values())] for name, each in zip(tenths, result["deciles"], strict=True)),
    ]
    return [
        Card(
            "Lorenz curve",
            "Highest scores first.",
            plots.lines(lorenz, "share of exposure", "share of losses"),
            table,
        ),
        Card(
            "Lift by decile",
            "Tenths of exposure, highest scores first.",
            plots.bars(tenths, rates, "loss per unit"),
            table,
        ),
    ]


def _quality_rows(heading: str, parts: dict[str, Quality]) -> list[list[str]]:
    def row(name: str, part: Quality) -> list[str]:
        ranking = ["-" if value is None else f"{value:.3f}" for value in (part["average_precision"], part["roc_auc"])]
        return [name, f"{part['rows']:,.0f}", f"{part['frauds']:,.0f}", *ranking]

    return [[heading, "rows", "positives", "average precision", "ROC AUC"], *(row(*pair) for pair in parts.items())]
