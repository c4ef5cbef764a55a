"""Several replicas on a real Redis."""

import signal
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import polars as pl
import pytest
from helpers import count_is, event
from servers import Service

import askance
from askance.stores.log import StoreError


def test_1000_concurrent_events_count_1000_and_redis_away_is_a_503(counting_model, redis_server):
    services = [Service(counting_model, "--state", redis_server.url) for _ in range(2)]
    with services[0] as first, services[1] as second, ThreadPoolExecutor(16) as pool:
        sent = [(services[number % 2], event(number // 2 if number < 100 else number - 50)) for number in range(1050)]
        answers = list(pool.map(lambda pair: pair[0].post("/v1/score", pair[1]), sent))
        assert answers[0:100:2] == answers[1:100:2]  # Each of these went to both replicas.
        for service in services:
            assert "exactly 1000" in service.post("/v1/score?record=false", event("probe", 1))["reasons"]
        first.post("/v1/score", event("case", card="other", signal=4))
        assert "id=case" in second.client.get("/review").text
        second.post("/v1/labels", {"id": "case", "label": True})
        assert "id=case" not in first.client.get("/review").text

        redis_server.stop()
        first.post("/v1/score", event("away"), 503)
        first.post("/v1/score?record=false", event("away"), 503)
        assert first.client.get("/healthz").status_code == 503
        redis_server.start()
        assert "exactly 1000" in second.post("/v1/score", event("back", 1))["reasons"]
        redis_server.client.flushall()
        assert "lost the log" in first.post("/v1/score", event("empty"), 503)["error"]


def test_a_stalled_redis_costs_the_waiting_requests_one_timeout_between_them(counting_model, redis_server):
    with askance.load(counting_model).live(redis_server.url) as live:
        redis_server.process.send_signal(signal.SIGSTOP)
        for message in ("TimeoutError", "does not answer"):
            with pytest.raises(StoreError, match=message):
                live.score(event(message))
    redis_server.process.send_signal(signal.SIGCONT)
    with pytest.raises(askance.AskanceError, match="no service state"):
        askance.export(counting_model, state=f"{redis_server.url}/7")


def test_events_and_labels_sent_in_turn_score_as_in_batch(model, cards, redis_server, tmp_path):
    new, answers = cards[1][:400], []
    features = {**model.spec.features, "known": {"stat": "fraud_count", "by": ["category"], "window": "7d"}}
    (model := askance.train(cards[0], spec=model.spec, features=features, learner="logistic")).save(tmp_path / "model")
    services = [Service(tmp_path / "model", "--state", redis_server.url) for _ in range(2)]
    with services[0], services[1]:
        for number, row in enumerate(new.with_columns(pl.col("paid_at").cast(str)).to_dicts()):
            is_fraud = row.pop("fraud")
            answers.append(services[number % 2].post("/v1/score", row)["score"])
            services[1 - number % 2].post("/v1/labels", {"id": row["payment_id"], "label": is_fraud})
    assert answers == pytest.approx(model.score(new)["score"].to_list(), abs=1e-12)
    assert answers != pytest.approx(model.score(new.drop("fraud"))["score"].to_list(), abs=1e-12)


def test_an_event_whose_replica_died_before_answering_is_answered_by_another(counting_model, redis_server):
    first, second = (askance.load(counting_model).live(redis_server.url) for _ in range(2))
    first.score([event(number) for number in range(3)])
    with patch.object(first.store, "settle", side_effect=StoreError), pytest.raises(StoreError):
        first.score(event("orphan"))
    second.score(event("later"))
    assert "exactly 3" in second.score(event("orphan"))["reasons"]
    assert first.score(event("orphan")) == second.score(event("orphan"))


def test_a_running_replica_follows_an_erasure_and_a_log_that_went_back(counting_model, redis_server):
    live = askance.load(counting_model).live(redis_server.url)
    live.score([event(number) for number in range(100)] + [event("other", card="other")])
    with patch("askance.Model.save"):
        assert askance.forget(counting_model, {"card": "new"}, state=redis_server.url)["state"] == 100
    live.score([event(number) for number in range(200, 204)])
    redis_server.client.xdel("askance:log", redis_server.client.xrevrange("askance:log", count=1)[0][0])
    assert count_is(live, 3)
