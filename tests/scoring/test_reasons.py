import numpy as np
import polars as pl
import pytest
from helpers import schema_of

from askance.features.feature_set import FeatureSet
from askance.features.registry import KINDS, feature_kind
from askance.features.wording import phrase
from askance.scoring.reasons import reasons_for
from askance.spec.feature import Feature
from askance.tasks.task import Task

SCHEMA = schema_of(id="payment_id", types={"amount": "number", "card": "key"})


def words(name, feature, value, text):
    return phrase(feature_kind(feature).sentence(name, feature, value), name, feature, value, text, SCHEMA)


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
    features = FeatureSet(Task.of(SCHEMA), {**counts, "amount": Feature("value", of="amount")})
    reasons = reasons_for(features, None, [0], np.array([[2.0, 3, 4, 50]]), np.array([[0.3, 0.4, 0.3, 0.8, -5]]))
    assert reasons == ["3 payments on this card in the last day; amount is 50"]


def test_contributions_add_up_to_the_score_and_any_row_can_be_explained(model, cards):
    scores = model.score(cards[1], explain=True)
    margins = model.contributions(cards[1]).drop("payment_id").sum_horizontal().to_numpy()
    np.testing.assert_allclose(1 / (1 + np.exp(-margins)), scores["score"], rtol=1e-9)
    assert scores["reasons"].str.len_chars().min() > 5
    assert not scores["reasons"].has_nulls()
    flagged = pl.col("decision") == "review"
    assert scores.filter(flagged).equals(model.score(cards[1]).filter(flagged))
