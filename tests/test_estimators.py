"""The scikit-learn estimators, labels and weights as arrays, and the typed keywords."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers import only, plain_log
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_validate
from sklearn.utils.estimator_checks import check_estimator

import askance
from askance import AskanceError
from askance.api import keywords

LOG = plain_log(2000)
X, Y = LOG.drop("fraud").to_pandas(), LOG["fraud"].to_numpy()
HISTORY = only("signal") | {stat: {"stat": stat, "by": ["card"], "window": "all"} for stat in ("count", "fraud_count")}
HISTORY |= only("card", stat="label_rate")
EXEMPT = {
    "check_fit2d_1feature": "Its ten rows have three positives, and measuring a model takes five.",
    "check_sample_weight_equivalence_on_dense_data": "A repeated row would land on both sides of askance's own split.",
}


class MostlyZero(askance.Regressor):
    """The checks make up losses of which none is 0, and askance refuses those. So the lower half become 0 here."""

    def fit(self, X, y, sample_weight=None):
        if y is not None and (losses := np.asarray(y)).dtype.kind in "ifO" and losses.size:
            ranks = losses.astype(float).argsort(0, kind="stable").argsort(0)
            y = losses * (ranks >= len(ranks) // 2)
        return super().fit(X, y, sample_weight)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["Classifier", "Regressor", "Features"])
def test_scikit_learns_own_checks_pass(name):
    estimator = (MostlyZero if name == "Regressor" else getattr(askance, name))(learner="logistic", inputs="raw")
    results = check_estimator(estimator, on_fail=None, expected_failed_checks=EXEMPT)
    assert {each["check_name"]: str(each["exception"])[:150] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 30


@pytest.mark.parametrize("name", ["Classifier", "Features"])
def test_no_time_ordered_fold_sees_a_later_one(name):
    """Changing the last fold changes no earlier answer, and a row's own answer ignores the rows after it."""
    estimator = getattr(askance, name)(features=HISTORY, label_delay="1d", learner="logistic")
    changed = X.assign(signal=np.r_[X["signal"][:1700], np.zeros(300)], card=[*X["card"][:1700], *["c1"] * 300])

    def answers(rows, labels):
        found = cross_validate(
            estimator,
            rows,
            labels,
            cv=TimeSeriesSplit(2),
            scoring=lambda *_: 0,
            return_estimator=True,
            return_indices=True,
        )
        pairs = zip(found["estimator"], found["indices"]["test"], strict=True)
        return np.concatenate(
            [
                getattr(own, "transform" if name == "Features" else "predict_proba")(rows.iloc[test])
                for own, test in pairs
            ]
        )

    before, after = answers(X, Y), answers(changed, np.r_[Y[:1334], 1 - Y[1334:]])
    np.testing.assert_array_equal(before[:-300], after[:-300])
    assert not np.array_equal(before[-300:], after[-300:], equal_nan=True)


@pytest.mark.parametrize("has_time", [True, False])
def test_the_transformer_hands_on_no_rows_own_label(has_time):
    noise = np.random.default_rng(0).integers(0, 2, len(X))
    rows = X.assign(card=[f"c{number // 2}" for number in range(len(X))]).drop(columns=[] if has_time else ["at"])
    features = askance.Features(features=only("card", stat="label_rate") | only("signal"), learner="logistic")
    matrix = np.nan_to_num(features.fit_transform(rows, noise))
    assert ("card" in features.get_feature_names_out()) == has_time
    assert (
        LogisticRegression(max_iter=999)
        .fit(matrix / (matrix.std(0) + 1), noise)
        .score(matrix / (matrix.std(0) + 1), noise)
        < 0.58
    )


def test_it_is_train_under_another_name_and_survives_a_search_a_clone_and_a_pickle():
    words = np.where(Y, "theft", "fine")
    search = GridSearchCV(
        askance.Classifier(features=HISTORY, label_delay="1d"), {"learner": ["logistic"]}, cv=TimeSeriesSplit(2)
    )
    fitted = pickle.loads(pickle.dumps(search.fit(X[:1500], words[:1500]).best_estimator_))
    expected = askance.train(LOG[:1500], label="fraud", **clone(fitted).get_params()).score(X[1500:])["score"]
    np.testing.assert_array_equal(fitted.predict_proba(X[1500:])[:, 1], expected)
    assert set(fitted.predict(X[1500:])) == {"fine", "theft"}
    with pytest.raises(AskanceError, match="Did you mean 'keys'"):
        askance.Classifier(kees=["card"]).fit(X, Y)


def test_labels_and_weights_may_be_arrays_or_columns_and_weights_count():
    settings = {"features": only("signal"), "learner": "logistic"}
    plain = askance.train(LOG, label="fraud", **settings)
    for labels in (Y, Y.tolist(), LOG["fraud"], LOG.to_pandas()["fraud"], Y > 0):
        assert askance.train(X, labels, **settings).version == plain.version
    weights = np.where(Y, 5.0, 1)
    by_column = askance.train(LOG.with_columns(worth=weights * 4), label="fraud", weight="worth", **settings)
    assert "worth" not in by_column.spec.types
    assert askance.Classifier(**settings).fit(X, Y, weights).model_.version == by_column.version
    odds = [(scores := each.score(X)["score"]) / (1 - scores) for each in (by_column, plain)]
    assert (odds[0] / odds[1]).median() == pytest.approx(5, rel=0.25)
    for arguments, message in (
        ({"labels": Y[1:]}, "1,999 labels for 2,000 rows"),
        ({"labels": Y, "weight": -weights}, "below 0"),
    ):
        with pytest.raises(AskanceError, match=message):
            askance.train(X, **arguments)
    assert askance.train(X, LOG.filter(fraud=1)["id"], **settings).metrics["rows"]["positive"] == Y.sum()


def test_every_setting_is_a_typed_keyword_and_every_call_documents_its_own():
    settled_by_training = {"insisted", "attributes", "currencies", "joined", "signs"}
    assert set(inspect.signature(askance.train).parameters) == set(askance.Spec.model_fields) - settled_by_training | {
        "data",
        "spec",
        "cluster",
        "events",
        "query",
    }
    for name in keywords.Reading.__annotations__.keys() - {"query"}:
        askance.spec.Schema().for_new_files({name: askance.Spec.model_fields[name].default})
    methods = [
        "score",
        "features",
        "contributions",
        "evaluate",
        "suggest_rules",
        "monitor",
        "live",
        "with_policy",
        "save",
    ]
    calls = [getattr(askance, name) for name in askance.__all__ if name.islower()] + [
        getattr(askance.Model, name) for name in methods
    ]
    for call in calls:
        own = inspect.getfullargspec(type(call)(call.__code__, {}))  # Without the spelled-out keywords.
        assert all(f"{name}: " in call.__doc__ for name in (*own.args, *own.kwonlyargs) if name != "self"), call
        assert ">>> " in call.__doc__


def test_the_extras_stay_optional(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "pandas", "pyarrow", "obstore", "adbc_driver_postgresql"]))
from askance import *
import askance
for attempt in (lambda: askance.Classifier, lambda: train("s3://a/b.csv"), lambda: train("postgresql://127.0.0.1/a#b")):
    try:
        attempt()
    except AskanceError as error:
        print(str(error).split("'")[2])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "sklearn",
        "cloud",
        "postgresql",
    ]
