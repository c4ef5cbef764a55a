"""What all learners must do alike, through the public calls."""

import pickletools
import sys

import numpy as np
import polars as pl
import pytest
from helpers import figure, only, plain_log
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError
from askance.learners.choice import LEARNERS

QUICK = {
    "boosting": {"rounds": 40},
    "forest": {"trees": 20},
    "xgboost": {"rounds": 40},
    "catboost": {"rounds": 40},
    "network": {"epochs": 8, "rate": 0.01, "layers": [8]},
    "stack": {"boosting": {"rounds": 40}, "forest": {"trees": 10}},
}
EVERY = [*LEARNERS, "stack"]
FEATURES = only("amount", "signal") | only("brand", stat="category")


def log_with_brands(rows=2000, seed=0):
    log = plain_log(rows, seed)
    brands = pl.Series(["visa", "mc", "amex"]).gather(np.arange(rows) % 3)
    return log.with_columns(brand=brands, signal=pl.col("signal") + 1.5 * pl.col("fraud"))


def is_pickle(content):
    try:
        return [code.name for code, *_ in pickletools.genops(content)][-1] == "STOP"
    except ValueError:
        return False


@pytest.mark.parametrize("learner", EVERY)
def test_fit_save_load_score_and_explain(learner, tmp_path):
    log, new = log_with_brands(), log_with_brands(1000, 1).drop("id").with_row_index("id")
    model = askance.train(log, label="fraud", learner=learner, parameters=QUICK.get(learner), features=FEATURES)
    model.save(tmp_path / "model")
    loaded = askance.load(tmp_path / "model")
    scores = loaded.score(new)
    assert_frame_equal(scores, model.score(new), check_exact=True)
    assert not any(is_pickle(file.read_bytes()) for file in (tmp_path / "model/learner").iterdir())

    assert figure(model) > {"outlier": 0.55, "anomaly": 0.8}.get(learner, 0.93)
    assert scores["score"].mean() == pytest.approx(new["fraud"].mean(), abs=0.03)
    flagged = scores.filter(pl.col("decision") != "allow")
    assert flagged["reasons"].str.contains("signal is").mean() > 0.5
    pushes = loaded.contributions(new[:50]).drop("id").to_numpy().sum(axis=1)
    np.testing.assert_allclose(1 / (1 + np.exp(-pushes)), scores["score"][:50], rtol=1e-4)
    assert loaded.score(new[:1])["score"][0] == pytest.approx(scores["score"][0], abs=1e-9)

    with loaded.live() as live:
        answers = live.score(new[:30].to_dicts(), explain=True)
    assert [answer["score"] for answer in answers] == pytest.approx(scores["score"][:30].to_list(), abs=1e-6)

    odd = new[:1].drop("brand", "id").join(pl.DataFrame({"brand": ["newpay", "otherpay", None]}), how="cross")
    odd = pl.concat([odd, odd[:1].with_columns(signal=pl.lit(None), amount=1e38)], how="vertical_relaxed")
    unseen = loaded.score(odd.with_row_index("id"))["score"]
    assert unseen.is_finite().all()
    assert unseen[0] == unseen[1]


@pytest.mark.parametrize(
    ("learner", "hurdle"),
    [*((name, False) for name in EVERY[2:] if name not in ("outlier", "anomaly")), ("logistic", True)],
)
def test_losses(learner, hurdle):
    log = log_with_brands().with_columns(fraud=pl.col("fraud") * pl.col("amount"))
    settings = {"learner": learner, "parameters": QUICK.get(learner), "hurdle": hurdle}
    model = askance.train(log, label="fraud", features=FEATURES, **settings)
    assert figure(model, "gini") > 0.75
    assert model.score(log)["score"].sum() == pytest.approx(log["fraud"].sum(), rel=1e-3)


def test_three_classes_and_a_size_network_make_a_hurdle_model(tmp_path):
    log = log_with_brands().with_columns(fraud=pl.col("fraud") * pl.col("amount"))
    settings = {"label": "fraud", "features": only("amount", "signal"), "learner": "network"}
    settings["parameters"] = QUICK["network"] | {"classes": 3, "size_layers": [4, 4], "size_rate": 0.05}
    askance.train(log, hurdle=True, **settings).save(tmp_path / "model")
    model = askance.load(tmp_path / "model")
    chance, size = model.learner.parts.values()
    assert (chance.weights["layer1"].shape, size.weights["layer1"].shape) == ((8, 3), (4, 4))
    assert figure(model, "gini") > 0.8
    with pytest.raises(AskanceError, match="--hurdle"):
        askance.train(log, **settings)


@pytest.mark.parametrize("entity", [[], ["--entity", "card"]])
def test_outliers_need_no_label(run, entity):
    log = plain_log().drop("fraud")
    log = log.with_columns(
        amount=pl.when(id="t700").then(1e9).otherwise("amount"), signal=pl.when(id="t700").then(90).otherwise("signal")
    )
    log.write_csv("log.csv")
    trained = run("train", "log.csv", "--learner", "outlier", "--out", "model", *entity)
    assert "no probability" in trained.out
    assert askance.load("model").spec.decisions.false_positive_rate == 0.01
    assert run("train", "log.csv", "--spec", "model/askance.toml", "--out", "again").status == 0
    top = askance.load("model").score("log.csv").top_k(12, by="score")
    assert (log["card"][700] if entity else "t700") in top.filter(decision="review")[:, 0]
    assert "--label" in run("evaluate", "model", "log.csv").err
    assert run("monitor", "model", "log.csv").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learner xgbost", "Did you mean 'xgboost'"),
        ("--learner logistic --set c=1", "Did you mean 'C'"),
        ("--learner logistic --set C=-1", "greater than 0"),
        ("--set seed=1", "not a parameter"),
        ("--set rounds", "NAME=VALUE"),
        ("--learner stack --set members=forest", "two or more"),
        ("--resampling smot", "'smote'"),
        ("--recipe card", "Did you mean 'cards'"),
    ],
)
def test_a_wrong_method_fails_before_any_reading(run, options, message):
    outcome = run("train", "absent.csv", "--label", "fraud", "--out", "model", *options.split())
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize(("learner", "library"), [("xgboost", "xgboost"), ("catboost", "catboost"), ("network", "jax")])
def test_a_missing_extra_is_one_line(run, monkeypatch, learner, library):
    monkeypatch.setitem(sys.modules, library, None)
    outcome = run("train", "absent.csv", "--label", "fraud", "--learner", learner, "--out", "model")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert f"pip install {library}" in outcome.err
