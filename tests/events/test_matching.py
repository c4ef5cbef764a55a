"""Tables meet by their values: joins, label files and lists of entities."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import fitted, only, plain_log, saved_csv, training_data
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError

ROW = pl.int_range(pl.len())
LIMITS = np.random.default_rng(1).integers(5, 90, 100) * 100
CARDS = pl.DataFrame({"id": range(100), "limit": LIMITS})


def payments():
    return plain_log().with_columns(id=ROW + 1, card_id=pl.col("card").str.slice(1).cast(int)).drop("card")


def limits(model, data, **options):
    return model.features(data, **options)["limit"].to_list()


def test_a_join_follows_the_foreign_key_at_training_and_later():
    model = fitted(payments(), label="fraud", join=CARDS)
    assert model.spec.joined == {"card_id=id": ["limit"]}
    assert limits(model, payments(), join=CARDS) == LIMITS[payments()["card_id"]].tolist()
    assert limits(model, payments()[6:7], join=CARDS) == [LIMITS[payments()["card_id"][6]]]


def test_two_keys_that_both_fit_are_settled_by_the_files_name_or_a_flag(tmp_path):
    both = payments().with_columns(shop_id=pl.col("card_id").shuffle(0))
    with pytest.raises(AskanceError, match="--join-on card_id=id or --join-on shop_id=id"):
        fitted(both, label="fraud", join=CARDS)
    assert list(fitted(both, label="fraud", join=saved_csv(CARDS, tmp_path / "shops.csv")).spec.joined) == [
        "shop_id=id"
    ]
    assert list(fitted(both, label="fraud", join=CARDS, join_on="card_id=id").spec.joined) == ["card_id=id"]


@pytest.mark.parametrize("step", [1, 4])
def test_details_of_the_payments_themselves_join_on_the_id(step):
    details = payments().gather_every(step).select("id", limit=pl.col("amount") * 2)
    assert list(fitted(payments(), label="fraud", join=details).spec.joined) == ["id"]


def test_a_table_that_only_counts_its_own_rows_is_not_joined_on_that():
    with pytest.raises(AskanceError, match="--join-on"):
        fitted(payments().drop("card_id"), label="fraud", join=CARDS)


def test_text_keys_meet_under_any_name():
    cards = CARDS.select("limit", token=pl.format("c{}", "id"))
    assert list(fitted(plain_log(), label="fraud", join=cards).spec.joined) == ["card=token"]


def test_a_join_that_matches_next_to_nothing_stops():
    cards = CARDS.select("limit", card=pl.format("x{}", "id").replace("x3", "c3"))
    with pytest.raises(AskanceError, match=r"of 1,500 rows have a match .* on 'card'"):
        fitted(plain_log(), label="fraud", join=cards)
    model = fitted(plain_log(), label="fraud", join=CARDS.select("limit", card=pl.format("c{}", "id")))
    with pytest.raises(AskanceError, match=r"'limit' is blank in 9\d%.*--join"):
        model.score(plain_log(), join=cards)


def test_columns_of_one_name_in_two_files_are_both_kept():
    log = payments().with_columns(limit=pl.col("signal"))
    cards = CARDS.rename({"id": "card_id"})
    model = fitted(log, label="fraud", join=cards, features=only("limit", "limit (joined)"))
    found = model.features(log, join=cards)
    assert found["limit"].to_list() == log["signal"].to_list()
    assert found["limit (joined)"].to_list() == LIMITS[log["card_id"]].tolist()


def chargebacks(first=1):
    return payments().filter(fraud=1).select(id=ROW + first, payment_id="id")


@pytest.mark.parametrize("own_id", [pl.col("id"), pl.col("id") + 700, pl.format("cb_{}", "id")])
def test_chargebacks_with_an_id_of_their_own(own_id):
    data = training_data(payments().drop("fraud"), chargebacks().with_columns(id=own_id))
    assert data.outcomes.tolist() == payments()["fraud"].to_list()
    assert data.schema.label_id == "payment_id"


def test_each_label_file_is_matched_by_itself_in_one_process_and_on_workers():
    log, features = payments(), {"frauds": {"stat": "fraud_count", "by": ["card_id"], "window": "all"}}
    settings = {"label_delay": "1d", "features": features | only("signal")}
    files = [chargebacks()[:80], chargebacks()[80:].select(id="payment_id")]
    model = fitted(log.drop("fraud"), labels=files, **settings)
    assert_frame_equal(model.features(log.drop("fraud")), fitted(log, label="fraud", **settings).features(log))


def test_a_doubt_about_a_label_files_id_is_put_to_the_user():
    log = payments().drop("fraud")
    unclear = chargebacks().with_columns(id=pl.col("id") * 3)
    with pytest.raises(AskanceError, match="--label-id id or --label-id payment_id"):
        training_data(log, unclear)
    assert training_data(log, unclear, label_id="payment_id").outcomes.tolist() == payments()["fraud"].to_list()
    with pytest.raises(AskanceError, match="may number its own rows"):
        training_data(log, chargebacks().with_columns(pl.format("order {}", "payment_id").alias("payment_id")))


def test_labels_that_miss_their_events_by_spelling_stop():
    log = plain_log().with_columns(id=(ROW + 500).cast(pl.String).str.zfill(4))
    with pytest.raises(AskanceError, match=r"spells the id '5\d\d', where the events have '05\d\d'"):
        training_data(log.drop("fraud"), log.filter(fraud=1).select(pl.col("id").cast(int)))
    strangers = pl.DataFrame({"id": ["t1", *(f"x{number}" for number in range(99))]})
    with pytest.raises(AskanceError, match=r"1 of the 100 rows .* name a known id"):
        training_data(plain_log().drop("fraud"), strangers)


@pytest.mark.parametrize("stated", [{}, {"label_time": "at"}])
def test_a_label_time_named_like_the_events_time(stated):
    reports = plain_log().filter(fraud=1).select("id", pl.col("at") + timedelta(days=5))
    schema = training_data(plain_log().drop("fraud"), reports, **stated).schema
    assert (schema.time, schema.label_time, schema.label_delay) == ("at", "at (listed)", "5d")


def test_an_entity_list_is_matched_by_value_and_its_date_is_its_own():
    log = plain_log().drop("fraud").rename({"at": "date"})
    cut = log["date"][700]
    listing = pl.DataFrame({"id": range(1, 101), "holder": [f"c{n}" for n in range(100)], "bad": [0, 0, 1, 0] * 25})
    listing = listing.with_columns(date=cut)
    model = askance.train(log, entity="card", labels=listing, label="bad", as_of="date", learner="logistic")
    assert (model.spec.time, model.spec.as_of, model.spec.label_id) == ("date", "date (listed)", "holder")
    assert model.features(log, entities=listing)["events_count"].sum() == 701
    with pytest.raises(AskanceError, match="spell the entities alike"):
        model.score(log, entities=listing.with_columns(pl.format("x{}", "id").alias("holder")))


def test_label_times_as_excel_dates_are_found_under_any_fitting_name():
    reports = plain_log().filter(fraud=1).select("id", reported=pl.col("at").dt.epoch("s") / 86_400 + 25_569 + 5)
    assert training_data(plain_log().drop("fraud"), reports).schema.label_delay == "5d"
