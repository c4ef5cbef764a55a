"""New rows that were misread stop a batch and warn live. Rows that have only drifted pass."""

import numpy as np
import polars as pl
import pytest
from helpers import fitted, only, plain_log, saved_csv

import askance
from askance import AskanceError

ROW = pl.int_range(pl.len())
FEATURES = {"day": {"stat": "count", "by": ["card"], "window": "1d"}, **only("signal", "amount")}
NUMBER = pl.col("card").str.slice(1).cast(int)
LOG = plain_log(2400).with_columns(
    card=(NUMBER * 1237 + 4_000_000_000_000_001).cast(pl.String),
    channel=pl.Series(np.random.default_rng(0).choice(["web", "shop", "phone"], 2400)),
    week=pl.format("w{}", ROW // 250),
)
NEW = LOG[2000:].drop("fraud")
MISREAD = {
    "amount-scale": {"amount": (pl.col("amount") * 100).round()},
    "amount-scale ": {"amount": -pl.col("amount")},
    "new-values": {"channel": pl.format("{}?", "channel")},
    "new-keys": {"card": pl.col("card").str.reverse()},
    "rounded-values": {"card": pl.lit("4E+15")},
    "blank-column": {"at": pl.lit(None, pl.String)},
    "blank-column ": {"amount": pl.lit(None, pl.Float64)},
}


@pytest.fixture(scope="module")
def trained():
    return fitted(LOG[:2000], label="fraud", keys="card", features=FEATURES | only("channel", "week", stat="category"))


@pytest.mark.parametrize("code", MISREAD)
def test_a_misreading_stops_a_batch_and_warns_live(trained, code, caplog):
    new, column, code = NEW.with_columns(**MISREAD[code]), next(iter(MISREAD[code])), code.strip()
    with pytest.raises(AskanceError, match=f"'{column}'.*--trust-input"):
        trained.score(new)
    assert len(trained.score(new, trust_input=True)) == len(new)
    assert f"{code}: " in caplog.text
    assert code in [finding["code"] for finding in trained.monitor(new).data["findings"]]
    with trained.live() as live:
        assert any(warning.startswith(code) for warning in live.score(new[:101].to_dicts())[-1]["warnings"])


@pytest.mark.parametrize(
    "drift",
    [
        {},
        {"amount": pl.col("amount") * 8},
        {"amount": pl.when(ROW % 5 < 3).then(0.01 * (ROW % 50 + 1)).otherwise("amount")},
        {"card": pl.when(ROW % 8 == 0).then("card").otherwise(pl.format("new{}", ROW))},
        {"channel": pl.when(ROW % 4 == 0).then("channel").otherwise(pl.lit("app"))},
    ],
)
def test_drift_passes_as_does_a_category_that_always_moves_on(trained, drift, caplog):
    new = NEW.with_columns(**drift)
    assert len(trained.score(new)) == len(new)
    with trained.live() as live:
        live.score(new.to_dicts())
    assert not caplog.text


def test_a_few_rows_prove_nothing(trained):
    assert len(trained.score(NEW[:10].with_columns(**MISREAD["new-values"], **MISREAD["amount-scale"]))) == 10


def test_one_misread_file_among_good_ones_is_named(trained, tmp_path, run):
    files = [saved_csv(NEW[:300], tmp_path / "monday.csv")]
    files += [saved_csv(NEW[300:].with_columns(**MISREAD["amount-scale"]), tmp_path / "tuesday.csv")]
    trained.save("model")
    assert "tuesday.csv" in run("score", "model", *files, "--out", "scores.csv").err
    assert run("score", "model", *files, "--out", "scores.csv", "--trust-input").status == 0
    with pytest.raises(AskanceError, match=r"tuesday.csv, row 1 is in a file without the column 'signal'"):
        trained.score([files[0], saved_csv(NEW[300:].drop("signal"), files[1])])


@pytest.mark.parametrize("rounded", [pl.col("card").str.replace(r"\d$", "0"), pl.col("card").cast(pl.Float64) * 3])
def test_keys_that_lost_their_last_digits_stop_training(rounded):
    with pytest.raises(AskanceError, match=r"'card' .* rounded"):
        askance.train(LOG.with_columns(card=rounded), label="fraud", keys="card")


def test_a_value_that_differs_only_in_punctuation_is_named(trained, caplog):
    dotted = pl.when(ROW == 3).then(pl.lit("web.")).otherwise("channel")
    trained.score(NEW.with_columns(channel=dotted))
    assert "similar-values: 'channel' has 'web.', which is taken as another value than 'web'" in caplog.text
    assert askance.profile(LOG.with_columns(channel=dotted)).data["findings"][0]["code"] == "similar-values"
