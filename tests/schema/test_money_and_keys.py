"""Money keeps its sign and its currency, and a key is one customer however it is spelled or stored."""

import string
import uuid

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import event, fitted, only, plain_log, training_data

import askance
from askance import AskanceError

COSTS = {"fee": 0, "wrong_block": 5}
SPENT = {"spent": {"stat": "sum", "by": ["card"], "of": "amount", "window": "1h"}, **only("signal")}


def decisions(model, events):
    batch = model.score(events)["decision"].to_list()
    with model.live() as live:
        assert [live.score(each)["decision"] for each in events] == batch
    return batch


def test_a_negative_amount_puts_its_size_at_stake():
    model = fitted(plain_log().with_columns(-pl.col("amount")), label="fraud", features=only("signal"), decisions=COSTS)
    assert decisions(model, [event(n, amount=n, signal=1) for n in (-5000, -1, 5000)]) == ["block", "allow", "block"]


def test_an_unknown_currency_is_neither_summed_nor_priced(caplog):
    model = fitted(plain_log().with_columns(currency=pl.lit("USD")), label="fraud", features=SPENT, decisions=COSTS)
    codes = ["JPY", "usd", "$", None]
    events = [event(f"e{n}", n, amount=5000, signal=0, currency=code) for n, code in enumerate(codes)]
    assert model.features(events)["spent"].to_list() == [0, 0, 5000, 10_000]
    assert "unknown-currency: 'currency' is 'JPY'" in caplog.text
    assert decisions(model, events) == ["allow", "block", "block", "block"]
    with model.live() as live:
        assert live.score(events[0])["warnings"][0].startswith("unknown-currency")
        assert "warnings" not in live.score(event("plain"))


def test_given_features_and_history_never_add_currencies_up():
    log = plain_log(days=1).with_columns(unit=pl.Series(np.random.default_rng(0).choice(["EUR", "JPY"], 1500)))
    apart = askance.history(log, time="at", key="card+unit", windows="1h", values="amount", stats="sum")
    assert fitted(log, label="fraud", features=SPENT).features(log)["spent"].equals(apart.to_series())
    with pytest.raises(AskanceError, match=r"card\+currency"):
        askance.history(log.rename({"unit": "currency"}), time="at", key="card", values="amount")


def test_yen_and_yuan_are_two_currencies():
    amounts = pl.format("{} {}", "amount", pl.when(fraud=1).then(pl.lit("JPY")).otherwise(pl.lit("CNY")))
    with pytest.raises(AskanceError, match="'amount' mixes currencies"):
        training_data(plain_log().with_columns(amount=amounts), label="fraud")


def test_amounts_that_cannot_be_read_stop_rather_than_count_as_missing():
    amounts = pl.when(pl.int_range(pl.len()) % 25 == 0).then(pl.format("{} CR", "amount")).otherwise("amount")
    with pytest.raises(AskanceError, match=r"'amount' has 60 values .* CR"):
        training_data(plain_log().with_columns(amount=amounts), label="fraud")


@pytest.fixture(scope="module")
def by_address():
    log = plain_log().with_columns(ip=pl.format("198.51.100.{}", pl.int_range(pl.len()) % 200))
    return fitted(
        log,
        label="fraud",
        keys="ip",
        features={"seen": {"stat": "count", "by": ["ip"], "window": "1h"}, **only("signal")},
    )


@pytest.mark.parametrize("pair", [("2001:db8::1", "2001:0DB8:0:0:0:0:0:1"), ("192.0.2.7", "::ffff:192.0.2.7")])
def test_two_spellings_of_an_address_are_one(by_address, pair):
    events = [event(f"e{n}", n, ip=ip) for n, ip in enumerate([*pair, "2001:db8::2"])]
    assert by_address.features(events)["seen"].to_list() == [0, 1, 0]
    for policy in ({"block": {"ip": pair[1]}}, {"rules": [{"when": f"ip == '{pair[1]}'", "then": "block"}]}):
        assert decisions(by_address.with_policy(**policy), events) == ["block", "block", "allow"]


@pytest.mark.parametrize(
    ("network", "inside", "outside"),
    [
        ("192.0.2.0/24", "::ffff:192.0.2.7", "192.0.3.7"),
        ("2001:db8::/32", "2001:db8:ffff::1", "2001:db9::1"),
        ("::ffff:192.0.2.0/120", "192.0.2.255", "not an address"),
    ],
)
def test_lists_take_networks(by_address, network, inside, outside):
    model = by_address.with_policy(block={"ip": [network]})
    assert decisions(model, [event("in", ip=inside), event("out", ip=outside)]) == ["block", "allow"]


def test_tokens_of_random_case_stay_apart_and_names_do_not():
    random, letters = np.random.default_rng(0), list(string.ascii_letters + string.digits)
    tokens = {f"c{number}": "cus_" + "".join(random.choice(letters, 8)) for number in range(100)}
    log = plain_log().with_columns(pl.col("card").replace(tokens), shop=pl.format("PayPal_{}", "card"))
    model = fitted(log, label="fraud", keys=["card", "shop"], features=SPENT)
    assert (model.spec.types["card"], model.spec.types["shop"]) == ("key", "category")
    events = [event(f"e{n}", n, card=card, shop="x") for n, card in enumerate(["cus_x7RbkTqz", "cus_x7RbkTqZ"])]
    assert model.features(events)["spent"].to_list() == [0, 0]
    rules = [{"when": when, "then": "block"} for when in ("card == 'cus_x7RbkTqz'", "card in ['cus_x7RbkTqz']")]
    for policy in ({"block": {"card": ["cus_x7RbkTqz"]}}, {"rules": rules}):
        assert decisions(model.with_policy(**policy), events) == ["block", "allow"]


@pytest.mark.parametrize("kind", ["uuid", "16 bytes", "bytes of text", "objects"])
def test_stored_keys_equal_their_text(kind, tmp_path):
    log = plain_log(300)
    cards = [uuid.uuid5(uuid.NAMESPACE_OID, card) for card in log["card"]]
    stored = {
        "uuid": pa.array([card.bytes for card in cards], pa.uuid()),
        "16 bytes": pa.array([card.bytes for card in cards], pa.binary(16)),
        "bytes of text": pa.array([str(card).encode() for card in cards]),
    }
    source = log.to_pandas().assign(card=cards)
    if kind in stored:
        pq.write_table(
            log.drop("card").to_arrow().append_column("card", stored[kind]), source := tmp_path / "a.parquet"
        )
    assert training_data(source, label="fraud").table["card"].to_series().to_list() == list(map(str, cards))
