"""The manual's examples run, and its tables keep up with the code."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest
import typer
from helpers import plain_log

from askance import Spec
from askance.cli.main import app
from askance.expressions.functions import FUNCTIONS
from askance.features.matrix import STATS
from askance.features.profiles.profiler import SERIES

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
    """The method is checked before the data is read."""
    outcome = run("train", "absent.csv", "--label", "fraud", "--out", "model", *options.split())
    assert "no data file" in outcome.err


def test_the_readmes_commands_run(run):
    plain_log(400).write_csv("payments.csv")
    plain_log(400)[-20:].write_csv("today.csv")
    for line in re.findall(r"^askance ((?:train|score) .*)", PAGES["README.md"], re.M):
        assert run(*shlex.split(line, comments=True)).status == 0
    assert Path("scores.csv").read_text().startswith("id,score,decision,reasons")


def test_links_lead_somewhere():
    for path in PATHS:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[path.name]):
            file = path.parent / (target or path.name)
            assert file.exists(), target
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M) if anchor else []
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_finding_statistic_series_and_function_is_listed():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    codes = re.findall(r'(?:Finding\(\s*|Exclusion\(\s*name,\s*)"([a-z-]+)"', source)
    assert len(codes) > 30
    for page, names in {"checks.md": codes, "features.md": [*STATS[1:], *FUNCTIONS], "entities.md": SERIES}.items():
        assert [name for name in names if not re.search(rf"[` ]{name}[` ]", PAGES[page])] == []
