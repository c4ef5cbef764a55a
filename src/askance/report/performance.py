"""The parts of a page that show how scores and decisions did, in training's report and in an evaluation."""

from askance.basics.numbers import share
from askance.events.labels.tables import LabelCount, describe_counts
from askance.metrics.results import Performance, Quality
from askance.report import plots
from askance.report.page import Card, Slider
from askance.report.text import bounds_text, cost_rows, metric_rows, money, precision_text, rule_rows
from askance.tasks.task import Task

NO_PROBLEM = "No check found a problem."
_ENDS = [0.0, 1.0]


def tiles(task: Task, result: Performance) -> list[tuple[str, str]]:
    decisions = result["decisions"]
    rows, positives = task.nouns
    every, flagged = decisions["all"], decisions["flagged"]
    shown = [
        (share(flagged["frauds"], every["frauds"]), f"of {every['frauds']:,.0f} {positives} are caught"),
        (share(flagged["rows"], every["rows"]), f"of {rows} are flagged ({flagged['rows']:,.0f})"),
        (precision_text(flagged), f"of those flagged are {positives}"),
    ]
    if unknown := flagged.get("unknown"):
        shown[-1] = shown[-1][0], f"{shown[-1][1]}, where that is known"
        shown.append(
            (bounds_text(flagged["precision_bounds"]), f"of all flagged, as {unknown:,.0f} have no known outcome")
        )
    if "fraud_money" in every:
        caught = share(flagged["fraud_money"], every["fraud_money"])
        shown.append((caught, f"of {money(every['fraud_money'])} in {task.target.harm} is caught"))
    if cost := decisions.get("cost"):
        shown.append((money(cost["policy"]), f"total cost, against {money(cost['allow_all'])} for allowing all"))
    if gini := result["figures"].get("gini"):
        lift = result["deciles"][0]["lift"]
        shown.insert(0, (f"{lift:.1f}\u00d7", f"the mean loss in the top tenth (Gini {gini['value']:.2f})"))
    return shown


def findings_card(findings: list[dict[str, str]], otherwise: str = NO_PROBLEM) -> Card:
    items = [(each["code"], each["message"]) for each in findings]
    return Card("What to distrust", "" if findings else otherwise, items=items)


def decision_cards(task: Task, result: Performance) -> list[Card]:
    decisions = result["decisions"]
    matrix = [["decision", task.nouns[1], "others", *["unknown"] * bool(decisions["all"].get("unknown"))]]
    for action, each in decisions["actions"].items():
        settled = each["frauds"] / each["precision"] if each["precision"] else each["rows"] - each.get("unknown", 0)
        counts = each["frauds"], settled - each["frauds"], max(each["rows"] - settled, 0)
        matrix.append([action, *(f"{count:,.0f}" for count in counts)][: len(matrix[0])])
    slider = _slider(task, result)
    metrics = metric_rows(result["figures"])
    cards = [
        Card("Try a threshold", "By the score alone, without rules or a capacity.", slider=slider, wide=True),
        Card("Confusion matrix", f"Policy: {decisions['policy']}.", table=matrix),
        Card("Metrics", "Intervals resample whole keys. Chance is a constant guess.", table=metrics),
    ]
    if "cost" in decisions:
        costs = [["policy", "cost"], *cost_rows(decisions)]
        cards.append(Card("Cost", "Missed frauds, wrong blocks and reviews.", table=costs))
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
    chart = plots.lines(series, "mean score", "observed", markers=True)
    cards.append(Card("Calibration", "Do the scores mean what they say?", chart, table))
    if periods := charts.get("over_time"):
        names = [each["from"] for each in periods]
        values = {"average precision": [each["average_precision"] for each in periods]}
        chart = plots.bars(names, values, "average precision")
        table = _quality_rows("from", dict(zip(names, periods, strict=True)))
        cards.append(Card("Over time", "A period without both classes has no bar.", chart, table))
    key = (task.schema.keys or [""])[0]
    if "by_key" in charts:
        text = f"By whether the fitted rows held the {key}."
        cards.append(Card("New against known keys", text, table=_quality_rows("keys", charts["by_key"])))
    if top := charts.get("top_keys"):
        names = [f"top {each['k']}" for each in top]
        chart = plots.bars(names, {"precision": [each["precision"] for each in top]}, "precision", ".0%")
        text = f"Of each day's highest-scoring {key} values, the share that had a fraud that day."
        table = [["keys a day", "precision"], *([str(each["k"]), f"{each['precision']:.1%}"] for each in top)]
        cards.append(Card("Precision in the top keys a day", text, chart, table))
    return cards


def _ranking_cards(points: dict[str, list[float]]) -> list[Card]:
    alerts, frauds = points["alerts"], points["frauds"]
    rate = frauds[-1] / alerts[-1]
    recall = [count / frauds[-1] for count in frauds]
    precision = [count / flagged for count, flagged in zip(frauds, alerts, strict=True)]
    false = [(flagged - count) / (alerts[-1] - frauds[-1]) for count, flagged in zip(frauds, alerts, strict=True)]
    rows = [[f"{value:.3g}" for value in row] for row in zip(points["score"], recall, precision, false, strict=True)]
    table = [["score from", "recall", "precision", "false positive rate"], *rows[:: len(rows) // 20 + 1]]
    pr = {"model": (recall, precision), "chance": (_ENDS, [rate, rate])}
    roc = {"model": ([0, *false], [0, *recall]), "chance": (_ENDS, _ENDS)}
    return [
        Card("Precision and recall", "", plots.lines(pr, "recall", "precision"), table),
        Card("ROC", "", plots.lines(roc, "false positive rate", "recall"), table),
    ]


def _loss_cards(result: Performance) -> list[Card]:
    lorenz = {"model": ([step / 100 for step in range(101)], result["lorenz"]), "chance": (_ENDS, _ENDS)}
    tenths = [str(number) for number in range(1, 11)]
    rates = {part: [each[part] for each in result["deciles"]] for part in ("predicted", "observed")}
    table = [["tenth", "lift", "observed", "predicted"]]
    for name, decile in zip(tenths, result["deciles"], strict=True):
        table.append([name, *(f"{value:.3g}" for value in decile.values())])
    curve = plots.lines(lorenz, "share of exposure", "share of losses")
    bars = plots.bars(tenths, rates, "loss per unit")
    return [
        Card("Lorenz curve", "Highest scores first.", curve, table),
        Card("Lift by decile", "Tenths of exposure, highest scores first.", bars, table),
    ]


def _quality_rows(heading: str, parts: dict[str, Quality]) -> list[list[str]]:
    rows = [[heading, "rows", "positives", "average precision", "ROC AUC"]]
    for name, part in parts.items():
        ranking = ["-" if value is None else f"{value:.3f}" for value in (part["average_precision"], part["roc_auc"])]
        rows.append([name, f"{part['rows']:,.0f}", f"{part['frauds']:,.0f}", *ranking])
    return rows


def label_cards(counts: list[LabelCount]) -> list[Card]:
    return [Card("Labels", table=[["value", "", "taken as"], *describe_counts(counts)])] if counts else []
