"""The service under trouble: failovers, idle connections, proxies, long arrays and odd fields."""

import asyncio
import json
import resource
import socket
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from helpers import event, only, plain_log
from servers import Redis, Service, wait_for

import askance
from askance import AskanceError
from askance.service.batcher import RequestBatcher
from askance.stores.log import StoreError


def test_scoring_goes_on_after_a_failover(counting_model, redis_server, tmp_path):
    second = Redis(tmp_path)
    try:
        with askance.load(counting_model).live(redis_server.url) as live:
            live.score([event(number) for number in range(3)])
            redis_server.client.config_set("repl-diskless-sync-delay", 0)
            second.client.replicaof("127.0.0.1", redis_server.port)
            wait_for(lambda: second.client.info()["master_link_status"] == "up")
            second.client.replicaof("NO", "ONE")
            redis_server.client.replicaof("127.0.0.1", second.port)
            with pytest.raises(StoreError, match="ReadOnly"):
                live.score(event("refused"))
            for connection in live.store._client.connection_pool._available_connections:
                connection.port = second.port  # As a name that now resolves to the new primary, while still connected.
            assert "exactly 3" in live.score(event("after"))["reasons"]
    finally:
        second.stop()


@pytest.mark.parametrize("password", ["Open#Sesame", "Open/Sesame", "Open?Sesame", "Open@Sesame", "[Open]Sesame"])
def test_a_redis_password_is_never_shown_and_may_come_from_the_environment(
    counting_model, redis_server, monkeypatch, password
):
    redis_server.client.config_set("requirepass", password)
    with pytest.raises(AskanceError) as error:
        askance.export(counting_model, state=redis_server.url.replace("//", f"//:{password}@"))
    assert not any(word in str(error.value).lower() for word in ("open", "sesame"))
    monkeypatch.setenv("ASKANCE_REDIS_PASSWORD", password)
    askance.load(counting_model).live(redis_server.url).close()


def test_guards_hold_for_proxies_idle_connections_and_reloads(tmp_path):
    def save(window):
        features = only("signal") | {"count": {"stat": "count", "by": ["card"], "window": window}}
        askance.train(plain_log(), label="fraud", features=features, learner="logistic").save(tmp_path / "model")

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, 700))

    save("1d")
    with Service(tmp_path / "model", "--retention", "10d", preexec_fn=few_files) as service, ExitStack() as stack:
        address = ("127.0.0.1", service.client.base_url.port)
        for header in ("X-Forwarded-For", "Forwarded", "Via", "X-Real-IP"):
            assert service.client.get("/review/export.csv", headers={header: "203.0.113.9"}).status_code == 403
        with socket.create_connection(address) as proxy:
            proxy.sendall(b"GET /review/export.csv HTTP/1.0\r\nHost: localhost\r\n\r\n")
            assert b" 403 " in proxy.recv(100)
        idle = [stack.enter_context(socket.create_connection(address, 20)) for _ in range(600)]
        before = service.post("/v1/score", event("first"))["model"]
        wait_for(lambda: sum(is_closed(each) for each in idle) >= 350, 20)
        save("30d")
        assert "--retention" in service.post("/v1/reload", {}, 409)["error"]
        assert service.post("/v1/score", event("second"))["model"] == before


def is_closed(connection):
    connection.setblocking(False)
    try:
        return connection.recv(1) == b""
    except BlockingIOError:
        return False


def test_a_long_array_lets_others_pass_and_is_still_refused_whole(counting_model):
    async def main(live):
        batcher = RequestBatcher(live)
        events = [event(f"e{number}", number) for number in range(300)]
        for last in ({"amount": "much"}, {"id": "e0"}, {"id": "taken"}):
            await batcher.score(event("taken", card="other"))
            with pytest.raises(AskanceError, match=r"Item 300: .* None of the items"):
                await batcher.score([*events[:-1], events[-1] | last])
        assert [entry.id for entry in live.store.entries()] == ["taken"]
        array = asyncio.create_task(batcher.score(events))
        while not live.store.find("event", "e5"):
            await asyncio.sleep(0)
        await batcher.score(event("single", card="other"))
        assert not live.store.find("event", "e299")
        assert "exactly 100" in (await array)[100]["reasons"]
        assert await batcher.label([{"id": each["id"], "label": False} for each in events]) == 300
        calls = iter(range(999))
        failing = patch.object(
            live, "_record", side_effect=lambda *a, run=live._record: run(*a) if next(calls) < 3 else fail()
        )
        with failing, pytest.raises(AskanceError, match="were recorded") as error:
            await batcher.score([event(f"x{number}") for number in range(300)])
        assert sum(entry.id.startswith("x") for entry in live.store.entries()) == error.value.item > 0

    def fail():
        raise StoreError("The disk is full.")

    with askance.load(counting_model).live() as live:
        asyncio.run(main(live))


def test_fields_whose_names_vary_share_one_column_of_the_export(counting_model, tmp_path):
    with askance.load(counting_model).live(tmp_path) as live:
        live.score([event(number, channel="web", basket={f"sku{number}": 1}) for number in range(300)])
    table = askance.export(counting_model, state=tmp_path)
    assert {name for name in table.columns if not name.startswith("askance_")} == {
        *event(0),
        "fraud",
        "channel",
        "other_fields",
    }
    assert json.loads(table["other_fields"][7]) == {"basket.sku7": 1}


def test_the_demo_asks_for_its_token_and_keeps_verdicts(run, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKANCE_TOKEN", "s" * 20)
    with patch("askance.serve") as serve:
        assert run("demo", "card-pca", "--rows", 6000, "--serve").status == 0
    assert serve.call_args.kwargs["token"] == "s" * 20
    with askance.load("askance-demo/model").live("askance-demo/model-state") as live:
        live.label(live.score(next(iter(serve.call_args.kwargs["traffic"])))["id"], True)
    assert "holds 1 verdict" in run("demo", "card-pca", "--rows", 6000).err
