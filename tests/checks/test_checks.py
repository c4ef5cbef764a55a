"""Each finding, and what training does about it."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, figure, findings, inputs, only, plain_log

import askance

IS_FRAUD = pl.col("fraud") == 1
LEAKS = {
    "copy": (pl.col("fraud"), "label-leak"),
    "inverse": (1 - pl.col("fraud"), "label-leak"),
    "chargeback_date": (pl.when(IS_FRAUD).then(pl.col("at") + timedelta(days=9)), "label-leak"),
    "loss": (pl.col("fraud") * pl.col("amount"), "label-leak"),
    "payout": (pl.when(~IS_FRAUD).then("amount"), "label-leak"),
    "status": (pl.format("{}{}", IS_FRAUD, pl.int_range(pl.len()) % 3), "label-leak"),
    "settled_at": (pl.col("at") + timedelta(days=2), "after-the-event"),
    "sequence": (pl.int_range(pl.len()) * 3, "row-order"),
    "day_number": (pl.col("at").dt.ordinal_day(), "row-order"),
}


@pytest.fixture(scope="module")
def leaky():
    log = plain_log().with_columns(**{name: column for name, (column, _) in LEAKS.items()})
    return askance.train(log, label="fraud", time="at", **QUICK)


@pytest.mark.parametrize("name", LEAKS)
def test_a_leaking_column_is_named_and_left_out(leaky, name):
    named = [finding["code"] for finding in leaky.metrics["findings"] if f"'{name}'" in finding["message"]]
    assert named == [LEAKS[name][1]]
    assert not any(name in used for used in inputs(leaky))


def test_honest_columns_stay_and_the_estimate_is_honest(leaky):
    assert set(leaky.spec.drop) == set(LEAKS)
    assert 0.7 < figure(leaky) < 0.93


def test_a_kept_column_is_used():
    model = askance.train(plain_log().with_columns(copy="fraud"), label="fraud", keep="copy", **QUICK)
    assert "copy" in inputs(model)
    assert figure(model) == 1


def test_a_perfect_measurement_is_questioned_but_kept():
    model = askance.train(plain_log().with_columns(pl.col("signal") + 20 * pl.col("fraud")), label="fraud", **QUICK)
    assert "'signal'" in findings(model)["too-good"]


def test_ties_sorted_by_label_do_not_inflate_the_estimate():
    log = plain_log(4000, days=20).drop("signal").with_columns(pl.col("at").dt.date(), card=pl.col("card").str.head(2))
    model = askance.train(log.sort("fraud", maintain_order=True), label="fraud", keys="card")
    assert "sorted-ties" in findings(model)
    assert figure(model) < 0.62
    assert "sorted-ties" not in findings(askance.train(log, label="fraud", features=only("amount")))


def test_short_data_shortens_the_gap_and_few_frauds_are_flagged():
    model = askance.train(plain_log(400, days=10), label="fraud", label_delay="7d", features=only("signal"))
    assert {"short-gap", "few-positives"} <= set(findings(model))
    assert 0 < model.metrics["split"]["gap_seconds"] < 7 * 86_400


def test_one_time_for_all_rows_cannot_look_forward():
    log = plain_log().with_columns(at=pl.col("at").first())
    assert "not-forward" in findings(askance.train(log, label="fraud", time="at", features=only("signal")))


@pytest.mark.parametrize("shared", ["key", "duplicates"])
def test_without_time_related_rows_stay_on_one_side(shared):
    """The label is noise per group, so only seeing a group on both sides would score well."""
    random = np.random.default_rng(0)
    group = random.integers(0, 400, 3000)
    frame = pl.DataFrame({"x": random.normal(size=400)[group], "fraud": (random.random(400) < 0.3)[group]})
    if shared == "key":
        frame = frame.with_columns(card=group, noise=random.normal(size=3000))
    model = askance.train(frame, label="fraud", keys=["card"] if shared == "key" else [])
    assert figure(model) < 0.68


def test_a_clean_log_has_no_findings():
    assert findings(askance.train(plain_log(6000), label="fraud")) == {}


@pytest.mark.parametrize(("filler", "words"), [(None, "mostly blank"), (0, "no fraud at all")])
def test_a_spell_without_labels_is_named(filler, words):
    in_spell = pl.col("at").dt.ordinal_day().is_between(19, 27)
    log = plain_log(6000).with_columns(fraud=pl.when(in_spell).then(filler).otherwise("fraud"))
    message = findings(askance.train(log, label="fraud", features=only("signal")))["missing-labels"]
    assert words in message
    assert "from 2024-01-19" in message


def test_rows_exported_twice_across_the_split_are_named():
    log = plain_log()
    again = log[:300].with_columns(id="again" + pl.col("id"), at=log["at"][-300:])
    model = askance.train(pl.concat([log, again]), label="fraud", features=only("signal"))
    assert "equal an earlier one" in findings(model)["duplicates-across-split"]


def test_a_feature_that_stops_working_is_named():
    log = plain_log(4000).with_columns(
        signal=pl.when(pl.int_range(4000) < 3200).then("signal").otherwise(pl.col("signal").reverse())
    )
    assert (
        "'signal'" in findings(askance.train(log, label="fraud", features=only("signal", "amount")))["decaying-feature"]
    )


def test_labels_that_stop_coming_are_named_at_scoring(caplog):
    log, known = plain_log(3000), {"known": {"stat": "fraud_count", "by": ["card"], "window": "7d"}}
    model = askance.train(log[:2000], label="fraud", label_delay="1d", features=only("signal") | known)
    model.score(log[2000:])
    assert "stale-labels" not in caplog.text
    model.score(log[2000:].drop("fraud"))
    assert "stale-labels" in caplog.text
