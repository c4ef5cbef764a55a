import io
import os
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from helpers import plain_log
from polars.testing import assert_frame_equal

import askance


def test_the_demo_runs_and_its_commands_repeat_it(run):
    demo = run("demo", "--rows", 3000, "--out", "my demo")
    assert demo.status == 0
    assert "simulated" in demo.out
    assert "LightGBM" not in demo.out + demo.err
    scores = Path("my demo/scores.csv").read_text()
    for line in demo.out.splitlines()[-2:]:
        assert run(*shlex.split(line)[1:]).status == 0
    assert Path("my demo/scores.csv").read_text() == scores


def test_the_demo_leaves_other_files_alone(run):
    Path("payments.csv").write_text("mine")
    assert run("demo", "--rows", 1000, "--out", ".").status == 2
    assert Path("payments.csv").read_text() == "mine"


def test_init_then_train_then_features(run):
    plain_log().with_columns(copy="fraud").write_csv("log.csv")
    assert run("init", "log.csv").status == 0
    text = Path("askance.toml").read_text()
    assert 'label = "fraud"' in text
    assert "# repeats the label" in text
    assert "may hold your edits" in run("init", "log.csv").err

    trained = run("train", "log.csv", "--spec", "askance.toml", "--out", "model")
    for part in ("Roles", "forward in time", "Average precision", "signal", "model/metrics.json"):
        assert part in trained.out
    assert run("features", "model", "log.csv", "--out", "features.parquet").status == 0
    names = {"id", "card_count_1h", "card_amount_sum_1d", "card_amount_std_1d", "card_seconds_since_last"}
    assert names <= set(pl.read_parquet("features.parquet").columns)


@pytest.mark.parametrize("out", ["-", "s.csv", "s.tsv", "s.csv.gz", "s.parquet", "s.jsonl", "s.json"])
def test_scores_equal_pythons_in_every_format(run, saved_model, model, cards, out):
    cards[1].write_csv("new.csv")
    outcome = run("score", saved_model, "new.csv", "--out", out)
    readers = {"parquet": pl.read_parquet}
    readers |= {
        "jsonl": partial(pl.read_ndjson, infer_schema_length=None),
        "json": partial(pl.read_json, infer_schema_length=None),
    }
    read = readers.get(out.split(".")[-1], lambda file: pl.read_csv(file, separator="\t" if "tsv" in out else ","))
    written = read(io.StringIO(outcome.out) if out == "-" else out)
    assert_frame_equal(written.drop("reasons"), model.score(cards[1]).drop("reasons"))


def test_remember_carries_history_to_the_next_file(run, saved_model, model, cards):
    shutil.copytree(saved_model, "model")
    cards[1][:600].write_csv("first.csv")
    cards[1][600:].write_csv("second.csv")
    with Path("model/askance.toml").open("a") as file:
        file.write("# my note\n")
    assert run("score", "model", "first.csv", "--out", "a.csv").status == 0
    assert "--allow-gap" in run("score", "model", "second.csv", "--out", "b.csv").err
    assert not Path("b.csv").exists()
    assert run("score", "model", "first.csv", "--remember", "--out", "a.csv").status == 0
    assert run("score", "model", "second.csv", "--out", "b.csv").status == 0
    assert pl.read_csv("b.csv")["score"].equals(model.score(cards[1])["score"][600:])
    assert "# my note" in Path("model/askance.toml").read_text()
    assert "--discard-history" in run("train", "first.csv", "--label", "fraud", "--out", "model").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nothing.csv --label fraud --out m", "no data file at nothing.csv"),
        ("train log.csv --out m", "--label"),
        ("train log.csv --label fraud --out log.csv", "log.csv"),
        ("train log.csv --label fraud --out .", "not an askance model"),
        ("train log.csv --spec log.csv --out m", "not valid UTF-8 TOML"),
        ("score . log.csv --out s.csv", "not an askance model"),
        ("score nothing log.csv --remember --out s.csv", "not an askance model"),
        ("score MODEL log.csv --out s.csv", "'payment_id'"),
        ("score MODEL log.csv --out s.xyz", "End it in"),
        ("score MODEL log.csv --out log.csv", "one of the inputs"),
        ("demo cardz", "Did you mean 'cards'"),
    ],
)
def test_a_mistake_exits_with_2_and_writes_nothing(run, saved_model, command, message):
    plain_log(200).write_csv("log.csv")
    outcome = run(*(saved_model if word == "MODEL" else word for word in command.split()))
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert [path.name for path in Path().iterdir()] == ["log.csv"]


def test_help_loads_no_heavy_library():
    code = (
        "import sys, askance.cli.main; print({'polars', 'numba', 'lightgbm', 'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_public_names():
    assert dir(askance) == [
        "AskanceError",
        "Classifier",
        "Cluster",
        "Features",
        "Model",
        "Regressor",
        "Spec",
        "compare",
        "demo",
        "export",
        "forget",
        "history",
        "init",
        "load",
        "profile",
        "promote",
        "rollback",
        "serve",
        "simulate",
        "train",
        "why",
        "write",
    ]
    assert all(getattr(askance, name).__doc__ for name in dir(askance))


def test_a_second_process_compiles_nothing(saved_model, cards, tmp_path):
    cards[1].write_csv(tmp_path / "new.csv")
    words = [sys.executable, "-m", "askance", "score", saved_model, tmp_path / "new.csv", "--out", tmp_path / "s.csv"]
    for _ in range(2):
        told = subprocess.check_output(words, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, text=True)
    assert "data loaded" in told
    assert "data saved" not in told


def test_a_missing_openmp_library_is_one_line(tmp_path):
    (tmp_path / "lightgbm.py").write_text("import ctypes; ctypes.CDLL('libgomp.so.404')")
    plain_log(500).write_csv(tmp_path / "log.csv")
    words = [sys.executable, "-m", "askance", "train", "log.csv", "--label", "fraud", "--out", "model"]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert "apt-get install libgomp1" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
