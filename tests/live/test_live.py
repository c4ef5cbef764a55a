"""`model.live()`, on each kind of store."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from unittest.mock import patch

import pandas as pd
import polars as pl
import pytest
from helpers import DAY, FORMATS, count_is, event, only, plain_log

import askance
from askance import AskanceError
from askance.live.follower import Follower
from askance.live.listings import listings_in
from askance.live.live import ConflictError
from askance.stores.log import StoreError


@pytest.fixture
def counting(counting_model):
    return askance.load(counting_model)


def test_the_answers_are_batch_scorings_across_a_restart(model, cards, state):
    policy = {
        "decisions": {"fee": 5, "wrong_block": 30, "review": 2},
        "rules": [{"when": "card_count_10m > 1", "then": "review"}],
    }
    model, new, answers = model.with_policy(**policy), cards[1][:500], []
    for part in (new[:300], new[300:]):
        with model.live(state) as live:
            answers += [live.score(row) for row in part.to_dicts()]
    expected = model.score(new)
    assert [answer["score"] for answer in answers] == pytest.approx(expected["score"].to_list(), abs=1e-12)
    assert [(a["id"], a["decision"], a["reasons"]) for a in answers] == expected.drop("score").rows()
    assert expected["decision"].n_unique() > 1


def test_100_at_once_count_100_and_a_repeat_gets_its_first_answer(counting, state):
    with counting.live(state) as live, ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(live.score, [event(number % 100, number % 100) for number in range(101)]))
        assert (
            answers[100] == answers[0] == live.score({**dict(reversed(event(0).items())), "amount": 10.0, "note": None})
        )
        with pytest.raises(ConflictError, match="other content"):
            live.score([event("fresh"), event(0, amount=11)])
        assert count_is(live, 100)


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (event(9, amount="lots"), "amount"),
        (event(9, at="yesterday"), "at"),
        (event(None), "id"),
        ({"id": 9, "card": "new", "amount": 1, "signal": 1}, "at"),
        ({"id": 9, "at": 1, "card": "new", "amount": 1, "signl": 1}, "signal"),
        (event(1, amount=2), "id"),
        (7, ""),
    ],
)
def test_a_bad_array_is_refused_whole(counting, bad, field):
    with counting.live() as live:
        with pytest.raises(AskanceError) as refusal:
            live.score([event(1), bad])
        assert refusal.value.field == field
        live.score([event(number) for number in (2, 3, 4, 4)])
        assert count_is(live, 3)


@pytest.mark.parametrize(("at", "code"), [("2150-01-01", "future-time"), ("9999-01-01", "no-time"), (None, "no-time")])
def test_an_absurd_time_is_answered_and_kept_out_of_history(counting, at, code):
    with counting.live() as live:
        live.score([event(1), event(2)])
        assert code in live.score(event(3, at=at))["warnings"][0]
        assert "warnings" not in live.score(event(4, 1))
        assert count_is(live, 3)


def test_a_gap_is_told_in_answers_for_as_long_as_windows_reach_it(counting, caplog):
    with counting.live() as live:
        answers = [live.score(event(hour, 10 * DAY + hour * 3600)) for hour in range(27)]
    assert ["history-gap" in str(answer.get("warnings")) for answer in answers] == [True] * 25 + [False] * 2
    assert caplog.text.count("history-gap") == 1


def test_a_label_counts_from_its_delay_and_a_correction_withdraws_it(counting):
    rule = {"when": "card_fraud_count_7d == 1", "then": "block"}
    with counting.with_policy(rules=[rule]).live() as live:

        def decisions():
            return [live.score(event("probe", second), record=False)["decision"] for second in (DAY - 1, DAY)]

        live.score(event("bad"))
        live.label("bad", True)
        assert decisions() == ["allow", "block"]
        with pytest.raises(AskanceError, match="No event has the id 'nobody'"):
            live.labels([{"id": "bad", "label": False}, {"id": "nobody", "label": True}])
        with pytest.raises(AskanceError, match="true or false"):
            live.label("bad", "maybe")
        assert decisions() == ["allow", "block"]
        live.label("bad", "no")
        assert decisions() == ["allow", "allow"]


def test_a_correction_without_a_time_follows_a_label_that_was_known_late(counting):
    with counting.with_policy(rules=[{"when": "card_fraud_count_7d == 1", "then": "block"}]).live() as live:
        live.score(event("bad"))
        live.labels({"id": "bad", "label": True, "knownAt": event("", 3 * DAY)["at"]})
        assert [live.score(event("p", d * DAY), record=False)["decision"] for d in (2, 4)] == ["allow", "block"]
        live.label("bad", False)
        assert live.score(event("p", 4 * DAY), record=False)["decision"] == "allow"
        with pytest.raises(AskanceError, match="known_at"):
            live.label("bad", True, 1e308)


def test_a_retry_may_quote_its_numbers_and_pandas_blanks_are_blank(counting):
    with counting.live() as live:
        assert live.score(event(777, note=pd.NaT))["score"] == live.score(event("777", amount="10"))["score"]


def test_expired_events_leave_history_though_later_ones_were_saved_with_them(counting, state):
    with counting.live(state) as live:
        live.score([event(number) for number in range(10)])
        cut = time.time_ns()
        live.score([event(number) for number in (10, 11, 12)])
        assert live.expire(cut) == 10
        assert count_is(live, 3)
    with counting.live(state) as live:
        assert count_is(live, 3)


@pytest.mark.parametrize("start", [0, 4096, 8192])
def test_a_damaged_snapshot_is_made_again(counting, tmp_path, start):
    with counting.live(tmp_path) as live:
        live.score([event(number) for number in range(100)])
    with next(tmp_path.glob("snapshot-*.sqlite")).open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 4096)
    with counting.live(tmp_path) as live:
        with suppress(StoreError):  # Damage that the start did not meet costs one request.
            count_is(live, 100)
        assert count_is(live, 100)


def test_reviews_stop_at_the_days_capacity_even_across_a_restart(counting, state):
    limited, decisions = counting.with_policy(decisions={"capacity": 2}), []
    for number, second in enumerate([10, 20, 30, DAY + 10]):
        with limited.live(state) as live:
            decisions.append(live.score(event(number, second, f"x{number}", signal=4))["decision"])
    assert decisions == ["review", "review", "allow", "review"]


def test_a_restart_replays_only_what_its_snapshot_lacks(counting, tmp_path):
    live = counting.live(tmp_path)
    for number in range(1000):
        live.score(event(number))
    with pytest.raises(AskanceError, match="Another process"):
        counting.live(tmp_path)
    live.store.close()  # As if killed: no last snapshot.
    with patch.object(Follower, "apply", autospec=True, side_effect=Follower.apply) as apply:
        live = counting.live(tmp_path)
    assert 0 < apply.call_count < 300
    assert count_is(live, 1000)
    assert all(file.stat().st_mode & 0o077 == 0 for file in tmp_path.iterdir())
    live.close()
    next(tmp_path.glob("snapshot-*.sqlite")).write_bytes(b"damaged" * 100)
    with counting.live(tmp_path) as live:
        assert count_is(live, 1000)


def test_on_a_full_disk_nothing_is_recorded(counting, tmp_path):
    with counting.live(tmp_path) as live:
        live.score([event(1), event(2)])
        live.store._db.execute("PRAGMA max_page_count = 1")
        for events in (event(3, note="x" * 9000), [event(3), event(4, note="x" * 9000, signal=4)]):
            with pytest.raises(StoreError, match="full"):
                live.score(events)
        live.store._db.execute("PRAGMA max_page_count = 100000")
        live.score(event(3, amount=5))
        assert count_is(live, 3)
        assert live.store.cases_of(["4"]) == []


def test_another_model_takes_over_the_log_unless_it_needs_what_was_never_stored(counting, state):
    with counting.live(state) as live:
        live.score([event(number, number) for number in range(3)])
    newer = pl.concat(
        [
            plain_log(),
            plain_log()[-1:].with_columns(
                id=pl.lit("0"), card=pl.lit("new"), at=pl.lit(event(0)["at"] * 1000).cast(pl.Datetime("ms"))
            ),
        ]
    )
    spec = counting.spec.replace(learner="logistic")
    with askance.train(newer, spec=spec).live(state) as live:  # It has learnt from one of the three.
        assert count_is(live, 3)
    needy = askance.train(plain_log().with_columns(shop="card"), label="fraud", keys=["shop"], features=only("signal"))
    for _ in range(2):
        with pytest.raises(AskanceError, match="needs shop"):
            needy.live(state)
    with counting.live(state) as live:
        assert count_is(live, 3)


def test_old_entries_expire(counting, state):
    with counting.live(state) as live:
        live.score([event(number, signal=4) for number in range(5)])
        live.primary.follower.tidy(now=True)
        assert len(live.store.cases_of([*"01234"])) == 5
        cut = time.time_ns()
        live.score([event(number) for number in range(5, 8)])
        assert live.expire(cut) == 5
        assert count_is(live, 3)
        assert live.store.cases_of([*"01234"]) == []


@pytest.mark.parametrize("demo", ["bids", "driving"])
def test_an_entitys_score_is_the_batch_profile_of_its_stored_events(demo, tmp_path):
    tables = askance.simulate(demo, 8000)
    if demo == "bids":
        past, new = tables["bids"][:-25], tables["bids"][-25:]
        model = askance.train(past, recipe="bids", labels=tables["train"]["bidder_id", "outcome"], learner="logistic")
        labels = (
            tables["test"][:400]
            .select("bidder_id", outcome=1)
            .filter(pl.col("bidder_id").is_in(past["bidder_id"].implode()))
        )
    else:
        new, labels = tables["test"].sort("TERMINALNO", "TIME")[:25], None
        model = askance.train(tables["train"], recipe="driving", learner="logistic")
    entity = model.spec.entity
    if labels is not None:
        with model.live(tmp_path) as live:
            live.labels(labels.rename({entity: "id", "outcome": "label"}).to_dicts())
    for start, end in pairwise((0, 1, 9, 25)):
        with patch.object(Follower, "apply", side_effect=AssertionError("replayed")), model.live(tmp_path) as live:
            for row in new[start:end].to_dicts():
                tried, answer = live.score(row, record=False), live.score(row)
                assert tried == answer
        expected = model.score(new[:end], labels=labels).filter(pl.col(entity) == row[entity])
        assert (answer["id"], answer["score"]) == (row[entity], pytest.approx(expected["score"].item(), abs=1e-9))


def test_each_released_state_opens_whole(tmp_path):
    for example in FORMATS.glob("state/*"):
        state = shutil.copytree(example, tmp_path / example.name)
        model, rows = (
            askance.load(example.parents[1] / "1/events/model"),
            pl.read_csv(example.parents[1] / "1/events/new.csv"),
        )
        before = askance.why(example.parents[1] / "1/events/model", rows[0, 0], state=state)
        assert (before["features"] is None) == (before["shadows"] == []) == (example.name == "1")
        with model.live(state) as live:
            assert askance.why(example.parents[1] / "1/events/model", rows[0, 0], state=state) == before
            more = ["label"] * 3 + ["listing"] if example.name == "3" else []
            assert [entry.kind for entry in live.store.entries()] == ["event"] * 20 + ["label"] + more
            assert (
                len(live.store.cases_of([entry.id for entry in live.store.entries(0, 21)]))
                == {"1": 19, "2": 19, "3": 18}[example.name]
            )
            assert len(listings_in(live.store)) == len(more[:1])
            assert {answer["model"] for answer in live.score(rows[:20].to_dicts())} == {before["model"]}
            assert before["model"].startswith(model.name)
            assert live.score(rows.row(20, named=True))["score"] == pytest.approx(model.score(rows)["score"][20])
    with sqlite3.connect(state / "log.sqlite") as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(AskanceError, match="Upgrade"):
        model.live(state)


@pytest.mark.parametrize("is_released_state", [False, True])
def test_only_a_new_model_is_refused_for_a_column_that_the_log_lacks(counting, tmp_path, is_released_state):
    log = plain_log().with_columns(shop=pl.col("card").str.slice(0, 2))
    features = {"visits": {"stat": "count", "by": ["shop"], "window": "1d"}}
    wider = askance.train(log, label="fraud", label_delay="1d", keys="shop", features=features, learner="logistic")
    for name, model in {"other": counting, "own": wider}.items():
        with model.live(tmp_path / name) as live:
            live.score(event("first"))
        if is_released_state:  # It has no note of the primary, and no snapshot of today's format.
            with sqlite3.connect(tmp_path / name / "log.sqlite") as database:
                assert database.execute("DELETE FROM notes WHERE name = 'primary'").rowcount == 1
            for file in set((tmp_path / name).iterdir()) - set((tmp_path / name).glob("log.*")):
                file.unlink()
    with wider.live(tmp_path / "own") as live:
        assert live.score(event("second"))["model"] == live.name
    with pytest.raises(AskanceError, match="needs shop, which no logged event has"):
        wider.live(tmp_path / "other")
