import gc
import shutil
from dataclasses import dataclass

import polars as pl
import pytest
from helpers import plain_log
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright
from servers import Redis

import askance
from askance.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # With so many libraries loaded, collections would take a tenth of the time.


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
    roles = {"label": "fraud", "keys": ["card", "merchant"], "label_delay": "3d"}
    askance.train(cards[0], **roles, parameters={"rounds": 100}).save(path)
    return path


@pytest.fixture(scope="session")
def counting_model(tmp_path_factory):
    """Its decisions show a card's count: "exactly 100" blocks. A high `signal` goes to review."""
    path, count = tmp_path_factory.mktemp("counting") / "model", {"stat": "count", "by": ["card"], "window": "1d"}
    features = {"signal": {"stat": "value", "of": "signal"}, "card_count_1d": count}
    rules = [{"name": f"exactly {n}", "when": f"card_count_1d == {n}", "then": "block"} for n in (3, 100, 1000)]
    askance.train(plain_log(), label="fraud", label_delay="1d", features=features, rules=rules).save(path)
    return path


@pytest.fixture
def redis_server(tmp_path_factory):
    server = Redis(tmp_path_factory.mktemp("redis"))
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    return tmp_path / "state" if request.param == "sqlite" else request.getfixturevalue("redis_server").url


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        installed = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture
def model(saved_model):
    return askance.load(saved_model)
