"""The manual's examples run, and its tables keep up with the code."""

import re
import tomllib
from pathlib import Path

import pytest

from askance import Spec
from askance.expressions.functions import FUNCTIONS
from askance.features.matrix import STATS
from askance.features.profiles.profiler import SERIES

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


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


def test_the_spec_page_has_each_settings_own_description():
    rows = [f"| `{name}` | {field.description} |" for name, field in Spec.model_fields.items()]
    assert [row for row in rows if row not in PAGES["spec.md"]] == []


def test_every_finding_statistic_series_and_function_is_listed():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    codes = re.findall(r'(?:Finding\(\s*|Exclusion\(\s*name,\s*)"([a-z-]+)"', source)
    assert len(codes) > 30
    for page, names in {"checks.md": codes, "features.md": [*STATS[1:], *FUNCTIONS], "entities.md": SERIES}.items():
        assert [name for name in names if not re.search(rf"[` ]{name}[` ]", PAGES[page])] == []
