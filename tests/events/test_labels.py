"""Which rows are learnt from, and as what."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import DAY, event, figure, findings, fitted, instants, only, plain_log, training_data

import askance
from askance import AskanceError


def read(frame, labels=None, **settings):
    return training_data(frame, labels=labels, **settings)


def test_a_file_of_chargebacks_only():
    log = plain_log()
    frauds = log.filter(fraud=1).select("id")
    listed = pl.concat([frauds, frauds[:1], pl.DataFrame({"id": ["stranger"]})])
    data = read(log.drop("fraud"), listed)
    assert data.outcomes.tolist() == log["fraud"].to_list()
    assert [finding.code for finding in data.findings] == ["unknown-ids"]
    assert "'stranger'" in data.findings[0].message


def test_label_times_are_found_and_leave_recent_rows_unlabelled():
    log = plain_log()
    reports = log.filter(fraud=1).select("id", reported=pl.col("at") + timedelta(days=5))
    data = read(log.drop("fraud"), reports.filter(pl.col("reported") <= log["at"].max()))
    assert (data.schema.label_time, data.schema.label_delay) == ("reported", "5d")
    recent = (log["at"] > log["at"].max() - timedelta(days=5)).to_numpy()
    assert np.isnan(data.outcomes[recent]).all()
    assert (data.outcomes[~recent] == log["fraud"].to_numpy()[~recent]).all()


def test_the_label_file_overrules_the_column():
    log = plain_log()
    data = read(log, log.filter(fraud=0)[:1].select("id", fraud=1), label="fraud", label_delay="1d")
    assert np.nansum(data.outcomes) == log["fraud"].sum() + 1


def test_blank_and_unobserved_rows_are_history_only():
    log = plain_log().with_columns(fraud=pl.when(pl.int_range(1500) % 10 > 0).then("fraud"))
    data = read(log, label="fraud", unobserved="amount > 100")
    assert np.isnan(data.outcomes).tolist() == (log["fraud"].is_null() | (log["amount"] > 100)).to_list()
    assert data.table.rows == 1500


def test_labels_as_of_sets_maturity():
    log = plain_log()
    data = read(log, label="fraud", label_delay="10d", labels_as_of="2024-03-01")
    assert np.isnan(data.outcomes).tolist() == (log["at"] > instants([50 * DAY])[0]).to_list()


def test_a_last_month_without_fraud_is_named_and_not_judged():
    log = plain_log(9000, rate=0.02, days=182)
    log = log.with_columns(fraud=pl.col("fraud") * (pl.col("at").dt.month() < 6))
    model = askance.train(log, label="fraud", features=only("signal"))
    assert "2024-06" in findings(model)["immature-labels"]
    assert model.metrics["split"]["reported"]["to"] < "2024-06"
    assert model.metrics["split"]["reported"]["positive"] > 10


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("1.0", "0.0"),
        ("TRUE", "FALSE"),
        ("Yes", "No"),
        ("yes ", " no"),
        ("Sim", "Não"),
        ("fraud", "ok"),
        ("1", "-1"),
        (True, False),
    ],
)
def test_usual_spellings_of_the_label(yes, no):
    log = plain_log(300)
    data = read(log.with_columns(fraud=pl.when(fraud=1).then(pl.lit(yes)).otherwise(pl.lit(no))), label="fraud")
    assert data.outcomes.tolist() == log["fraud"].to_list()
    assert data.schema.positive == str(yes).strip().casefold().removesuffix(".0")


def test_unclear_spellings_ask_for_the_positive():
    log = plain_log(300)
    spelled = log.with_columns(fraud=pl.when(fraud=1).then(pl.lit("B")).otherwise(pl.lit("A")))
    with pytest.raises(AskanceError, match="--positive"):
        read(spelled, label="fraud")
    assert read(spelled, label="fraud", positive="B").outcomes.tolist() == log["fraud"].to_list()


def test_no_signal_keeps_the_base_rate_under_sampling_and_says_so(monkeypatch):
    monkeypatch.setattr("askance.training.workbench._FEWEST_GOOD", 4000)
    log = plain_log(40_000, rate=0.01).with_columns(pl.col("signal").shuffle(1))
    model = askance.train(log, label="fraud", features=only("signal", "amount"))
    assert model.score(log)["score"].mean() == pytest.approx(0.01, abs=0.002)
    assert "no-better-than-chance" in findings(model)


def test_without_a_delay_labels_never_pass_from_row_to_row():
    """Each card is all fraud or all good, within one minute: only a leak could tell which."""
    random = np.random.default_rng(0)
    card = np.repeat(np.arange(600), 5)
    frame = {
        "at": instants(card * 3600 + np.tile(np.arange(5), 600)),
        "card": [f"c{number}" for number in random.permutation(600)[card]],
        "amount": random.lognormal(size=3000).round(2),
        "fraud": (random.random(600) < 0.2)[card],
    }
    model = askance.train(frame, label="fraud", keys="card")
    assert figure(model) < 0.65
    assert not any("fraud" in feature.stat for feature in model.spec.features.values())


def test_flipping_a_label_never_changes_its_own_row():
    log = plain_log()
    features = {"rate": {"stat": "label_rate", "by": ["card"]}, **only("signal")}
    flipped = log.with_columns(fraud=pl.when(id="t900").then(1 - pl.col("fraud")).otherwise("fraud"))
    own, other = (
        askance.train(each, label="fraud", label_delay="1d", features=features).features(each)
        for each in (log, flipped)
    )
    assert own[:901].equals(other[:901])
    assert not own.equals(other)


def worded(fraud, good, third=None):
    """Every third row of `plain_log` says the third word, if there is one."""
    word = pl.when(fraud=1).then(pl.lit(fraud)).otherwise(pl.lit(good))
    word = pl.when((pl.int_range(pl.len()) % 3 == 0) & (third is not None)).then(pl.lit(third)).otherwise(word)
    return plain_log().with_columns(fraud=word)


def counted(data):
    return {each["value"]: (each["rows"], each["meaning"]) for each in data.label_counts}


@pytest.mark.parametrize(
    ("words", "settings"),
    [
        (("1", "0", "perhaps"), {}),
        (("1", "0", "-1"), {"positive": "1"}),
        (("fraud", "ok", "not inspected"), {"positive": "fraud"}),
        (("fraud", "ok", "bot"), {"positive": "fraud"}),
        (("lost", "won", "under_review"), {"positive": "lost"}),
        (("confirmed", "cleared", "skipped"), {"positive": "confirmed"}),
    ],
)
def test_a_third_word_is_asked_about(words, settings):
    with pytest.raises(AskanceError, match=f"what .*'{words[2]}'.* means.*--unknown"):
        read(worded(*words), label="fraud", **settings)
    data = read(worded(*words), label="fraud", unknown=words[2], **settings)
    expected = [np.nan if row % 3 == 0 else fraud for row, fraud in enumerate(plain_log()["fraud"])]
    np.testing.assert_array_equal(data.outcomes, expected)
    assert counted(data)[words[2]] == (500, "unknown")


def test_every_word_is_printed_with_its_count_and_meaning(run):
    log = worded("B", "A", "unkn").with_columns(pl.col("fraud").replace("A", "C").alias("other"))
    log = log.with_columns(
        fraud=pl.when(pl.col("amount") > 20).then(pl.col("other").replace("B", "D")).otherwise("fraud")
    )
    log.drop("other").write_csv("log.csv")
    options = "--label", "fraud", "--positive", "B", "--positive", "D", "--learner", "logistic"
    lines = [" ".join(line.split()) for line in run("train", "log.csv", *options, "--out", "model").out.splitlines()]
    for word, meaning in {"A": "good", "B": "fraud", "C": "good", "D": "fraud", "unkn": "unknown"}.items():
        assert f"{word.lower()} {(log['fraud'] == word).sum()} rows {meaning}" in lines


@pytest.mark.parametrize("trained_on_list", [False, True])
def test_scoring_and_live_read_words_by_trainings_rule(trained_on_list):
    log = plain_log()
    given = {"labels": log.filter(fraud=1).select("id")} if trained_on_list else {"label": "fraud"}
    features = {"frauds": {"stat": "fraud_count", "by": ["card"], "window": "all"}, **only("signal")}
    model = fitted(log.drop("fraud") if trained_on_list else log, label_delay="1d", features=features, **given)
    good, new = log.filter(fraud=0, card="c7").select("id")[:3], [event("next", card="c7")]

    def frauds(words, **options):
        labels = good.with_columns(pl.Series(model.schema.label_name, words))
        return model.features(new, labels=labels, **options)["frauds"].item() - model.features(new)["frauds"].item()

    assert [frauds(["0", "no", "pending"]), frauds(["0", "yes", "fraud"])] == [0, 2]
    with pytest.raises(AskanceError, match="'perhaps'"):
        frauds(["0", "0", "perhaps"])
    assert [frauds(["0", "0", "perhaps"], **{side: "perhaps"}) for side in ("positive", "negative", "unknown")] == [
        1,
        0,
        0,
    ]
    with model.live() as live, pytest.raises(AskanceError, match="perhaps"):
        live.label(good["id"][0], "perhaps")


@pytest.mark.parametrize(
    ("words", "settings", "rest"),
    [
        (("lost", "won"), {}, "good"),
        (("lost", "won"), {"unlisted": "unknown"}, "unknown"),
        (("fraud", "ok"), {}, "unknown"),
        (("fraud", "ok"), {"unlisted": "good"}, "good"),
        (("x", "z"), {}, None),
    ],
)
def test_disputes_leave_the_rest_good_and_reviews_leave_it_unknown(words, settings, rest):
    log = plain_log()
    listed = log.filter(fraud=1).select(
        "id", status=pl.when(pl.int_range(pl.len()) % 4 > 0).then(pl.lit(words[0])).otherwise(pl.lit(words[1]))
    )
    settings = {"label": "status", "positive": words[0], **settings}
    if rest is None:
        with pytest.raises(AskanceError, match="--unlisted good or --unlisted unknown"):
            read(log.drop("fraud"), listed, **settings)
        return
    data = read(log.drop("fraud"), listed, **settings)
    assert (~np.isnan(data.outcomes)).sum() == (len(log) if rest == "good" else len(listed))
    assert np.nansum(data.outcomes) == (listed["status"] == words[0]).sum()
    rows, meaning = counted(data)["(not listed)"]
    assert (rows, meaning.split()[0]) == (len(log) - len(listed), rest)


def test_won_disputes_are_not_taken_for_a_list_of_frauds():
    listed = (
        plain_log()
        .filter(fraud=1)
        .select("id", status=pl.when(pl.col("amount") > 20).then(pl.lit("won")).otherwise(pl.lit("lost")))
    )
    with pytest.raises(AskanceError, match="'status' looks like one"):
        read(plain_log().drop("fraud"), listed)


@pytest.mark.parametrize("filler", [-1, 0, 9999])
def test_a_leak_behind_a_filler_is_found_by_train_and_profile(filler):
    row = pl.int_range(pl.len())
    log = plain_log().with_columns(
        wait=pl.when((pl.col("fraud") == 1) & (row % 2 == 0)).then(row % 29 + 1).otherwise(filler)
    )
    assert "filler" in fitted(log, label="fraud").metrics["left_out"]["wait"]
    assert askance.profile(log, label="fraud").data["findings"][0]["code"] == "label-leak"


def test_evaluate_judges_final_labels_after_an_attack_ends():
    log, row = plain_log(3000), pl.int_range(pl.len())
    later = log[1500:].with_columns(fraud=pl.when(row < 900).then((pl.col("fraud") == 1) | (row % 5 == 0)).otherwise(0))
    assert fitted(log[:1500], label="fraud").evaluate(later).data["rows"]["judged"] == 1500
    delayed = fitted(log[:1500], label="fraud", label_delay="2d").evaluate(later)
    assert delayed.data["rows"]["judged"] == (later["at"] <= later["at"].max() - timedelta(days=2)).sum()


@pytest.mark.parametrize("products", [3, 40])
def test_evaluate_tells_training_rows_from_those_that_are_equal_by_chance(products):
    random = np.random.default_rng(0)
    sales = pl.DataFrame({"product": random.integers(0, products, 3000), "quantity": random.integers(1, 41, 3000)})
    sales = sales.with_columns(fraud=pl.Series(random.random(3000) < sales["quantity"].to_numpy() / 200))
    model = fitted(sales[:2000], label="fraud", id="", time="")
    assert model.evaluate(sales[2000:]).data["rows"]["judged"] == 1000
    assert model.evaluate(sales[1000:]).data["rows"]["judged"] == pytest.approx(1000, abs=2)
    for trained in (sales[:2000], sales[:2000].reverse()):
        with pytest.raises(AskanceError, match="trained on 2,000"):
            model.evaluate(trained)
