"""Busy keys and long logs take short cuts, which must give what batch scoring gives."""

from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from helpers import event, instants

import askance
from askance.features.profiles.running import RunningProfile
from askance.live import entity_follower, follower


def activity(random, names, start):
    rows = len(names)

    def sparse(values, share):
        return pl.Series(values).scatter(np.flatnonzero(random.random(rows) < share), None)

    seconds = start + np.cumsum(random.choice([0, 1, 20, 50, 5000], rows, p=[0.1, 0.3, 0.3, 0.28, 0.02]))
    return pl.DataFrame(
        {
            "driver": names,
            "at": instants(seconds),
            "amount": sparse(random.lognormal(3, 1, rows).round(1), 0.3),
            "rare": sparse(random.normal(size=rows), 0.97),
            "shop": sparse([f"s{number}" for number in random.integers(0, 5, rows)], 0.9),
            "speed": sparse(random.choice([0.0, 0, 30, 90], rows), 0.1),
        }
    )


@pytest.mark.parametrize("trips", [None, {"speed": "speed", "speed_unit": "km/h"}])
def test_a_busy_entitys_digest_gives_the_batch_profile(trips, monkeypatch):
    random = np.random.default_rng(0)
    log = activity(random, [f"d{number}" for number in random.integers(0, 80, 1500)], 0)
    log = log.with_columns(bad=pl.col("driver").str.ends_with("1"))
    model = askance.train(log, label="bad", entity="driver", keys=[], trips=trips, learner="logistic", inputs="raw")
    new = activity(random, ["busy"] * 200, 200_000)
    new = new.with_columns(shop=pl.when(pl.int_range(200) > 40).then("shop"))  # Blanks take the first value to come.
    order = np.argsort(np.arange(200) + random.choice([0, 2.5, 30], 200, p=[0.88, 0.1, 0.02]))
    monkeypatch.setattr(entity_follower, "_BUSY", 12)
    monkeypatch.setattr(entity_follower, "_RECENT", 5)
    absorbing = patch.object(RunningProfile, "absorb", autospec=True, side_effect=RunningProfile.absorb)
    with model.live() as live, absorbing as absorb:
        for count, row in enumerate(new[order].to_dicts(), 1):
            tried = live.features(row) if count % 13 == 0 else None
            found = live.score(row, features=True)["features"]
            if tried:
                batch = model.features(new[order][:count], trust_input=True).row(0, named=True)
                for other in (batch, tried):
                    pairs = np.array([(value, other[name]) for name, value in found.items()], float)
                    np.testing.assert_allclose(*pairs.T, rtol=1e-5, atol=1e-7)
    assert absorb.call_count > 25


@pytest.mark.parametrize("entity", [None, "card"])
def test_catching_up_in_bulk_gives_what_one_by_one_gives(cards, saved_model, tmp_path, monkeypatch, entity):
    past, new = cards
    model = askance.load(saved_model)
    if entity:
        past = past.with_columns(pl.col("fraud").max().over("card"))
        model = askance.train(past, label="fraud", entity="card", learner="logistic")
    random = np.random.default_rng(0)
    new = new[:150] if entity else new
    rows = pl.concat([past[-3:], new[np.argsort(np.arange(len(new)) + random.exponential(9, len(new)))]]).to_dicts()
    odd = [{"amount": "12,50"}, {"amount": None}, {"merchant": 17}, {"paid_at": "2999-01-01"}, {"paid_at": None}]
    for place, changes in enumerate(odd):
        rows[10 + place] |= changes
    with model.live(tmp_path) as live:
        live.score(rows[:-20])
        live.labels([{"id": row[entity or "payment_id"], "label": True} for row in rows[20:120:7]])
        expected = [live.features(row) for row in [*rows[-20:], *rows[:20]]]
    for snapshot in tmp_path.glob("snapshot-*"):
        snapshot.unlink()
    monkeypatch.setattr(follower, "_FEWEST_IN_BULK", 10)
    monkeypatch.setattr(follower, "_MOST_IN_BULK", 500)
    with patch.object(follower.Follower, "add", autospec=True, side_effect=follower.Follower.add) as add:
        live = model.live(tmp_path)
    with live:
        assert add.call_count < len(rows) / 10
        assert [live.features(row) for row in [*rows[-20:], *rows[:20]]] == expected


def test_a_late_event_or_a_label_on_a_busy_key_does_not_reload_its_past(counting_model):
    model = askance.load(counting_model)
    model.score(pl.DataFrame([event(f"b{number}", 30 * number) for number in range(6000)]), remember=True)
    with model.live() as live:
        (history,) = live.primary.follower.keyed
        with patch.object(history, "_load", side_effect=AssertionError("loaded")):
            live.score(event("ahead", 187_200))
            live.label("b5000", True)
            counts = [live.score(event(second, second), features=True)["features"] for second in (180_000, 178_215)]
    assert [each["card_count_1d"] for each in counts] == [2880, 2880]


def test_an_id_of_the_models_history_with_other_content_is_a_conflict(model, cards):
    known = cards[0].drop("fraud").row(-1, named=True)
    with model.live() as live:
        with pytest.raises(askance.AskanceError, match="other content"):
            live.score(known | {"amount": known["amount"] + 1})
        assert live.score(known)["score"] == pytest.approx(model.score([known])["score"].item())
