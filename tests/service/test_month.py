"""A team's month with the service, on simulated traffic: from a block rule to a promotion and back."""

import json
import re
import subprocess
import sys

import polars as pl
import psutil
import pytest
from helpers import QUICK, only, plain_log, saved_csv
from servers import Service, wait_for

import askance

RULE = {"name": "large", "when": "amount > 90", "then": "block"}
COUNT = {"card_count": {"stat": "count", "by": ["card"], "window": "7d"}}


def command(*words):
    done = subprocess.run([sys.executable, "-m", "askance", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def send(service, rows):
    return service.post("/v1/score", json.loads(rows.drop("fraud").write_json()))


def metric(service, name):
    found = re.search(rf"(?m)^{re.escape(name)} (\S+)$", service.client.get("/metrics").text)
    return found and float(found[1])


def test_the_whole_cycle(state, tmp_path):
    model, new = tmp_path / "model", tmp_path / "new"
    log = plain_log(2400)
    past, first, second, last = log[:1200], log[1200:1700], log[1700:2390], log[2390:]
    settings = {"label": "fraud", "label_delay": "1d", "keys": ["card"], **QUICK}
    askance.train(past, features=only("amount") | COUNT, rules=[RULE], decisions={"threshold": 0.5}, **settings).save(
        model
    )
    old_version = askance.load(model).version

    with Service(model, "--state", state, "--shadow", new) as service:
        answers = pl.DataFrame(send(service, first), infer_schema_length=None)
        blocked = answers.filter(decision="block")["id"]
        assert set(blocked) == set(first.filter(pl.col("amount") > 90)["id"])
        seen = first.filter(~pl.col("id").is_in(blocked.implode()), fraud=1)
        service.post("/v1/labels", [{"id": id, "label": True} for id in seen["id"]])
        service.post("/v1/labels", [{"id": blocked[0], "label": label} for label in (False, True)])

        exported = askance.export(model, state=state)
        assert exported["askance_score"].cast(float).to_list() == answers["score"].to_list()
        assert set(exported["askance_model_version"]) == {old_version}
        (rule,) = askance.load(model).evaluate(exported).data["decisions"]["rules"]
        reviewed = answers.filter(decision="review")
        assert (rule["rows"], rule["unknown"], rule["precision"]) == (len(blocked), len(blocked) - 1, 1)

        # The shadow's folder was missing until now, which harmed no answer.
        files = [saved_csv(past, tmp_path / "past.csv"), saved_csv(exported, tmp_path / "logged.csv")]
        challenger = askance.train(files, features=only("amount", "signal") | COUNT, **settings)
        assert not [name for name in challenger.spec.types if name.startswith("askance")]
        assert (
            challenger.metrics["rows"]["rows"]
            == 1700
            > challenger.metrics["rows"]["labelled"]
            > 1700 - len(blocked) - len(reviewed) - 1
        )
        challenger.save(new)
        service.post("/v1/reload", {})
        send(service, second[:300])
        wait_for(lambda: metric(service, 'askance_shadow_answers_total{shadow="1"}') == 300)
        for child in psutil.Process(service.process.pid).children():
            child.kill()
        assert {answer["model"] for answer in send(service, second[300:])} == {old_version}
        wait_for(lambda: metric(service, 'askance_shadow_answers_total{shadow="1"}') == 690)
        logged = askance.export(model, state=state)[500:]
        in_batch = challenger.score(second.drop("fraud"))
        assert logged[f"askance_shadow_{challenger.version}_score"].cast(float).to_list() == pytest.approx(
            in_batch["score"].to_list(), abs=1e-12
        )

        monitored = askance.load(model).monitor(second.drop("fraud"), allow_gap=True).data
        assert metric(service, "askance_alert_rate") == pytest.approx(monitored["alert_rate"]["flagged"])
        (amounts,) = (each for each in monitored["columns"] if each["column"] == "amount")
        assert metric(service, 'askance_drift_psi{column="amount"}') == pytest.approx(amounts["psi"], abs=0.002)

        verdict = challenger.evaluate(second, against=model).data["against"]
        assert verdict["verdict"].startswith("This model ranks better than the other")

        def version():
            return service.client.get("/healthz").json()["model"]

        promoted = askance.promote(new, model).version
        assert promoted.startswith(challenger.name)
        wait_for(lambda: version() == promoted)
        assert send(service, last[:1].with_columns(amount=500))[0]["rule"] == "rule large"

        why = json.loads(command("why", model, blocked[0], "--state", state, "--json"))
        assert (why["model"], why["decision"], why["rule"]) == (old_version, "block", "rule large")
        assert why["score"] == answers.filter(id=blocked[0])["score"].item()
        assert why["features"].keys() == {"amount", "card_count"}
        assert why["features"]["amount"] == pytest.approx(why["input"]["amount"])
        assert 'when = "amount > 90"' in why["policy"]
        assert [label["meaning"] for label in why["labels"]] == ["not fraud", "fraud"]
        (shadow,) = askance.why(model, second["id"][0], state=state)["shadows"]
        assert (why["shadows"], shadow["model"], shadow["score"]) == (
            [],
            challenger.version,
            pytest.approx(in_batch["score"][0]),
        )

        assert askance.rollback(model).version == old_version
        wait_for(lambda: version() == old_version)
