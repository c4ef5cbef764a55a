"""Labels that are amounts."""

import numpy as np
import polars as pl
import pytest
from helpers import figure, findings, only, training_data
from polars.testing import assert_frame_equal
from sklearn.metrics import mean_tweedie_deviance

import askance
from askance import AskanceError
from askance.metrics.binary import Predictions
from askance.metrics.losses import loss_curves, measure_losses


def policies(rows=12_000, seed=0):
    """The chance of a claim grows with `risk`, and its size with `worth`."""
    random = np.random.default_rng(seed)
    risk, worth, years = random.normal(size=rows), random.normal(size=rows), random.uniform(0.1, 1, rows)
    chance, size = 0.15 * np.exp(0.6 * risk), 1000 * np.exp(0.5 * worth)
    claims = random.gamma(3 * random.poisson(chance * years), size / 3).round(2)
    columns = {"policy_id": np.arange(rows), "risk": risk, "worth": worth, "years": years, "claims": claims}
    return pl.DataFrame(columns), chance * size


@pytest.mark.parametrize("hurdle", [False, True])
def test_scores_are_losses_per_unit_of_exposure_and_totals_agree(hurdle, tmp_path):
    past, (new, truth) = policies()[0], policies(seed=1)
    model = askance.train(past, label="claims", exposure="years", hurdle=hurdle)
    assert (model.score(past)["score"] * past["years"]).sum() == pytest.approx(past["claims"].sum(), rel=1e-6)
    scores = model.score(new.drop("years", "claims"))
    assert scores["score"].mean() == pytest.approx(truth.mean(), rel=0.12)
    assert np.corrcoef(np.log(scores["score"]), np.log(truth))[0, 1] > 0.85
    assert figure(model, "gini") > 0.3
    assert model.metrics["deciles"][0]["lift"] > 2
    model.save(tmp_path)
    assert_frame_equal(askance.load(tmp_path).score(new), scores, check_exact=True)


def test_the_currency_does_not_matter():
    past = policies(3000)[0]
    euros, cents = (
        askance.train(past.with_columns(pl.col("claims") * unit), label="claims", features=only("risk", "worth")).score(
            past
        )
        for unit in (1, 128)
    )
    np.testing.assert_allclose(cents["score"], euros["score"] * 128, rtol=1e-4)


def test_metrics_equal_independent_answers():
    random = np.random.default_rng(0)
    expected, weights = random.lognormal(size=300).round(1) + 0.1, random.uniform(0.1, 1, 300)
    rates = random.poisson(expected * 0.3) * random.lognormal(size=300)

    def concordance(scores):
        """Over all pairs of rows."""
        return (np.outer(weights * rates, weights) * np.sign(np.subtract.outer(scores, scores))).sum()

    figures = measure_losses(Predictions(rates, expected, expected, weights), np.arange(300), 0)["figures"]
    assert figures["gini"]["value"] == pytest.approx(concordance(expected) / concordance(rates))
    assert figures["deviance"]["value"] == pytest.approx(
        mean_tweedie_deviance(rates, expected, sample_weight=weights, power=1.5)
    )


def test_lorenz_and_lift_on_paper():
    scores, rates = np.arange(10.0, 0, -1), np.array([6.0, 3, 0, 0, 0, 0, 0, 0, 0, 1])
    lorenz, deciles = loss_curves(Predictions(rates, scores, scores, np.ones(10)))
    assert [decile["lift"] for decile in deciles] == pytest.approx(rates)
    assert [decile["predicted"] for decile in deciles] == pytest.approx(scores)
    assert lorenz[::50] == pytest.approx([0, 0.9, 1])


def test_a_file_of_claims_adds_up_per_policy():
    frame = policies(100)[0].drop("claims")
    claims = pl.DataFrame({"policy_id": [3, 3, 7], "paid": [10.5, 4.0, 2.25]})
    data = training_data(frame, labels=claims, label="paid")
    assert {row: loss for row, loss in enumerate(data.losses) if loss} == {3: 14.5, 7: 2.25}
    assert data.outcomes.sum() == 2


def test_rows_without_exposure_are_reported_and_negative_losses_refused():
    frame = policies(2000)[0]
    model = askance.train(
        frame.with_columns(frame["years"].scatter([0, 1], [0, None])), label="claims", exposure="years"
    )
    assert findings(model)["no-exposure"].startswith("2 rows")
    with pytest.raises(AskanceError, match="row 6: 'claims' is -20"):
        askance.train(frame.with_columns(frame["claims"].scatter(5, -20)), label="claims")


def test_a_few_whole_numbers_are_asked_about():
    frame = policies(2000)[0].with_columns(claims=(pl.col("claims") / 1000).ceil().clip(0, 2))
    with pytest.raises(AskanceError, match="--target loss"):
        askance.train(frame, label="claims")
    assert askance.init(frame, label="claims", target="loss").target == "loss"
