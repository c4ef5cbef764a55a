"""What `profile`, `evaluate` and `monitor` return: plain data, with a summary and a page."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from askance.basics.files import replacing
from askance.basics.masking import masked_data
from askance.basics.numbers import share
from askance.metrics.results import Drift, EvaluationResult, MonitoringResult, ProfileResult
from askance.metrics.selection import TITLES
from askance.report import plots
from askance.report.page import Card, render
from askance.report.performance import curve_cards, decision_cards, distrust, tiles
from askance.report.text import decision_sections, metric_rows, money, sections_text
from askance.tasks.task import Task

_SHOWN = 25
Data = TypeVar("Data")


def result_paths(out: str | os.PathLike) -> tuple[Path, Path]:
    stem = os.fspath(out).removesuffix(".html").removesuffix(".json")
    return Path(f"{stem}.json"), Path(f"{stem}.html")


@dataclass(frozen=True, repr=False)
class Result(ABC, Generic[Data]):
    task: Task
    data: Data  # What the JSON file holds.

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", masked_data(self.data))

    @abstractmethod
    def summary(self) -> str: ...

    @abstractmethod
    def html(self) -> str: ...

    def save(self, out: str | os.PathLike) -> None:
        """Write `out`.json and `out`.html."""
        texts = json.dumps(self.data, indent=1, ensure_ascii=False) + "\n", self.html()
        for path, text in zip(result_paths(out), texts, strict=True):
            with replacing(path) as file:
                file.write(text.encode())

    def __repr__(self) -> str:
        return self.summary()


class Evaluation(Result[EvaluationResult]):
    def _counts(self) -> list[list[str]]:
        rows = self.data["rows"]
        return [
            ["judged", f"{rows['judged']:,}, with {rows['positive']:,} {self.task.nouns[1]}"],
            ["left out", f"{rows['trained_on']:,} that the model was trained on"],
            ["left out", f"{rows['unlabelled']:,} without a mature label"],
        ]

    def _figures(self) -> list[list[str]]:
        before = [row[1] for row in metric_rows(self.data["figures_in_training"])]
        return [
            [*row, old or "in training"] for row, old in zip(metric_rows(self.data["figures"]), before, strict=True)
        ]

    def _baseline(self) -> list[list[str]]:
        if not (versus := self.data.get("baseline")):
            return []
        sides = versus["model"], versus["baseline"]
        rows = [
            ["", "this model", versus["column"]],
            [f"caught in {versus['alerts']:,.0f} alerts", *(f"{s['frauds']:,.0f}" for s in sides)],
        ]
        rows += [["money caught", *(money(side["fraud_money"]) for side in sides)]] if "fraud_money" in sides[0] else []
        ours = self.data["figures"]
        return rows + [
            [TITLES[name], f"{ours[name]['value']:.3f}", f"{theirs['value']:.3f}"]
            for name, theirs in versus["figures"].items()
        ]

    def summary(self) -> str:
        decisions = self.data["decisions"]
        parts = {
            "Rows": self._counts(),
            "Metrics": self._figures(),
            **decision_sections(self.task, decisions, decisions["policy"]),
        }
        return sections_text({**parts, "Against the baseline": self._baseline()})

    def html(self) -> str:
        lead = "; ".join(" ".join(row) for row in self._counts()).capitalize() + "."
        first = [
            distrust(self.data["findings"], "No check found a problem."),
            Card("Now and in training", table=self._figures()),
        ]
        first += (
            [Card("Against the baseline", "At the same number of alerts.", table=rows, wide=True)]
            if (rows := self._baseline())
            else []
        )
        sections = {
            "": first,
            "Decisions": decision_cards(self.task, self.data),
            "Performance": curve_cards(self.task, self.data),
        }
        return render("Evaluation on new labels", lead, tiles(self.task, self.data), sections)


class Monitoring(Result[MonitoringResult]):
    @property
    def ok(self) -> bool:
        return self.data["ok"]

    def _columns(self) -> list[list[str]]:
        def row(facts: Drift) -> list[str]:
            missing = f"{facts['missing_before']:.0%} to {facts['missing_now']:.0%}"
            return [
                facts["column"],
                "-" if facts["psi"] is None else f"{facts['psi']:.3f}",
                missing,
                f"{facts.get('unseen_rows', 0):,}",
            ]

        return [
            ["column", "stability index", "missing", "rows with unseen values"],
            *map(row, [self.data["score"], *self.data["columns"]]),
        ]

    def _verdict(self) -> str:
        return f"{self.data['rows']:,} {self.task.nouns[0]} " + (
            "look like those in training." if self.ok else "differ from those in training."
        )

    def summary(self) -> str:
        rate = self.data["alert_rate"]
        rates = [
            ["high scores", f"{rate['before']:.2%} in validation, {rate['now']:.2%} now"],
            ["flagged", f"{rate['flagged']:.2%}"],
        ]
        alarms = [[each["code"], each["message"]] for each in self.data["findings"]]
        return f"{self._verdict()}\n\n" + sections_text(
            {"Alarms": alarms, "Alert rate": rates, "Largest changes": self._columns()[:_SHOWN]}
        )

    def html(self) -> str:
        rate, shown = (
            self.data["alert_rate"],
            [each for each in (self.data["score"], *self.data["columns"]) if each["psi"] is not None],
        )
        numbers = [
            (str(len(self.data["findings"])), "alarms"),
            (f"{rate['now']:.2%}", f"score high, against {rate['before']:.2%} in validation"),
            (f"{rate['flagged']:.2%}", "are flagged"),
        ]
        charts = [
            Card(
                each["column"],
                "",
                plots.bars(each["bins"], {"training": each["before"], "now": each["now"]}, "share", ".0%"),
            )
            for each in shown[:12]
        ]
        first = [
            distrust(self.data["findings"], "Nothing has drifted."),
            Card("Columns", "An index over 0.25 is a large shift.", table=self._columns()),
        ]
        return render("Monitoring", self._verdict(), numbers, {"": first, "Largest changes": charts})


class Profile(Result[ProfileResult]):
    def _columns(self) -> list[list[str]]:
        rows = [
            [c["column"], c["kind"], f"{c['missing']:.1%}", f"{c['distinct']:,}", c["typical"]]
            for c in self.data["columns"]
        ]
        return [["column", "kind", "missing", "distinct", "typical"], *rows]

    def _coverage(self) -> list[list[str]]:
        return [
            [each["what"], f"{each['found']:,} of {each['of']:,}", share(each["found"], each["of"])]
            for each in self.data["coverage"]
        ]

    def _classes(self) -> list[tuple[str, str]]:
        classes = self.data["classes"]
        rate = share(classes["positive"], classes["positive"] + classes["negative"])
        shown = [(f"{self.data['events']:,}", "events"), (f"{classes['positive']:,}", f"positive ({rate})")]
        return [*shown, *((f"{classes[name]:,}", name) for name in ("negative", "unlabelled"))]

    def summary(self) -> str:
        columns = self._columns()
        more = [[f"and {len(columns) - _SHOWN:,} more", "", "", "", ""]] if len(columns) > _SHOWN else []
        sizes = [list(pair) for pair in self._classes()]
        return sections_text(
            {
                "Roles": self.data["roles"],
                "Size": sizes,
                "Ids and coverage": self._coverage(),
                "Columns": columns[:_SHOWN] + more,
            }
        )

    def html(self) -> str:
        data = self.data
        first = [
            distrust(data["findings"], "Reading found no problem."),
            Card("Roles", table=[["role", ""], *data["roles"]]),
        ]
        first += (
            [Card("Ids and coverage", table=[["", "rows", "share"], *rows], wide=True)]
            if (rows := self._coverage())
            else []
        )
        in_time = []
        if periods := data["over_time"]:
            names = [each["from"] for each in periods]
            volume = {"rows": [each["rows"] for each in periods], "labelled": [each["labelled"] for each in periods]}
            rates = [each["positive"] / each["labelled"] if each["labelled"] else None for each in periods]
            in_time = [
                Card("Volume", "", plots.bars(names, volume, "events")),
                Card("Share of positives", "", plots.bars(names, {"positive": rates}, "of labelled", ".1%")),
            ]
        by_class = [
            Card(each["name"], "", plots.bars(each["bins"], each["shares"], "share of the class", ".0%"))
            for each in data["distributions"]
        ]
        related, together = data["correlations"], []
        if len(related["columns"]) > 1:
            heat = plots.heat_map(related["columns"], related["columns"], related["matrix"], -1, 1)
            together = [
                Card("Rank correlations", "", heat, wide=True),
                Card("Scatter matrix", "Up to 400 of each class.", plots.scatter_matrix(data["scatter"]), wide=True),
            ]
        sections = {"": first, "Over time": in_time, "Distributions by class": by_class, "Numbers together": together}
        sections["Columns"] = [Card("Every column", table=self._columns(), wide=True)]
        return render("Profile of the data", "As training would read it.", self._classes(), sections)
