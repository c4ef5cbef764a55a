"""Ranking without labels, and the way from there to a trained model."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import instants, saved_csv
from sklearn.metrics import average_precision_score

import askance
from askance.learners.protocol import Examples
from askance.learners.unlabelled.anomaly import Anomaly


@pytest.fixture(scope="module")
def log():
    """Simulated payments, among which some cards pay in bursts."""
    random, rows = np.random.default_rng(0), 4000
    starts = random.integers(0, 60 * 86_400, 40)
    seconds = np.r_[random.integers(0, 60 * 86_400, rows), (starts[:, None] + 40 * np.arange(6)).ravel()]
    cards = np.r_[random.integers(0, 400, rows), np.repeat(random.integers(0, 400, 40), 6)]
    columns = {
        "at": instants(seconds),
        "card": [f"c{n}" for n in cards],
        "amount": random.lognormal(3, 1, len(cards)).round(2),
    }
    frame = pl.DataFrame(columns | {"fraud": np.arange(len(cards)) >= rows}).sort("at")
    return frame.with_columns(id="t" + pl.int_range(pl.len()).cast(str))


def test_a_surprise_is_minus_the_log_of_the_tails_share():
    random = np.random.default_rng(0)
    matrix = np.column_stack([random.poisson(2, 5000), random.exponential(size=5000), random.normal(size=5000)]).astype(
        "f4"
    )
    fitted = Anomaly().fit(Examples(matrix, np.zeros(5000), np.ones(5000), [], tails=[1, -1, 0]))
    higher, lower = ((side(matrix[None], matrix[:200, None])).mean(1) for side in (np.greater_equal, np.less_equal))
    shares = np.column_stack([higher[:, 0], lower[:, 1], np.minimum(2 * np.minimum(higher, lower)[:, 2], 1)])
    np.testing.assert_allclose(fitted.contributions(matrix[:200])[:, :3], -np.log(shares), atol=0.1)
    extremes = fitted.raw(np.array([[np.nan] * 3, [20, np.nan, 0], [200, np.nan, 0]]))
    assert 0 == extremes[0] < extremes[1] < extremes[2]


def test_from_no_labels_through_verdicts_to_a_trained_model(log, run):
    past, new = log[:2000], log[2000:]
    saved_csv(past.drop("fraud"), Path("past.csv"))
    assert "--learner anomaly" in run("train", "past.csv", "--out", "model").err
    assert run("train", "past.csv", "--learner", "anomaly", "--out", "model").status == 0
    first = askance.load("model").with_policy(decisions={"false_positive_rate": 0.1})
    scores = first.score(new.drop("fraud"))
    assert average_precision_score(new["fraud"], scores["score"]) > 0.7
    assert "on this card" in scores.sort("score")["reasons"][-1]
    with first.live("model-state") as live:
        answers = live.score(new.drop("fraud").to_dicts())
        assert [answer["score"] for answer in answers] == pytest.approx(scores["score"].to_list())
        live.labels(new.filter(scores["decision"] == "review").select("id", label="fraud").to_dicts())
    assert run("export", "model", "--out", "logged.csv").status == 0
    outcome = run("train", "past.csv", "logged.csv", "--label", "label", "--out", "second")
    assert outcome.status == 0, outcome.err
    assert askance.load("second").metrics["figures"]["average_precision"]["value"] > 0.7
