"""The few figures that a manager needs. The terminal and the pages both show these very words."""

from askance.basics.numbers import share
from askance.metrics.results import Backtest, Catch, Subject
from askance.report.page import Tile
from askance.tasks.task import Task

SIMULATED = "The data is simulated: these metrics show how askance works, not how accurate it is."


def headline(task: Task, decisions: Backtest) -> dict[str, Tile]:
    """Return each figure under its name in the terminal. A range is a 95% interval."""
    rows, positives = task.nouns
    every, flagged, ranges = decisions["all"], decisions["flagged"], decisions.get("intervals", {})

    def range_of(name: str) -> str:
        return bounds_text([ranges[name]["low"], ranges[name]["high"]]) if name in ranges else ""

    caught = share(flagged["frauds"], every["frauds"])
    shown = {"recall": Tile(caught, f"of {every['frauds']:,.0f} {positives} are caught", range_of("recall"))}
    if "fraud_money" in every:
        caption = f"of {money(every['fraud_money'])} in {task.target.harm} is caught"
        shown["money"] = Tile(share(flagged["fraud_money"], every["fraud_money"]), caption, range_of("money_recall"))
    if alarms := ranges.get("false_alarms"):
        shown["mistakes"] = Tile(
            f"{alarms['value']:,.0f}", "false alarms", f"{alarms['low']:,.0f} to {alarms['high']:,.0f}"
        )
    unknown = flagged.get("unknown", 0)
    caption = f"of those flagged are {positives}" + ", where that is known" * bool(unknown)
    caption = caption if flagged["precision"] is not None else "as no flagged row has a known outcome"
    shown["precision"] = Tile(precision_text(flagged), caption, range_of("precision"))
    shown["alerts"] = Tile(share(flagged["rows"], every["rows"]), f"of {every['rows']:,.0f} {rows} are flagged")
    if unknown:
        caption = f"of all flagged are {positives}, as {unknown:,.0f} have no known outcome"
        shown["unknown"] = Tile(bounds_text(flagged["precision_bounds"]), caption)
    if cost := decisions.get("cost"):
        shown["cost"] = Tile(
            money(cost["policy"]), f"in all, against {money(cost['allow_all'])} for allowing everything"
        )
    return shown


def about(subject: Subject) -> str:
    period = f", from {subject['from']} to {subject['to']}" if "from" in subject else ""
    return f"Model {subject['model']}, on {subject['data']}{period}."


def warning_for(subject: Subject) -> str:
    return "The model was trained on simulated data, so this is no evidence of accuracy." * subject["is_simulated"]


def precision_text(catch: Catch) -> str:
    if catch["precision"] is None:
        return "unknown" if catch["rows"] else "-"
    return share(catch["precision"])


def bounds_text(bounds: list[float]) -> str:
    return " to ".join(map(share, bounds))


def money(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.2f}"
