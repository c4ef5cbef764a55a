"""An entity model on several tables of events."""

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import DAY, START, figure, instants

import askance
from askance import AskanceError

_random = np.random.default_rng(0)
CUSTOMERS = pl.DataFrame({"customer": [f"u{n}" for n in range(400)], "bad": (np.arange(400) % 5 == 0) * 1})
PAYMENTS = pl.DataFrame(
    {
        "payment_id": range(4000),
        "customer": CUSTOMERS["customer"].gather(_random.integers(0, 390, 4000)),
        "paid_at": instants(_random.integers(0, 30 * DAY, 4000)),
        "amount": _random.lognormal(3, 1, 4000).round(2),
        "device": _random.choice(["a", "b"], 4000),
    }
)
_owners = np.r_[_random.integers(0, 400, 3000), _random.integers(0, 80, 600) * 5]  # Bad customers log in more often.
LOGINS = pl.DataFrame(
    {
        "login_id": range(3600),
        "Customer": CUSTOMERS["customer"].gather(_owners),
        "timestamp": START + _random.integers(0, 30 * DAY, 3600),
        "device": [f"d{number}" for number in _random.integers(0, 9, 3600)],
    }
)


@pytest.fixture(scope="module")
def model():
    return askance.train(
        PAYMENTS, CUSTOMERS, entity="customer", label="bad", events={"logins": LOGINS}, learner="logistic"
    )


def test_each_table_has_its_own_time_and_profile(model):
    features = model.features(PAYMENTS, events={"logins": LOGINS})
    expected = duckdb.sql(
        """SELECT customer, logins_events_count, logins_gap_sum, devices, main_events_count, total FROM
        (SELECT customer, count(*) logins_events_count, max(timestamp) - min(timestamp) logins_gap_sum,
            count(DISTINCT device) devices FROM LOGINS GROUP BY 1) JOIN
        (SELECT customer, count(*) main_events_count, sum(amount) total FROM PAYMENTS GROUP BY 1) USING (customer)"""
    ).pl()
    found = expected[:, :1].rename(str.lower).join(features, on="customer", maintain_order="left")
    names = "logins_events_count", "logins_gap_sum", "logins.device_distinct", "main_events_count", "main_amount_sum"
    assert features.height == 400
    np.testing.assert_allclose(found.select(names).to_numpy(), expected[:, 1:].to_numpy().astype(float), rtol=1e-6)
    assert figure(model) > 0.85
    assert model.score(PAYMENTS, events={"logins": LOGINS})["reasons"].str.contains("login").mean() > 0.8


def test_live_and_the_commands_agree_with_batch_and_a_missing_table_is_named(run, model):
    model.save("model")
    payment = {"payment_id": 9000, "customer": "u1", "paid_at": "2024-02-01 10:00:00", "amount": 5.5, "device": "a"}
    logins = [
        {"login_id": 9000 + n, "customer": "u1", "timestamp": START + 31 * DAY + n, "device": "new"} for n in range(9)
    ]
    pl.DataFrame([payment]).write_csv("payments.csv")
    pl.DataFrame(logins).write_csv("logins.csv")
    assert run("score", "model", "payments.csv", "--events", "logins=logins.csv", "--out", "scores.csv").status == 0
    with askance.load("model").live() as live:
        answers = [
            live.score({"payment_id": f"logins {each['login_id']}", "customer": "u1", "logins": each})
            for each in logins
        ]
        answers.append(live.score(payment))
    assert not any("warnings" in answer for answer in answers)
    assert (
        answers[0]["score"] < answers[-1]["score"] == pytest.approx(pl.read_csv("scores.csv")["score"].item(), abs=1e-9)
    )
    assert "--events logins=FILE" in run("score", "model", "payments.csv", "--out", "scores.csv").err
    again = askance.train(PAYMENTS, CUSTOMERS, spec="model/askance.toml", events={"logins": LOGINS})
    assert again.version == model.version
    with pytest.raises(AskanceError, match="need --entity"):
        askance.train(PAYMENTS, label="device", events={"logins": LOGINS})
