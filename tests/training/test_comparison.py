"""`askance compare`, and the recipes that repeat the case studies under it."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import examples, only, plain_log
from sklearn import metrics

import askance
from askance.learners.learning_curve import learning_curve
from askance.learners.logistic import Logistic
from askance.learners.protocol import Trial
from askance.learners.trees.random_forest import RandomForest
from askance.metrics.binary import flag_metrics
from askance.recipes.catalogue import recipe_spec


def test_flag_figures_equal_scikit_learns():
    random = np.random.default_rng(0)
    outcomes, flags, weights = random.random(500) < 0.3, random.random(500) < 0.4, random.uniform(1, 5, 500)
    scores = metrics.accuracy_score, metrics.precision_score, metrics.recall_score, metrics.f1_score
    alarms = metrics.confusion_matrix(outcomes, flags, sample_weight=weights)[0, 1]
    expected = [*(score(outcomes, flags, sample_weight=weights) for score in scores), alarms]
    assert flag_metrics(outcomes, flags)(weights) == pytest.approx(expected)


def test_learners_by_resamplings_by_holdouts(run):
    plain_log(3000).write_csv("log.csv")
    options = "--learner logistic --learner outlier --resampling none --resampling smote --holdout 0.3 --holdout 0.05"
    outcome = run("compare", "log.csv", "--label", "fraud", "--time", "", *options.split())
    for part in ("70:30", "95:5", "logistic + smote", "False alarms", "Minus logistic", "fit, s", "Learning curves"):
        assert part in outcome.out
    splits = json.loads(Path("comparison.json").read_text())["splits"]
    assert [split["split"]["reported"]["rows"] for split in splits] == pytest.approx([900, 150], rel=0.15)
    first, twin, outlier, _ = splits[0]["contenders"]
    assert sum(first["confusion"]) == splits[0]["split"]["reported"]["labelled"]
    assert outlier["difference"]["roc_auc"]["high"] < 0
    # Two models that rank alike differ by far less than either one's own interval.
    widths = [each["roc_auc"]["high"] - each["roc_auc"]["low"] for each in (twin["difference"], twin["figures"])]
    assert widths[0] < widths[1] / 2


def test_compare_reports_what_train_does_and_what_raw_probabilities_cost():
    settings = {"label": "fraud", "features": only("signal", "amount")}
    method = {"learner": "logistic", "resampling": "undersample"}
    result = askance.compare(plain_log(3000), contenders=[method, method | {"calibrated": False}], **settings)
    corrected, inflated = (each["figures"] for each in result.data["splits"][0]["contenders"])
    trained = askance.train(plain_log(3000), **method, **settings).metrics
    assert [corrected[name]["low"] for name in trained["figures"]] == pytest.approx(
        [f["low"] for f in trained["figures"].values()]
    )
    assert corrected["precision"]["value"] == pytest.approx(trained["decisions"]["flagged"]["precision"])
    assert inflated["false_alarms"]["value"] > 1.5 * corrected["false_alarms"]["value"]
    assert inflated["log_loss"]["value"] > 1.5 * corrected["log_loss"]["value"]


@pytest.mark.parametrize(
    ("learner", "reading"),
    [(RandomForest(trees=10, min_leaf=1, leaves=2000), "variance"), (Logistic(coding="codes"), "bias")],
)
def test_learning_curves_tell_bias_from_variance(learner, reading):
    trial = Trial(examples(0), examples(1))
    curve = learning_curve(learner, trial, learner.fit(trial.fit), 0)
    assert (curve["reading"], curve["rows"]) == (reading, pytest.approx([300, 750, 1500, 3000], abs=2))


@pytest.mark.parametrize(
    ("demo", "rows", "header"),
    [
        ("cards-ieee", 2500, ["TransactionID", "isFraud"]),
        ("card-pca", 3000, None),
        ("bids", 15_000, ["bidder_id", "prediction"]),
        ("clicks", 1500, ["sid", "label"]),
        ("driving", 20_000, ["Id", "Pred"]),
    ],
)
def test_a_recipe_runs_from_its_demo_to_a_submission_and_a_comparison(run, demo, rows, header):
    outcome = run("demo", demo, "--rows", rows)
    train, score = (shlex.split(line)[1:-2] for line in outcome.out.splitlines()[-2:])
    submitted = run(*score, "--submission", "--out", "submission.csv")
    if header:
        submission, scores = pl.read_csv("submission.csv"), pl.read_csv("askance-demo/scores.csv")
        assert submission.columns == header
        assert submission[:, 1].equals(
            (scores["decision"] != "allow").cast(int) if demo == "clicks" else scores["score"]
        )
    else:
        assert "no submission format" in submitted.err

    originals = recipe_spec(train[train.index("--recipe") + 1]).contenders[1:]
    files = {word.removeprefix("--"): value for word, value in zip(train[2::2], train[3::2], strict=True)}
    short = [each.model_copy(update={"parameters": each.parameters | quicker(each)}) for each in originals]
    compared = askance.compare(train[1], **files, contenders=short, curves=False).data["splits"][0]["contenders"]
    assert [each["name"] for each in compared] == [each.name for each in originals]
    assert compared[0]["features"] == {"bids": 6, "clicks": 14, "driving": 36, "card-pca": 29}.get(
        demo, compared[0]["features"]
    )


def quicker(contender):
    limits = {"steps": 100, "epochs": 1}
    few = {"rounds": 3}
    fewer = {"xgboost": few, "boosting": few, "stack": {"boosting": few, "xgboost": few}, "forest": {"trees": 4}}.get(
        contender.learner, {}
    )
    return fewer | {name: limit for name, limit in limits.items() if name in contender.parameters}


def test_the_simulated_cards_have_the_contests_schema():
    transactions, identities, later, later_identities = askance.simulate("cards-ieee", 1000).values()
    assert (transactions.width, identities.width, later.width) == (394, 41, 393)
    assert later_identities.columns[1] == "id-01"
    assert later["TransactionDT"].min() - transactions["TransactionDT"].max() >= 30 * 86_400


def test_a_recipe_passes_over_columns_that_a_part_of_its_data_lacks(caplog):
    spec = askance.init(askance.simulate("cards-ieee", 1000)["train_transaction"][:, :6], recipe="cards")
    assert spec.keys == ["card1"]
    assert "lacks addr1" in caplog.text
