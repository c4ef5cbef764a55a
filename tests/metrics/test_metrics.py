import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from askance.metrics.binary import Predictions, measure
from askance.metrics.sampling import sample_rows


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), digits=st.sampled_from([1, 2, 9]))
def test_metrics_equal_scikit_learns(seed, digits):
    random = np.random.default_rng(seed)
    scores = random.beta(1, 4, 600).round(digits).clip(0.01, 0.99)
    outcomes, weights = (random.random(600) < scores).astype(float), random.choice([1.0, 7.5], 600)
    false_rate, recall, _ = metrics.roc_curve(outcomes, scores, sample_weight=weights, drop_intermediate=False)
    expected = {
        "roc_auc": metrics.roc_auc_score(outcomes, scores, sample_weight=weights),
        "average_precision": metrics.average_precision_score(outcomes, scores, sample_weight=weights),
        "recall_at_1pct_fpr": recall[false_rate <= 0.01].max(),
        "log_loss": metrics.log_loss(outcomes, scores, sample_weight=weights),
        "brier": metrics.brier_score_loss(outcomes, scores, sample_weight=weights),
    }
    figures = measure(Predictions(outcomes, scores, scores, weights), np.arange(600), 0)["figures"]
    assert {name: figure["value"] for name, figure in figures.items()} == pytest.approx(expected)


def test_copies_within_a_group_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    scores = random.random(300)
    outcomes = (random.random(300) < scores).astype(float)

    def width(groups):
        scored = Predictions(outcomes.repeat(9), scores.repeat(9), scores.repeat(9), np.ones(2700))
        auc = measure(scored, groups, 0)["figures"]["roc_auc"]
        return auc["high"] - auc["low"]

    assert width(np.arange(300).repeat(9)) == pytest.approx(3 * width(np.arange(2700)), rel=0.3)


def test_a_sample_keeps_the_frauds_and_weighs_the_rest():
    random = np.random.default_rng(0)
    outcomes = (random.random(100_000) < 0.01).astype(float)
    sample = sample_rows(np.arange(100_000), outcomes, random.random(100_000), 5000, 10_000)
    assert (outcomes[sample.rows] * sample.weights).sum() == outcomes.sum()
    assert (len(sample.rows), sample.weights.sum()) == pytest.approx((11_000, 100_000), rel=0.03)
