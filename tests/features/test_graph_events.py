"""The graph features of events, against a brute-force answer that looks at every earlier row."""

from collections import namedtuple

import numpy as np
import polars as pl
import pytest
from helpers import DAY, QUICK, START, figure
from polars.testing import assert_frame_equal

import askance
from askance.features.graph.event_kind import GraphKind
from askance.features.graph.event_walks import FEW_LATEST, LATEST

Row = namedtuple("Row", "id at sender receiver device amount")
WINDOWS = {"all": 10**9, "2h": 7200}
FEATURES = {
    f"{stat}/{party}/{window}": {"stat": stat, "by": [party] if party else [], "window": window}
    | ({"of": "device"} if "of" in parts else {})
    for (_, stat), parts in GraphKind.forms.items()
    for party in (["sender", "receiver"] if "by" in parts else [""])
    for window in (WINDOWS if "window" in parts else [None])
}
SETTINGS = {"id": "id", "time": "at", "amount": "amount", "parties": "sender,receiver", "keys": ["sender"]}
SETTINGS |= {"label": "fraud", "label_time": "known", "label_delay": "10m", "learner": "logistic", "trust_input": True}


def random_graph(seed, accounts, rows=420):
    """It has hubs, ties, blanks, transfers to oneself, one huge amount, and reports of which some are withdrawn."""
    random = np.random.default_rng(seed)

    def names(prefix, count):
        return [f"{prefix}{n}" if n != 3 else None for n in (count * random.random(rows) ** 3).astype(int)]

    at = START + 60 * np.sort(random.integers(0, 300, rows))
    amounts = [float(n) or None for n in random.integers(0, 30, rows)]
    amounts[5] = 2.0**70
    log = {"id": [f"t{n}" for n in range(rows)], "at": at, "sender": names("a", accounts), "amount": amounts}
    log = pl.DataFrame(log | {"receiver": names("a", accounts), "device": names("d", accounts)})
    reports = log.select("id", fraud=1, known=pl.col("at") + 60 * random.integers(1, 40, rows)).sample(50, seed=seed)
    withdrawn = reports[:15].with_columns(fraud=0, known=pl.col("known") + 1800)
    return log, pl.concat([reports, withdrawn])


def brute_force(event, earlier, frauds, feature):
    """`frauds` are the ids that stood as fraud at the event's time."""
    stat, side = feature["stat"], next(iter(feature["by"]), "sender")
    me = getattr(event, side)
    recent = [row for row in earlier if event.at - row.at <= WINDOWS[feature["window"] or "all"]]

    def having(column, value, most=None, rows=recent):
        return [row for row in rows if value and getattr(row, column) == value][-most if most else 0 :]

    def partners(account):
        payees = {row.receiver for row in having("sender", account, LATEST)} - {None, account}
        return payees, {row.sender for row in having("receiver", account, LATEST)} - {None, account}

    def had_fraud(account, columns=("sender", "receiver")):
        return any(row.id in frauds for column in columns for row in having(column, account, rows=earlier))

    def between(one, other):
        counted = [row for row in having("sender", one, LATEST) if other and row.receiver == other]
        return max(counted, [row for row in having("receiver", other, LATEST) if one and row.sender == one], key=len)

    def ratio(top, bottom):
        return top / bottom if bottom and top is not None else None

    def cycle():
        sender, receiver = event.sender, event.receiver
        if not sender or not receiver or sender == receiver:
            return None
        if between(receiver, sender):
            return 2
        last = [row for row in having("receiver", sender, LATEST) if row.sender not in (None, sender)]
        if any(a.receiver == b.sender and a.at <= b.at for a in having("sender", receiver, LATEST) for b in last):
            return 3
        paths = (
            len({sender, receiver, a.receiver, c.sender}) == 4 and b.receiver == c.sender and a.at <= b.at <= c.at
            for a in having("sender", receiver, FEW_LATEST)
            for b in having("sender", a.receiver, FEW_LATEST)
            for c in last
        )
        return 4 if any(paths) else None

    def sharers():
        devices = {event.device, *(row.device for row in having(side, me, FEW_LATEST))}
        return {getattr(row, side) for device in devices for row in having("device", device, LATEST)} - {None, me}

    sent, received = having("sender", me), having("receiver", me)
    out, into = (sum(int(row.amount or 0) for row in rows) for rows in (sent, received))
    payees, payers = partners(me)
    everyone = payees | payers
    now = int(event.amount or 0)
    answers = {
        "sent_count": lambda: len(sent),
        "received_count": lambda: len(received),
        "sent_sum": lambda: out,
        "received_sum": lambda: into,
        "seconds_since_sent": lambda: event.at - sent[-1].at if sent else None,
        "seconds_since_received": lambda: event.at - received[-1].at if received else None,
        "seconds_since_joined": lambda: max((event.at - row.at for row in sent + received), default=None),
        "sent_frauds": lambda: sum(row.id in frauds for row in sent),
        "received_frauds": lambda: sum(row.id in frauds for row in received),
        "passed_on": lambda: ratio(out + now, into) if side == "sender" else ratio(out, into + now),
        "share_of_last_received": lambda: ratio(event.amount, received and received[-1].amount),
        "fan_out": lambda: len(payees),
        "fan_in": lambda: len(payers),
        "partners": lambda: len(everyone),
        "mutual_share": lambda: ratio(len(payees & payers), len(everyone)),
        "bad_partners": lambda: sum(map(had_fraud, everyone)),
        "bad_partner_share": lambda: ratio(sum(map(had_fraud, everyone)), len(everyone)),
        "pair_count": lambda: len(between(event.sender, event.receiver)),
        "reverse_count": lambda: len(between(event.receiver, event.sender)),
        "seconds_since_reverse": lambda: min((event.at - r.at for r in between(event.receiver, me)), default=None),
        "common_partners": lambda: len(everyone & set.union(*partners(event.receiver))),
        "cycle_length": cycle,
        "sharers": lambda: len(sharers()),
        "bad_sharers": lambda: sum(had_fraud(other, [side]) for other in sharers()),
    }
    return answers[stat]()


@pytest.mark.parametrize(("seed", "accounts"), [(0, 12), (1, 90)])
def test_every_feature_equals_brute_force_and_ignores_later_rows(seed, accounts):
    log, labels = random_graph(seed, accounts)
    model = askance.train(log, labels=labels, features=FEATURES, **SETTINGS)
    found = model.features(log)
    rows = [Row(**row) for row in log.to_dicts()]
    for place in range(0, len(rows), 4):
        standing = labels.filter(pl.col("known") <= rows[place].at).unique("id", keep="last")
        frauds = set(standing.filter(fraud=1)["id"])
        expected = {name: brute_force(rows[place], rows[:place], frauds, each) for name, each in FEATURES.items()}
        assert found.select(*FEATURES).row(place, named=True) == pytest.approx(expected), place
    if accounts > 12:
        assert set(found["cycle_length//all"]) == {None, 2, 3, 4}
    else:
        assert found["sent_count/sender/all"].max() > 2 * LATEST
    early = askance.train(
        log[:330], labels=labels.filter(pl.col("id").is_in(log[:330]["id"].implode())), features=FEATURES, **SETTINGS
    )
    assert_frame_equal(early.features(log[:330]), found[:330], check_exact=True)


@pytest.mark.parametrize("in_bulk", [False, True])
def test_live_equals_batch_with_late_events_corrected_labels_and_restarts(tmp_path, monkeypatch, in_bulk):
    monkeypatch.setattr("askance.live.follower._FEWEST_IN_BULK", 20 if in_bulk else 10**6)
    log, labels = random_graph(2, 25)
    log = log.with_columns(
        pl.when(pl.int_range(pl.len()) < 300).then(name).otherwise(pl.col(name).replace("a1", "new")).alias(name)
        for name in ("sender", "receiver")
    )
    past, new = log[:300], log[300:].sample(fraction=1, shuffle=True, seed=0)
    is_old = pl.col("id").is_in(past["id"].implode()) & (pl.col("fraud") == 1)
    model = askance.train(past, labels=labels.filter(is_old), features=FEATURES, **SETTINGS)
    for end in (60, 120):
        with model.live(tmp_path) as live:
            for event in new[end - 60 : end].to_dicts():
                live.score(event)
            seen = pl.concat([past, new[:end]])
            posted = labels.filter(~is_old, pl.col("id").is_in(seen["id"].implode()))
            for id, fraud, known in posted.iter_rows():
                live.label(id, bool(fraud), known)
            probes = new[:25].with_columns(id="probe" + pl.col("id"), at=pl.col("at") + 1)
            for number, probe in enumerate(probes.to_dicts()[:8]):
                batch = model.features(pl.concat([new[:end], probes[number]]), labels=posted, trust_input=True)[-1]
                expected = batch.select(*FEATURES).cast(pl.Float32).to_numpy()[0]
                tried = live.features(probe)
                np.testing.assert_array_equal(np.array([tried[name] for name in FEATURES], np.float32), expected)
        for snapshot in tmp_path.glob("snapshot-*") if in_bulk else ():
            snapshot.unlink()


@pytest.fixture(scope="module")
def bank():
    return askance.simulate("transfers", 12_000)


def test_the_planner_finds_the_parties_and_reasons_speak_of_them(bank):
    model = askance.train(bank["transfers"], labels=bank["reports"], learner="boosting", **QUICK)
    assert model.spec.parties == ["sender", "receiver"]
    assert {feature.stat for feature in model.spec.features.values()} & {"passed_on", "seconds_since_received"}
    reasons = "; ".join(model.score(bank["new_transfers"], explain=True)["reasons"])
    assert "last received" in reasons


def test_shuffled_labels_leave_nothing_to_learn(bank):
    log = bank["transfers"].with_columns(
        fraud=(pl.int_range(pl.len()) % 8 == 0).shuffle(0), device=pl.col("receiver").str.tail(2)
    )
    settings = {"label": "fraud", "label_delay": "1s", "features": FEATURES, "learner": "boosting", **QUICK}
    assert figure(askance.train(log, **settings)) == pytest.approx(0.5, abs=0.06)


def test_a_rule_may_name_a_feature_and_its_reason_is_plain():
    times = START + np.arange(200) * 3600
    log = pl.DataFrame({"at": times, "card": [f"c{n % 40}" for n in range(200)], "fraud": np.arange(200) % 40 < 3})
    log = log.with_columns(device=pl.when(pl.col("fraud")).then(pl.lit("shared")).otherwise("own " + pl.col("card")))
    features = {"ring": {"stat": "bad_sharers", "by": ["card"], "of": "device", "window": "all"}}
    rules = [{"when": "card_device_sharers_30d >= 3", "then": "block"}]
    settings = {"label": "fraud", "label_delay": "1h", "keys": ["card", "device"], "learner": "logistic"}
    model = askance.train(log, features=features, rules=rules, trust_input=True, **settings)
    answer = model.score([{"at": times[-1] + DAY // 24, "card": "new", "device": "shared"}], explain=True)
    assert answer["decision"].item() == "block"
    assert "shares a device with 3 cards that had fraud" in answer["reasons"].item()
