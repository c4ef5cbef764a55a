"""The terminal, the JSON, the page and `score` tell of one policy, with the same figures."""

import json
import re
import tomllib
from dataclasses import replace
from html import unescape

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, only, plain_log

import askance
from askance.basics.numbers import share
from askance.metrics.binary import Curve


def data_for(task, is_small):
    log = plain_log(1200 if is_small else 6000, rate=0.08).rename({"fraud": "outcome"})
    if task == "entities":
        log = pl.concat([log, log.with_columns(pl.col("signal") * 0.9)]).rename({"id": "who"}).drop("card")
        features = {"signal": {"stat": "mean", "series": "value", "of": "signal"}}
        return log, {"entity": "who", "features": features}
    log = log.with_columns(outcome=pl.col("outcome") * pl.col("amount")) if task == "losses" else log
    return log.drop("at") if is_small else log, {"features": only("signal", "amount"), "keys": []}


def tiles_of(page):
    header = page[page.index("<header>") : page.index("</header>")]
    return [
        unescape(re.sub("<.*?>", "", tile.replace("</strong>", " ")))
        for tile in re.findall('<div class="tile">(.*?)</div>', header)
    ]


@pytest.mark.parametrize("has_folds", [False, True])
@pytest.mark.parametrize("task", ["events", "entities", "losses"])
def test_the_threshold_and_every_headline_figure_agree(task, has_folds, tmp_path):
    log, settings = data_for(task, has_folds)
    askance.train(log, label="outcome", learner="logistic", **settings).save(tmp_path)
    model, page = askance.load(tmp_path), (tmp_path / "report.html").read_text(encoding="utf-8")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["split"]["kind"] == "repeated") == has_folds
    decisions, terminal = metrics["decisions"], model.summary()
    threshold, every, flagged = decisions["threshold"], decisions["all"], decisions["flagged"]

    for text in (terminal, page[: page.index("<script")]):
        assert set(map(float, re.findall(r"review from a score of ([\d.]+\d)", text))) == {threshold}
    scores = model.score(log)
    assert (scores["decision"] == "review").equals(scores["score"] >= threshold)

    assert every["rows"] == pytest.approx(metrics["split"]["reported"]["labelled"])
    assert every["frauds"] == pytest.approx(metrics["split"]["reported"]["positive"])
    expected = [share(flagged["frauds"], every["frauds"]), f"{flagged['rows'] - flagged['frauds']:,.0f}"]
    expected += [share(flagged["frauds"], flagged["rows"]), share(flagged["rows"], every["rows"])]
    expected[1:1] = [share(flagged["fraud_money"], every["fraud_money"])] if task != "entities" else []
    tiles = tiles_of(page)[: len(expected)]
    assert [tile.split()[0] for tile in tiles] == expected
    assert all(tile in terminal for tile in tiles)

    slider = json.loads(re.search("data-points='(.*?)'", page)[1])
    shown = {name: values[slider["start"]] for name, values in slider["shown"].items()}
    assert (float(shown["score"]), shown["recall"], shown["flagged"]) == (threshold, expected[0], expected[-1])
    if task == "losses":
        exposure, losses = metrics["charts"]["at_threshold"]
        assert (exposure, losses) == pytest.approx(
            (flagged["rows"] / every["rows"], flagged["fraud_money"] / every["fraud_money"])
        )
        assert (
            metrics["lorenz"][int(exposure * 100)] <= losses + 1e-9 <= metrics["lorenz"][int(exposure * 100) + 1] + 2e-9
        )
        assert "fraud" not in (page[: page.index("<script")] + terminal).lower()
    if has_folds:  # The highest scores come from every fold.
        highest = set(scores.sort("score", descending=True)[:25, 0])
        assert sum(case["id"] in highest for case in metrics["charts"]["cases"]) >= 8


def test_the_estimate_is_not_flattered_by_the_choice_of_its_threshold():
    """On noise, the threshold with the best F1 looks better than chance on the very rows that chose it."""
    lifts, flattered = [], []
    for seed in range(12):
        log = (
            plain_log(300, seed)
            .drop("at", "card")
            .with_columns(signal=np.random.default_rng(seed + 99).normal(size=300))
        )
        model = askance.train(
            log, label="fraud", features=only("signal", "amount"), learner="logistic", decisions={"precision": 0.15}
        )
        decisions, curve = model.metrics["decisions"], model.baseline.curve
        lifts.append([decisions["flagged"]["frauds"], decisions["flagged"]["rows"]])
        flattered += (
            [curve.frauds[curve.thresholds >= decisions["threshold"]][-1:].sum()] if decisions["threshold"] else []
        )
    frauds, rows = np.sum(lifts, 0)
    assert flattered and frauds / rows < 0.14


@pytest.mark.parametrize("centre", [0.3371234, 0.9999123, 12345.678])
def test_a_threshold_has_few_digits_and_flags_no_more_than_it_should(centre):
    scores = centre * (1 + np.linspace(-1e-5, 1e-5, 2000)) if centre > 0.9 else np.linspace(0, 2 * centre, 2000)
    curve = Curve.of(np.ones(2000), scores, np.ones(2000))
    threshold = replace(curve, is_rounded=True).threshold(np.array([999]))
    assert 990 <= (scores >= threshold).sum() <= 1000
    assert len(repr(threshold)) <= (10 if centre > 0.9 else 5)


def test_an_edited_policy_is_never_shown_above_the_old_ones_figures(model):
    summary = model.with_policy(decisions={"threshold": 0.77}).summary()
    assert re.search(r"policy +review from a score of [\d.]+ \(best F1\)", summary)
    assert "The policy in force is another: review from a score of 0.77" in summary
    assert "in force" not in model.summary()


def test_an_evaluation_names_its_subject_and_tells_of_a_fall_its_costliest_mistakes_and_its_weak_segment(run, tmp_path):
    log = plain_log(9000).with_columns(channel=pl.Series(["web", "shop", "phone"] * 3000))
    features = only("signal") | only("channel", stat="category")
    (model := askance.train(log[:6000], label="fraud", features=features, **QUICK)).save("model")
    assert model.evaluate(log[6000:]).data["findings"] == []
    hidden = (pl.col("channel") == "phone") & (pl.col("fraud") == 1)
    (new := log[6000:].with_columns(signal=pl.when(hidden).then(-2).otherwise("signal"))).write_csv("new.csv")
    terminal = run("evaluate", "model", "new.csv").out
    page, result = (
        (tmp_path / "evaluation.html").read_text(encoding="utf-8"),
        json.loads((tmp_path / "evaluation.json").read_text()),
    )
    for text in (terminal, page):
        assert f"Model {model.version}, on new.csv, from {new['at'].min():%F %R} to {new['at'].max():%F %R}." in text
        assert "Recall fell from" in text
    assert "Not as it stands" in page and all(tile in terminal for tile in tiles_of(page))
    assert [
        (each["column"], each["value"], each["recall"]["value"])
        for each in result["charts"]["segments"]
        if each["column"] == "channel"
    ] == [("channel", "phone", 0)]
    scored = new.with_columns(model.score(new)["decision"]).sort("amount", descending=True)
    for name, fraud, decision in (("missed", 1, "allow"), ("false_alarms", 0, "review")):
        assert [case["id"] for case in result["charts"][name]] == scored.filter(fraud=fraud, decision=decision)["id"][
            :8
        ].to_list()


def test_compare_sets_the_winner_against_the_runner_up():
    contenders = [{"name": "noise", "learner": "logistic", "only": ["amount"]}, {"name": "good", "learner": "logistic"}]
    contenders.append({"name": "odd", "learner": "outlier"})
    result = askance.compare(
        plain_log(4000), label="fraud", features=only("signal", "amount"), contenders=contenders, curves=False
    )
    assert re.search(
        r"good is best \(.*\)\. It leads odd, the runner-up, by 0\.\d+ .* more than chance", result.summary()
    )
    assert "Minus good" in result.summary() and result.data["findings"] == []


def test_monitor_sees_a_blank_time_counts_unseen_keys_and_shows_every_finding(run, saved_model, cards, tmp_path):
    new = cards[1][:500]
    new.with_columns(paid_at=None).write_csv("blank.csv")
    outcome = run("monitor", saved_model, "blank.csv")
    page = unescape((tmp_path / "monitoring.html").read_text(encoding="utf-8"))
    assert outcome.status == 1 and "Nothing has drifted" not in page
    assert all(line.split(": ", 2)[2] in page for line in outcome.err.splitlines() if line.startswith("warning"))
    model = askance.load(saved_model)
    result = model.monitor(
        new.with_columns(card=pl.when(pl.int_range(500) < 70).then(pl.lit("unseen")).otherwise("card"))
    )
    unseen = {each["column"]: each.get("unseen_rows") for each in result.data["columns"]}
    assert unseen["card"] == 70 + (~new["card"][70:].is_in(cards[0]["card"].implode())).sum()
    assert unseen["amount"] is None and re.search(r"amount .* not checked", result.summary())


def test_monitor_counts_drivers_and_not_their_readings():
    tables = askance.simulate("driving", 30_000)
    model = askance.train(tables["train"], recipe="driving", learner="logistic")
    assert model.monitor(tables["test"]).data["findings"] == []
    assert not model.monitor(tables["test"].with_columns(pl.col("SPEED") * 30)).ok


def test_suggested_rules_find_what_was_planted_within_the_budget_and_their_figures_are_true(run, tmp_path):
    log = plain_log(12_000, rate=0.002).with_columns(shop=pl.Series(['it\'s "a"', "b", "c", "d"] * 3000))
    planted = ((pl.col("amount") > 90) & pl.col("shop").str.starts_with("it")) | (pl.col("signal") < -2.4)
    (log := log.with_columns(fraud=pl.col("fraud") | planted.cast(int))).write_csv("log.csv")
    own = {"real": "signal < -2.4", "twin": "signal < -2.5", "never": "amount < 0", "harmless": "amount < 0.7"}
    rules = [{"name": name, "when": when, "then": "review"} for name, when in own.items()]
    features = only("signal", "amount") | only("shop", stat="category")
    (model := askance.train(log, label="fraud", features=features, rules=rules, **QUICK)).save("model")
    terminal = run("rules", "model", "log.csv", "--alerts", "3%", "--max-rules", 4, "--out", "rules.toml").out
    written, result = (
        tomllib.loads((tmp_path / "rules.toml").read_text()),
        model.suggest_rules(log, alerts=0.03, max_rules=4),
    )
    assert written == {"rules": result.rules} and 2 <= len(result.rules) <= 4
    assert all(rule["when"].count(" and ") <= 2 and rule["when"] in terminal for rule in result.rules)
    assert [each["name"] for each in result.data["idle"]] == ["rule twin", "rule never", "rule harmless"]

    (tmp_path / "alone.toml").write_text("[decisions]\nthreshold = 1.0\n" + (tmp_path / "rules.toml").read_text())
    run("score", "model", "log.csv", "--policy", "alone.toml", "--out", "scores.csv")
    scored = log.hstack(pl.read_csv("scores.csv")[:, 1:]).with_columns(flag=pl.col("decision") == "review")
    earlier, later = scored[: result.data["earlier"]["rows"]], scored[-result.data["later"]["rows"] :]
    assert max(earlier["flag"].mean(), later["flag"].mean()) <= 0.03 and later.filter(planted)["flag"].mean() > 0.9
    for rule in result.data["rules"]:
        hits = later.filter(
            model.with_policy(rules=[{"when": rule["when"], "then": "block"}]).score(later)["decision"] == "block"
        )
        added = later.filter(pl.col("reasons").str.starts_with(f"rule {rule['name']};"))["fraud"].sum()
        money = pytest.approx(hits.filter(fraud=1)["amount"].sum(), rel=1e-5)
        assert [rule[name] for name in ("hits", "frauds", "fraud_money", "added_frauds")] == [
            hits.height,
            hits["fraud"].sum(),
            money,
            added,
        ]

    flipped = pl.concat([log[:9100], log[9100:].with_columns(pl.col("fraud").shuffle(0))])
    assert model.suggest_rules(flipped, alerts="3%", max_rules=4).rules == result.rules  # Later labels had no say.
    for words, message in ((["--alerts", "5"], "such as 1%"), (["--out", "model/askance.toml"], "that is new")):
        assert message in run("rules", "model", "log.csv", "--out", "rules.toml", *words).err


@pytest.mark.parametrize("task", ["entities", "losses"])
def test_rules_are_suggested_for_entities_and_losses_too(task):
    log, settings = data_for(task, True)
    result = askance.train(log, label="outcome", learner="logistic", **settings).suggest_rules(log, alerts="10%")
    assert "signal" in result.rules[0]["when"] and result.data["together"]["flagged"]["precision"] > 0.25
    assert "Suggested rules" in result.html()
