import lightgbm
import numpy as np
import pytest
from helpers import examples
from sklearn.linear_model import LogisticRegression

from askance.learners.calibration import Calibration
from askance.learners.protocol import Examples, Trial
from askance.learners.trees.boosting import Boosting


@pytest.fixture(scope="module")
def trees():
    return Boosting().tune([Trial(examples(0), examples(1))]).learner.fit(examples(0))


def test_scores_and_contributions_equal_lightgbms(trees):
    matrix = examples(2, 300).matrix
    boosters = [lightgbm.Booster(model_str=text) for text in trees.texts]
    np.testing.assert_allclose(
        trees.raw(matrix), np.mean([b.predict(matrix, raw_score=True) for b in boosters], 0), 1e-12
    )
    expected = np.mean([booster.predict(matrix, pred_contrib=True) for booster in boosters], 0)
    np.testing.assert_allclose(trees.contributions(matrix), expected, atol=1e-9)
    np.testing.assert_allclose(trees.contributions(matrix).sum(1), trees.raw(matrix), atol=1e-9)


def test_a_blank_in_a_feature_that_had_none_is_a_usual_value_not_zero():
    base = examples(0)
    base.matrix[:, 2] += 100
    trees = Boosting.scout(0).fit(base)
    blank, usual, zero = (base.matrix[:200].copy() for _ in range(3))
    blank[:, 2], usual[:, 2], zero[:, 2] = np.nan, trees.fills[2], 0
    assert trees.fills[2] == pytest.approx(100, abs=0.2)
    assert (trees.raw(blank) == trees.raw(usual)).all()
    assert (trees.raw(blank) != trees.raw(zero)).any()


def test_trees_without_a_split_give_the_base_rate():
    constant = Examples(np.ones((100, 2), np.float32), (np.arange(100) < 20).astype(float), np.ones(100), [])
    trees = Boosting.scout(0).fit(constant)
    assert trees.raw(constant.matrix[:1]) == pytest.approx(np.log(0.25))
    assert trees.contributions(constant.matrix[:1])[0].tolist() == pytest.approx([0, 0, np.log(0.25)])


def test_boosting_stops_early_on_noise():
    rounds = [
        sum(Boosting().tune([Trial(examples(0, signal=s), examples(1, signal=s))]).learner.tuned_rounds) for s in (0, 3)
    ]
    assert rounds[0] < rounds[1]


def test_calibration_equals_logistic_regression():
    random = np.random.default_rng(0)
    raw, weights = random.normal(0, 3, 20_000), random.uniform(1, 9, 20_000)
    outcomes = (random.random(20_000) < 1 / (1 + np.exp(4 - 0.6 * raw))).astype(float)
    ours, theirs = (
        Calibration.fit(raw, outcomes, weights),
        LogisticRegression(C=1e9, tol=1e-9).fit(raw[:, None], outcomes, weights),
    )
    assert (ours.slope, ours.intercept) == pytest.approx((theirs.coef_.item(), theirs.intercept_.item()), abs=1e-3)


@pytest.mark.parametrize("direction", [1, -1])
def test_calibration_stays_strictly_rising_and_short_of_certainty(direction):
    raw = np.linspace(-5, 5, 200)
    scores = Calibration.fit(raw, (direction * raw > 3).astype(float), np.ones(200))(raw)
    assert (np.diff(scores) > 0).all()
    assert scores.mean() == pytest.approx(0.2, abs=1e-3)
