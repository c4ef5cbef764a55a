"""The parts of a page that show how scores and decisions did, in training's report and in an evaluation."""

from dataclasses import replace

from askance.basics.numbers import in_full, share, significant
from askance.checks.trust import TRUST_CODES
from askance.events.labels.tables import LabelCount, describe_counts
from askance.metrics.results import Performance, Quality, TopCase
from askance.report import plots
from askance.report.headline import bounds_text, headline, money
from askance.report.page import Card, Slider, Tile
from askance.report.text import Rows, cost_rows, metric_rows, rule_rows
from askance.tasks.task import Task

NO_PROBLEM = "No check found a problem."
_ENDS = [0.0, 1.0]


def tiles(task: Task, result: Performance) -> list[Tile]:
    shown = list(headline(task, result["decisions"]).values())
    if gini := result["figures"].get("gini"):
        lift = result["deciles"][0]["lift"]
        shown.append(Tile(f"{lift:.1f}\u00d7", f"the mean loss in the top tenth (Gini {gini['value']:.2f})"))
    return shown


def findings_card(findings: list[dict[str, str]], otherwise: str = NO_PROBLEM, title: str = "What to distrust") -> Card:
    items = [(each["code"], each["message"]) for each in findings]
    return Card(title, "" if findings else otherwise, items=items)


def trust_card(findings: list[dict[str, str]]) -> Card:
    """Answer first, and then list the findings, the gravest at the top."""
    grave = [each for each in findings if each["code"] in TRUST_CODES]
    answer = "Yes, within the ranges shown, for as long as new data is like this. "
    answer += "Read these notes first." if findings else NO_PROBLEM
    card = findings_card([*grave, *(each for each in findings if each not in grave)], title="Can this be trusted?")
    return replace(card, text="Not as it stands." if grave else answer)


def mistake_cards(task: Task, result: Performance) -> list[Card]:
    """Models before format 4 have none of these."""
    charts, positives = result["charts"], task.nouns[1]
    if "missed" not in charts:
        return []
    has_money = "fraud_money" in result["decisions"]["all"]
    missed = case_rows(charts["missed"], "what lowered its score", has_money)
    alarms = case_rows(
        charts["false_alarms"], "what raised its score", any(each["amount"] for each in charts["false_alarms"])
    )
    weak = [["segment", positives, "caught", "95% interval"]]
    for each in charts["segments"]:
        name, recall = f"{each['column']}: {each['value']}", each["recall"]
        weak.append(
            [name, f"{each['frauds']:,.0f}", share(recall["value"]), bounds_text([recall["low"], recall["high"]])]
        )
    overall = share(result["decisions"]["flagged"]["frauds"], result["decisions"]["all"]["frauds"])
    found = f"Overall, {overall} are caught. Many segments were looked at, so confirm these on new labels."
    cards = [
        (f"The {'costliest' if has_money else 'lowest-scoring'} missed {positives}", missed, "", "None was missed."),
        (f"The {'costliest' if len(alarms[0]) > 3 else 'highest-scoring'} false alarms", alarms, "", "There was none."),
        ("The weakest segments", weak, found, "No value or band of a column is clearly weaker than the rest."),
    ]
    return [
        Card(title, text, table=rows, wide=True, stacks=rows is not weak) if rows[1:] else Card(title, none, wide=True)
        for title, rows, text, none in cards
    ]


def case_rows(cases: list[TopCase], why: str, with_amounts: bool) -> Rows:
    rows = [["id", *["amount"] * with_amounts, "score", why]]
    for case in cases:
        amount = [f"{case['amount']:,.2f}"] if with_amounts else []
        rows.append([case["id"], *amount, significant(case["score"]), case["reasons"]])
    return rows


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
        cards.append(Card("Rules and lists", "In order of precedence.", table=rule_rows(task, decisions), wide=True))
    return cards


def _slider(task: Task, result: Performance) -> Slider:
    points, decisions = result["charts"]["thresholds"], result["decisions"]
    alerts, frauds = points["alerts"][::-1], points["frauds"][::-1]
    shown = {
        "score": [*map(in_full, points["score"][::-1])],
        "flagged": [share(count, alerts[0]) for count in alerts],
        "alerts": [f"{count:,.0f}" for count in alerts],
        "precision": [*map(share, frauds, alerts)],
        "recall": [share(count, frauds[0]) for count in frauds],
    }
    captions = {
        "flagged": f"of labelled {task.nouns[0]} are flagged",
        "alerts": "alerts",
        "precision": "of alerts are right",
    }
    captions["recall"] = f"of {task.nouns[1]} are caught"
    if "saved" in points:
        shown["saved"] = [*map(money, points["saved"][::-1])]
        captions["saved"] = "money saved, after costs" if "cost" in decisions else "money saved, before any costs"
    threshold = float("inf") if decisions["threshold"] is None else decisions["threshold"]
    below = sum(score < threshold for score in points["score"])
    return {"shown": shown, "captions": captions, "start": min(below, len(alerts) - 1)}


def curve_cards(task: Task, result: Performance) -> list[Card]:
    charts = result["charts"]
    cards = _loss_cards(result) if "lorenz" in result else _ranking_cards(charts["thresholds"])
    predicted, observed = ([each[part] for each in charts["calibration"]] for part in ("predicted", "observed"))
    series = {"model": (predicted, observed), "ideal": ([0, max(predicted)], [0, max(predicted)])}
    table = [["predicted", "observed"], *([*map(significant, pair)] for pair in zip(predicted, observed, strict=True))]
    chart = plots.lines(series, "mean score", f"observed {task.target.observed}", markers=True)
    cards.append(Card("Calibration", "Do the scores mean what they say?", chart, table))
    if periods := charts.get("over_time"):
        names = [each["from"] for each in periods]
        values = {"average precision": [each["average_precision"] for each in periods]}
        chart = plots.bars(names, values, "period, by its start", "average precision")
        table = _quality_rows("from", dict(zip(names, periods, strict=True)))
        cards.append(Card("Over time", "A period without both classes has no bar.", chart, table))
    key = (task.schema.keys or [""])[0]
    if "by_key" in charts:
        text = f"By whether the fitted rows held the {key}."
        cards.append(Card("New against known keys", text, table=_quality_rows("keys", charts["by_key"])))
    if top := charts.get("top_keys"):
        names = [f"top {each['k']}" for each in top]
        chart = plots.bars(
            names,
            {"precision": [each["precision"] for each in top]},
            f"{key} values checked each day",
            "precision",
            ".0%",
        )
        text = f"Of each day's highest-scoring {key} values, the share that had a {task.target.positive} that day."
        table = [["keys a day", "precision"], *([str(each["k"]), f"{each['precision']:.1%}"] for each in top)]
        cards.append(Card("Precision in the top keys a day", text, chart, table))
    return cards


def _ranking_cards(points: dict[str, list[float]]) -> list[Card]:
    alerts, frauds = points["alerts"], points["frauds"]
    rate = frauds[-1] / alerts[-1]
    recall = [count / frauds[-1] for count in frauds]
    precision = [count / flagged if flagged else 1.0 for count, flagged in zip(frauds, alerts, strict=True)]
    false = [(flagged - count) / (alerts[-1] - frauds[-1]) for count, flagged in zip(frauds, alerts, strict=True)]
    rows = [[*map(significant, row)] for row in zip(points["score"], recall, precision, false, strict=True)]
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
        table.append([name, *map(significant, decile.values())])
    text = "Highest scores first."
    if point := result["charts"].get("at_threshold"):
        lorenz["threshold"] = point[:1], point[1:]
        text += " From the threshold up lie {} of the exposure and {} of the losses.".format(*map(share, point))
    curve = plots.lines(lorenz, "share of exposure", "share of losses")
    bars = plots.bars(tenths, rates, "tenth of exposure", "loss per unit")
    return [
        Card("Lorenz curve", text, curve, table),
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
