"""The loop from a service's log back to training."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import event, plain_log

import askance
from askance.cluster import sampling

COUNT = {"count": {"stat": "count", "by": ["card"], "window": "all"}, "signal": {"stat": "value", "of": "signal"}}
QUICK = {"learner": "logistic", "decisions": {"false_positive_rate": 0}}


def rows_of(model):
    return model.metrics["rows"]["labelled"], model.metrics["rows"]["positive"]


def test_the_export_trains_and_leaves_unreviewed_flags_blank(run, counting_model, state):
    counting = askance.load(counting_model)
    with counting.live(state) as live:
        live.score([event(f"e{n}", n, signal=4 if n in (1, 2) else -3, note="=cmd()") for n in range(5)])
        live.score(event("ahead", at="2099-01-01"))
        live.labels([{"id": "e1", "label": True}, {"id": "e4", "label": False}, {"id": "e4", "label": True}])
        assert run("export", counting_model, "--state", state, "--out", "events.csv").status == 0
    exported = pl.read_csv("events.csv")
    assert exported["fraud"].to_list() == [0, 1, None, None, 1]  # One awaits review, and a rule blocked one.
    assert (exported["note"][0], Path("events.csv").stat().st_mode & 0o077) == ("'=cmd()", 0)
    plain_log().write_csv("log.csv")
    assert rows_of(askance.train(["log.csv", "events.csv"], spec=counting.spec))[0] == 1503
    labels = askance.export(counting_model, state=state, only_labels=True)
    assert labels.rows() == [("e1", "1"), ("e4", "0"), ("e4", "1")]


@pytest.mark.parametrize("options", [[], ["--label", "fraud"], ["--cluster", "local"]])
def test_a_model_from_a_list_of_frauds_learns_from_both_exports(run, options, monkeypatch):
    log = plain_log()
    log.drop("fraud").write_csv("log.csv")
    log.filter(fraud=1).select("id", reason=pl.lit("x"), bank=pl.lit("y")).write_csv("frauds.csv")
    named = {"label": "fraud"} if "--label" in options else {}
    first = askance.train("log.csv", labels="frauds.csv", features=COUNT, labels_as_of="2030-01-01", **QUICK, **named)
    first.save("model")
    with first.live("model-state") as live:
        live.score([event(f"e{n}", n, signal=-3) for n in range(10)])
        posted = {"e1": True, "e2": True, "e3": False, log.filter(fraud=0)["id"][0]: True}
        live.labels([{"id": id, "label": label} for id, label in posted.items()])
    run("export", "model", "--out", "logged.csv")
    run("export", "model", "--only-labels", "--out", "posted.csv")
    words = ["train", "log.csv", "logged.csv", "--spec", "model/askance.toml", "--out", "next", *options]
    assert run(*words).status == 0
    assert rows_of(askance.load("next")) == (1510, log["fraud"].sum() + 2)
    monkeypatch.setattr(sampling, "MOST_OTHERS", 1000)
    assert run(*words, "--labels", "frauds.csv", "--labels", "posted.csv").status == 0
    labelled, positive = rows_of(retrained := askance.load("next"))
    assert (labelled > 900, positive, len(retrained.spec.labels)) == (True, log["fraud"].sum() + 3, 2)


def test_joined_columns_and_keys_like_formulas_survive_the_loop(run):
    log = plain_log().with_columns(card="+1-" + pl.col("card"))
    log.write_csv("log.csv")
    log.select("card", tier=pl.col("card").str.len_chars()).unique().write_csv("cards.csv")
    features = COUNT | {"tier": {"stat": "value", "of": "tier"}}
    askance.train("log.csv", label="fraud", join="cards.csv", features=features, **QUICK).save("model")
    with askance.load("model").live("model-state") as live:
        live.score([event(f"e{n}", n, "+1-new", signal=-3, tier=9) for n in range(3)])
    run("export", "model", "--out", "logged.csv")
    retrained = askance.train(["log.csv", "logged.csv"], spec="model/askance.toml")
    assert retrained.baseline.columns["tier"]["missing"] == 0
    assert retrained.features([event("next", 9, "+1-new", tier=9)])["count"].item() == 3


@pytest.mark.parametrize("lists_frauds", [False, True])
def test_an_entity_model_learns_labels_and_attributes_from_its_export(run, lists_frauds):
    log = plain_log(4500).drop("fraud")
    listed = log.group_by("card", maintain_order=True).agg(fraud=pl.col("signal").mean() > 0.3, age=pl.len())
    listed = listed.filter("fraud").drop("fraud") if lists_frauds else listed
    log.write_csv("log.csv")
    listed.write_csv("cards.csv")
    settings = {"entity": "card", "labels": "cards.csv", "label": None if lists_frauds else "fraud", **QUICK}
    first = askance.train("log.csv", features={"age": {"stat": "value", "of": "age"}}, **settings)
    first.save("model")
    with first.live("model-state") as live:
        live.score([event("a", card="reviewed", age=77), event("b", card="unknown", age=5)])
        live.label("reviewed", True)
    run("export", "model", "--out", "logged.csv")
    roster = askance.train(["log.csv", "logged.csv"], spec="model/askance.toml").history.roster
    assert roster.names == [*first.history.roster.names, "reviewed", "unknown"]
    np.testing.assert_array_equal(roster.outcomes, [*first.history.roster.outcomes, 1, np.nan])
    assert roster.attributes["age"][-2:].tolist() == [77, 5]
