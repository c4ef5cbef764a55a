"""What `compare` returns."""

from typing import Any

from askance.learners.learning_curve import READINGS
from askance.metrics.selection import TITLES
from askance.report import plots
from askance.report.page import Card, render
from askance.report.performance import distrust
from askance.report.results import Result
from askance.report.text import describe_rows, figure_text, parameters_text, sections_text

Rows = list[list[str]]


class Comparison(Result):
    def _tables(self, split: dict[str, Any]) -> dict[str, Rows]:
        contenders, is_loss = split["contenders"], self.spec.target == "loss"
        ranking = ["gini", "deviance"] if is_loss else ["average_precision", "roc_auc"]
        others = ["total_ratio"] if is_loss else ["log_loss", "accuracy", "precision", "recall", "f1", "false_alarms"]

        def table(header: list[str], cells: Any, shown: list = contenders) -> Rows:
            return [["", *header], *([each["name"], *cells(each)] for each in shown)] if shown else []

        return {
            "Figures, with 95% intervals": table(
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
            "Level" if is_loss else "Probabilities and flags": table(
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
                [each for each in contenders if (each["learning_curve"] or {}).get("reading")],
            ),
        }

    def _title(self, split: dict[str, Any]) -> str:
        facts, share = split["split"], round(100 * split["holdout"])
        kind = (
            f"{facts['folds']} folds"
            if facts["kind"] == "repeated"
            else f"{facts['kind'].capitalize()} split, {100 - share}:{share}"
        )
        return f"{kind}; judged on {describe_rows(facts['reported'], self.spec)}"

    def summary(self) -> str:
        return "\n\n".join(f"{self._title(s)}\n\n{sections_text(self._tables(s))}" for s in self.data["splits"])

    def html(self) -> str:
        splits, main = self.data["splits"], "gini" if self.spec.target == "loss" else "average_precision"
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
        tiles = [(figure_text(best["figures"][main]["value"]), f"the best {TITLES[main].lower()}: {best['name']}")]
        return render("Comparison of methods", "Every method is tuned and judged on the same rows.", tiles, sections)


def _curve_cards(contender: dict[str, Any]) -> list[Card]:
    cards = []
    if curve := contender["learning_curve"]:
        series = {"own rows": (curve["rows"], curve["own"]), "other rows": (curve["rows"], curve["others"])}
        chart = plots.lines(series, "rows fitted on", TITLES[curve["metric"]], markers=True)
        cards.append(Card(f"Learning curve of {contender['name']}", READINGS.get(curve["reading"], ""), chart))
    if training := contender["training"]:
        series = {name: (curve["rounds"], curve["losses"]) for name, curve in training.items()}
        cards.append(
            Card(f"Training of {contender['name']}", ", ".join(training), plots.lines(series, "rounds", "loss"))
        )
    return cards


def _reading(curve: dict[str, Any]) -> list[str]:
    return [
        f"{curve['own'][-1]:.3f}",
        f"{curve['others'][-1]:.3f}",
        f"{curve['reading']}: {READINGS[curve['reading']]}",
    ]


def _interval(figure: dict[str, float]) -> str:
    return "{} ({} to {})".format(*(figure_text(figure[part]) for part in ("value", "low", "high")))


def _difference(figure: dict[str, float]) -> str:
    return "{value:+.3f} ({low:+.3f} to {high:+.3f})".format(**figure) + " *" * (figure["low"] * figure["high"] > 0)


def _value(name: str, figure: dict[str, float]) -> str:
    return f"{figure['value']:,.0f}" if name == "false_alarms" else figure_text(figure["value"])
