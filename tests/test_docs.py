"""The manual's examples run, and its tables keep up with the code."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import polars as pl
import pytest
import typer
from helpers import plain_log

import askance
from askance import Spec
from askance.cli.main import app
from askance.expressions.functions import FUNCTIONS
from askance.features.graph.entity_walks import SERIES as ACCOUNT_SERIES
from askance.features.graph.event_walks import WALK_OF
from askance.features.profiles.kind import SERIES
from askance.features.registry import KINDS

ROOT = Path(__file__).parent.parent
PATHS = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
PAGES = {path.name: path.read_text(encoding="utf-8") for path in PATHS}


def examples(language):
    return [
        pytest.param(code, id=name)
        for name, text in PAGES.items()
        for code in re.findall(f"```{language}\n(.*?)```", text, re.S)
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert len(names["scores" if "scores" in names else "features"]) > 0


@pytest.mark.parametrize("code", examples("toml"))
def test_toml_examples_are_valid_specs(code):
    assert Spec.of(tomllib.loads(code)).settings().keys() == tomllib.loads(code).keys()


def test_the_generated_tables_are_current():
    script = runpy.run_path(str(ROOT / "docs/generate.py"))
    for path in script["PAGES"]:
        assert script["generated"](PAGES[path.name]) == PAGES[path.name]


def test_every_command_shown_has_only_real_options():
    commands, text = typer.main.get_command(app).commands, "\n".join(PAGES.values())
    lines = re.findall(r"^askance (.*)", text, re.M) + re.findall(r"`askance ([a-z]+ [^`]*)`", text)
    assert len(lines) > 40
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, name


@pytest.mark.parametrize("options", re.findall(r"`train … (--(?:learner|resampling) [^`]*)`", PAGES["case-studies.md"]))
def test_each_methods_command_is_accepted(run, options):
    """It trains with the method that the page names, and the saved model ranks new rows."""
    log = plain_log(900).select("id", "at", "fraud", signal=pl.col("signal") + 3 * pl.col("fraud"), shop="card")
    if is_loss := "--hurdle" in options:
        log = log.with_columns(fraud=pl.col("fraud") * (100 + pl.int_range(pl.len())))
    log[:700].write_csv("log.csv")
    words = options.split()
    outcome = run("train", "log.csv", "--label", "fraud", "--out", "model", *words)
    assert outcome.status == 0, outcome.err
    model = askance.load("model")
    assert getattr(model.spec, words[0].removeprefix("--")) == words[1]
    assert list(model.spec.parameters) == re.findall(r"--set (\w+)=", options)
    assert model.spec.hurdle == is_loss
    scores, is_positive = model.score(log[700:])["score"], log["fraud"][700:] > 0
    assert scores.filter(is_positive).mean() > scores.filter(~is_positive).mean()


def test_the_readmes_commands_run(run):
    plain_log(400).write_csv("payments.csv")
    plain_log(400)[-20:].write_csv("today.csv")
    for line in re.findall(r"^askance ((?:train|score) .*)", PAGES["README.md"], re.M):
        assert run(*shlex.split(line, comments=True)).status == 0
    assert Path("scores.csv").read_text().startswith("id,score,decision,reasons")


def test_the_tutorials_commands_run(run):
    Path("policy.toml").write_text(re.search("```toml\n(.*?)```", PAGES["tutorial.md"], re.S)[1])
    for line in re.findall(r"^askance ((?!serve).*)", PAGES["tutorial.md"], re.M):
        assert run(*shlex.split(line.replace("20000", "2000"))).status == 0
    assert pl.read_csv("decisions.csv")["score"].equals(pl.read_csv("scores.csv")["score"])


def test_links_lead_somewhere():
    for path in PATHS:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[path.name]):
            file = path.parent / (target or path.name)
            assert file.exists(), target
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M) if anchor else []
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_finding_statistic_series_and_function_is_listed():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    codes = re.findall(r'[Ff]inding\(\s*"([a-z-]+)"', source)
    stats = [stat for kind in KINDS for series, stat in kind.forms if series is None and stat != "value"]
    assert len(codes) > 30
    of_graphs = [*WALK_OF, *(name for name in ACCOUNT_SERIES if not re.match("payers|payees_received", name))]
    stats = [stat for stat in stats if stat not in WALK_OF]
    pages = {"checks.md": codes, "features.md": [*stats, *FUNCTIONS], "entities.md": SERIES, "transfers.md": of_graphs}
    for page, names in pages.items():
        assert [name for name in names if not re.search(rf"[` ]{name}[` ]", PAGES[page])] == []
