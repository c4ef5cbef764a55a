"""`askance serve`, as a real process."""

import asyncio
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import pytest
from helpers import event, only, plain_log
from servers import Service, wait_for

import askance
from askance.service.app import build_app
from askance.service.batcher import RequestBatcher
from askance.service.guard import Tokens
from askance.service.pages.worker import ConsoleWorker

CARD = "4111111111111111"


@pytest.fixture(scope="module")
def service(counting_model, tmp_path_factory):
    with Service(counting_model, "--state", tmp_path_factory.mktemp("state")) as running:
        yield running


def test_the_routes(service, counting_model):
    answer = service.post("/v1/score", event(17, card="routes"))
    assert list(answer) == ["id", "score", "decision", "reasons", "model"]
    assert answer["score"] == askance.load(counting_model).score([event(17, card="routes")])["score"].item()
    assert service.post("/v1/score", [event(17, card="routes")]) == [answer]
    for _ in range(2):
        assert service.post("/v1/score?record=false&explain=true", event("tried", card="routes"))["reasons"]
    service.post("/v1/labels", {"id": "tried", "label": True}, 404)
    assert service.post("/v1/labels", [{"id": 17, "label": 1}]) == {"labelled": 1}
    assert service.client.get("/healthz").json() == {"status": "ok", "model": answer["model"]}
    assert 'askance_answers_total{decision="allow"}' in service.client.get("/metrics").text
    assert "signal" in service.client.get("/docs").text
    assert "routes" in service.client.get("/review/export.csv").text
    body = service.client.get("/openapi.json").json()["paths"]["/v1/score"]["post"]["requestBody"]
    assert body["content"]["application/json"]["schema"]["oneOf"][0]["required"] == ["id", "at", "amount"]


def test_mistakes_name_their_field_and_the_log_holds_no_key_or_amount(service):
    service.post("/v1/score", event("first", card=CARD, amount=98765.43))
    assert service.post("/v1/score", event("first", card=CARD), 409)["field"] == "id"
    refusal = service.post("/v1/score", [event("a"), event("b", amount=CARD + "x")], 422)
    assert (refusal["field"], refusal["item"], CARD in refusal["error"]) == ("amount", 1, False)
    service.post("/v1/score?recrod=false", event("c"), 422)
    service.post("/v1/score", [event(n) for n in range(1001)], 413)
    service.post("/v1/score", event("d", note="x" * 5_000_000), 413)
    for content, kind, status in (
        (b"{", "application/json", 400),
        (b"[" * 9999, "application/json", 400),
        (b"{}", "text/plain", 415),
    ):
        assert service.client.post("/v1/score", content=content, headers={"Content-Type": kind}).status_code == status
    assert {"status": 422, "field": "amount"}.items() <= next(
        line for line in service.lines() if line.get("field") == "amount"
    ).items()
    assert len(service.lines()) == len(service.log.read_text().splitlines())
    assert not any(secret in service.log.read_text() for secret in ("1111", "98765"))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_foreign_page_can_neither_post_nor_read(service, headers):
    for response in (
        service.client.post("/v1/score", json=event("foreign"), headers=headers),
        service.client.get("/review", headers=headers),
    ):
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers
    service.post("/v1/labels", {"id": "foreign", "label": True}, 404)


def test_another_host_needs_a_token_and_one_state_serves_one_process(run, service, counting_model):
    assert "ASKANCE_TOKEN" in run("serve", counting_model, "--host", "0.0.0.0").err
    assert "Another process" in run("serve", counting_model, "--port", 0, "--state", service.process.args[6]).err
    assert "Cannot listen" in run("serve", counting_model, "--port", service.url.rpartition(":")[2]).err
    assert "at least that" in run("serve", counting_model, "--port", 0, "--state", "s", "--retention", "1h").err


def in_process(counting_model, visit, *tokens):
    async def main():
        batcher = RequestBatcher(askance.load(counting_model).live())
        transport = httpx.ASGITransport(build_app(batcher, ConsoleWorker(batcher), None, Tokens(*tokens)))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await visit(client)

    with ThreadPoolExecutor(1) as pool:  # Playwright may have a loop in this thread.
        return pool.submit(asyncio.run, main()).result()


def test_a_token_guards_all_but_the_health_check_and_a_second_one_only_scores_and_labels(counting_model):
    async def visit(client):
        async def statuses(**way):
            paths = "/review", "/review/export.csv", "/review/search?q=1", "/metrics", "/healthz"
            bodies = {"/v1/score": event(1), "/v1/labels": {"id": 1, "label": 0}, "/review/release": {}}
            found = [await client.post(path, json=body, **way) for path, body in bodies.items()]
            return [each.status_code for each in (*found, *[await client.get(path, **way) for path in paths])]

        assert await statuses() == await statuses(headers={"Authorization": "Bearer wrong"}) == [401] * 7 + [200]
        assert await statuses(headers={"Authorization": "Bearer caller"}) == [200, 200, *[403] * 5, 200]
        assert await statuses(headers={"Authorization": "Bearer sesame"}) == [200, 200, 303, *[200] * 5]
        assert await statuses(auth=("", "sesame")) == [200, 200, 303, *[200] * 5]

    in_process(counting_model, visit, "sesame", "caller")
    for tokens, host in (
        (Tokens(None, "x"), "localhost"),
        (Tokens("x", "x"), "::1"),
        (Tokens("x" * 16, "y"), "0.0.0.0"),
    ):
        with pytest.raises(askance.AskanceError, match="ASKANCE_SCORE_TOKEN"):
            tokens.check(host)


def test_a_full_queue_answers_503_and_records_none_of_those(counting_model, monkeypatch):
    monkeypatch.setattr("askance.service.batcher.MOST_WAITING", 3)

    async def visit(client):
        sent = await asyncio.gather(*(client.post("/v1/score", json=event(number)) for number in range(20)))
        return [each.status_code for each in sent], await client.post("/v1/score", json=event("probe", 9))

    statuses, probe = in_process(counting_model, visit)
    assert statuses == [200] * 3 + [503] * 17
    assert "exactly 3" in probe.json()["reasons"]


def test_a_reload_loses_no_request_and_a_signal_ends_the_service_cleanly(counting_model, tmp_path):
    folder = shutil.copytree(counting_model, tmp_path / "model")
    spec = askance.load(folder).spec
    with Service(folder) as service, ThreadPoolExecutor(1) as pool:
        first = service.post("/v1/score", event("first"))["model"]
        sending = pool.submit(lambda: [time.sleep(0.004) or service.post("/v1/score", event(n)) for n in range(98)])
        askance.train(plain_log(), spec=spec, learner="outlier").save(folder)
        second = service.post("/v1/reload", {})["model"]
        assert sending.result()[0]["model"] == first != second
        assert service.post("/v1/score", event("last"))["model"] == second

        with (folder / "askance.toml").open("a") as file:
            file.write("\n[block]\ncard = ['listed']\n")
        service.post("/v1/reload", {})
        assert service.post("/v1/score", event("x", card="listed"))["decision"] == "block"
        askance.train(
            plain_log().with_columns(shop="card"), label="fraud", keys=["shop"], features=only("signal")
        ).save(folder, discard_policy=True)
        assert "needs shop" in service.post("/v1/reload", {}, 409)["error"]
        assert "exactly 100" in service.post("/v1/score", event("probe"))["reasons"]
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait() == 0
        assert "Stopped" in service.lines()[-1]["message"]
    assert (tmp_path / "model-state/log.sqlite").exists()


def test_20_kills_under_load_lose_no_answer_and_count_nothing_twice(counting_model, tmp_path):
    numbers, answered, labelled, unsure, chance = count(), {}, [], [], random.Random(0)

    def load(service, started):
        while True:
            id = unsure.pop() if unsure else next(numbers)
            try:
                answered[id] = service.post("/v1/score", event(id, card=f"k{id % 3}"))
                started.set()
                if id % 7 == 0:
                    labelled.append(service.post("/v1/labels", {"id": id, "label": True}) and str(id))
            except httpx.TransportError:
                return id

    for _ in range(20):
        with Service(counting_model, "--state", tmp_path) as service, ThreadPoolExecutor(4) as pool:
            started = threading.Event()
            senders = [pool.submit(load, service, started) for _ in range(4)]
            assert started.wait(30)
            time.sleep(chance.uniform(0, 0.2))
            service.process.kill()
            unsure += [sender.result() for sender in senders]

    with askance.load(counting_model).live(tmp_path) as live:
        logged = [entry.id for entry in live.store.entries() if entry.kind == "event"]
        assert len(logged) == len(set(logged)) > 300
        assert set(map(str, answered)) <= set(logged)
        assert all(live.store.find("label", id) for id in labelled)
        assert live.score([event(id, card=f"k{id % 3}") for id in answered]) == list(answered.values())
        counts = [live.features(event("x", 1, f"k{n}"))["card_count_1d"] for n in range(3)]
        assert sum(counts) == len(logged)


def test_schemathesis_finds_no_500(service, tmp_path):
    checks = "--checks not_a_server_error,response_schema_conformance --max-examples 25 --seed 0"
    line = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json", *checks.split()]
    done = subprocess.run(
        line, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"NO_PROXY": "127.0.0.1"}
    )
    assert done.returncode == 0, done.stdout
    assert "Tested: 9" in done.stdout
    assert not any("exception" in line for line in service.lines())


def test_the_demo_fills_the_queue(tmp_path):
    with Service("--rows", 3000, "--serve", command="demo", cwd=tmp_path) as service:
        assert wait_for(lambda: "review/case" in service.client.get("/review").text, 20)
