"""The console's index, verdicts, holds and listings, without a browser."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import duckdb
import polars as pl
import pytest
from helpers import DAY, event, only, plain_log

import askance
from askance.live.listings import Listing, listings_in, put_on_list
from askance.live.live import ConflictError
from askance.review.holds import HELD_FOR, hold, hold_next
from askance.review.keys import Key
from askance.review.overview import overview_of
from askance.review.records import Filter, Records
from askance.review.verdicts import ContestedError, decide, undo
from askance.stores.log import StoreError

LOG = plain_log(600).with_columns(to="c" + (pl.int_range(pl.len()) * 7 % 40).cast(str))
FEATURES = only("signal") | {"frauds": {"stat": "fraud_count", "by": ["card"], "window": "all"}}
SETTINGS = {"label": "fraud", "keys": ["card", "to"], "parties": ["card", "to"], "learner": "logistic"}


@pytest.fixture(scope="module")
def transfers():
    return askance.train(LOG, label_delay="1d", features=FEATURES, **SETTINGS)


def caught_up(records):
    while not records.index.step():
        pass
    return records


def test_timelines_counts_and_cases_equal_sql_through_verdicts_restarts_and_expiry(transfers, state):
    chance, sent, labels, flagged = random.Random(0), [], {}, set()

    def check(records, logged):
        rows = pl.concat([LOG.with_columns(pl.col("at").dt.epoch("s")), pl.DataFrame(logged)], how="diagonal_relaxed")
        rows = rows.with_row_index().with_columns(label=pl.col("id").replace_strict(labels, default=pl.col("fraud")))
        for name in ("c1", "c2", "c39"):
            query = f'SELECT id, label FROM rows WHERE \'{name}\' IN (card, "to") ORDER BY "at" DESC, index DESC'
            expected, key, found = duckdb.sql(query).fetchall(), Key("card", name), []
            while page := records.at(records.arrivals_of(key, 7, *[(each.time, each.arrival) for each in found[-1:]])):
                found += page
            assert [each.id for each in found] == [id for id, _ in expected]
            assert (records.events_on(key), records.frauds_on(key)) == (len(found), sum(bool(n) for _, n in expected))
            assert set(records.open_on(key, 999)[1]) == {id for id, _ in expected} & flagged - labels.keys()
        assert records.count_cases(Filter()) == records.count_cases(Filter(score=0))
        assert records.queued(Filter(), 999).keys() == flagged & set(rows["id"]) - labels.keys()

    with transfers.live(state) as live:
        records = Records(live.primary.follower, live.folder)
        for number in range(150):
            card, to = (f"c{chance.randrange(4)}" for _ in range(2))
            sent.append(event(f"e{number}", chance.randrange(-3, 3) * DAY, card, to=to, signal=chance.choice([-3, 6])))
            flagged |= {sent[-1]["id"]} if live.score(sent[-1])["decision"] == "review" else set()
            if number % 3 == 0 and (id := chance.choice([f"t{chance.randrange(600)}", sent[-1]["id"]])) not in labels:
                verdicts = decide(live, "first", {id: 0}, label := chance.random() < 0.5, "", False)
                undo(live, "first", verdicts) if number % 2 else labels.update({id: int(label)})
                labels |= {id: 0} if number % 2 and id[0] == "t" and not live.label(id, False) else {}
            if chance.random() < 0.2:
                caught_up(records)
            if number == 60:
                cut, early = time.time_ns(), set(labels)
        check(caught_up(records), sent)
        found = overview_of(records, 24, 1).decisions["review"]
        assert (found.events, found.labelled) == (len(flagged), len(flagged & labels.keys()))
        records.index.close()
        check(records := caught_up(Records(live.primary.follower, live.folder)), sent)
        live.expire(cut)
        records.index.follow_expiry()
        labels = {id: label for id, label in labels.items() if id not in early}
        check(records, sent[61:])


def test_an_undo_leaves_the_features_and_the_export_as_they_were(transfers, state, tmp_path):
    transfers.save(tmp_path / "model")
    known = LOG.filter(fraud=1).row(0, named=True)
    with transfers.live(state) as live:
        live.score([event(id, card=known["card"], to="x") for id in ("plain", "charged")])
        live.label("charged", True)

        def frauds():
            return live.features(event("probe", 9 * DAY, known["card"], to="x"))["frauds"]

        before = frauds()
        for id, label, change in (("plain", True, 1), ("charged", False, -1), (known["id"], False, -1)):
            seen = {id: getattr(live.store.find("label", id), "position", 0)}
            verdicts = decide(live, "first", seen, label, "", False)
            assert decide(live, "first", seen, label, "", False) == verdicts  # It was sent twice.
            assert frauds() == before + change
            with pytest.raises(ConflictError, match="Only the analyst"):
                undo(live, "second", verdicts)
            undo(live, "first", verdicts)
            assert frauds() == before
            with pytest.raises(ConflictError, match="already undone"):
                undo(live, "first", verdicts)
    assert askance.export(tmp_path / "model", state=state, only_labels=True).rows() == [("charged", "1")]


def test_racing_replicas_share_no_case_and_one_verdict_wins(transfers, redis_server):
    replicas = [transfers.live(redis_server.url) for _ in range(6)]
    ids = [answer["id"] for answer in replicas[0].score([event(f"e{n}", to="x", signal=6) for n in range(20)])]

    def verdict(number, id):
        try:
            return bool(decide(replicas[number], f"analyst {number}", {id: 0}, True, "", True))
        except ContestedError:
            return False

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda n: hold_next(replicas[n].store, f"analyst {n}", ids), range(6))) == set(ids[:6])
        assert [sum(pool.map(verdict, range(6), [id] * 6)) for id in ids[10:]] == [1] * 10
    assert hold(replicas[0].store, "late", ids[0]).startswith("analyst")
    with patch("time.time_ns", return_value=time.time_ns() + HELD_FOR):
        assert hold(replicas[0].store, "late", ids[0]) is None


def test_an_event_that_another_replica_answers_later_still_becomes_a_case(transfers, redis_server):
    live = transfers.live(redis_server.url)
    records = Records(live.primary.follower, None)
    with patch.object(live.store, "settle", side_effect=StoreError), pytest.raises(StoreError):
        live.score(slow := event("slow", to="x", signal=6))
    assert caught_up(records).count_cases(Filter()) == 0
    live.score(slow)
    assert list(caught_up(records).queued(Filter(), 9)) == ["slow"]
    assert overview_of(records, 24, 1).decisions["review"].events == 1


def test_a_listing_covers_both_parties_outlasts_models_and_retention_and_ends(transfers, state, tmp_path):
    now = time.time_ns()
    with transfers.live(state) as live:
        for value, until in (("gone", None), ("brief", now + 60 * 10**9)):
            put_on_list(live.store, Listing("card", value, "block", until, "first", now))
        assert live.score(event(1, to="Brief"))["rule"] == "to on the analysts' block list"
        live.expire(time.time_ns())
    other = askance.train(LOG.drop("to"), label="fraud", keys=[], features=only("signal"), learner="logistic")
    with other.live(state) as live:  # It does not even read the column.
        assert live.score(event(2, card="brief"))["decision"] == "block"
        with patch("time.time_ns", return_value=now + 61 * 10**9):
            assert live.score(event(3, card="brief"))["decision"] == "allow"
    other.save(tmp_path / "model")
    askance.forget(tmp_path / "model", {"card": "gone"}, state=state)
    with other.live(state) as live:
        assert [listing.value for listing in listings_in(live.store)] == ["brief"]


def test_a_model_without_a_label_delay_still_shows_its_past_frauds_and_a_damaged_index_is_made_again(tmp_path):
    with askance.train(LOG, features=only("signal"), **SETTINGS).live(tmp_path) as live:
        live.score(event("case", to="x", signal=6))
        caught_up(Records(live.primary.follower, tmp_path / "console")).index.close()
        next((tmp_path / "console").iterdir()).write_bytes(b"x" * 9999)
        records = caught_up(Records(live.primary.follower, tmp_path / "console"))
        assert records.count_cases(Filter()) == 1
        assert (
            records.frauds_on(Key("card", "c1"))
            == LOG.filter((pl.col("card") == "c1") | (pl.col("to") == "c1"))["fraud"].sum()
            > 0
        )
