"""The result of `rules`: a summary, a page, and a TOML file that a policy takes unchanged."""

import os
from pathlib import Path

import tomlkit

from askance.basics.masking import masked
from askance.basics.numbers import share
from askance.metrics.results import RuleSuggestions, SuggestedRule
from askance.report.headline import about, headline, money, warning_for
from askance.report.page import Card, render
from askance.report.results import Result
from askance.report.text import Rows, describe_rows, headline_rows, sections_text
from askance.sources.output import write_text

MARK = "# Rules that askance suggested."


class SuggestedRules(Result[RuleSuggestions]):
    @property
    def rules(self) -> list[dict[str, str]]:
        """Return the rules as `with_policy(rules=...)` and `train(rules=...)` take them."""
        return [{"name": rule["name"], "when": rule["when"], "then": "review"} for rule in self.data["rules"]]

    def toml(self) -> str:
        parts = [f"{MARK} Their figures are of later rows, which had no part in choosing them.\n"]
        for rule, setting in zip(self.data["rules"], self.rules, strict=True):
            figures = ", ".join(f"{name} {value}" for name, value in self._figures(rule).items())
            parts.append(f"# {masked(rule['description'])}\n# {figures}\n{tomlkit.dumps({'rules': [setting]})}")
        return "\n".join(parts)

    def save(self, out: str | os.PathLike) -> None:
        """Write the rules to a TOML file. With a name that ends in .json or .html, write both of those instead."""
        if Path(out).suffix in (".json", ".html"):
            super().save(out)
        else:
            write_text(self.toml(), out)

    def _figures(self, rule: SuggestedRule) -> dict[str, str]:
        figures = {
            "hits": f"{rule['hits']:,.0f}",
            "precision": "-" if rule["precision"] is None else share(rule["precision"]),
        }
        figures |= {} if rule["fraud_money"] is None else {"money caught": money(rule["fraud_money"])}
        return figures | {"caught": f"{rule['frauds']:,.0f}", "added": f"{rule['added_frauds']:,.0f}"}

    def _sections(self) -> dict[str, Rows]:
        data, rules = self.data, self.data["rules"]
        sides = {"chosen on": data["earlier"], "measured on": data["later"]}
        rows = [[name, describe_rows(counts, self.task)] for name, counts in sides.items()]
        figures = (
            [["", *self._figures(rules[0])], *([each["name"], *self._figures(each).values()] for each in rules)]
            if rules
            else []
        )
        by_score = "not measured, as the model was trained on these rows"
        if data["model_frauds"] is not None:
            by_score = f"catches {share(data['model_frauds'], data['together']['all']['frauds'])} with as many alerts"
        none = [["None fits the budget and catches enough. Allow more --alerts, or give more labelled rows."]]
        return {
            "Rows": [*rows, ["budget", f"{share(data['alerts'])} of {self.task.nouns[0]}"]],
            "Suggested rules": [
                row for each in rules for row in ([each["name"], each["when"]], ["", each["description"]])
            ]
            or none,
            "Each on the later rows ('added' is beyond the rules above it)": figures,
            "Together, on the later rows": [*headline_rows(self.task, data["together"]), ["the score", by_score]]
            * bool(rules),
            "The policy's rules that add nothing": [[each["name"], each["why"]] for each in data["idle"]],
        }

    def summary(self) -> str:
        return f"{about(self.data)}\n\n{sections_text(self._sections())}"

    def html(self) -> str:
        sections = self._sections().items()
        cards = [Card(title, table=rows, wide=True, has_header=not rows[0][0]) for title, rows in sections if rows]
        tiles = list(headline(self.task, self.data["together"]).values())
        lead = "The rules were chosen on earlier rows. These figures are of the later ones."
        return render("Suggested rules", about(self.data), lead, tiles, {"": cards}, warning_for(self.data))
