"""Each method against an independent answer, and what it may and may not see."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from helpers import examples, figure, findings, only, plain_log
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import askance
from askance.learners.choice import learner_for
from askance.learners.encoder import Encoder
from askance.learners.logistic import Logistic
from askance.learners.neural.network import Network
from askance.learners.protocol import Examples, Trial, Tuning
from askance.learners.resampling import Resampled
from askance.learners.stack import Stack
from askance.learners.trees.random_forest import RandomForest
from askance.learners.unlabelled.outlier import Outlier
from askance.spec.learning import Method


def linear(seed=0, rows=4000):
    random = np.random.default_rng(seed)
    matrix = (random.normal(size=(rows, 8)) + 0.5 * random.normal(size=(rows, 1))).astype(np.float32)
    outcomes = random.random(rows) < 1 / (1 + np.exp(3 - matrix[:, :4] @ [1.5, -1, 0.5, 0.2]))
    return Examples(matrix, outcomes * 1.0, np.where(outcomes, 1.0, 2.0), [])


def loss_of(raw, rows):
    return log_loss(rows.outcomes, 1 / (1 + np.exp(-raw)), sample_weight=rows.weights)


def theirs(rows, **settings):
    return LogisticRegression(tol=1e-6, max_iter=5000, **settings).fit(
        rows.matrix.astype(float), rows.outcomes, rows.weights
    )


@pytest.mark.parametrize(("penalty", "settings"), [("l2", {}), ("l1", {"l1_ratio": 1, "solver": "saga"})])
def test_logistic_equals_scikit_learns(penalty, settings):
    ours, expected = (
        Logistic(penalty=penalty, C=0.02, scaler="none").fit(linear()),
        theirs(linear(), C=0.02, **settings),
    )
    np.testing.assert_allclose(ours.coefficients, np.r_[expected.coef_[0], expected.intercept_], atol=3e-3)
    assert (ours.coefficients == 0).sum() == (expected.coef_ == 0).sum()


def test_gradient_descent_reaches_scikit_learns_loss():
    rows = linear()
    fitted = Logistic(solver="descent", penalty="none", rate=0.3, steps=2000, scaler="standard").fit(rows)
    best, (curve,) = loss_of(theirs(rows, C=1e9).decision_function(rows.matrix), rows), fitted.curves().values()
    assert loss_of(fitted.raw(rows.matrix), rows) == pytest.approx(best, rel=1e-3)
    assert (curve["rounds"][-1], curve["losses"][0], curve["losses"][-1]) == pytest.approx(
        (2000, np.log(2), best), rel=1e-3
    )


@pytest.mark.parametrize(("stop", "tolerances"), [("cost", (1e-2, 1e-4)), ("gradient", (5e-2, 5e-3))])
def test_a_tighter_stopping_rule_descends_further(stop, tolerances):
    fits = [Logistic(solver="descent", stop=stop, tolerance=tolerance).fit(linear()) for tolerance in tolerances]
    loose, tight = (next(iter(fitted.curves().values()))["rounds"][-1] for fitted in fits)
    assert loose < tight < 7000


def test_dropping_filling_and_scaling_come_from_training_rows():
    training = np.array([[1, np.nan], [3, np.nan], [np.nan, np.nan], [8, 5]], np.float32)
    encoder = Encoder.fit(training, [0, 1], [], "max", most_missing=0.5, marks_blanks=False)
    assert encoder(np.array([[np.nan, 1], [80, 1]], np.float32)).tolist() == [[0.5], [10]]


def test_the_forest_ranks_as_well_as_scikit_learns():
    fit, check = examples(0), examples(1)
    expected = RandomForestClassifier(60, min_samples_leaf=5, random_state=0).fit(fit.matrix, fit.outcomes)
    ours = roc_auc_score(check.outcomes, RandomForest(trees=60).fit(fit).raw(check.matrix))
    assert ours > roc_auc_score(check.outcomes, expected.predict_proba(check.matrix)[:, 1]) - 0.01


def test_the_vote_flags_what_lies_outside_the_fences():
    counts = np.random.default_rng(0).lognormal(3, 1, (1001, 3)).astype(np.float32)
    logs = np.log1p(counts)
    first, third = np.quantile(logs, [0.25, 0.75], axis=0)
    expected = ((logs < first - 1.5 * (third - first)) | (logs > third + 1.5 * (third - first))).any(axis=1)
    votes = Outlier(vote="any").fit(Examples(counts, np.zeros(1001), np.ones(1001), [])).raw(counts)
    assert expected.any()
    assert votes.tolist() == expected.tolist()


def test_every_part_of_the_click_network_changes_in_training():
    rows, network = examples(0), Network(embedding=8, lstm=8, field_layer=4, number_layer=3, epochs=6, rate=0.01)
    before, after = network.untrained(rows), network.fit(rows)
    assert all((after.weights[name] != before.weights[name]).any() for name in before.weights)
    used = np.unique(after.codes(rows.matrix))
    assert (after.weights["embedding"][used] != before.weights["embedding"][used]).all()
    assert roc_auc_score(examples(1).outcomes, after.raw(examples(1).matrix)) > 0.8


def test_a_network_stops_early_on_noise():
    tuning = Network(rate=0.02, dropout=0).tune([Trial(examples(0, 600, signal=0), examples(1, 600, signal=0))])
    assert len(tuning.curves["network"]["losses"]) == tuning.learner.epochs + 3 < 40


@dataclass
class Spy:
    seen: list = field(default_factory=list)

    def tune(self, trials):
        self.seen += trials
        return Tuning(self, np.concatenate([trial.check.matrix[:, 0] for trial in trials]))


@pytest.mark.parametrize("method", ["undersample", "smote", "weights"])
def test_no_resampled_row_reaches_a_validation_fold(method):
    spy, trial = Spy(), Trial(linear(0), linear(1))
    Resampled(spy, method, 1, 0).tune([trial])
    ((fit, check),) = [(seen.fit, seen.check) for seen in spy.seen]
    for name in ("matrix", "outcomes", "weights"):
        np.testing.assert_array_equal(getattr(check, name), getattr(linear(1), name))
    assert np.average(fit.outcomes, weights=fit.weights) == pytest.approx(0.5)
    synthetic = ~np.isin(fit.matrix[:, 0], trial.fit.matrix[:, 0])
    assert (synthetic.sum() > 2000) == (method == "smote")
    frauds = trial.fit.matrix[trial.fit.outcomes > 0]
    assert fit.outcomes[synthetic].all()
    assert ((fit.matrix[synthetic] >= frauds.min(0) - 1e-5) & (fit.matrix[synthetic] <= frauds.max(0) + 1e-5)).all()


@pytest.mark.parametrize("method", ["undersample", "smote", "weights"])
def test_resampled_scores_speak_of_the_real_rate_even_before_calibration(method):
    check, raw = linear(1), Resampled(Logistic(C=10), method, 1, 0).fit(linear()).raw(linear(1).matrix)
    rates = [np.average(part, weights=check.weights) for part in (1 / (1 + np.exp(-raw)), check.outcomes)]
    assert rates[0] == pytest.approx(rates[1], rel=0.2)


def test_smote_invents_no_category():
    rows = Resampled(Spy(), "smote", 1, 0)._balanced(examples(0))
    assert len(rows.matrix) > 3000
    assert set(np.unique(rows.matrix[:, 5])) == {0, 1, 2}


@pytest.mark.parametrize("trials", [[Trial(linear(0), linear(1))], []], ids=["inner folds", "its own folds"])
def test_a_stack_weighs_its_members_by_unseen_rows(trials):
    """On its own rows the forest would look the better."""
    members = {"memoriser": RandomForest(trees=4, leaves=2000, min_leaf=1), "logistic": Logistic()}
    fitted = Stack(members, 0).tune(trials).learner.fit(linear())
    weights = dict(zip(fitted.parts, fitted.weights, strict=True))
    assert weights["logistic"] > 4 * weights.get("memoriser", 0)


@pytest.mark.parametrize("is_linear", [True, False])
def test_the_default_takes_help_only_where_it_validates_better(is_linear):
    trial = Trial(linear(0, 1000), linear(1)) if is_linear else Trial(examples(0, signal=9), examples(1, signal=9))
    tuned = learner_for(Method(), 0).tune([trial]).learner
    assert isinstance(tuned, Stack) == is_linear


def test_a_grid_tries_each_point_and_keeps_the_best_by_its_metric():
    search = {"metric": "roc_auc", "values": {"C": [1e-5, 1], "penalty": ["l1", "l2"]}}
    trial = Trial(linear(0), linear(1))
    tuning = learner_for(Method(learner="logistic", search=search), 0).tune([trial])
    expected = [
        roc_auc_score(
            trial.check.outcomes,
            Logistic(**each["parameters"]).fit(trial.fit).raw(trial.check.matrix),
            sample_weight=trial.check.weights,
        )
        for each in tuning.search["tried"]
    ]
    assert [each["value"] for each in tuning.search["tried"]] == pytest.approx(expected)
    assert (len(expected), tuning.learner.C, tuning.search["value"]) == (4, 1, pytest.approx(max(expected)))


def test_a_random_search_stays_in_range_and_survives_the_spec_file(tmp_path):
    search = {"trials": 5, "values": {"C": {"low": 0.01, "high": 10.0}, "penalty": ["l1", "l2"]}}
    settings = {"label": "fraud", "learner": "logistic", "resampling": "smote", "features": only("signal")}
    model = askance.train(plain_log(), search=search, **settings)
    model.save(tmp_path / "model")
    tried = {each["parameters"]["C"] for each in model.metrics["search"]["tried"]}
    assert len(tried) == 5
    assert 0.01 <= min(tried) < max(tried) <= 10
    assert askance.train(plain_log(), spec=tmp_path / "model/askance.toml").metrics == model.metrics


@pytest.mark.parametrize(("start", "other", "kept"), [(1e-5, 1, 1), (1, 1e-5, 0)])
def test_a_budget_changes_the_model_only_for_the_better(start, other, kept):
    method = Method(
        learner="logistic", parameters={"C": start, "penalty": "l1"}, budget="1m", search={"values": {"C": [other]}}
    )
    search = learner_for(method, 0).tune([Trial(linear(0), linear(1))]).search
    assert (search["tried"][1]["weight"] > 0) == kept
    assert search["value"] <= search["tried"][0]["value"]


def test_a_budget_ends_an_endless_search_and_needs_enough_positives():
    model = askance.train(plain_log(), label="fraud", budget="1s", features=only("signal"))
    assert "tried" in model.summary()
    assert figure(model) > 0.8
    few = askance.train(plain_log(300), label="fraud", time="", budget="1d", learner="logistic")
    assert "no-search" in findings(few)
