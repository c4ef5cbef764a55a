"""Promotion and rollback carry the policy and the history over, and `forget` reaches what they keep."""

import io

import polars as pl
import pytest
from helpers import QUICK, event, only, plain_log
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError

CARD = "4000000000000002"
LOG = plain_log().with_columns(pl.col("card").replace("c1", CARD))
SETTINGS = {"label": "fraud", "label_delay": "1d", "keys": ["card"], **QUICK}
FEATURES = only("card", stat="frequency") | {"n": {"stat": "fraud_count", "by": ["card"], "window": "all"}}
RULES = [{"when": "amount > 90", "then": "block"}]


@pytest.fixture
def folders(tmp_path):
    served, new = tmp_path / "model", tmp_path / "new"
    askance.train(LOG[:1000], features=FEATURES, rules=RULES, block={"card": ["c2", CARD]}, **SETTINGS).save(served)
    askance.train(
        LOG[:1200], features=FEATURES | only("signal"), rules=[{"when": "amount < 1", "then": "review"}], **SETTINGS
    ).save(new)
    return served, new


def remember(folder, rows):
    model = askance.load(folder)
    model.score(rows, remember=True)
    model.save(folder)


def test_policy_and_remembered_history_carry_over_both_ways(folders, caplog):
    served, new = folders
    remember(served, LOG[1000:1300])
    before = askance.load(served)
    promoted = askance.promote(new, served)
    assert "--take-policy" in caplog.text
    assert (promoted.name, promoted.version) == (askance.load(new).name, askance.load(served).version)
    assert (promoted.spec.rules, promoted.spec.block) == (before.spec.rules, before.spec.block)
    assert_frame_equal(askance.load(served).features(LOG[1300:]), askance.load(new).features(LOG[1200:])[100:])

    remember(served, LOG[1300:1400])
    askance.load(served).with_policy(allow={"card": ["c3"]}).save(served)
    restored = askance.rollback(served)
    assert (restored.name, restored.spec.allow) == (before.name, {"card": ["c3"]})
    assert_frame_equal(askance.load(served).features(LOG[1400:]), before.features(LOG[1300:])[100:])
    with pytest.raises(AskanceError, match="keeps no earlier model"):
        askance.rollback(served)


def test_a_rollback_undoes_a_policy_that_was_taken(folders):
    served, new = folders
    version = askance.load(served).version
    promoted = askance.promote(new, served, take_policy=True)
    assert ([rule.when for rule in promoted.spec.rules], list(promoted.spec.block)) == (["amount < 1"], ["card"])
    with pytest.raises(AskanceError, match="already holds"):
        askance.promote(new, served)
    assert askance.rollback(served).version == version


def test_a_promotion_that_would_lose_something_changes_nothing(folders, tmp_path):
    served, _ = folders
    remember(served, LOG[1000:1300])
    manifest = (served / "model.json").read_bytes()
    wider = {"s": {"stat": "sum", "by": ["card"], "of": "signal", "window": "1d"}}
    askance.train(LOG[:1200], features=wider, **SETTINGS).save(tmp_path / "wider")
    askance.train(LOG[:1200].drop("amount"), features=FEATURES, **SETTINGS).save(tmp_path / "narrower")
    for name, message in (("wider", "lacks signal"), ("narrower", "does not fit")):
        with pytest.raises(AskanceError, match=message):
            askance.promote(tmp_path / name, served)
    assert (served / "model.json").read_bytes() == manifest


def test_forget_reaches_the_kept_model_and_past_policies(folders, state, tmp_path):
    served, new = folders
    with askance.load(served).live(state) as live:
        live.score(event("e1"))
    askance.promote(new, served)
    askance.forget(served, {"card": CARD}, state=state)
    for file in (file for file in tmp_path.rglob("*") if file.is_file() and new not in file.parents):
        content = file.read_bytes()
        assert CARD.encode() not in (
            pl.read_parquet(io.BytesIO(content)).write_csv().encode() if file.suffix == ".parquet" else content
        ), file
    assert '"card" = ["c2", "(forgotten)"]' in askance.why(served, "e1", state=state)["policy"]
    assert askance.rollback(served).history.rows == LOG[:1000].filter(pl.col("card") != CARD).height
