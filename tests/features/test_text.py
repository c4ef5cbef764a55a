"""Text features against scikit-learn, in time, in other scripts, and in reasons."""

from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, figure, plain_log
from polars.testing import assert_frame_equal
from scipy.stats import entropy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import askance
from askance.features.text.grams import SHAPES, code_points, grams

WORDS = {
    "latin": ("rent lunch gift invoice march thanks books taxi flat dinner", "urgent crypto", " "),
    "chinese": ("房租 午饭 礼物 发票 三月 谢谢 书本 车费 水电 晚餐", "刷单 返利", ""),
}
SCORE = {"score_of_memo": {"stat": "text_score", "of": "memo"}}


def with_memos(log, script="latin"):
    random = np.random.default_rng(0)
    usual, telling, space = WORDS[script]
    memos = [
        space.join(random.permutation([*random.choice(usual.split(), 5), *random.choice(telling.split(), int(tells))]))
        for tells in random.random(len(log)) < np.where(log["fraud"], 0.9, 0.02)
    ]
    return log.drop("signal").with_columns(memo=pl.Series(memos))


@pytest.mark.parametrize("script", WORDS)
def test_the_planner_reads_text_and_reasons_name_the_words(script):
    log = with_memos(plain_log(2000), script)
    model = askance.train(log[:1800], label="fraud", **QUICK)
    assert figure(model) > 0.88
    flagged = model.score(log[1800:]).filter(pl.col("decision") != "allow")
    letters = "|".join(word if " " in WORDS[script] else f"[{word}]" for word in WORDS[script][1].split())
    assert flagged["reasons"].str.contains(f"memo has '[^,]?({letters})").mean() > 0.9


def test_the_score_is_scikit_learns_on_the_same_n_grams():
    log = with_memos(plain_log(1200))
    model = askance.train(log[:1000], label="fraud", features=SCORE, learner="logistic")
    terms = TfidfVectorizer(ngram_range=(1, 2), binary=True, min_df=2)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), binary=True, min_df=2)
    peer = make_pipeline(make_union(terms, letters), LogisticRegression(C=5)).fit(
        log["memo"][:1000], log["fraud"][:1000]
    )
    ours = model.features(log[1000:])["score_of_memo"]
    assert np.corrcoef(ours, peer.decision_function(log["memo"][1000:]))[0, 1] > 0.99


def test_no_label_reaches_a_row_before_it_is_known():
    log = with_memos(plain_log(1000))
    changed = log.with_columns(fraud=pl.when(pl.int_range(pl.len()) < 500).then("fraud").otherwise(1 - pl.col("fraud")))
    settings = {"label": "fraud", "label_delay": "3d", "features": SCORE, "learner": "logistic"}
    first, second = (askance.train(each, **settings).features(log)["score_of_memo"] for each in (log, changed))
    is_unaware = log["at"] < log["at"][500] + timedelta(days=3)
    assert first.filter(is_unaware).equals(second.filter(is_unaware))
    assert first.filter(is_unaware).std() > 0.5
    assert not first.equals(second)


def test_shapes_and_repeats():
    texts = ["Pay 20 now!", "pay 35 NOW", None, "付款20元", "x"]
    features = {stat: {"stat": stat, "of": "memo"} for stat in SHAPES}
    features["same"] = {"stat": "count", "by": ["normalised(memo)"], "window": "all"}
    log = with_memos(plain_log(605))
    model = askance.train(log[:600], label="fraud", features=features, learner="logistic")
    found = model.features(log[600:].with_columns(memo=pl.Series(texts)))
    assert found.select("text_length", "text_words", "same").rows() == [
        (11, 3, 0),
        (10, 3, 1),
        (None, None, 0),
        (5, 4, 0),
        (1, 1, 0),
    ]
    assert found["text_digits"][1] == 0.2
    assert found["text_entropy"][0] == pytest.approx(entropy([*Counter(texts[0].lower()).values()], base=2))


def test_forget_reaches_the_vocabulary_and_reasons_hide_addresses(tmp_path):
    address = "zqvx.kjw@example.com"
    log = with_memos(plain_log(900))
    log = log.with_columns(
        memo=pl.when(pl.int_range(pl.len()) < 200, fraud=1).then(address + " " + pl.col("memo")).otherwise("memo")
    )
    askance.train(log, label="fraud", features=SCORE, learner="logistic").save(tmp_path / "model")
    probe = log[-1:].with_columns(id=pl.lit("new"), memo=pl.lit(f"{address} urgent"))
    assert "zqvx" not in askance.load(tmp_path / "model").score(probe, explain=True)["reasons"][0]

    def known():
        (model,) = askance.load(tmp_path / "model").feature_set.learnt.values()
        return np.isin(grams(code_points("zqvx.kjw"))[0], model.buckets).mean()

    assert known() > 0.7
    askance.forget(tmp_path / "model", {"memo": address})
    assert known() == 0


@pytest.mark.parametrize("time", ["at", ""])
def test_shuffled_labels_give_chance_with_every_kind_on(time, tmp_path):
    random = np.random.default_rng(1)
    log = with_memos(plain_log(4000, rate=0.3)).with_columns(
        pl.col("fraud").shuffle(1), product=pl.Series([f"p{n}" for n in random.integers(0, 40, 4000)])
    )
    log = log.with_columns(
        pl.col("amount") * pl.col("product").str.slice(1).cast(float).exp(),
        lat=random.random(4000),
        lon=random.random(4000),
    )
    features = SCORE | {
        stat: {"stat": stat, "by": ["product"], "of": "amount"} for stat in ("peer_gap", "peer_distance")
    }
    settings = {"label": "fraud", "time": time, "keys": "card", "label_delay": "1d" if time else None, **QUICK}
    planned, forced = (
        askance.train(log if time else log.drop("at"), features=own, **settings) for own in (None, features)
    )
    assert {"with text", "with peer groups"} <= {step["set"] for step in planned.metrics["planning"]}
    assert max(abs(figure(model) - 0.5) for model in (planned, forced)) < 0.06
    forced.save(tmp_path / "model")
    assert_frame_equal(askance.load(tmp_path / "model").score(log[-50:]), forced.score(log[-50:]))
