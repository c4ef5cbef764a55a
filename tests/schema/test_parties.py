"""Two columns are taken for one population only where their values show it."""

import numpy as np
import polars as pl
import pytest
from helpers import START, training_data

from askance import AskanceError

ROWS = 2000
FIRST, SECOND = np.random.default_rng(0).integers(0, 300, (2, ROWS))
REPLIES = (
    np.where(np.arange(ROWS) % 2, np.roll(SECOND, 1), FIRST),
    np.where(np.arange(ROWS) % 2, np.roll(FIRST, 1), SECOND),
)


def words(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


def schema_of(columns, **settings):
    log = pl.DataFrame({"at": START + np.arange(ROWS), "fraud": np.arange(ROWS) % 9 == 0, **columns})
    return training_data(log, label="fraud", **settings).schema


@pytest.mark.parametrize(
    ("columns", "parties"),
    [
        ({"user": words("u", FIRST), "other": words("u", SECOND)}, {"user", "other"}),
        ({"user": words("u", FIRST), "shop": words("s", SECOND)}, set()),
        ({"customer_id": FIRST, "terminal_id": SECOND}, set()),
        ({"customer_id": REPLIES[0], "member_id": REPLIES[1]}, {"customer_id", "member_id"}),
        ({"from_account": FIRST, "to_account": SECOND}, {"from_account", "to_account"}),
        ({"account": 10**9 + FIRST * 71_993, "client": 10**9 + SECOND * 71_993}, {"account", "client"}),
        ({"email": words("e", FIRST), "email_again": words("e", np.where(SECOND < 30, SECOND, FIRST))}, set()),
    ],
    ids=["words", "other words", "two counters", "replies", "named sides", "long numbers", "one party twice"],
)
def test_parties_are_proved_by_their_values(columns, parties):
    assert set(schema_of(columns).parties) == parties


def test_names_give_the_direction_and_both_columns_are_read_alike():
    schema = schema_of({"beneficiary": words("Ab", SECOND), "payer": words("Ab", FIRST)}, keys=["beneficiary"])
    assert schema.parties == ["payer", "beneficiary"]
    assert schema.types["payer"] == schema.types["beneficiary"]


def test_the_spec_may_say_or_deny_it():
    assert schema_of({"customer_id": FIRST, "terminal_id": SECOND}, parties="terminal_id,customer_id").parties == [
        "terminal_id",
        "customer_id",
    ]
    assert schema_of({"user": words("u", FIRST), "other": words("u", SECOND)}, parties="").parties == []
    for parties, message in (("user", "two columns"), ("user,othr", "Did you mean 'other'")):
        with pytest.raises(AskanceError, match=message):
            schema_of({"user": words("u", FIRST), "other": words("u", SECOND)}, parties=parties)
