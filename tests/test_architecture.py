"""The layout's limits, and the recipes of docs/architecture.md."""

import ast
import json
import re
import types
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Union, get_args, get_origin, get_type_hints, is_typeddict

import polars as pl
import pytest
from helpers import QUICK, findings, only, plain_log
from polars.testing import assert_frame_equal

import askance
from askance.basics.errors import Finding
from askance.checks.registry import CHECKS
from askance.checks.subjects import SplitData
from askance.metrics import results
from askance.sources.formats.sheet import Sheet
from askance.sources.inputs import SOURCES
from askance.sources.source import Source

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src/askance"
KIND_MODULES = tuple(
    f"features/{name}"
    for name in ("columns", "encodings/", "graph/", "history/", "links", "peers", "profiles/", "text/")
)


def conditions(node):
    """The tests of if, while and comprehensions, and each `and` or `or` outside those."""
    own = getattr(node, "ifs", [])
    if isinstance(node, ast.If | ast.IfExp | ast.While):
        own = [node.test]
    elif isinstance(node, ast.BoolOp):
        return [node]
    return own + [each for child in ast.iter_child_nodes(node) if child not in own for each in conditions(child)]


def branches(pattern, exempt=()):
    files = [file for file in SOURCE.rglob("*.py") if not file.relative_to(SOURCE).as_posix().startswith(exempt)]
    found = (ast.unparse(each) for file in files for each in conditions(ast.parse(file.read_text(encoding="utf-8"))))
    return [text for text in found if re.search(pattern, text)]


def test_few_branches_ask_for_the_task_or_a_features_kind():
    assert 10 < len(branches(r"\.entity\b|'loss'|is_loss|\bactivity\b(?!\.)|PerEntity|PerEvent|\bLoss\b")) <= 70
    assert 5 < len(branches(r"\.(series|stat)\b(?!\()|\.is_code|reads_labels|Kind\b", KIND_MODULES)) <= 20


def test_no_folder_has_over_16_modules():
    assert max(Counter(file.parent for file in SOURCE.rglob("*.py")).values()) <= 16


def test_the_architecture_page_names_every_package_and_only_real_files():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    files = re.findall(r"`(\w+/[\w/]+\.py)`", page)
    assert len(files) > 40
    assert [name for name in files if not (SOURCE / name).exists() and not (ROOT / name).exists()] == []
    assert [file.parent.name for file in SOURCE.glob("*/__init__.py") if f"`{file.parent.name}`" not in page] == []


def test_training_leaves_the_users_settings_as_they_were():
    spec = askance.Spec.of({"label": "fraud", "drop": ["amount"], **QUICK})
    before = spec.model_copy(deep=True)
    model = askance.train(plain_log().with_columns(copy="fraud"), spec=spec)
    assert spec == before == model.settings
    assert (model.settings.time, model.schema.time, model.schema.drop) == (None, "at", ["amount", "copy"])


@dataclass(frozen=True)
class Simulated(Source):
    """A toy source, named like `simulated://0-1500`."""

    name: str
    start: int
    stop: int

    @classmethod
    def open(cls, given):
        match = re.fullmatch(r"simulated://(\d+)-(\d+)", given) if isinstance(given, str) else None
        return [cls(given, *map(int, match.groups()))] if match else []

    def read(self, hints):
        return Sheet(self.name, plain_log()[self.start : self.stop])

    def shape(self):
        return self.stop - self.start, plain_log().width


def test_a_new_source_is_one_class_and_one_registration(monkeypatch):
    monkeypatch.setattr("askance.sources.inputs.SOURCES", [Simulated, *SOURCES])
    settings = {"label": "fraud", "features": only("signal"), **QUICK}
    expected = askance.train(plain_log()[:1400], **settings).score(plain_log()[1400:])
    for cluster in (None, "local"):
        model = askance.train(["simulated://0-700", "simulated://700-1400"], cluster=cluster, **settings)
        assert_frame_equal(model.score("simulated://1400-1500"), expected)


def test_a_new_check_is_one_function_and_one_registration(monkeypatch):
    def counts_rows(subject):
        yield Finding("toy", f"{subject.data.table.rows} rows, such as '4111111111111111'.")

    monkeypatch.setitem(CHECKS, SplitData, [counts_rows])
    model = askance.train(plain_log(), label="fraud", features=only("signal"), **QUICK)
    assert findings(model)["toy"] == "1500 rows, such as '***1111'."


def fits(value, kind):
    """Whether a value from JSON has exactly this type."""
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        hints = get_type_hints(kind)
        assert kind.__required_keys__ <= value.keys() <= hints.keys(), kind
        return all(fits(part, hints[name]) for name, part in value.items())
    if origin in (Union, types.UnionType):
        return value is None or fits(value, parts[0])
    if origin is list:
        return isinstance(value, list) and all(fits(each, parts[0]) for each in value)
    if origin in (dict, Mapping):
        return isinstance(value, dict) and all(fits(each, parts[1]) for each in value.values())
    assert isinstance(value, int | float if kind is float else kind), (value, kind)
    return True


@pytest.mark.parametrize("task", ["events", "entities", "losses"])
def test_the_json_of_each_result_is_what_its_type_says(task):
    log = plain_log(3000).with_columns(other=pl.col("signal").round(0))
    settings = {"label": "fraud", "rules": [{"when": "score > 0.5", "then": "block"}], "learner": "logistic"}
    past, new = log[:2400], log[2400:]
    if task == "events":
        settings |= {"decisions": {"fee": 5, "review": 1}, "search": {"values": {"C": [0.1, 1]}}}
    elif task == "entities":
        settings["entity"] = "card"
        log = log.with_columns(fraud=(pl.col("signal").mean() > 0.3).over("card"), other=pl.col("card").str.len_chars())
        past, new = (log.filter(pl.col("card").str.contains("[0-2]$") == side) for side in (False, True))
    else:
        past, new = (part.with_columns(fraud=pl.col("fraud") * pl.col("amount")) for part in (past, new))
    model = askance.train(past, **settings)
    found = {
        results.TrainingResult: model.metrics,
        results.EvaluationResult: model.evaluate(new, baseline=None if task == "entities" else "other").data,
        results.MonitoringResult: model.monitor(new).data,
        results.ProfileResult: askance.profile(past, **settings).data,
        results.ComparisonResult: askance.compare(past, learners="logistic", **settings).data,
    }
    with model.live() as live:
        found[results.Answer] = live.score(new.row(0, named=True), explain=True, features=True)
    for kind, data in found.items():
        assert fits(json.loads(json.dumps(data)), kind), kind
