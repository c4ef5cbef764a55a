"""Two models on the same rows, rates by group, and rules on the rows of training."""

from html import unescape

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, only, plain_log
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, recall_score

import askance
from askance import AskanceError

LOG = plain_log(4000).with_columns(region=pl.Series(["north", "south", "north", None] * 1000))
LOG = LOG.with_columns(fraud=pl.col("fraud") | pl.col("card").str.ends_with("7").cast(int))
SETTINGS = {"label": "fraud", "label_delay": "1h", "keys": ["card"], "learner": "logistic"}
RECENT = {"recent": {"stat": "fraud_count", "by": ["card"], "window": "14d"}}


@pytest.fixture(scope="module")
def models():
    past = LOG.drop("region")
    return askance.train(past[:1500], features=RECENT, **SETTINGS), askance.train(
        past[:3000], features=RECENT | only("signal"), **SETTINGS
    )


def test_an_older_model_gets_the_history_that_only_the_newer_holds(models):
    old, new = models
    result = new.evaluate(LOG[3000:], against=old)
    theirs, ours = old.score(LOG[1500:])[1500:], new.score(LOG[3000:])
    truth, against = LOG[3000:]["fraud"], result.data["against"]
    expected = [average_precision_score(truth, each["score"]) for each in (ours, theirs)]
    assert against["figures"]["average_precision"]["value"] == pytest.approx(expected[1])
    difference = against["difference"]["average_precision"]
    assert difference["low"] < difference["value"] == pytest.approx(expected[0] - expected[1])
    flags = [each["decision"] != "allow" for each in (ours, theirs)]
    money = [LOG[3000:].filter(each, fraud=1)["amount"].sum() for each in flags]
    assert against["difference"]["fraud_money"]["value"] == pytest.approx(money[0] - money[1], rel=1e-5)
    assert against["only_other"]["rows"] == (flags[1] & ~flags[0]).sum()
    assert against["cases"][0]["id"] == LOG[3000:].filter(flags[0] != flags[1]).sort("amount")["id"][-1]
    assert all(against["verdict"] in text for text in (result.summary(), unescape(result.html())))
    mirrored = old.evaluate(LOG, against=new).data
    assert mirrored["rows"]["judged"] == 1000
    assert mirrored["against"]["verdict"].startswith("This model ranks worse")


def test_a_history_that_cannot_be_shared_is_asked_for(models):
    sums = {"s": {"stat": "sum", "by": ["card"], "of": "signal", "window": "1d"}}
    old = askance.train(LOG[:1500], features=sums, **SETTINGS)
    with pytest.raises(AskanceError, match=r"lacks 1,500 past events.*without signal"):
        models[1].evaluate(LOG[3000:], against=old, allow_gap=True)
    assert models[1].evaluate(LOG[1500:], against=old).data["rows"]["judged"] == 1000


def test_a_draft_policy_is_judged_in_money(models, tmp_path):
    (tmp_path / "draft.toml").write_text("[decisions]\nthreshold = 1.0\n")
    against = models[1].evaluate(LOG[3000:], against=tmp_path / "draft.toml").data["against"]
    assert against["decisions"]["flagged"]["rows"] == 0
    assert against["verdict"].startswith("The two models rank alike, and this one's policy catches")


def test_rows_before_from_are_only_history(models):
    start = LOG["at"][3000]
    data = models[0].evaluate(LOG[1500:], start=f"{start:%F %T}").data
    scores = models[0].score(LOG[1500:])["score"][1500:]
    assert (data["rows"]["history_only"], data["rows"]["judged"]) == (1500, 1000)
    assert data["figures"]["average_precision"]["value"] == pytest.approx(
        average_precision_score(LOG["fraud"][3000:], scores)
    )


def test_rules_are_backtested_on_the_rows_of_training(models):
    rules = [{"when": "amount > 60", "then": "block"}, {"when": "score > 0.5", "then": "review"}]
    ruled, hits = models[0].with_policy(rules=rules), LOG[:1500].filter(pl.col("amount") > 60)
    alone = ruled.evaluate(LOG[:1500])
    for backtest in (alone.data["decisions"], ruled.evaluate(LOG).data["rules_in_training"]):
        assert [(rule["rows"], rule["frauds"]) for rule in backtest["rules"]] == [(len(hits), hits["fraud"].sum())]
    assert "amount &gt; 60" in alone.html()


def test_rates_by_a_column_that_is_no_feature():
    model = askance.train(LOG[:3000].drop("region", "card"), label="fraud", features=only("signal"), **QUICK)
    result = model.evaluate(LOG[3000:], by=["region", "amount"])
    rows = LOG[3000:].with_columns(
        model.score(LOG[3000:])["score"], flag=model.score(LOG[3000:])["decision"] != "allow"
    )
    groups = {each["group"]: each for each in result.data["by"]["region"]}
    assert list(groups) == ["north", "south", "(missing)"]
    north, south = (rows.filter(region=name) for name in ("north", "south"))
    rates = groups["south"]["rates"]
    wilson = binomtest(south["flag"].sum(), len(south)).proportion_ci(method="wilson")
    assert list(rates["alert_rate"].values()) == pytest.approx([south["flag"].mean(), *wilson], abs=1e-4)
    assert rates["recall"]["value"] == pytest.approx(recall_score(south["fraud"], south["flag"]))
    assert rates["false_positive_rate"]["value"] == pytest.approx(south.filter(fraud=0)["flag"].mean())
    assert rates["calibration"]["value"] == pytest.approx(south["fraud"].mean() / south["score"].mean())
    ratio = groups["south"]["ratios"]["alert_rate"]
    spread = np.sqrt(sum(1 / each["flag"].sum() - 1 / len(each) for each in (north, south)))
    expected = south["flag"].mean() / north["flag"].mean() * np.exp(1.96 * spread * np.array([0, -1, 1]))
    assert list(ratio.values()) == pytest.approx(expected, rel=0.02)
    assert sum(each["rows"] for each in result.data["by"]["amount"]) == 1000
    assert "as a ratio to north" in result.summary()
