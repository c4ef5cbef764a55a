"""`evaluate`, `monitor` and `profile`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, only, plain_log
from scipy.stats import spearmanr
from sklearn import metrics

import askance
from askance import AskanceError

LOG = plain_log(7000).with_columns(scheme=pl.Series(np.random.default_rng(1).choice(["visa", "mc"], 7000)))
PAST, NEW = LOG[:5000], LOG[5000:]


@pytest.fixture(scope="module")
def trained():
    return askance.train(
        PAST, label="fraud", keys="card", features=only("signal", "amount") | only("scheme", stat="category")
    )


@pytest.mark.parametrize("without", [[], ["id"], ["at"], ["id", "at"]])
def test_rows_that_were_trained_on_are_left_out_and_the_rest_equal_scikit_learn(without):
    model = askance.train(PAST.drop(without), label="fraud", features=only("signal", "amount"))
    result = model.evaluate(LOG[4000:].drop(without)).data
    assert (result["rows"]["trained_on"], result["rows"]["judged"]) == (1000, 2000)
    scores = model.score(NEW.drop(without))
    assert result["figures"]["average_precision"]["value"] == pytest.approx(
        metrics.average_precision_score(NEW["fraud"], scores["score"])
    )
    (_, alarms), (_, caught) = metrics.confusion_matrix(NEW["fraud"], scores["decision"] == "review")
    assert (result["decisions"]["flagged"]["rows"], result["decisions"]["flagged"]["frauds"]) == (
        alarms + caught,
        caught,
    )


def test_rows_that_had_no_label_in_training_are_judged_from_a_file_of_frauds():
    model = askance.train(
        LOG.with_columns(pl.when(pl.int_range(7000) < 5000).then("fraud")), label="fraud", features=only("signal")
    )
    rows = model.evaluate(LOG.drop("fraud"), labels=LOG.filter(fraud=1).select("id")).data["rows"]
    assert (rows["trained_on"], rows["judged"], rows["positive"]) == (5000, 2000, NEW["fraud"].sum())
    with pytest.raises(AskanceError, match="trained on 5,000"):
        model.evaluate(PAST)


def test_a_baseline_gets_the_same_number_of_alerts(trained):
    new = NEW.with_columns(old=pl.col("signal") + plain_log(2000, seed=3)["signal"], flat=1)
    versus = trained.evaluate(new, baseline="old").data["baseline"]
    assert versus["alerts"] == (trained.score(new)["decision"] == "review").sum()
    assert versus["baseline"]["frauds"] == pytest.approx(
        new.top_k(int(versus["alerts"]), by="old")["fraud"].sum(), abs=1
    )
    assert versus["figures"]["roc_auc"]["value"] == pytest.approx(metrics.roc_auc_score(new["fraud"], new["old"]))
    tied = trained.evaluate(new, baseline="flat").data["baseline"]
    assert tied["baseline"]["frauds"] == pytest.approx(versus["alerts"] * new["fraud"].mean())


def test_precision_in_the_top_keys_a_day(trained):
    days = NEW.with_columns(trained.score(NEW)["score"], day=pl.col("at").dt.date())
    cards = days.group_by("day", "card").agg(pl.col("score", "fraud").max()).sort("score", descending=True)
    expected = cards.group_by("day").head(10)["fraud"].mean()
    assert trained.evaluate(NEW).data["charts"]["top_keys"][1] == {
        "k": 10,
        "precision": pytest.approx(expected, abs=0.01),
    }


def test_entities_and_losses_are_evaluated_too():
    bids = askance.simulate("bids", 20_000)
    model = askance.train(bids["bids"], labels=bids["train"][:600], entity="bidder_id", label="outcome", **QUICK)
    result, later = model.evaluate(bids["bids"], labels=bids["train"]).data, bids["train"][600:]
    scores = model.score(bids["bids"], entities=later.drop("outcome"))["score"]
    assert (result["rows"]["trained_on"], result["rows"]["judged"]) == (600, len(later))
    assert result["figures"]["roc_auc"]["value"] == pytest.approx(metrics.roc_auc_score(later["outcome"], scores))

    readings = askance.simulate("driving", 60_000)["train"]
    past, new = (readings.filter(pl.col("TERMINALNO") % 2 == side) for side in (0, 1))
    model = askance.train(past, entity="TERMINALNO", label="Y")
    ratio = model.score(new)["score"].sum() / new.unique("TERMINALNO")["Y"].sum()
    assert model.evaluate(new).data["figures"]["total_ratio"]["value"] == pytest.approx(ratio)
    assert model.monitor(new).data["rows"] == new["TERMINALNO"].n_unique()


@pytest.mark.parametrize("rows", [1, 30, 2000])
def test_unchanged_data_raises_no_alarm(trained, rows):
    assert trained.monitor(NEW[:rows].drop("fraud")).ok


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"amount": pl.lit(None, pl.Float64)}, "missing-shift", "'amount' went from 0% to 100% missing"),
        ({"amount": pl.col("amount") * 100}, "drift", "'amount'"),
        ({"signal": pl.col("signal") + 2}, "drift", "'score'"),
        ({"signal": pl.col("signal") + 2}, "alert-rate", "High scores"),
        (
            {"scheme": pl.Series(["newpay", "otherpay", None, "visa"] * 500)},
            "unseen-values",
            "1,000 of 2,000 rows (newpay, otherpay)",
        ),
    ],
)
def test_monitoring_names_what_changed(trained, change, code, words):
    result = trained.monitor(NEW.with_columns(**change))
    assert not result.ok
    assert any(finding["code"] == code and words in finding["message"] for finding in result.data["findings"])


def test_a_profile_equals_the_frames_own_numbers():
    log = pl.concat([PAST, PAST[:3]]).with_columns(pl.when(pl.col("signal") > -1).then("amount"))
    data = askance.profile(log, id="id", join=PAST[::2].select("id", extra=pl.col("signal") ** 3)).data
    kept = log[:5000]
    described = {facts["column"]: facts for facts in data["columns"]}
    assert (described["amount"]["missing"], described["card"]["distinct"]) == (
        kept["amount"].is_null().mean(),
        kept["card"].n_unique(),
    )
    assert [(each["found"], each["of"]) for each in data["coverage"]] == [(2502, 5003), (2500, 2500), (5000, 5003)]
    assert data["classes"]["positive"] == sum(period["positive"] for period in data["over_time"]) == kept["fraud"].sum()
    assert data["distributions"][0]["name"] == "signal"
    plain = askance.profile(PAST.drop("fraud")).data
    assert plain["correlations"]["matrix"][0][1] == pytest.approx(
        spearmanr(PAST["amount"], PAST["signal"])[0], abs=1e-3
    )


def test_the_commands_print_write_and_tell_a_scheduler(run, trained):
    trained.save("model")
    NEW.write_csv("new.csv")
    NEW.with_columns(amount=None).write_json("broken.json")
    for command, name, words in [
        ("profile new.csv", "profile", "distinct"),
        ("evaluate model new.csv --baseline amount", "evaluation", "Against the baseline"),
        ("monitor model new.csv --out checks/today.html", "checks/today", "look like"),
    ]:
        outcome = run(*command.split())
        assert (outcome.status, words in outcome.out) == (0, True)
        assert json.loads(Path(f"{name}.json").read_text())["findings"] == []
        assert Path(f"{name}.html").stat().st_size < 8e6
    assert run("monitor", "model", "broken.json").status == 1
    assert "one of the inputs" in run("monitor", "model", "broken.json", "--out", "broken").err
