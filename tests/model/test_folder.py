"""The model folder: whole or not at all, private where it must be, and never a trap."""

import json
import shutil

import polars as pl
import pytest
from helpers import FORMATS, QUICK, only, plain_log
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError


@pytest.fixture
def folder(saved_model, tmp_path):
    return shutil.copytree(saved_model, tmp_path / "model")


@pytest.fixture(scope="module")
def other():
    return askance.train(plain_log(), label="fraud", features=only("signal"))


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.name != ".lock"}


def test_a_loaded_model_scores_as_the_trained_one(cards, tmp_path):
    model = askance.train(cards[0][:2400], label="fraud")
    model.save(tmp_path / "new" / "model")
    loaded = askance.load(tmp_path / "new" / "model")
    assert_frame_equal(loaded.score(new := cards[0][2400:3000]), model.score(new), check_exact=True)
    assert loaded.summary() == model.summary()


@pytest.mark.parametrize(
    "example",
    sorted(FORMATS.glob("[0-9]*/*")),
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_each_released_format_scores_as_it_did(example):
    expected = pl.read_csv(example / "scores.csv")
    scores = askance.load(example / "model").score(example / "new.csv")
    assert_frame_equal(scores.select(expected.columns).cast(expected.schema), expected, rel_tol=1e-9)


def test_history_is_for_the_owner_only(saved_model):
    private = [saved_model / "history", *(saved_model / "history").iterdir()]
    assert len(private) > 2
    assert all(path.stat().st_mode & 0o077 == 0 for path in private)


@pytest.mark.parametrize("pattern", ["learner/trees0*", "history/events0*", "model.json"])
def test_a_file_cut_in_half_is_a_plain_error(folder, pattern):
    file = next(folder.glob(pattern))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(AskanceError, match="damaged"):
        askance.load(folder)


def test_changed_line_ends_are_a_plain_error(folder):
    file = next(folder.glob("learner/trees0*"))
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(AskanceError, match="byte for byte"):
        askance.load(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**manifest, "format": 99}))
    with pytest.raises(AskanceError, match="Upgrade"):
        askance.load(folder)


def test_a_folder_that_is_no_model_is_left_alone(other, tmp_path):
    (tmp_path / "model.json").write_text('{"mine": true}')
    before = snapshot(tmp_path)
    with pytest.raises(AskanceError, match="not an askance model"):
        other.save(tmp_path, discard_history=True)
    assert snapshot(tmp_path) == before


def test_replacing_a_model_clears_its_files_and_keeps_the_users(other, folder):
    (folder / "notes.txt").write_text("mine")
    other.save(folder)
    assert list(askance.load(folder).spec.features) == ["signal"]
    assert (folder / "notes.txt").read_text() == "mine"
    assert not list(folder.glob("history/table*"))


def test_remembered_history_is_replaced_only_when_told(other, folder, cards):
    first, rival = askance.load(folder), askance.load(folder)
    first.score(cards[1][:50], remember=True)
    first.save(folder)
    rival.score(cards[1][:60], remember=True)
    for model in (other, rival):
        with pytest.raises(AskanceError, match="--discard-history"):
            model.save(folder)
    other.save(folder, discard_history=True)
    assert askance.load(folder).history.remembered == ()


@pytest.mark.parametrize("survived", range(5))
def test_an_interrupted_save_leaves_the_previous_model(other, folder, monkeypatch, survived):
    before, calls = snapshot(folder), iter(range(99))

    def fsync(_):
        if next(calls) == survived:
            raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(KeyboardInterrupt):
        other.save(folder)
    assert snapshot(folder) == before


def test_card_numbers_and_emails_stay_inside_history(tmp_path):
    log = plain_log().with_columns(
        card=pl.when(pl.col("signal") > 1.5)
        .then(pl.lit("4111111111111111"))
        .otherwise("55555555555" + pl.col("card").str.slice(1).str.zfill(5)),
        email=pl.when(pl.col("signal") > 1.2)
        .then(pl.lit("planted@example.com"))
        .otherwise(pl.col("card") + "@example.com"),
    )
    log.drop("signal").write_csv(tmp_path / "log.csv")
    model = askance.train(tmp_path / "log.csv", label="fraud", **QUICK)
    model.save(tmp_path / "model")
    public = [
        content.decode("latin-1")
        for file, content in snapshot(tmp_path / "model").items()
        if file.parent.name != "history"
    ]
    reasons = model.score(tmp_path / "log.csv").write_csv()
    assert "***1111" in reasons or "p***@" in reasons
    for text in (*public, reasons, model.summary(), model.features(tmp_path / "log.csv").write_csv()):
        assert "411111111111111" not in text
        assert "planted@" not in text
