"""Roles, the planner, the split and the spec."""

import numpy as np
import polars as pl
import pytest
from helpers import DAY, QUICK, figure, inputs, instants, only, plain_log
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError
from askance.metrics.splits import forward_split


def test_roles_are_guessed_from_values_as_well_as_names():
    log = plain_log().rename({"id": "a", "at": "b", "card": "c"}).with_columns(response_time=pl.col("amount") * 2)
    spec = askance.init(log.with_columns(pl.col("b").cast(pl.String)))
    assert (spec.label, spec.id, spec.time, spec.amount, spec.keys) == ("fraud", "a", "b", "amount", ["c"])


def test_running_ids_show_that_a_shuffled_number_is_the_time():
    log = plain_log().with_columns(id=pl.int_range(1500), at=pl.col("at").dt.epoch("s") - 1_704_000_000)
    assert askance.init(log.sample(fraction=1, shuffle=True, seed=0), label="fraud").time == "at"


def test_a_name_alone_never_makes_the_time():
    assert askance.init(plain_log().drop("at").with_columns(time=pl.col("amount") * 2), label="fraud").time == ""


def test_the_id_and_the_raw_time_are_never_features(model):
    assert inputs(model).isdisjoint({"payment_id", "paid_at", "fraud"})


def test_history_beats_raw_columns_on_bursts(model):
    losses = {attempt["set"]: attempt["loss"] for attempt in model.metrics["planning"]}
    assert losses["with history"] < losses["raw columns"]
    assert any(feature.window or "since" in feature.stat for feature in model.spec.features.values())


def test_a_hidden_identity_is_discovered():
    """Many holders share each card code; only the day of first use tells them apart."""
    random = np.random.default_rng(0)
    holder = random.integers(0, 700, 7000)
    seconds = np.sort(random.integers(0, 40 * DAY, 7000))
    frame = {
        "at": instants(seconds),
        "card": [f"c{number % 12}" for number in holder],
        "tenure": seconds // DAY + random.integers(1, 900, 700)[holder],
        "decoy": random.integers(1, 900, 7000),
        "fraud": (random.random(700) < 0.1)[holder],
    }
    model = askance.train(frame, label="fraud", keys="card", label_delay="2d")
    assert ("card", "day(at) - tenure") in {feature.by for feature in model.spec.features.values()}
    assert not any("- decoy" in name for name in inputs(model))
    assert figure(model, "average_precision") > 0.9


def test_parts_of_text_and_gaps_between_times_are_found():
    random = np.random.default_rng(0)
    log = plain_log(3000).drop("signal")
    hint = log["fraud"].to_numpy() * (random.random((2, 3000)) < 0.6)
    domains = np.where(hint[0] | (random.random(3000) < 0.05), "tmp.example", "mail.example")
    ages = pl.Series(random.integers(1, np.where(hint[1], 5, 900)) * DAY * 1000).cast(pl.Duration("ms"))
    log = log.with_columns(email=pl.format("u{}@{}", "id", pl.Series(domains)), signup=pl.col("at") - ages)
    assert {"email_domain(email)", "at - signup"} <= inputs(askance.train(log, label="fraud"))


def test_derived_columns_serve_as_features_and_keys():
    derived = {"big": "signal > 1 and amount > 0", "stem": "left(card, 2)"}
    model = askance.train(plain_log(), label="fraud", derived=derived, keys="stem", drop="signal", **QUICK)
    assert "big" in inputs(model)
    assert "stem_count_1d" in model.features(plain_log()).columns


def test_the_same_seed_gives_the_same_model():
    first, again, other = (askance.train(plain_log(), label="fraud", seed=seed) for seed in (1, 1, 2))
    assert first.learner.to_files() == again.learner.to_files() != other.learner.to_files()
    assert first.metrics == again.metrics


def test_the_saved_spec_retrains_the_same_model(saved_model, model, cards):
    again = askance.train(cards[0], spec=saved_model / "askance.toml")
    assert_frame_equal(again.score(cards[1]), model.score(cards[1]), check_exact=True)
    fewer = askance.train(cards[0], spec=saved_model / "askance.toml", drop="device")
    assert "device" in inputs(model) - inputs(fewer)


def test_no_choice_sees_the_reported_rows():
    log = plain_log()
    tail = pl.int_range(pl.len()) >= 1200
    changed = log.with_columns(
        pl.when(tail).then(pl.col(name).reverse()).otherwise(name).alias(name) for name in ["signal", "amount", "card"]
    )
    first, second = (askance.train(each, label="fraud", keys="card") for each in (log, changed))
    assert first.metrics["planning"] == second.metrics["planning"]
    assert figure(first) > figure(second) + 0.15


def test_the_split_looks_forward_across_a_gap_and_never_cuts_a_tie():
    random = np.random.default_rng(0)
    times = np.sort(random.integers(0, 100, 2000))
    split = forward_split(times, (random.random(2000) < 0.1).astype(float), 7, 0.2)
    assert times[split.test[0].check].min() - times[split.test[0].fit].max() > 7
    for fold in split.validation:
        assert times[fold.fit].max() < times[fold.check].min()
        assert set(fold.check) <= set(split.test[0].fit)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "froud"}, "Did you mean 'fraud'"),
        ({"lable_delay": "1d"}, "Did you mean 'label_delay'"),
        ({"keys": "fraud"}, "two roles"),
        ({"label_delay": "7"}, "not a length of time"),
        ({"derived": {"cheat": "fraud * 2"}}, "never inputs"),
        ({"drop": ["at", "card", "amount", "signal"], "time": ""}, "No column is left"),
        ({"features": only("nothing")}, "not an input column"),
        ({"features": {"x": {"stat": "count", "by": ["card"]}}}, "needs 'window'"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(AskanceError, match=message):
        askance.train(plain_log(300), **{"label": "fraud", **change})


@pytest.mark.parametrize(("rows", "message"), [(slice(0), "no rows"), (slice(1), "fraud"), (slice(20), "at least 5")])
def test_too_little_data_is_refused(rows, message):
    with pytest.raises(AskanceError, match=message):
        askance.train(plain_log()[rows], label="fraud")
