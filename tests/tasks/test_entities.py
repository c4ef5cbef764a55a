"""Training on and scoring entities."""

import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import DAY, QUICK, figure, findings, instants
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError

ROLES = {"entity": "bidder_id", "label": "outcome"}


@pytest.fixture(scope="module")
def auctions():
    return askance.simulate("bids", 20_000)


@pytest.fixture(scope="module")
def saved(auctions, tmp_path_factory):
    path = tmp_path_factory.mktemp("bids")
    askance.train(auctions["bids"], labels=auctions["train"], **ROLES).save(path)
    return path


def rings(users, seed=0):
    """Users in rings of five that share a device. A ring is all bad or all good, and nothing else tells."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), 3)
    events = {"user": user, "at": instants(random.integers(0, DAY, len(user))), "device": [f"d{n // 5}" for n in user]}
    labels = pl.DataFrame({"user": np.arange(users), "bad": (random.random(users // 5) < 0.3).repeat(5)})
    return pl.DataFrame(events), labels


def test_roles_are_guessed_and_few_positives_repeat_the_folds(saved):
    model = askance.load(saved)
    assert (model.spec.id, model.spec.time, model.spec.time_unit) == ("bid_id", "time", "ticks")
    assert model.spec.context[0] == "auction"
    assert "ip" in model.spec.keys
    assert (model.metrics["split"]["kind"], model.metrics["split"]["folds"]) == ("repeated", 15)
    assert figure(model) > 0.7


def test_every_listed_entity_gets_a_score_in_the_lists_order(saved, auctions):
    listed = pl.concat([auctions["test"], auctions["test"][:2]])
    scores = askance.load(saved).score(auctions["bids"], entities=listed)
    assert not listed["bidder_id"].is_in(auctions["bids"]["bidder_id"].implode()).all()
    assert scores["bidder_id"].equals(listed["bidder_id"])
    assert scores["score"].is_between(0, 1, "none").all()


def test_events_that_the_model_holds_count_once(saved, auctions):
    counts = askance.load(saved).features(auctions["bids"], entities=auctions["test"])
    expected = auctions["test"].join(
        auctions["bids"].group_by("bidder_id").len(), "bidder_id", "left", maintain_order="left"
    )
    assert counts["events_count"].to_list() == expected["len"].fill_null(0).to_list()


def test_two_files_with_remember_equal_one(tmp_path):
    events, labels = rings(300)
    events = events.sample(fraction=1, shuffle=True, seed=0)
    model = askance.train(events[:500], labels=labels, entity="user", label="bad", keys="device", **QUICK)
    at_once = model.features(events[500:], entities=labels)
    model.score(events[500:700], remember=True)
    model.save(tmp_path)
    assert_frame_equal(askance.load(tmp_path).features(events[700:], entities=labels), at_once)
    assert at_once["events_count"].to_list() == [3] * 300


@pytest.mark.parametrize("users", [300, 1500], ids=["repeated folds", "one split"])
def test_links_find_rings_but_nothing_in_shuffled_labels(users):
    events, labels = rings(users)
    honest, shuffled = (
        askance.train(events, labels=each, entity="user", label="bad", keys="device")
        for each in (labels, labels.with_columns(pl.col("bad").shuffle(1)))
    )
    assert figure(honest) > 0.95
    assert "device_links_bad_share" in honest.spec.features
    forced = askance.train(events, labels=labels.with_columns(pl.col("bad").shuffle(1)), spec=honest.spec)
    assert [figure(shuffled), figure(forced)] == pytest.approx([0.5, 0.5], abs=0.1)


def test_an_entity_never_sees_its_own_label_and_new_labels_reach_its_neighbours():
    events, labels = rings(300)
    model = askance.train(events, labels=labels, entity="user", label="bad", keys="device")
    before = model.features(events)
    after = model.features(events, labels=labels[:1].with_columns(~pl.col("bad")))
    changed = before["device_links_bad_share"] != after["device_links_bad_share"]
    assert before["user"].filter(changed).to_list() == [1, 2, 3, 4]


def test_the_lists_columns_are_features_and_links():
    events, labels = rings(300)
    listed = labels.with_columns(address=pl.format("road {}", pl.col("user") // 5), device=pl.col("user") % 3)
    model = askance.train(events, labels=listed, entity="user", label="bad", keys=[], **QUICK)
    table = model.features(events, entities=listed.drop("bad"))
    assert table["address_links_count"].to_list() == [4] * 300
    assert table["device (listed)"].to_list() == listed["device"].to_list()
    assert_frame_equal(model.features(events), table)
    with pytest.raises(AskanceError, match="--entities"):
        model.score(events.with_columns(pl.col("user") + 1))


def test_as_of_cuts_each_entitys_events():
    events, labels = rings(300)
    listed = labels.with_columns(as_of=instants(np.arange(300) * 280))
    model = askance.train(events, labels=listed, entity="user", label="bad", **QUICK)
    seen = events.join(listed, "user").group_by("user").agg((pl.col("at") <= pl.col("as_of")).sum()).sort("user")
    assert model.features(events, entities=listed)["events_count"].to_list() == seen["at"].to_list()
    assert model.features(events)["events_count"].to_list() == [3] * 300


def test_labels_on_the_events_must_agree_and_their_copies_are_left_out():
    events, labels = rings(300)
    carrying = events.join(labels, "user", maintain_order="left").with_columns(banned=pl.when("bad").then("at"))
    model = askance.train(carrying, entity="user", label="bad", **QUICK)
    assert (model.metrics["rows"]["positive"], model.spec.drop) == (labels["bad"].sum(), ["banned"])
    with pytest.raises(AskanceError, match=r"'0' disagree on 'bad' \(the frame, row 1 "):
        askance.train(carrying.with_columns(pl.col("bad") ^ (pl.int_range(900) == 0)), entity="user", label="bad")


def test_a_list_of_bad_entities_only_makes_the_others_good():
    events, labels = rings(300)
    model = askance.train(events, labels=labels.filter("bad").select("user"), entity="user", **QUICK)
    assert model.metrics["rows"] == {"rows": 300, "labelled": 300, "positive": labels["bad"].sum()}


def test_nine_drivers_with_a_loss_are_too_few():
    readings = askance.simulate("driving", 20_000)["train"].with_columns(
        Y=(pl.col("TERMINALNO") <= 9) * pl.col("TERMINALNO") / 3
    )
    model = askance.train(readings, entity="TERMINALNO", label="Y")
    assert "9 drivers with a loss are too few to trust" in findings(model)["few-positives"]
    assert findings(model)["few-positives"] in model.summary()


@pytest.mark.parametrize("name", ["bids", "driving"])
def test_the_demo_runs_and_its_spec_retrains_it(run, name):
    demo = run("demo", name, "--rows", 20_000)
    scores = Path("askance-demo/scores.csv").read_text()
    train, score = (shlex.split(line)[1:] for line in demo.out.splitlines()[-2:])
    assert run(*train[:2], "--spec", "askance-demo/model/askance.toml", *train[-2:]).status == 0
    assert run(*score).status == 0
    assert Path("askance-demo/scores.csv").read_text() == scores
