"""The results of `profile` and `monitor`: plain data, with a summary and a page."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from askance.basics.masking import masked_data
from askance.basics.numbers import share
from askance.events.labels.tables import describe_counts
from askance.metrics.results import MonitoringResult, ProfileResult
from askance.report import plots
from askance.report.headline import about, warning_for
from askance.report.page import Card, Tile, framed, render
from askance.report.performance import findings_card, label_cards
from askance.report.text import Rows, sections_text
from askance.sources.output import write_text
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
    def summary(self) -> str:
        """Return the text that the command prints."""

    @abstractmethod
    def html(self) -> str:
        """Return the page, which is one file that needs no network."""

    def save(self, out: str | os.PathLike) -> None:
        """Write `out`.json and `out`.html."""
        texts = json.dumps(self.data, indent=1, ensure_ascii=False) + "\n", self.html()
        for path, text in zip(result_paths(out), texts, strict=True):
            write_text(text, path)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return framed(self.html())


class Monitoring(Result[MonitoringResult]):
    @property
    def ok(self) -> bool:
        return self.data["ok"]

    def _columns(self) -> Rows:
        rows = [["column", "stability index", "missing", "rows with unseen values"]]
        for drift in (self.data["score"], *self.data["columns"]):
            index = "-" if drift["psi"] is None else f"{drift['psi']:.3f}"
            missing = f"{share(drift['missing_before'])} to {share(drift['missing_now'])}"
            unseen = f"{drift['unseen_rows']:,}" if "unseen_rows" in drift else "not checked"
            rows.append([drift["column"], index, missing, unseen])
        return rows

    def _verdict(self) -> str:
        verb = "look like" if self.ok else "differ from"
        return f"{self.data['rows']:,} {self.task.nouns[0]} {verb} those in training."

    def summary(self) -> str:
        rate = self.data["alert_rate"]
        high = f"{share(rate['before'])} in validation, {share(rate['now'])} now"
        rates = [["high scores", high], ["flagged", share(rate["flagged"])]]
        alarms = [[each["code"], each["message"]] for each in self.data["findings"]]
        notes = [[each["code"], each["message"]] for each in self.data["notes"]]
        sections = {"Alarms": alarms, "Notes": notes, "Alert rate": rates, "Largest changes": self._columns()[:_SHOWN]}
        return f"{self._verdict()}\n{about(self.data)}\n\n{sections_text(sections)}"

    def html(self) -> str:
        rate = self.data["alert_rate"]
        numbers = [
            Tile(str(len(self.data["findings"])), "alarms"),
            Tile(share(rate["now"]), f"score high, against {share(rate['before'])} in validation"),
            Tile(share(rate["flagged"]), "are flagged"),
        ]
        measured = [drift for drift in (self.data["score"], *self.data["columns"]) if drift["psi"] is not None]
        charts = []
        for drift in measured[:12]:
            shares = {"training": drift["before"], "now": drift["now"]}
            charts.append(
                Card(
                    drift["column"], "", plots.bars(drift["bins"], shares, drift["column"][:45], "share of rows", ".0%")
                )
            )
        alarms = findings_card(self.data["findings"], "Nothing has drifted.", "Alarms")
        columns = Card(
            "Columns",
            "An index over 0.25 is a large shift, unless it rests on few rows or entities.",
            table=self._columns(),
        )
        notes = [findings_card(self.data["notes"], title="Notes on reading the data")] * bool(self.data["notes"])
        sections = {"": [alarms, columns, *notes], "Largest changes": charts}
        return render("Monitoring", about(self.data), self._verdict(), numbers, sections, warning_for(self.data))


class Profile(Result[ProfileResult]):
    def _columns(self) -> Rows:
        rows = [["column", "kind", "missing", "distinct", "typical"]]
        for each in self.data["columns"]:
            counts = share(each["missing"]), f"{each['distinct']:,}"
            rows.append([each["column"], each["kind"], *counts, each["typical"]])
        return rows

    def _coverage(self) -> Rows:
        counts = [(each["what"], each["found"], each["of"]) for each in self.data["coverage"]]
        return [[what, f"{found:,} of {total:,}", share(found, total)] for what, found, total in counts]

    def _classes(self) -> list[tuple[str, str]]:
        classes = self.data["classes"]
        rate = share(classes["positive"], classes["positive"] + classes["negative"])
        shown = [(f"{self.data['events']:,}", "events"), (f"{classes['positive']:,}", f"positive ({rate})")]
        return [*shown, *((f"{classes[name]:,}", name) for name in ("negative", "unlabelled"))]

    def summary(self) -> str:
        columns = self._columns()
        more = [[f"and {len(columns) - _SHOWN:,} more", "", "", "", ""]] if len(columns) > _SHOWN else []
        sizes = [list(pair) for pair in self._classes()]
        sections = {
            "Roles": self.data["roles"],
            "Labels": describe_counts(self.data["labels"]),
            "Size": sizes,
            "Ids and coverage": self._coverage(),
        }
        return sections_text({**sections, "Columns": columns[:_SHOWN] + more})

    def html(self) -> str:
        data = self.data
        roles = Card("Roles", table=[["role", ""], *data["roles"]])
        first = [findings_card(data["findings"], "No check found a problem."), roles, *label_cards(data["labels"])]
        if rows := self._coverage():
            first.append(Card("Ids and coverage", table=[["", "rows", "share"], *rows], wide=True))
        in_time = []
        if periods := data["over_time"]:
            names = [each["from"] for each in periods]
            volume = {"rows": [each["rows"] for each in periods], "labelled": [each["labelled"] for each in periods]}
            rates = [each["positive"] / each["labelled"] if each["labelled"] else None for each in periods]
            in_time.append(Card("Volume", "", plots.bars(names, volume, "period, by its start", "events")))
            in_time.append(
                Card(
                    "Share of positives",
                    "",
                    plots.bars(names, {"positive": rates}, "period, by its start", "share of labelled rows", ".1%"),
                )
            )
        by_class = []
        for each in data["distributions"]:
            chart = plots.bars(each["bins"], each["shares"], each["name"][:45], "share of the class", ".0%")
            by_class.append(Card(each["name"], "", chart))
        together = []
        if len(names := data["correlations"]["columns"]) > 1:
            heat = plots.heat_map(names, names, data["correlations"]["matrix"], -1, 1, "column", "column")
            scatter = plots.scatter_matrix(data["scatter"])
            together.append(Card("Rank correlations", "", heat, wide=True))
            together.append(Card("Scatter matrix", "Up to 400 of each class.", scatter, wide=True))
        sections = {"": first, "Over time": in_time, "Distributions by class": by_class, "Numbers together": together}
        source = f"Data: {data.get('data')}" + (f", from {periods[0]['from']} on." if periods else ".")
        sections["Columns"] = [Card("Every column", table=self._columns(), wide=True)]
        return render(
            "Profile of the data",
            source,
            "As training would read it.",
            [Tile(*each) for each in self._classes()],
            sections,
        )
