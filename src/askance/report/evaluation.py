"""The result of `evaluate`: plain data, with a summary and a page."""

from askance.basics.numbers import number, share, significant
from askance.checks.trust import TRUST_CODES
from askance.events.labels.tables import describe_counts
from askance.metrics.by_group import RATES
from askance.metrics.results import Backtest, Estimate, EvaluationResult, GroupResult, ModelComparison, RuleEvaluation
from askance.metrics.selection import TITLES
from askance.report.headline import about, headline, money, precision_text, warning_for
from askance.report.page import Card, render
from askance.report.performance import (
    curve_cards,
    decision_cards,
    findings_card,
    label_cards,
    mistake_cards,
    tiles,
    trust_card,
)
from askance.report.results import Result
from askance.report.text import (
    Rows,
    decision_sections,
    metric_rows,
    metric_text,
    rule_rows,
    sections_text,
)
from askance.tasks.task import Task

_IN_TRAINING = "Rules and lists on the rows that were trained on"
_TOTALS = {"frauds_caught": "caught", "false_alarms": "false alarms", "fraud_money": "money caught"}
_TOTALS |= {
    "good_money": "good money flagged",
    "fraud_money_same_alerts": "money caught in as many alerts",
    "cost": "cost",
}


class Evaluation(Result[EvaluationResult]):
    def _counts(self) -> Rows:
        rows = self.data["rows"]
        who = "either model" if "against" in self.data else "the model"
        counts = [
            ["judged", f"{rows['judged']:,}, with {rows['positive']:,} {self.task.nouns[1]}"],
            ["unknown", f"{rows['unlabelled']:,} without a mature label, which count only in hits and alert rates"],
            ["left out", f"{rows['trained_on']:,} that {who} was trained on"],
        ]
        return counts + [["left out", f"{rows['history_only']:,} repeats or earlier rows"]] * bool(rows["history_only"])

    def _metrics(self) -> Rows:
        before = [row[1] or "in training" for row in metric_rows(self.data["figures_in_training"])]
        rows = [[*row, old] for row, old in zip(metric_rows(self.data["figures"]), before, strict=True)]
        decisions = self.data["decisions"], self.data["decisions_in_training"]
        if decisions[0]["policy"] == decisions[1]["policy"]:
            now, then = (headline(self.task, each) for each in decisions)
            rows += [
                [name.title(), now[name].value, now[name].range, "", then[name].value]
                for name in ("recall", "precision")
            ]
        return rows

    def _baseline(self) -> Rows:
        if not (versus := self.data.get("baseline")):
            return []
        sides = versus["model"], versus["baseline"]
        rows = [["", "this model", versus["column"]]]
        rows.append([f"caught in {versus['alerts']:,.0f} alerts", *(f"{side['frauds']:,.0f}" for side in sides)])
        if "fraud_money" in sides[0]:
            rows.append(["money caught", *(money(side["fraud_money"]) for side in sides)])
        for name, theirs in versus["figures"].items():
            rows.append([TITLES[name], f"{self.data['figures'][name]['value']:.3f}", f"{theirs['value']:.3f}"])
        return rows

    def _further(self, most_cases: int | None = None) -> dict[str, Rows]:
        """Return the tables that the options ask for."""
        data = self.data
        tables = {"Against the baseline": self._baseline()}
        if against := data.get("against"):
            tables["Against the other model"] = _against_rows(data, against)
            tables["Flagged by one model alone"] = _alone_rows(against, self.task)
            tables["Disagreements, the largest first"] = _case_rows(against, self.task)[:most_cases]
        for name, groups in data.get("by", {}).items():
            tables[f"By {name}, with 95% intervals"] = _group_rows(groups)
            tables[f"By {name}, as a ratio to {groups[0]['group']}"] = _ratio_rows(groups[1:])
        if trained := data.get("rules_in_training"):
            tables[_IN_TRAINING] = rule_rows(self.task, trained, with_scores=False)
        return {title: rows for title, rows in tables.items() if len(rows) > 1}

    def summary(self) -> str:
        data = self.data
        sections = {"Model": [[about(data)]], "Labels": describe_counts(data["labels"]), "Rows": self._counts()}
        sections["Metrics"] = self._metrics()
        sections |= decision_sections(self.task, data["decisions"]) | self._further(9)
        sections["Caution"] = [[each["message"]] for each in data["findings"] if each["code"] in TRUST_CODES]
        return sections_text(sections | ({"Verdict": [[data["against"]["verdict"]]]} if "against" in data else {}))

    def html(self) -> str:
        task, data = self.task, self.data
        counts = "; ".join(" ".join(row) for row in self._counts() if not row[1].startswith("0 "))
        lead = f"Policy: {data['decisions']['policy']}. Rows {counts}. Ranges are 95% intervals."
        first = [Card("Verdict", data["against"]["verdict"], wide=True)] if "against" in data else []
        first += [trust_card(data["findings"]), Card("Now and in training", table=self._metrics())]
        first += [Card(title, table=rows, wide=True) for title, rows in self._further().items()]
        sections = {
            "": first,
            "Where it goes wrong": mistake_cards(task, data),
            "Decisions": decision_cards(task, data),
        }
        sections |= {"Performance": curve_cards(task, data), "The data": label_cards(data["labels"])}
        return render("Evaluation on new labels", about(data), lead, tiles(task, data), sections, warning_for(data))


class RuleBacktest(Result[RuleEvaluation]):
    """This is what `evaluate` gives where the scores cannot be judged, but the rules can."""

    def _lead(self) -> str:
        rows = self.data["rows"]
        counts = f"The model was trained on {rows['trained_on']:,} of these {rows['given']:,} {self.task.nouns[0]}"
        return f"{counts}, and the rest cannot judge it. So only its lists, and rules without `score`, are backtested."

    def summary(self) -> str:
        decisions: Backtest = self.data["decisions"]
        sections = decision_sections(self.task, decisions)
        sections["Rules and lists"] = rule_rows(self.task, decisions, with_scores=False)
        return f"{self._lead()}\n\n{sections_text({'Labels': describe_counts(self.data['labels']), **sections})}"

    def html(self) -> str:
        rules = Card(
            "Rules and lists", table=rule_rows(self.task, self.data["decisions"], with_scores=False), wide=True
        )
        cards = [rules, findings_card(self.data["findings"]), *label_cards(self.data["labels"])]
        return render("Backtest of the rules", about(self.data), self._lead(), [], {"": cards}, warning_for(self.data))


def _against_rows(data: EvaluationResult, against: ModelComparison) -> Rows:
    backtests = data["decisions"], against["decisions"]
    rows = [["", "this model", "the other", "difference", "95% interval"]]
    rows.append(["version", data["model"], against["model"], "", ""])
    for name, each in against["difference"].items():
        sides = [
            metric_text(own[name]["value"]) if name in own else "" for own in (data["figures"], against["figures"])
        ]
        value, low, high = (
            format(each[part], "+,.0f" if name in _TOTALS else "+.3f") for part in ("value", "low", "high")
        )
        rows.append([_TOTALS.get(name) or TITLES[name], *sides, value, f"{low} to {high}"])
    rows.append(["flagged", *(share(own["flagged"]["rows"], own["all"]["rows"]) for own in backtests), "", ""])
    return [*rows, ["precision", *(precision_text(own["flagged"]) for own in backtests), "", ""]]


def _alone_rows(against: ModelComparison, task: Task) -> Rows:
    sides = {"this model": against["only_this"], "the other": against["only_other"]}
    return [["", *task.nouns, "unknown"], *([name, *(f"{n:,}" for n in own.values())] for name, own in sides.items())]


def _case_rows(against: ModelComparison, task: Task) -> Rows:
    rows = [["id", "amount", "outcome", "this model", "the other"]]
    for case in against["cases"]:
        outcome = "unknown" if case["outcome"] is None else task.target.label_text(case["outcome"])
        answers = (
            f"{action} ({significant(score)})" for action, score in zip(case["decisions"], case["scores"], strict=True)
        )
        rows.append([case["id"], "-" if case["amount"] is None else number(case["amount"]), outcome, *answers])
    return rows


def _with_interval(estimate: Estimate | None, is_share: bool) -> str:
    form = ".1%" if is_share else ".2f"
    return f"{estimate['value']:{form}} ({estimate['low']:{form}} to {estimate['high']:{form}})" if estimate else "-"


def _group_rows(groups: list[GroupResult]) -> Rows:
    rows = [["", "rows", "known", *RATES.values()]]
    for each in groups:
        rates = (_with_interval(each["rates"][name], name != "calibration") for name in RATES)
        rows.append([each["group"], f"{each['rows']:,}", f"{each['known']:,}", *rates])
    return rows


def _ratio_rows(groups: list[GroupResult]) -> Rows:
    ratios = ([each["group"], *(_with_interval(each["ratios"][name], False) for name in RATES)] for each in groups)
    return [["", *RATES.values()], *ratios]
