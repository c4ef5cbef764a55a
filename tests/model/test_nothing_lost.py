"""What a model folder keeps through kills, full disks, retraining and threads."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest
from helpers import event, only, plain_log, saved_csv

import askance
from askance import AskanceError

FEATURES = only("signal") | {"card_count_1d": {"stat": "count", "by": ["card"], "window": "1d"}}
TRAIN = ["--label", "fraud", "--key", "card", "--learner", "logistic"]
EDITS = '\n[[rules]]\nwhen = "amount < 2"\nthen = "block"\n\n[block]\ncard = ["listed"]\n'


def trained(seed=0, **settings):
    return askance.train(plain_log(600, seed), label="fraud", learner="logistic", features=FEATURES, **settings)


def decisions(folder):
    rows = [event("a", 1, "listed"), event("b", 2, amount=1), event("c", 3)]
    return askance.load(folder).score(rows)["decision"].to_list()


@pytest.fixture
def edited(tmp_path):
    trained().save(tmp_path / "model")
    with (tmp_path / "model/askance.toml").open("a") as spec:
        spec.write(EDITS)
    saved_csv(plain_log(600, 1), tmp_path / "log.csv")
    return tmp_path / "model"


def content(folder):
    askance.load(folder)
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != ".lock")
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    "words",
    [
        ["train", "log.csv", *TRAIN, "--out", "model"],
        ["score", "model", "new.csv", "--remember", "--out", "scores.csv"],
        ["forget", "model", "--key", "card=c1", "--key", "card=listed"],
    ],
    ids=lambda words: words[0],
)
def test_a_kill_at_any_file_operation_leaves_the_old_folder_or_the_new(edited, tmp_path, words):
    pl.DataFrame([event("new", 5)]).write_csv(tmp_path / "new.csv")
    script = Path(__file__).parents[1] / "killing.py"
    subprocess.run([sys.executable, script, "model", "copies", *words], cwd=tmp_path, check=True)
    old, new = content(tmp_path / "copies/old"), content(tmp_path / "copies/new")
    outcomes = []
    for copy in sorted(tmp_path.glob("copies/[0-9]*"), key=lambda copy: int(copy.name)):
        found = content(copy)
        outcomes.append(found["model.json"] == new["model.json"])
        assert found == new if outcomes[-1] else {name: found[name] for name in old} == old
        askance.load(copy).save(copy)  # The next save clears away what a kill left.
        assert len(content(copy)) == len(new if outcomes[-1] else old)
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(False), outcomes.count(True)) >= 3


def test_a_full_disk_leaves_the_old_folder_as_it_was(edited):
    before, model = content(edited), trained(1)
    with patch("os.fsync") as fsync:
        model.save(edited.with_name("counted"))
    for step in range(fsync.call_count - 1):
        failure = [None] * step + [OSError(28, "No space left on device")]
        with patch("os.fsync", side_effect=failure) as fsync:
            try:
                model.save(edited)
            except AskanceError as error:
                assert "No space left" in str(error)
                assert content(edited) == before
            else:  # Some of its files were there already.
                assert step > 8
                break


def test_training_again_keeps_the_policy_until_told_otherwise(run, edited):
    for _ in range(2):
        outcome = run("train", "log.csv", *TRAIN, "--out", edited)
        assert "is kept (rules, block)" in outcome.err
        assert decisions(edited) == ["block", "block", "allow"]
    trained(2).save(edited)
    assert decisions(edited) == ["block", "block", "allow"]
    askance.load(edited).with_policy(rules=[]).save(edited)
    assert decisions(edited) == ["block", "allow", "allow"]
    assert run("train", "log.csv", *TRAIN, "--out", edited, "--discard-policy").status == 0
    assert decisions(edited) == ["allow"] * 3


def test_a_stated_policy_replaces_a_written_one_but_not_an_edited_one(edited):
    remembering = askance.load(edited)
    remembering.score([event("kept", 0)], remember=True)
    remembering.save(edited)
    other = trained(1, rules=[{"when": "amount > 9", "then": "review"}])
    with pytest.raises(AskanceError, match="'rules' was edited"):
        other.save(edited, discard_history=True)
    other.save(edited, discard_history=True, discard_policy=True)
    trained(1, rules=[{"when": "amount > 5", "then": "block"}]).save(edited)
    assert decisions(edited) == ["block", "allow", "block"]


def test_a_kept_policy_that_does_not_fit_stops_the_save(edited):
    model = askance.train(plain_log(600).drop("amount"), label="fraud", learner="logistic", features=FEATURES)
    with pytest.raises(AskanceError, match=r"does not fit this model.*'amount'"):
        model.save(edited)
    assert decisions(edited) == ["block", "block", "allow"]


def test_threads_that_remember_lose_nothing():
    model = trained()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: model.score([event(f"e{number}", number)], remember=True), range(48)))
    assert model.features([event("last", 100)])["card_count_1d"].item() == 48


def test_remembered_files_share_their_days_capacity(tmp_path):
    trained(decisions={"fee": 15, "review": 0.5, "capacity": 5}).save(folder := tmp_path / "model")
    days = [0, 0, 0, 1]
    files = [
        pl.DataFrame([event(f"e{file}-{n}", 86_400 * day + 9 * file + n, signal=3) for n in range(3)])
        for file, day in enumerate(days)
    ]
    found = []
    for file in files:
        model = askance.load(folder)
        found.append(model.score(file, remember=True, allow_gap=True)["decision"].to_list())
        model.save(folder)
    assert [each.count("review") for each in found] == [3, 2, 0, 3]
    with askance.Cluster("local") as cluster:
        for file, expected in zip(files, found, strict=True):
            assert (
                model.score(file)["decision"].to_list() == cluster.score(model, file)["decision"].to_list() == expected
            )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_after_loading_gets_an_error_and_does_not_hang():
    model, context = trained(), multiprocessing.get_context("fork")
    messages = context.Queue()

    def work(call):
        try:
            call()
        except AskanceError as error:
            messages.put(str(error))

    with model.live() as live:
        for call in (lambda: model.score([event("e")]), lambda: live.score(event("e"))):
            context.Process(target=work, args=[call], daemon=True).start()
            assert "'spawn'" in messages.get(timeout=20)
