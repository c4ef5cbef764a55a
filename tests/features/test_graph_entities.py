"""The profiles of accounts that send and receive, against a brute-force answer."""

import numpy as np
import polars as pl
import pytest
from helpers import DAY, QUICK, START, figure
from polars.testing import assert_frame_equal

import askance
from askance.features.graph.entity_walks import LATEST, LATEST_OF_PARTNER, SERIES

FEATURES = {
    f"{series}/{stat}": {"stat": stat, "series": series} for series in SERIES for stat in ("count", "sum", "max")
}
SETTINGS = {"entity": "sender", "time": "at", "amount": "amount", "label": "bad", "learner": "logistic"}
ENDS = {"sent": ("sender", "receiver"), "received": ("receiver", "sender")}


def random_bank(accounts=45, rows=900, has_cuts=False):
    """Account a0 is a hub, and the last five only receive."""
    random = np.random.default_rng(0)
    senders, receivers = ((count * random.random(rows) ** 4).astype(int) for count in (accounts - 5, accounts))
    log = {"at": START + 600 * np.sort(random.integers(0, 500, rows)), "amount": 1.0 + random.integers(0, 30, rows)}
    log = pl.DataFrame(log | {"sender": [f"a{n}" for n in senders], "receiver": [f"a{n}" for n in receivers]})
    labels = pl.DataFrame({"sender": [f"a{n}" for n in range(accounts)], "bad": random.random(accounts) < 0.3})
    labels = labels.with_columns(bad=pl.when(pl.int_range(pl.len()) % 7 != 1).then("bad"))
    return log, labels.with_columns(as_of=START + 600 * random.integers(300, 500, accounts)) if has_cuts else labels


def brute_force(me, rows, labels):
    """Return every series of one account. `labels` are those that it may see."""

    def transfers(account, way, most=10**9):
        own, other = ENDS[way]
        return [(row["at"], row[other], row["amount"]) for row in rows if row[own] == account][-most:]

    def partners(account, way, most):
        return [other for _, other, _ in transfers(account, way, most) if other not in (me, account)]

    series = {}
    for (way, back), side in zip([("sent", "received"), ("received", "sent")], ("payees", "payers"), strict=True):
        times, others = ([at for at, *_ in transfers(me, each)] for each in (way, back))
        sign = 1 if way == "sent" else -1
        waits = [[sign * (at - other) for other in others if sign * (at - other) >= 0] for at in times]
        series[f"{way}_amount"] = [amount for *_, amount in transfers(me, way)]
        series[f"{way}_transfer"] = [1] * len(times)
        series[f"{way}_gap"], series[f"{way}_wait"] = list(np.diff(times)), [min(each) for each in waits if each]
        every, opposite = partners(me, way, LATEST), set(partners(me, back, LATEST))
        mine = set(every)
        series[f"{side}_transfers"] = [every.count(other) for other in mine]
        series[f"{side}_bad"] = [labels[other] for other in mine if other in labels]
        series[f"{side}_mutual"] = [other in opposite for other in mine]
        series[f"{side}_cycle"] = [bool(opposite & set(partners(other, way, LATEST_OF_PARTNER))) for other in mine]
        for onward, whom in (("sent", "payees"), ("received", "payers")):
            amounts = [[amount for *_, amount in transfers(other, onward)] for other in mine]
            series[f"{side}_{onward}_count"] = list(map(len, amounts))
            series[f"{side}_{onward}_mean"] = [np.mean(each) for each in amounts if each]
            series[f"{side}_{onward}_min"] = [min(each[-LATEST_OF_PARTNER:]) for each in amounts if each]
            thirds = [[t for t in partners(other, onward, LATEST_OF_PARTNER) if t in labels] for other in mine]
            series[f"{side}_bad_share_of_{whom}"] = [np.mean([labels[t] for t in each]) for each in thirds if each]
            series[f"{side}_bad_{whom}"] = [len({t for each in thirds for t in each if labels[t]})]
    received = sum(series["received_amount"])
    return series | {"passed_on": [sum(series["sent_amount"]) / received] if received else []}


@pytest.mark.parametrize("has_cuts", [False, True])
def test_every_series_equals_brute_force(has_cuts):
    log, labels = random_bank(has_cuts=has_cuts)
    model = askance.train(log, labels=labels, features=FEATURES, **SETTINGS)
    found = model.features(log, entities=labels.drop("bad"))
    assert found["sent_transfer/count"].max() > LATEST
    assert found["sent_transfer/count"][-1] == 0 < found["received_transfer/count"][-1]
    for asked, row in zip(labels.to_dicts(), found.to_dicts(), strict=True):
        cut = asked.get("as_of", 2 * START)
        visible = (labels.filter(pl.col("as_of") <= cut) if has_cuts else labels).drop_nulls()
        series = brute_force(
            asked["sender"], log.filter(pl.col("at") <= cut).to_dicts(), dict(visible["sender", "bad"].rows())
        )
        expected = {f"{name}/sum": sum(values) for name, values in series.items()}
        for name in (name for name in series if not name.endswith(("bad_payees", "bad_payers"))):
            expected |= {f"{name}/count": len(series[name]), f"{name}/max": max(map(float, series[name]), default=None)}
        assert {name: row[name] for name in expected} == pytest.approx(expected), asked


def test_no_account_sees_its_own_label():
    log, labels = random_bank()
    flipped = labels.with_columns(bad=pl.col("bad") ^ (pl.col("sender") == "a2"))
    one, other = (
        askance.train(log, labels=each, features=FEATURES, **SETTINGS).features(log) for each in (labels, flipped)
    )
    assert_frame_equal(one.filter(sender="a2"), other.filter(sender="a2"))
    assert not one.equals(other)


def test_shuffled_labels_leave_nothing_to_learn():
    log = askance.simulate("transfers", 60_000)["transfers"].rename({"sent_at": "at"})
    labels = log.select(pl.col("sender").unique().sort()).with_columns(bad=(pl.int_range(pl.len()) % 3 == 0).shuffle(0))
    features = {name: each for name, each in FEATURES.items() if "bad" in name}
    model = askance.train(log, labels=labels, features=features, **SETTINGS | {"learner": "boosting"}, **QUICK)
    assert figure(model) == pytest.approx(0.5, abs=0.07)


def test_an_account_that_only_receives_is_scored_labelled_and_forgotten(tmp_path, caplog):
    log, labels = random_bank()
    model = askance.train(log, labels=labels.filter("bad").drop("bad"), features=FEATURES, **SETTINGS)
    assert model.metrics["rows"]["labelled"] == len(labels)
    assert sorted(model.score(log)["sender"]) == sorted(labels["sender"])
    assert "no events" not in caplog.text
    with model.live(tmp_path) as live:
        event = {"at": log["at"][-1], "sender": "payer", "receiver": "mule", "amount": 5}
        assert live.score(event, features=True)["features"]["payees_bad/sum"] == 0
        live.label("mule", True)
        live.score(event | {"receiver": "stranger"}, record=False)
        with pytest.raises(askance.AskanceError, match="No entity has the id"):
            live.label("stranger", True)
    with model.live(tmp_path) as live:
        assert live.features(event | {"amount": 6})["payees_bad/sum"] == 1
    assert model.forget("sender", "a2") == log.filter((pl.col("sender") == "a2") | (pl.col("receiver") == "a2")).height
    assert not any("a2" in column.values for name, column in model.history.columns.items() if name != "amount")


def test_the_receiver_may_be_the_entity():
    log, labels = random_bank()
    by_sender = askance.train(log, labels=labels, features=FEATURES, **SETTINGS).features(log, entities=labels)
    labels = labels.rename({"sender": "receiver"})
    model = askance.train(log, labels=labels, features=FEATURES, **SETTINGS | {"entity": "receiver"})
    assert_frame_equal(model.features(log, entities=labels).select(*FEATURES), by_sender.select(*FEATURES))


def test_entities_with_an_as_of_are_validated_forward_in_time():
    log, labels = random_bank(400, 3000)
    labels = labels.with_columns(as_of=START + DAY + pl.int_range(pl.len()).shuffle(0) * 500)
    split = askance.train(log, labels=labels, features=FEATURES, **SETTINGS).metrics["split"]
    assert split["kind"] == "forward"
    assert split["fit"]["to"] < split["reported"]["from"]
    one_date = labels.with_columns(as_of=START + 9 * DAY)
    assert askance.train(log, labels=one_date, features=FEATURES, **SETTINGS).metrics["split"]["kind"] != "forward"


def test_a_cluster_that_learns_from_a_sample_still_sees_every_account_and_transfer(monkeypatch):
    log, labels = random_bank(400, 3000)
    labels = labels.filter("bad").drop("bad")
    expected = askance.train(log, labels=labels, features=FEATURES, **SETTINGS)
    monkeypatch.setattr("askance.cluster.sampling.MOST_OTHERS", 300)
    model = askance.train(log, labels=labels, features=FEATURES, cluster="local", **SETTINGS)
    assert_frame_equal(model.score(log), expected.score(log))
