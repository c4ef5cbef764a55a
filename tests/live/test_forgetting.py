"""After `forget`, no byte of a value is left in any file."""

import re
from pathlib import Path

import polars as pl
import pytest
from helpers import count_is, event, only, plain_log
from servers import Service, wait_for

import askance
from askance import AskanceError

CARD = "4539148803436467"
SPELLINGS = [CARD, "4539 1488 0343 6467", "4539-1488-0343-6467"]
COUNT = {"card_count_1d": {"stat": "count", "by": ["card"], "window": "1d"}}


def files_holding(pattern, *folders):
    found = []
    for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
        content = pl.read_parquet(file).write_csv().encode() if file.suffix == ".parquet" else file.read_bytes()
        found += [file.name] * bool(re.search(pattern.encode(), content))
    return found


@pytest.fixture
def folder(tmp_path):
    """The card is in three spellings, in another column, in a composite key and on a list."""
    log = plain_log().with_columns(
        pl.col("card").replace(["c1", "c2", "c3", "c77"], [*SPELLINGS, "c7-zq"]),
        payee=("p" + pl.col("card").str.slice(1).shift()).replace("p4", CARD),
        email=pl.col("card").str.slice(0, 2) + "@example.com",
    )
    features = COUNT | only("payee", stat="frequency") | {"pair": {"stat": "frequency", "by": ["card", "email"]}}
    rules = [{"name": "exactly 3", "when": "card_count_1d == 3", "then": "block"}]
    policy = {"rules": rules, "block": {"card": [SPELLINGS[1], "other"]}}
    askance.train(log, label="fraud", keys="card", features=features, learner="logistic", **policy).save(
        tmp_path / "model"
    )
    return tmp_path / "model"


def test_forget_leaves_no_trace_and_spares_the_others(run, state):
    secret = "zq-7731"
    log = plain_log().with_columns(pl.col("card").replace("c1", secret))
    features = only("card", stat="label_rate") | {"count": {"stat": "count", "by": ["card"], "window": "all"}}
    askance.train(log, label="fraud", label_delay="1d", features=features, learner="logistic").save("model")
    others = pl.DataFrame([event("a", 9, "c2"), event("b", 9, "c3")])
    with askance.load("model").live(state) as live:
        live.score([event(f"its{n}", n, secret) for n in range(300)] + [event("kept", 5, "c2")])
        live.labels([{"id": id, "label": True} for id in ("its0", log.filter(card=secret)["id"][0], "kept")])
        before = live.score(others.to_dicts(), record=False)
    outcome = run("forget", "model", "--key", f"card={secret.upper()}", "--state", state)
    assert f"Erased {log.filter(card=secret).height} events from the model's history. Erased 300" in outcome.out
    for file in Path().rglob("*"):
        if file.is_file():
            content = pl.read_parquet(file).write_csv().encode() if file.suffix == ".parquet" else file.read_bytes()
            assert secret.encode() not in content, file
    with askance.load("model").live(state) as live:
        assert live.score(others.to_dicts(), record=False) == before
        stranger, forgotten = (live.score(event("c", 400, card), record=False) for card in ("nobody", secret))
        assert stranger == forgotten
        assert [entry.id for entry in live.store.entries()] == ["kept", "kept"]
    assert (
        askance.load("model")
        .evaluate(
            pl.concat([log.filter(pl.col("card") != secret), plain_log(300, 1).with_columns(id="x" + pl.col("id"))])
        )
        .data["rows"]["judged"]
        == 300
    )


def test_each_part_of_a_composite_key_can_be_forgotten_in_turn(folder):
    for column, value in [("email", "c7@example.com"), ("email", "c8@example.com"), ("card", "c7-zq")]:
        assert files_holding(value, folder)
        askance.forget(folder, {column: value})
        assert files_holding(value, folder) == []


def test_a_model_that_was_loaded_before_cannot_bring_a_key_back(folder):
    earlier = askance.load(folder)
    askance.forget(folder, {"card": CARD})
    with pytest.raises(AskanceError, match="was forgotten"):
        earlier.save(folder)
    assert askance.load(folder).settings.block == {"card": ["other"]}
    askance.train(plain_log(), label="fraud", features=COUNT, learner="logistic").save(folder)


def test_a_value_that_a_rule_spells_out_is_refused(folder):
    askance.load(folder).with_policy(rules=[{"when": f"card == '{CARD}'", "then": "block"}]).save(folder)
    with pytest.raises(AskanceError, match="spelled out in the model's rules"):
        askance.forget(folder, {"card": CARD})


def test_a_card_is_erased_in_every_spelling_while_the_service_runs(folder, state, request):
    redis = None if isinstance(state, Path) else request.getfixturevalue("redis_server")
    places, pattern = [folder, redis.folder if redis else state], r"4539\W?1488\W?0343"
    with Service(folder, "--state", state) as service:
        cards = [SPELLINGS[number % 3] if number % 10 == 0 else f"k{number}" for number in range(900)]
        service.post("/v1/score", [event(f"e{number}", number, card) for number, card in enumerate(cards)])
        service.post("/v1/score", [event("memo", 901, "kept", note=f"paid with {SPELLINGS[2]}.")])
        service.post("/v1/score", [event(f"kept{number}", 902, "kept") for number in range(3)])
        assert all(files_holding(pattern, place) for place in places)
        if redis:
            redis.client.config_set("rdbcompression", "no", "maxmemory", 1)
            service.post("/v1/score", event("full"), 503)
            assert service.client.get("/healthz").status_code == 503
        assert askance.forget(folder, {"card": SPELLINGS[1]}, state=state)["state"] == 91
        assert files_holding(pattern, *places) == []
        if redis:
            redis.client.config_set("maxmemory", 0)
        wait_for(lambda: "An erasure is applied" in service.log.read_text())
        assert "exactly 3" in service.post("/v1/score", event("next", 903, "kept"))["reasons"]
        assert askance.export(folder, state=state).height == 900 - 90 + 3 + 1
    assert files_holding(pattern, *places) == []


def test_a_scorer_in_a_program_follows_an_erasure_at_once(folder, state):
    with askance.load(folder).live(state) as live:
        live.score([event(number, card="gone") for number in range(3)])
        assert count_is(live, 3, card="gone")
        askance.forget(folder, {"card": "gone"}, state=state)
        assert not count_is(live, 3, card="gone")


def test_a_rewrite_of_redis_that_was_cut_off_loses_nothing(folder, redis_server):
    with askance.load(folder).live(redis_server.url) as live:
        live.score([event(number, number, f"k{number}") for number in range(600)])
        assert live.store._run("rewrite", "start")
        assert [entry.id for entry in live.store.entries()] == list(map(str, range(600)))
        askance.forget(folder, {"card": "k5"}, state=redis_server.url)
        assert len(list(live.store.entries())) == redis_server.client.xlen("askance:log") == 599
