"""Every kind of feature gives the same values in batch, live and on a cluster, for events and entities."""

import numpy as np
import polars as pl
import pytest
from helpers import START
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError
from askance.features import encodings
from askance.features.history import engine
from askance.features.matrix import _needs
from askance.features.profiles import profiler
from askance.spec.feature import Feature

PAST, NEW = 600, 12
PARTS = {"by": ["shop"], "of": "amount", "window": "1h", "at": "2"}
TRIPS = {"latitude": "lat", "longitude": "lon", "heading": "turn", "height": "turn", "phone": "amount > 30"}
FORMS = {
    "columns": {(None, "value"): ("of",)},
    "encodings": {(None, stat): _needs(Feature(stat)) for stat in encodings.STATS},
    "history": {(None, stat): _needs(Feature(stat)) for stat in engine.STATS},
    "profiles": {(name, stat): parts for name, (_, parts) in profiler.SERIES.items() for stat in ("mean", "count")},
    "links": {("links", stat): ("of",) for stat in profiler.links.STATS},
}
UNITS = {"history": ["events"], "profiles": ["entities"], "links": ["entities"]}
CASES = [(kind, unit) for kind in FORMS for unit in UNITS.get(kind, ["events", "entities"])]


def simulated_log(has_ids):
    """Its times have ties, its keys and amounts have blanks, and a card is bad or good throughout."""
    random = np.random.default_rng(0)
    rows = PAST + NEW
    cards = random.integers(0, 60, rows)
    log = pl.DataFrame(
        {
            "id": [f"t{number}" for number in range(rows)],
            "at": START + 60 * np.sort(random.integers(0, 400, rows)),
            "card": [f"c{number}" for number in cards],
            "shop": [f"s{number}" if number else None for number in random.integers(0, 9, rows)],
            "amount": [float(number) or None for number in random.integers(0, 50, rows)],
            "lat": 50 + random.random(rows) / 100,
            "lon": 8 + random.random(rows) / 100,
            "turn": random.integers(0, 360, rows),
            "fraud": cards % 4 == 0,
        }
    )
    return log if has_ids else log.drop("id")


def settings_for(kind, unit, log):
    """The kind's features, one of each form, beside nothing else."""
    features = {
        f"{series}_{stat}": {"stat": stat, "series": series, **{part: PARTS[part] for part in parts}}
        for (series, stat), parts in FORMS[kind].items()
    }
    roles = {"id": "id" if "id" in log else "", "time": "at", "amount": "amount", "label": "fraud", "keys": ["shop"]}
    settings = {**roles, "features": features, "learner": "logistic"}
    if unit == "events":
        return settings | {"label_delay": "10m"}
    labels = log.unique("card", keep="first", maintain_order=True).select("card", "fraud", home="shop", limit="amount")
    own_columns = {"shop": "home", "amount": "limit"} if kind in ("columns", "encodings") else {}
    for feature in features.values():
        feature["by"] = [own_columns.get(name, name) for name in feature.get("by", [])]
        feature["of"] = own_columns.get(feature.get("of"), feature.get("of"))
    return settings | {"entity": "card", "labels": labels, "trips": TRIPS}


def as_scored(features, model):
    """The learner takes 32-bit floats."""
    return features.select(*model.spec.features).cast(pl.Float64).to_numpy().astype(np.float32)


def assert_parity(model, new):
    features = model.features(new)
    scores = model.score(new, explain=True)
    with askance.Cluster("local") as cluster:
        assert_frame_equal(cluster.features(model, new), features, check_exact=True)
        assert_frame_equal(cluster.score(model, new, explain=True), scores, check_exact=True)
    with model.live() as live:
        for number, event in enumerate(new.to_dicts()):
            tried = live.features(event)
            answer = live.score(event, explain=True, features=True)
            row = pl.int_range(pl.len()) == number
            if entity := model.spec.entity:  # An entity's live answer covers its events so far.
                row = pl.col(entity) == event[entity]
                features = model.features(new[: number + 1])
                scores = model.score(new[: number + 1], explain=True)
            assert tried == answer["features"]
            found = np.array([tried[name] for name in model.spec.features], np.float32)
            np.testing.assert_array_equal(found, as_scored(features.filter(row), model)[0], f"row {number}")
            assert answer["score"] == pytest.approx(scores.filter(row)["score"].item(), abs=1e-12)
            assert (answer["decision"], answer["reasons"]) == scores.filter(row)["decision", "reasons"].row(0)


@pytest.mark.parametrize("has_ids", [True, False], ids=["ids", "no ids"])
@pytest.mark.parametrize(("kind", "unit"), CASES)
def test_batch_live_and_cluster_agree(kind, unit, has_ids, request):
    if not has_ids and kind in ("history", "profiles"):
        request.applymarker(pytest.mark.xfail(reason="Live takes every copy for the history's event.", strict=True))
    if kind == "encodings":
        request.applymarker(pytest.mark.xfail(reason="Live loses a feature that has two names.", strict=True))
    log = simulated_log(has_ids)
    past = log[:PAST]
    new = pl.concat([past[7:8], *[past[-1:]] * 3, log[PAST:], log[-1:]])  # With copies of old and of new events.
    settings = settings_for(kind, unit, past)
    model = askance.train(past, **settings)
    assert (model.features(log).select(*model.spec.features).select(pl.all().n_unique()).max_horizontal() > 3).all()
    assert_parity(model, new)
    on_cluster = askance.train(past, cluster="local", **settings)
    assert_frame_equal(on_cluster.score(new), model.score(new), check_exact=True)


@pytest.mark.xfail(reason="The cluster measures quiet spells in its sample.", strict=True)
def test_a_model_refuses_the_same_gaps_wherever_it_was_trained(monkeypatch):
    monkeypatch.setattr("askance.cluster.sampling.MOST_OTHERS", 15)
    log = simulated_log(True).with_columns(fraud=pl.int_range(pl.len()) % 60 == 0, at=START + 600 * pl.int_range(612))
    late = log[-1:].with_columns(id=pl.lit("late"), at=pl.col("at") + 4 * 3600)
    settings = settings_for("history", "events", log)
    models = [askance.train(log, cluster=cluster, **settings) for cluster in (None, "local")]
    assert [model.history.longest_quiet for model in models] == [600 * 10**9] * 2
    for model in models:
        with pytest.raises(AskanceError, match="4h later"):
            model.score(late)


@pytest.mark.parametrize(
    "method", ["score", pytest.param("features", marks=pytest.mark.xfail(reason="Only a cluster does.", strict=True))]
)
@pytest.mark.parametrize("unit", ["events", "entities"])
def test_remembering_is_the_same_on_a_cluster(method, unit, tmp_path):
    log = simulated_log(True)
    kind = "history" if unit == "events" else "profiles"
    askance.train(log[:PAST], **settings_for(kind, unit, log[:PAST])).save(tmp_path / "model")
    local, distributed = askance.load(tmp_path / "model"), askance.load(tmp_path / "model")
    expected = local.features(log[PAST:]).sort(pl.first()).filter(pl.first().is_in(log[-1:]["id", "card"].row(0)))
    getattr(local, method)(log[PAST - 5 : -1], remember=True)
    with askance.Cluster("local") as cluster:
        getattr(cluster, method)(distributed, log[PAST - 5 : -1], remember=True)
    for model in (local, distributed):
        assert (model.history.rows, len(model.history.remembered)) == (PAST + NEW - 1, 1)
        assert_frame_equal(model.features(log[-1:]), expected, check_exact=True)
