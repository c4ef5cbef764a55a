import numpy as np
import polars as pl
import pytest
from helpers import schema_of

from askance.features.feature_set import FeatureSet
from askance.features.registry import KINDS, feature_kind
from askance.features.wording import Usual
from askance.scoring.reasons import Reasons
from askance.spec.feature import Feature
from askance.tasks.task import Task

SCHEMA = schema_of(id="payment_id", amount="amount", types=dict.fromkeys(["amount", "card", "device", "{shop}"], "key"))


def words(name, feature, value, text, usual=None):
    wording = FeatureSet(Task.of(SCHEMA), {name: feature}, usual={name: usual}).wordings[name]
    return wording.phrase(feature_kind(feature).sentence(name, feature, value), value, text)


def reasons(features, values, weights):
    own = Reasons(FeatureSet(Task.of(SCHEMA), features))
    return own.texts(None, np.array([0]), np.array([values], float), np.array([[*weights, -5]]))[0]


@pytest.mark.parametrize(
    ("feature", "value", "expected"),
    [
        (Feature("count", ("card",), window="1h"), 7, "7 payments on this card in the last hour"),
        (Feature("fraud_count", ("shop",), window="7d"), 1, "1 fraud reported on this shop in the last 7 days"),
        (Feature("seconds_since_last", ("card",)), 90, "last payment on this card 1.5 minutes ago"),
        (Feature("seconds_since_last", ("card",)), np.nan, "first payment on this card"),
        (Feature("ratio", ("card",), "amount", "all"), 12.5, "amount is 12.5 times the mean of this card so far"),
        (Feature("value", of="amount"), 1234.5, "amount is 1,234.50"),
        (Feature("category", ("card",)), 3, "card is '***1111'"),
        (Feature("bad_share", of="ip", series="links"), 0.4, "40% of those who share its ip are known to be bad"),
    ],
)
def test_wording(feature, value, expected):
    assert words("amount", feature, value, "4111111111111111") == expected


@pytest.mark.parametrize("stat", [stat for kind in KINDS for series, stat in kind.forms if series is None])
@pytest.mark.parametrize("value", [0, 2.5, np.nan])
def test_every_statistic_has_words(stat, value):
    feature = Feature(stat, ("{shop}",), "{shop}", "1d")
    is_of_a_pair = feature_kind(feature).forms[None, stat] == ("window",)
    assert (" " if is_of_a_pair else "{shop}") in words("{shop}", feature, value, "x")


def test_related_features_speak_once_with_their_pushes_added():
    counts = {f"n{window}": Feature("count", ("card",), window=window) for window in ("1h", "1d", "7d")}
    features = {**counts, "amount": Feature("value", of="amount")}
    assert (
        reasons(features, [2, 3, 4, 50], [0.3, 0.4, 0.3, 0.8])
        == "3 payments on this card in the last day; amount is 50.00"
    )


def test_no_two_reasons_have_one_subject_and_a_keys_number_is_none():
    features = {
        "age": Feature("seconds_since_first", ("device",)),
        "pair": Feature("count", ("card", "device"), window="1h"),
        "frauds": Feature("fraud_count", ("device",), window="1d"),
        "number": Feature("value", of="number(card)"),
        "count": Feature("count", ("card",), window="1h"),
    }
    found = reasons(features, [60, 3, 1, 3791, 4], [3, 2, 2, 9, 1])
    assert found == "this device was first seen 1 minute ago; 4 payments on this card in the last hour"


@pytest.mark.parametrize(
    ("feature", "value", "expected"),
    [
        (Feature("seconds_since_last", ("card",)), 5, "last payment on this card 5 seconds ago (usually 2 seconds)"),
        (Feature("seconds_since_last", ("card",)), np.nan, "first payment on this card (as in 20% of cases)"),
        (Feature("sum", ("card",), "amount", "all"), 9.5, "amount adds up to 9.50 on this card so far (usually 2.00)"),
        (Feature("category", ("card",)), 2, "card is 'x' (as in 40% of cases)"),
        (Feature("category", ("card",)), 0, "card is 'x' (rare)"),
    ],
)
def test_a_reason_says_what_is_usual(feature, value, expected):
    assert words("name", feature, value, "x", Usual.of(np.array([0, 1, 2, 2, np.nan]), feature.is_code)) == expected


def test_every_form_of_every_kind_has_a_description_of_its_own():
    for kind in KINDS:
        forms = {str(form): Feature(form[1], ("card",), "device", "1d", form[0], "x") for form in kind.forms}
        meanings = [each.meaning for each in FeatureSet(Task.of(SCHEMA), forms).wordings.values()]
        assert all(text and unit and "(" not in text for text, unit in meanings), kind
        assert len(set(meanings)) > 0.6 * len(meanings) or len(meanings) < 3, kind


def test_contributions_add_up_to_the_score_and_any_row_can_be_explained(model, cards):
    scores = model.score(cards[1], explain=True)
    margins = model.contributions(cards[1]).drop("payment_id").sum_horizontal().to_numpy()
    np.testing.assert_allclose(1 / (1 + np.exp(-margins)), scores["score"], rtol=1e-9)
    assert scores["reasons"].str.len_chars().min() > 5
    assert not scores["reasons"].has_nulls()
    flagged = pl.col("decision") == "review"
    assert scores.filter(flagged).equals(model.score(cards[1]).filter(flagged))


def test_the_first_reason_is_mostly_the_one_that_exact_shap_values_give(model, cards):
    names = list(model.feature_set.named)
    matrix = model.features(cards[1])[names].cast(pl.Float32, strict=False).to_numpy()
    matrix = matrix[np.argsort(-model.learner.raw(matrix))[:100]]
    own = Reasons(model.feature_set)
    quick, exact = (own.speakers(own.weights(model.learner, matrix, are_flagged)) for are_flagged in (True, False))
    assert (quick[:, 0] == exact[:, 0]).mean() > 0.9
