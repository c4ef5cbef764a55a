"""What a policy blocked has no outcome. In a simulation the truth is known, and the stated bounds must cover it."""

import json
import random
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, event, only, plain_log

import askance
from askance import AskanceError
from askance.expressions.table import Table
from askance.metrics.outcomes import Cases

LOG = plain_log(4500, rate=0.2)
PAST, NEW = LOG[:1500], LOG[1500:]
RULES = [{"when": "signal > 1", "then": "block"}]
SETTINGS = {"label": "fraud", "label_delay": "1h", "features": only("signal"), "learner": "logistic"}


@pytest.fixture(scope="module", params=[None, 0.3], ids=["all blocked", "some let through"])
def served(request, tmp_path_factory):
    """Return a model, and the export of a month in which every allowed fraud was reported."""
    folder = tmp_path_factory.mktemp("served") / "model"
    letting = {"let_through": request.param, "let_through_up_to": 100} if request.param else {}
    model = askance.train(PAST, rules=RULES, decisions={"threshold": 1, **letting}, **SETTINGS)
    model.save(folder)
    with pytest.MonkeyPatch.context() as patch, model.live(f"{folder}-state") as live:
        patch.setattr("askance.live.live._draw", random.Random(0).random)
        answers = live.score(NEW.drop("fraud").to_dicts())
        allowed = NEW.filter(pl.Series([answer["decision"] == "allow" for answer in answers]), fraud=1)
        live.labels([{"id": id, "label": True} for id in allowed["id"]])
    return model, askance.export(folder)


def test_the_bounds_cover_the_true_precision_and_recall(served):
    model, export = served
    hits = NEW.filter(pl.col("signal") > 1)
    precision, recall = hits["fraud"].mean(), hits["fraud"].sum() / NEW["fraud"].sum()
    evaluation = model.evaluate(export)
    decisions = evaluation.data["decisions"]
    assert (decisions["all"]["rows"], decisions["flagged"]["rows"], decisions["rules"][0]["rows"]) == (
        len(NEW),
        len(hits),
        len(hits),
    )
    flagged = decisions["flagged"]
    assert flagged["unknown"] == (export["askance_decision"] == "block").sum()
    for (low, high), truth in ((flagged["precision_bounds"], precision), (flagged["recall_bounds"], recall)):
        assert low <= truth <= high
        assert (high - low < 0.2) == bool(model.spec.decisions.let_through)
    if model.spec.decisions.let_through:
        drawn = export.filter(pl.col("askance_weight").cast(float) > 1)
        assert flagged["precision"] == pytest.approx(drawn["fraud"].cast(int).mean())
        assert evaluation.data["figures"]["average_precision"]["chance"] == pytest.approx(NEW["fraud"].mean(), abs=0.02)
        through = export.filter(pl.col("askance_let_through").is_not_null())
        assert through["amount"].cast(float).max() <= 100
        assert (through["askance_decision"] == "allow").mean() == pytest.approx(0.3, abs=0.06)
    else:
        assert flagged["precision"] is None
        assert "unknown as no flagged row has a known outcome" in evaluation.summary()
    assert "no known outcome" in evaluation.html()
    assert model.evaluate(export.rename(lambda name: name.replace("_", " ").title())).data["decisions"] == decisions


def test_training_on_the_export_counts_the_hits_and_weighs_what_was_let_through(served):
    model, export = served
    again = askance.train(export.rename({"askance_score": "Askance Score"}), rules=RULES, **SETTINGS)
    assert not [name for name in again.spec.types if "skance" in name]
    (rule,) = again.metrics["decisions"]["rules"]
    assert rule["rows"] > rule["unknown"] * 0.99 > 70
    if model.spec.decisions.let_through:
        later = plain_log(2000, seed=1, rate=0.2)
        unweighted = askance.train(export.drop("askance_weight"), **SETTINGS)
        assert again.score(later)["score"].mean() == pytest.approx(0.2, abs=0.03)
        assert (
            again.metrics["figures"]["average_precision"]["chance"]
            > 1.3 * unweighted.metrics["figures"]["average_precision"]["chance"]
        )
    else:
        assert rule["precision"] is None


def test_the_interval_from_blocks_that_were_let_through_covers_the_truth_19_times_in_20():
    generator, covered = np.random.default_rng(0), []
    for _ in range(400):
        is_fraud, is_drawn = generator.random((2, 600)) < np.array([[generator.uniform(0.05, 0.95)], [0.05]])
        cases = Cases(Table({}, 600), np.where(is_drawn, is_fraud, np.nan), np.ones(600), is_drawn * 20.0, None)
        found = cases.frauds_in(np.ones(600, bool))
        covered.append(found.low <= is_fraud.sum() <= found.high)
    assert 0.93 <= np.mean(covered) < 0.995


def test_lists_and_firm_rules_are_never_let_through(monkeypatch):
    monkeypatch.setattr("askance.live.live._draw", lambda: 0)
    rules = [{"when": "amount == 7", "then": "block", "let_through": False}, {"when": "signal < 9", "then": "block"}]
    decisions = {"let_through": 0.01, "let_through_up_to": 50}
    model = askance.train(PAST, rules=rules, block={"card": ["bad"]}, decisions=decisions, **SETTINGS)
    events = [event("a"), event("b", card="bad"), event("c", amount=7), event("d", amount=51), event("e", amount=None)]
    with model.live() as live:
        assert live.score(events[0], record=False)["decision"] == "block"
        assert [answer["decision"] for answer in live.score(events)] == ["allow", *["block"] * 4]
    with pytest.raises(AskanceError, match="let_through_up_to"):
        model.with_policy(decisions={"let_through": 0.01})


def test_young_events_are_not_good_and_their_early_frauds_do_not_stand_alone(tmp_path):
    model = askance.train(PAST, label="fraud", features=only("signal"), **QUICK)
    model.save(tmp_path / "model")
    now = f"{datetime.now(UTC):%F %T}"
    with model.live(tmp_path / "model-state") as live:
        live.score([event("old"), *(event(f"young{number}", at=now) for number in range(3))])
        live.label("young0", True)
    export = askance.export(tmp_path / "model")
    assert export["fraud", "askance_immature"].rows() == [("0", None), ("1", "1"), (None, "1"), (None, "1")]
    assert askance.export(tmp_path / "model", label_delay="0s")["fraud"].to_list() == ["0", "1", "0", "0"]
    with pytest.raises(AskanceError, match="3 have no mature label"):
        model.evaluate(export, allow_gap=True, trust_input=True)
    assert json.dumps(askance.why(tmp_path / "model", "old")["features"]) == '{"signal": -3.0}'


def test_a_model_that_learnt_from_a_list_of_frauds_evaluates_its_export(tmp_path):
    reports = PAST.filter(fraud=1).select("id", reported_at=pl.col("at") + pl.duration(hours=1))
    model = askance.train(
        PAST.drop("fraud"), labels=reports, features=only("signal"), decisions={"threshold": 1}, **QUICK
    )
    model.save(tmp_path / "model")
    with model.live(tmp_path / "model-state") as live:
        live.score(NEW[:300].drop("fraud").to_dicts())
        live.labels([{"id": id, "label": True} for id in NEW[:250].filter(fraud=1)["id"]])
    rows = model.evaluate(askance.export(tmp_path / "model")).data["rows"]
    assert rows["positive"] == NEW[:250]["fraud"].sum()
    assert rows["judged"] > 250
