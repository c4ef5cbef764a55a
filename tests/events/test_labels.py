"""Which rows are learnt from, and as what."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import DAY, figure, findings, instants, only, plain_log, training_data

import askance
from askance import AskanceError


def read(frame, labels=None, **settings):
    return training_data(frame, labels=labels, **settings)


def test_a_file_of_chargebacks_only():
    log = plain_log()
    frauds = log.filter(fraud=1).select("id")
    listed = pl.concat([frauds, frauds[:1], pl.DataFrame({"id": ["stranger"]})])
    data = read(log.drop("fraud"), listed)
    assert data.outcomes.tolist() == log["fraud"].to_list()
    assert [finding.code for finding in data.findings] == ["unknown-ids"]
    assert "'stranger'" in data.findings[0].message


def test_label_times_are_found_and_leave_recent_rows_unlabelled():
    log = plain_log()
    reports = log.filter(fraud=1).select("id", reported=pl.col("at") + timedelta(days=5))
    data = read(log.drop("fraud"), reports.filter(pl.col("reported") <= log["at"].max()))
    assert (data.schema.label_time, data.schema.label_delay) == ("reported", "5d")
    recent = (log["at"] > log["at"].max() - timedelta(days=5)).to_numpy()
    assert np.isnan(data.outcomes[recent]).all()
    assert (data.outcomes[~recent] == log["fraud"].to_numpy()[~recent]).all()


def test_the_label_file_overrules_the_column():
    log = plain_log()
    data = read(log, log.filter(fraud=0)[:1].select("id", fraud=1), label="fraud", label_delay="1d")
    assert np.nansum(data.outcomes) == log["fraud"].sum() + 1


def test_blank_and_unobserved_rows_are_history_only():
    log = plain_log().with_columns(fraud=pl.when(pl.int_range(1500) % 10 > 0).then("fraud"))
    data = read(log, label="fraud", unobserved="amount > 100")
    assert np.isnan(data.outcomes).tolist() == (log["fraud"].is_null() | (log["amount"] > 100)).to_list()
    assert data.table.rows == 1500


def test_labels_as_of_sets_maturity():
    log = plain_log()
    data = read(log, label="fraud", label_delay="10d", labels_as_of="2024-03-01")
    assert np.isnan(data.outcomes).tolist() == (log["at"] > instants([50 * DAY])[0]).to_list()


def test_a_last_month_without_fraud_is_named_and_not_judged():
    log = plain_log(9000, rate=0.02, days=182)
    log = log.with_columns(fraud=pl.col("fraud") * (pl.col("at").dt.month() < 6))
    model = askance.train(log, label="fraud", features=only("signal"))
    assert "2024-06" in findings(model)["immature-labels"]
    assert model.metrics["split"]["reported"]["to"] < "2024-06"
    assert model.metrics["split"]["reported"]["positive"] > 10


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("1.0", "0.0"),
        ("TRUE", "FALSE"),
        ("Yes", "No"),
        ("yes ", " no"),
        ("Sim", "Não"),
        ("fraud", "ok"),
        ("1", "-1"),
        (True, False),
    ],
)
def test_usual_spellings_of_the_label(yes, no):
    log = plain_log(300)
    data = read(log.with_columns(fraud=pl.when(fraud=1).then(pl.lit(yes)).otherwise(pl.lit(no))), label="fraud")
    assert data.outcomes.tolist() == log["fraud"].to_list()
    assert data.schema.positive == str(yes).strip().casefold().removesuffix(".0")


def test_unclear_spellings_ask_for_the_positive():
    log = plain_log(300)
    spelled = log.with_columns(fraud=pl.when(fraud=1).then(pl.lit("B")).otherwise(pl.lit("A")))
    with pytest.raises(AskanceError, match="--positive"):
        read(spelled, label="fraud")
    assert read(spelled, label="fraud", positive="B").outcomes.tolist() == log["fraud"].to_list()


def test_no_signal_keeps_the_base_rate_under_sampling_and_says_so(monkeypatch):
    monkeypatch.setattr("askance.training.workbench._FEWEST_GOOD", 4000)
    log = plain_log(40_000, rate=0.01).with_columns(pl.col("signal").shuffle(1))
    model = askance.train(log, label="fraud", features=only("signal", "amount"))
    assert model.score(log)["score"].mean() == pytest.approx(0.01, abs=0.002)
    assert "no-better-than-chance" in findings(model)


def test_without_a_delay_labels_never_pass_from_row_to_row():
    """Each card is all fraud or all good, within one minute: only a leak could tell which."""
    random = np.random.default_rng(0)
    card = np.repeat(np.arange(600), 5)
    frame = {
        "at": instants(card * 3600 + np.tile(np.arange(5), 600)),
        "card": [f"c{number}" for number in random.permutation(600)[card]],
        "amount": random.lognormal(size=3000).round(2),
        "fraud": (random.random(600) < 0.2)[card],
    }
    model = askance.train(frame, label="fraud", keys="card")
    assert figure(model) < 0.65
    assert not any("fraud" in feature.stat for feature in model.spec.features.values())


def test_flipping_a_label_never_changes_its_own_row():
    log = plain_log()
    features = {"rate": {"stat": "label_rate", "by": ["card"]}, **only("signal")}
    flipped = log.with_columns(fraud=pl.when(id="t900").then(1 - pl.col("fraud")).otherwise("fraud"))
    own, other = (
        askance.train(each, label="fraud", label_delay="1d", features=features).features(each)
        for each in (log, flipped)
    )
    assert own[:901].equals(other[:901])
    assert not own.equals(other)
