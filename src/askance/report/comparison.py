"""What `compare` returns."""

from typing import Any

from askance.learners.learning_curve import READINGS
from askance.metrics.results import ComparisonResult, ContenderResult, Estimate, LearningCurve, SplitComparison
from askance.metrics.selection import TITLES
from askance.report import plots
from askance.report.page import Card, render
from askance.report.performance import distrust
from askance.report.results import Result
from askance.report.text import describe_rows, metric_text, parameters_text, sections_text

Rows = list[list[str]]


class Comparison(Result[ComparisonResult]):
    def _tables(self, split: SplitComparison) -> dict[str, Rows]:
        contenders, target = split["contenders"], self.task.target
        ranking, others = target.ranking_metrics, target.level_metrics

        def table(header: list[str], cells: Any, shown: list = contenders) -> Rows:
            return [["", *header], *([each["name"], *cells(each)] for each in shown)] if shown else []

        return {
            "Metrics, with 95% intervals": table(
                [*map(TITLES.__getitem__, ranking), "features", "fit, s", "score, s"],
                lambda each: [
                    *(_interval(each["figures"][name]) for name in ranking),
                    str(each["features"]),
                    f"{each['fit_seconds']:.1f}",
                    f"{each['score_seconds']:.3f}",
                ],
            ),
            f"Minus {contenders[0]['name']}, on the same rows (* is beyond chance)": table(
                [TITLES[name] for name in ranking],
                lambda each: [_difference(each["difference"][name]) for name in ranking],
                contenders[1:],
            ),
            target.level_title: table(
                [TITLES[name] for name in others], lambda each: [_value(name, each["figures"][name]) for name in others]
            ),
            "Chosen by search": table(
                ["tried", "best parameters"],
                lambda each: [str(len(each["search"]["tried"])), parameters_text(each["search"])],
                [each for each in contenders if each["search"]],
            ),
            "Learning curves": table(
                ["own rows", "other rows", "reading"],
                lambda each: _reading(each["learning_curve"]),
                [each for each in contenders if (curve := each["learning_curve"]) and curve["reading"]],
            ),
        }

    def _title(self, split: SplitComparison) -> str:
        facts, share = split["split"], round(100 * split["holdout"])
        kind = (
            f"{facts['folds']} folds"
            if facts["kind"] == "repeated"
            else f"{facts['kind'].capitalize()} split, {100 - share}:{share}"
        )
        return f"{kind}; judged on {describe_rows(facts['reported'], self.task)}"

    def summary(self) -> str:
        return "\n\n".join(f"{self._title(s)}\n\n{sections_text(self._tables(s))}" for s in self.data["splits"])

    def html(self) -> str:
        splits, main = self.data["splits"], self.task.target.ranking_metrics[0]
        sections = {"": [distrust(self.data["findings"], "No check found a problem.")]}
        for split in splits:
            contenders = split["contenders"]
            chart = plots.intervals({each["name"]: each["figures"][main] for each in contenders}, TITLES[main])
            cards = [Card(TITLES[main], "Bars are 95% intervals.", chart, wide=True)]
            cards += [Card(title, table=rows, wide=True) for title, rows in self._tables(split).items() if rows]
            if "confusion" in contenders[0]:
                rows = [[each["name"], *(f"{count:,.0f}" for count in each["confusion"])] for each in contenders]
                header = ["", "rightly allowed", "false alarms", "missed", "caught"]
                cards.append(Card("Confusion matrices", table=[header, *rows], wide=True))
            sections[self._title(split)] = cards + [card for each in contenders for card in _curve_cards(each)]
        best = max(splits[0]["contenders"], key=lambda each: each["figures"][main]["value"])
        tiles = [(metric_text(best["figures"][main]["value"]), f"the best {TITLES[main].lower()}: {best['name']}")]
        return render("Comparison of methods", "Every method is tuned and judged on the same rows.", tiles, sections)


def _curve_cards(contender: ContenderResult) -> list[Card]:
    cards = []
    if curve := contender["learning_curve"]:
        series = {"own rows": (curve["rows"], curve["own"]), "other rows": (curve["rows"], curve["others"])}
        chart = plots.lines(series, "rows fitted on", TITLES[curve["metric"]], markers=True)
        cards.append(Card(f"Learning curve of {contender['name']}", READINGS.get(curve["reading"] or "", ""), chart))
    if training := contender["training"]:
        series = {name: (curve["rounds"], curve["losses"]) for name, curve in training.items()}
        cards.append(
            Card(f"Training of {contender['name']}", ", ".join(training), plots.lines(series, "rounds", "loss"))
        )
    return cards


def _reading(curve: LearningCurve) -> list[str]:
    return [
        f"{curve['own'][-1]:.3f}",
        f"{curve['others'][-1]:.3f}",
        f"{curve['reading']}: {READINGS[str(curve['reading'])]}",
    ]


def _interval(figure: Estimate) -> str:
    return "{} ({} to {})".format(*map(metric_text, (figure["value"], figure["low"], figure["high"])))


def _difference(figure: Estimate) -> str:
    return "{value:+.3f} ({low:+.3f} to {high:+.3f})".format(**figure) + " *" * (figure["low"] * figure["high"] > 0)


def _value(name: str, figure: Estimate) -> str:
    return f"{figure['value']:,.0f}" if name == "false_alarms" else metric_text(figure["value"])
