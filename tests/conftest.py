from dataclasses import dataclass

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import askance
from askance.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """The command, in a folder of its own. Any exception but a clean exit fails the test."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return Outcome(stop.value.code, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def cards():
    """Simulated payments that carry their labels, as (past, new)."""
    tables = askance.simulate("cards", 6000)
    is_fraud = pl.col("payment_id").is_in(tables["chargebacks"]["payment_id"].implode()).cast(pl.Int8)
    payments = tables["payments"].with_columns(fraud=is_fraud)
    return payments[:4800], payments[4800:]


@pytest.fixture(scope="session")
def saved_model(cards, tmp_path_factory):
    path = tmp_path_factory.mktemp("cards") / "model"
    askance.train(cards[0], label="fraud", keys=["card", "merchant"], label_delay="3d").save(path)
    return path


@pytest.fixture
def model(saved_model):
    return askance.load(saved_model)
