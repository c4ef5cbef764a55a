"""Scoring against a model's history."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from helpers import only, plain_log
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError

COUNT = {"card_count_1h": {"stat": "count", "by": ["card"], "window": "1h"}}


def test_answers_come_in_input_order_whatever_it_is(model, cards):
    new = cards[1].unique("paid_at", maintain_order=True)
    scores = model.score(new)
    assert scores.columns == ["payment_id", "score", "decision", "reasons"]
    assert scores["payment_id"].equals(new["payment_id"])
    assert scores["score"].is_between(0, 1, "none").all()
    assert set(scores["decision"]) == {"allow", "review"}
    assert (scores["reasons"].is_not_null() == (scores["decision"] == "review")).all()
    assert_frame_equal(model.score(new.reverse()).reverse(), scores, check_exact=True)


@settings(max_examples=8)
@given(cut=st.integers(0, 1200))
def test_two_halves_with_remember_equal_scoring_at_once(saved_model, cards, tmp_path_factory, cut):
    new, folder = cards[1], tmp_path_factory.mktemp("halves")
    first = askance.load(saved_model)
    scores, features = first.score(new), first.features(new)
    early = first.score(new[:cut], remember=True)
    first.save(folder)
    second = askance.load(folder)
    assert_frame_equal(pl.concat([early, second.score(new[cut:])]), scores, check_exact=True)
    assert_frame_equal(second.features(new[cut:]), features[cut:], check_exact=True)


@settings(max_examples=8)
@given(cut=st.integers(1, 1200))
def test_later_rows_change_no_earlier_feature(saved_model, cards, cut):
    model = askance.load(saved_model)
    assert_frame_equal(model.features(cards[1][:cut]), model.features(cards[1])[:cut], check_exact=True)


def test_labels_that_rows_carry_count_only_after_the_delay(model, cards):
    new = cards[1]
    carried, unlabelled = model.features(new), model.features(new.drop("fraud"))
    unaware = new["paid_at"] < new["paid_at"][0] + timedelta(days=3)
    assert_frame_equal(carried.filter(unaware), unlabelled.filter(unaware), check_exact=True)
    assert carried["card_fraud_count_30d"].sum() > unlabelled["card_fraud_count_30d"].sum()
    listed = model.features(new.drop("fraud"), labels=new.filter(fraud=1).select("payment_id"))
    assert_frame_equal(listed, carried, check_exact=True)


def test_rows_already_in_history_keep_their_place(model, cards):
    past, new = cards
    overlapping = model.features(pl.concat([past[-500:], new, new[:5]]))
    assert_frame_equal(overlapping[500:-5], model.features(new), check_exact=True)
    assert_frame_equal(overlapping[-5:], overlapping[500:505], check_exact=True)
    expected = askance.history(past, time="paid_at", key="card", windows="7d")["card_count_7d"]
    assert model.features(past)["card_count_7d"].equals(expected)


def test_remembering_twice_counts_once(model, cards):
    before = model.score(cards[1])
    for _ in range(2):
        model.score(cards[1][:600], remember=True)
    assert len(model.history.remembered) == 1
    assert_frame_equal(model.score(cards[1]), before, check_exact=True)


def test_without_ids_a_row_is_known_by_its_content():
    log = plain_log().drop("id")
    log = pl.concat([log, log[-1:]])
    model = askance.train(log, label="fraud", keys="card", features=COUNT)
    counts = model.features(pl.concat([log, log[-1:]]))["card_count_1h"]
    assert counts[:-1].equals(askance.history(log, time="at", key="card", windows="1h")["card_count_1h"])
    assert counts[-1] == counts[-2] + 1


def test_row_numbers_that_restart_are_new_events(caplog):
    log = plain_log()
    numbered = [part.with_columns(id=pl.int_range(pl.len())) for part in (log[:1200], log[1200:])]
    model = askance.train(numbered[0], label="fraud", id="id", keys="card", features=COUNT)
    counts = model.features(numbered[1])["card_count_30d"]
    expected = askance.history(log, time="at", key="card", windows="30d")["card_count_30d"][1200:]
    assert (counts == expected).mean() > 0.9  # All but the cards that met their old row number by chance.
    assert "reused-ids" in caplog.text


@pytest.fixture(scope="module")
def ten_o_clock():
    log = plain_log().vstack(plain_log()[:1].with_columns(id=pl.lit("last"), card=pl.lit("mine"), at=_at(10, 0)))
    return askance.train(log, label="fraud", keys="card", features=COUNT)


def _at(hour, minute, year=2024):
    return pl.lit(datetime(year, 3, 1, hour, minute), pl.Datetime("ms"))


def _event(name, at):
    return pl.select(id=pl.lit(name), at=at, card=pl.lit("mine"), amount=1.0)


def test_a_window_reaches_back_inclusively_and_scoring_records_nothing(ten_o_clock):
    events = [_event("new", _at(*clock)) for clock in [(10, 30), (11, 0), (12, 0)]]
    assert [ten_o_clock.features(event)["card_count_1h"].item() for event in events] == [1, 1, 0]


def test_an_event_from_2099_changes_no_other(ten_o_clock):
    both = pl.concat([_event("odd", _at(10, 0, 2099)), _event("new", _at(10, 30))])
    assert_frame_equal(ten_o_clock.features(both)[1:], ten_o_clock.features(both[1:]))


def test_a_gap_after_the_history_stops_scoring(model, cards, caplog):
    with pytest.raises(AskanceError, match=r"history ends at .* --allow-gap"):
        model.score(cards[1][-100:])
    assert len(model.score(cards[1][-100:], allow_gap=True)) == 100
    assert "history-gap" in caplog.text


def test_unseen_categories_score_alike_and_unseen_cards_share_no_history():
    log = plain_log().with_columns(scheme=pl.when(pl.col("signal") > 1).then(pl.lit("visa")).otherwise(pl.lit("mc")))
    model = askance.train(log, label="fraud", keys="card", features=only("scheme", stat="category"))
    new = pl.concat([log[-1:]] * 3).with_columns(
        id=pl.Series(["x", "y", "z"]),
        card=pl.Series(["n1", "n2", "n3"]),
        scheme=pl.Series(["newpay", "otherpay", None]),
    )
    scores = model.score(new)["score"]
    assert scores.is_finite().all()
    assert scores[0] == scores[1]
    assert model.features(new)["card_count_1h"].to_list() == [0, 0, 0]


def test_rows_without_a_time_are_scored_but_not_remembered(model, cards, caplog):
    new = cards[1][:10].with_columns(pl.when(pl.int_range(10) != 3).then("paid_at"))
    before = len(model.history.times)
    assert model.score(new, remember=True)["score"].is_finite().all()
    assert len(model.history.times) == before + 9
    assert "row 4" in caplog.text


def test_no_rows_give_no_answers(model, cards):
    assert model.score(cards[1][:0]).shape == (0, 4)
