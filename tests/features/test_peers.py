"""Peer groups against SQL, and the search for telling crosses."""

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import QUICK, figure, instants

import askance

FEATURES = {
    stat: {"stat": stat, "by": ["product"], "of": "price"} for stat in ("peer_gap", "peer_deviation", "peer_distance")
}


def sales(rows=4000):
    """A fraud's unit price is odd for its product, and for no other reason."""
    random = np.random.default_rng(0)
    product, quantity, is_fraud = (
        random.integers(0, 80, rows),
        random.lognormal(3, 1.5, rows).round() + 1,
        random.random(rows) < 0.1,
    )
    unit = np.exp(product / 10 + random.normal(0, 0.05, rows) + is_fraud * random.choice([-0.5, 0.5], rows))
    columns = {
        "product": [f"p{number}" for number in product],
        "quantity": quantity,
        "price": (unit * quantity).round(2),
    }
    return pl.DataFrame(columns | {"fraud": is_fraud, "at": instants(np.arange(rows) * 600)})


@pytest.mark.parametrize("has_time", [True, False])
def test_norms_equal_sql_and_use_unlabelled_rows(has_time):
    log = (
        sales()
        .with_columns(pl.when(pl.int_range(pl.len()) % 4 == 0).then(pl.col("fraud")))
        .drop([] if has_time else "at")
    )
    past, new = log[:3900], log[3900:]
    found = askance.train(past, label="fraud", features=FEATURES, learner="logistic").features(new)
    gap, deviation = duckdb.sql("""
        WITH own AS (SELECT product, count(*) n, median(ln(price)) middle,
            (quantile_cont(ln(price), 0.75) - quantile_cont(ln(price), 0.25)) / 1.349 spread FROM past GROUP BY product)
        SELECT ln(price) - middle gap, gap / sqrt((n * spread^2 + 4 * (SELECT median(spread) FROM own)^2) / (n + 4))
        FROM (SELECT *, row_number() OVER () place FROM new) JOIN own USING (product) ORDER BY place""").pl()
    np.testing.assert_allclose(found.select(*FEATURES).to_numpy().T, [gap, deviation, deviation.abs()], atol=1e-5)


def test_a_norm_never_sees_later_rows_and_forgets_a_group():
    log = sales()
    dearer = log.with_columns(pl.col("price") * (1 + 9 * (pl.int_range(pl.len()) >= 2000)))
    models = [askance.train(each, label="fraud", features=FEATURES, learner="logistic") for each in (log, dearer)]
    first, second = (model.features(log)["peer_gap"] for model in models)
    assert first[:2000].equals(second[:2000])
    assert first[:2000].count() > 1000
    assert not first.equals(second)
    models[0].forget("product", "p7")
    assert models[0].features(log[-300:].filter(product="p7"), trust_input=True)["peer_gap"].count() == 0


def test_the_planner_finds_the_unit_price_and_says_why():
    log = sales().drop("at")
    model = askance.train(log[:3800], label="fraud", keys=[], **QUICK)
    assert figure(model, "average_precision") > 0.95
    reasons = model.score(log[3800:])["reasons"].drop_nulls()
    assert reasons.str.contains(r"^price / quantity is .*the usual for product 'p\d+'").all()


def test_the_planner_finds_a_triple_that_no_part_gives_away():
    random = np.random.default_rng(0)
    codes = random.integers(0, [12, 10, 3, 9, 9, 9], (8000, 6))
    is_bad = random.random((12, 10, 3)) < 0.3
    log = pl.DataFrame({name: [f"{name}-{code}" for code in codes[:, at]] for at, name in enumerate("abcxyz")})
    model = askance.train(log.with_columns(fraud=is_bad[*codes.T[:3]]), label="fraud", keys=[], **QUICK)
    assert model.spec.features[next(iter(model.metrics["importance"]))].by == ("a", "b", "c")
    assert figure(model) > 0.98


def test_a_budget_searches_features_too():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(2500, 12)))
    log = sales(2500).drop("at").hstack(noise)
    model = askance.train(log, label="fraud", keys=[], budget="1s", learner="logistic")
    assert any("search 1" in step["set"] for step in model.metrics["planning"])
