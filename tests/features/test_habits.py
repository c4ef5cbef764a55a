"""A key's usual hours, categories and places."""

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, instants
from sklearn.metrics.pairwise import haversine_distances

import askance


@pytest.fixture(scope="module")
def log():
    """Each card has a home, an hour and a shop. A fraud breaks one of those habits."""
    random, rows = np.random.default_rng(0), 5000
    card, broken = random.integers(0, 100, rows), np.where(random.random(rows) < 0.09, random.integers(0, 3, rows), -1)
    homes = random.uniform([-60, -170], [60, 170], (100, 2))
    places = homes[np.where(broken == 0, random.integers(0, 100, rows), card)] + random.normal(0, 0.05, (rows, 2))
    seconds = (
        random.integers(0, 200, rows) * 86_400
        + (card + 12 * (broken == 1)) % 24 * 3600
        + random.integers(0, 3600, rows)
    )
    shops = (card + (broken == 2) * random.integers(1, 9, rows)) % 9
    columns = {"at": instants(seconds), "card": card, "lat": places[:, 0], "lon": places[:, 1], "fraud": broken >= 0}
    return pl.DataFrame(columns | {"shop": [f"shop-{'abcdefghi'[n]}" for n in shops]}).sort("at")


def test_distance_and_speed_are_those_of_the_great_circle(log):
    log = log.with_columns(pl.when(pl.int_range(pl.len()) % 7 > 0).then(pl.col("lat")))
    ours = askance.history(
        log,
        time="at",
        key="card",
        values="place",
        stats=["km_from_last", "kmh_from_last"],
        derived={"place": "position(lat, lon)"},
    )
    known = pl.when(pl.col("lat").is_not_null()).then(pl.col("lat", "lon", "at"))
    last = log.select(known.forward_fill().shift().over("card"))
    pairs = np.radians(np.stack([log["lat", "lon"].to_numpy(), last["lat", "lon"].to_numpy()], 1))[:400]
    km = np.array([np.nan if np.isnan(pair).any() else 6371.0088 * haversine_distances(pair)[0, 1] for pair in pairs])
    np.testing.assert_allclose(ours[:400, 0].to_numpy(), km, atol=0.02)
    hours = (log["at"] - last["at"]).dt.total_seconds().clip(1) / 3600
    np.testing.assert_allclose(ours[:, 1].to_numpy(), (ours[:, 0] / hours).to_numpy(), rtol=1e-6)


def test_the_planner_finds_each_habit(log):
    model = askance.train(log, label="fraud", keys="card", **QUICK)
    strongest = [model.spec.features[name].stat for name in list(model.metrics["importance"])[:6]]
    assert {"hour_fit", "usual_share"} <= set(strongest)
    assert {"km_from_last", "kmh_from_last"} & set(strongest)
