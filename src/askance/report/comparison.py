"""The result of `compare`, as tables and as a page."""

from collections.abc import Callable

from askance.learners.learning_curve import READINGS
from askance.metrics.results import ComparisonResult, ContenderResult, Estimate, SplitComparison
from askance.metrics.selection import TITLES
from askance.report import plots
from askance.report.page import Card, Tile, render
from askance.report.performance import findings_card
from askance.report.results import Result
from askance.report.text import Rows, describe_rows, metric_text, parameters_text, sections_text


class Comparison(Result[ComparisonResult]):
    def _tables(self, split: SplitComparison) -> dict[str, Rows]:
        contenders = split["contenders"]
        ranking, levels = self.task.target.ranking_metrics, self.task.target.level_metrics

        def estimates(contender: ContenderResult) -> list[str]:
            intervals = [_interval(contender["figures"][name]) for name in ranking]
            seconds = f"{contender['fit_seconds']:.1f}", f"{contender['score_seconds']:.3f}"
            return [*intervals, str(contender["features"]), *seconds]

        def differences(contender: ContenderResult) -> list[str]:
            return [_difference(contender["difference"][name]) for name in ranking]

        def values(contender: ContenderResult) -> list[str]:
            return [_value(name, contender["figures"][name]) for name in levels]

        titles = [TITLES[name] for name in ranking]
        others = [each for each in contenders if each["name"] != split["winner"]]
        against_winner = f"Minus {split['winner']}, on the same rows (* is beyond chance)"
        return {
            "Metrics, with 95% intervals": _table([*titles, "features", "fit, s", "score, s"], estimates, contenders),
            against_winner: _table(titles, differences, others),
            self.task.target.level_title: _table([TITLES[name] for name in levels], values, contenders),
            "Chosen by search": _table(["tried", "best parameters"], _search_cells, contenders),
            "Learning curves": _table(["own rows", "other rows", "reading"], _curve_cells, contenders),
        }

    def _title(self, comparison: SplitComparison) -> str:
        split = comparison["split"]
        percent = round(100 * comparison["holdout"])
        one_split = f"{split['kind'].capitalize()} split, {100 - percent}:{percent}"
        kind = f"{split['folds']} folds" if split["kind"] == "repeated" else one_split
        return f"{kind}; judged on {describe_rows(split['reported'], self.task)}"

    def summary(self) -> str:
        return "\n\n".join(
            f"{self._title(s)}\n\n{sections_text(self._tables(s))}\n\n{s['verdict']}" for s in self.data["splits"]
        )

    def html(self) -> str:
        splits = self.data["splits"]
        main = self.task.target.ranking_metrics[0]
        sections = {"": [findings_card(self.data["findings"])]}
        for split in splits:
            contenders = split["contenders"]
            chart = plots.intervals({each["name"]: each["figures"][main] for each in contenders}, TITLES[main])
            cards = [Card(TITLES[main], f"{split['verdict']} Bars are 95% intervals.", chart, wide=True)]
            cards += [Card(title, table=rows, wide=True) for title, rows in self._tables(split).items() if rows]
            if "confusion" in contenders[0]:
                rows = [[each["name"], *(f"{count:,.0f}" for count in each["confusion"])] for each in contenders]
                header = ["", "rightly allowed", "false alarms", "missed", "caught"]
                cards.append(Card("Confusion matrices", table=[header, *rows], wide=True))
            sections[self._title(split)] = cards + [card for each in contenders for card in _curve_cards(each)]
        best = next(each for each in splits[0]["contenders"] if each["name"] == splits[0]["winner"])
        tiles = [Tile(metric_text(best["figures"][main]["value"]), f"the best {TITLES[main].lower()}: {best['name']}")]
        lead = f"{splits[0]['verdict']} Every method is tuned and judged on the same rows."
        return render("Comparison of methods", f"Data: {self.data.get('data')}.", lead, tiles, sections)


def _curve_cards(contender: ContenderResult) -> list[Card]:
    cards = []
    if curve := contender["learning_curve"]:
        series = {"own rows": (curve["rows"], curve["own"]), "other rows": (curve["rows"], curve["others"])}
        chart = plots.lines(series, "rows fitted on", TITLES[curve["metric"]], markers=True)
        cards.append(Card(f"Learning curve of {contender['name']}", READINGS.get(curve["reading"] or "", ""), chart))
    if training := contender["training"]:
        cards.append(Card(f"Training of {contender['name']}", ", ".join(training), plots.loss_curves(training)))
    return cards


def _table(header: list[str], cells_of: Callable[[ContenderResult], list[str]], shown: list[ContenderResult]) -> Rows:
    """Return a row for each contender that has cells, under the header. Without any there is no table."""
    rows = [[contender["name"], *cells] for contender in shown if (cells := cells_of(contender))]
    return [["", *header], *rows] if rows else []


def _search_cells(contender: ContenderResult) -> list[str]:
    search = contender["search"]
    return [str(len(search["tried"])), parameters_text(search)] if search else []


def _curve_cells(contender: ContenderResult) -> list[str]:
    if not (curve := contender["learning_curve"]) or not (reading := curve["reading"]):
        return []
    return [f"{curve['own'][-1]:.3f}", f"{curve['others'][-1]:.3f}", f"{reading}: {READINGS[reading]}"]


def _interval(metric: Estimate) -> str:
    return "{} ({} to {})".format(*map(metric_text, (metric["value"], metric["low"], metric["high"])))


def _difference(metric: Estimate) -> str:
    return "{value:+.3f} ({low:+.3f} to {high:+.3f})".format(**metric) + " *" * (metric["low"] * metric["high"] > 0)


def _value(name: str, metric: Estimate) -> str:
    return f"{metric['value']:,.0f}" if name == "false_alarms" else metric_text(metric["value"])
