"""Costs, targets, rules and lists."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import plain_log, schema_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import askance
from askance import AskanceError, Spec
from askance.basics.durations import DAY
from askance.decisions.costs import ACTIONS
from askance.decisions.policy import Policy
from askance.expressions.table import Table
from askance.metrics.binary import Curve
from askance.spec.schema import Schema
from askance.tasks.task import Task


def decide(scores, amounts, days=None, **decisions):
    spec = Spec.of({"amount": "amount", "time": "at", "decisions": decisions})
    times = np.array(days or [0] * len(scores), np.int64) * DAY
    table = Table({"score": np.array(scores, float), "amount": np.array(amounts, float), "at": times}, len(scores))
    return [ACTIONS[action] for action in Policy(spec, Task.of(Schema.stated_in(spec)), 0.5, 100).decide(table).actions]


def test_the_same_chance_is_allowed_for_10_and_blocked_for_1000():
    assert decide([0.02, 0.02], [10, 1000], wrong_block=5) == ["allow", "block"]


def test_costs_may_be_expressions_and_a_blank_amount_is_a_typical_one():
    assert decide([0.02, 0.2, 0.2], [1000, 1000, np.nan], wrong_block="coalesce(amount, 10) / 10") == [
        "allow",
        "block",
        "block",
    ]


@given(seed=st.integers(0, 10**6), capacity=st.sampled_from([None, 0, 1, 2]))
def test_decisions_equal_the_brute_force_optimum(seed, capacity):
    random = np.random.default_rng(seed)
    chances, amounts, days = random.beta(1, 2, 6), random.lognormal(3, 1.5, 6), random.integers(0, 2, 6).tolist()
    fee, wrong_block, review = random.uniform(0, 10), random.uniform(5, 40), random.uniform(0, 6)

    def cost(actions):
        each = {"allow": chances * (amounts + fee), "review": [review] * 6, "block": (1 - chances) * wrong_block}
        reviews = [day for day, action in zip(days, actions, strict=True) if action == "review"]
        fits = capacity is None or max(reviews.count(0), reviews.count(1)) <= capacity
        return sum(each[action][row] for row, action in enumerate(actions)) if fits else np.inf

    ours = decide(chances, amounts, days, fee=fee, wrong_block=wrong_block, review=review, capacity=capacity)
    assert cost(ours) == pytest.approx(min(map(cost, itertools.product(ACTIONS, repeat=6))))


@given(seed=st.integers(0, 10**6))
def test_targets_equal_the_best_of_all_thresholds(seed):
    random = np.random.default_rng(seed)
    scores = random.random(60).round(1)
    truth = np.append(random.random(58) < scores[:58] ** 2, [True, False])
    options = [scores >= threshold for threshold in (*np.unique(scores), np.inf)]

    def flagged(**decisions):
        return (
            scores
            >= Policy.of(
                Spec.of({"decisions": decisions}), Task.of(schema_of()), Curve.of(truth * 1.0, scores, np.ones(60)), 0
            ).threshold
        )

    assert metrics.f1_score(truth, flagged()) == pytest.approx(
        max(2 * (o & truth).sum() / (o.sum() + truth.sum()) for o in options)
    )
    assert (flagged(best="accuracy") == truth).sum() == max((option == truth).sum() for option in options)
    assert flagged(precision=0.7).sum() == max(o.sum() for o in options if (o & truth).sum() >= 0.7 * o.sum() - 1e-9)
    assert flagged(false_positive_rate=0.1).sum() == max(o.sum() for o in options if o[~truth].mean() <= 0.1 + 1e-9)


def test_precedence_is_block_list_allow_list_rules_in_order_then_score(model, cards):
    new = cards[1]
    barred, trusted = new["card"][0], new["card"][1]
    rules = [{"when": "amount > 100", "then": "review", "name": "large"}, {"when": "amount > 50", "then": "block"}]
    ruled = model.with_policy(rules=rules, block={"card": barred}, allow={"card": [barred, trusted]}).score(new)
    expected = (
        pl.when(card=pl.lit(barred)).then(pl.lit("block"))
        .when(card=pl.lit(trusted)).then(pl.lit("allow"))
        .when(pl.col("amount") > 100).then(pl.lit("review"))
        .when(pl.col("amount") > 50).then(pl.lit("block"))
        .otherwise(model.score(new)["decision"])
    )  # fmt: skip
    assert ruled["decision"].to_list() == new.select(expected).to_series().to_list()
    assert ruled["reasons"][0].startswith("card on the block list")
    assert ruled["score"].equals(model.score(new)["score"])


def test_a_rule_reads_the_score_and_any_window_of_history(model, cards):
    when = "card_count_36h > 1 and amount > 20 and score < 0.5"
    ruled = model.with_policy(rules=[{"when": when, "then": "block"}]).score(cards[1])
    counts = askance.history(pl.concat(cards), time="paid_at", key="card", windows="36h").to_series()[len(cards[0]) :]
    expected = (counts > 1) & (cards[1]["amount"] > 20) & (ruled["score"] < 0.5)
    assert expected.any()
    assert (ruled["decision"] == "block").to_list() == expected.to_list()


def test_training_backtests_each_rule_and_the_costs():
    log = plain_log()
    rules = [{"when": "amount > 60", "then": "block"}, {"when": "amount > 30", "then": "review"}]
    model = askance.train(log, label="fraud", rules=rules, decisions={"fee": 10, "wrong_block": 20, "review": 3})
    reported, result = log[1200:], model.metrics["decisions"]
    hits, rule = reported.filter(pl.col("amount") > 30), result["rules"][1]
    assert (rule["rows"], rule["decided"], rule["precision"]) == (
        len(hits),
        (hits["amount"] <= 60).sum(),
        hits["fraud"].mean(),
    )
    assert rule["fraud_money"] == pytest.approx(hits.filter(fraud=1)["amount"].sum())
    assert result["cost"]["allow_all"] == pytest.approx((reported.filter(fraud=1)["amount"] + 10).sum())
    assert "score flags too" in model.summary()


def test_the_policy_changes_by_editing_the_folder_or_by_a_file(run, saved_model, cards):
    shutil.copytree(saved_model, "model")
    cards[1].write_csv("new.csv")
    Path("strict.toml").write_text('[[rules]]\nwhen = "amount > 0"\nthen = "block"')
    with Path("model/askance.toml").open("a") as file:
        file.write("[decisions]\nreview = 0.01\ncapacity = 3\n")
    assert run("score", "model", "new.csv", "--policy", "strict.toml", "--remember", "--out", "s.csv").status == 0
    assert set(pl.read_csv("s.csv")["decision"]) == {"block"}
    assert run("score", "model", "new.csv", "--out", "s.csv").status == 0
    reviews = cards[1].filter(pl.read_csv("s.csv")["decision"] == "review").group_by(pl.col("paid_at").dt.date()).len()
    assert set(reviews["len"]) == {3}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"rules": [{"when": "card_cnt_1h > 5", "then": "block"}]}, "Did you mean 'card_count_1h'"),
        ({"rules": [{"when": "fraud == 1", "then": "block"}]}, "no column or feature"),
        ({"rules": [{"when": "amount > 5", "then": "deny"}]}, "'allow', 'review' or 'block'"),
        ({"decisions": {"review": 2, "precision": 0.9}}, "not several"),
        ({"decisions": {"fee": 15}}, "wrong_block"),
        ({"decisions": {"wrong_blok": 15}}, "Did you mean 'wrong_block'"),
        ({"decisions": {"review": -1}}, "from 0 up"),
    ],
)
def test_mistakes_are_named(model, policy, message):
    with pytest.raises(AskanceError, match=message):
        model.with_policy(**policy)
