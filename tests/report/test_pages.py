"""The pages, in a real browser."""

import re
import tomllib

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, plain_log

import askance

MARKUP = "</script><img src=x onerror=alert(1)>"
LINK = "<a href='//x'>=cmd()</a>"

UNREADABLE_CHARTS = """[...document.querySelectorAll(".chart")].filter((chart) => {
  const axes = ["x", "y"].map((side) =>
    [chart.layout[`${side}axis`], [...chart.querySelectorAll(`.${side}tick text`)]]);
  const overprints = (ticks) => ticks.slice(1).some((tick, place) => {
    const [one, other] = [tick, ticks[place]].map((each) => each.transform.baseVal[0].matrix);
    return Math.hypot(one.e - other.e, one.f - other.f) < 13;
  });
  return axes.some(([axis, ticks]) =>
    !axis.title.text || (axis.ticktext && (axis.ticktext.length != ticks.length || overprints(ticks))));
}).map((chart) => chart.ariaLabel)"""


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on any console message, dialog or request."""
    trouble, pages = [], []

    def call(path, width=1280):
        page = browser.new_page(viewport={"width": width, "height": 800})
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(str(what)))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        assert page.locator(".chart").count() == page.locator(".chart .plot-container").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(UNREADABLE_CHARTS) == []
        assert path.stat().st_size < 8e6
        return page

    yield call
    for page in pages:
        page.close()
    assert trouble == []


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_fits_and_its_slider_works(visit, saved_model, model, width):
    page = visit(saved_model / "report.html", width)
    reported, flagged = model.metrics["split"]["reported"], model.metrics["decisions"]["flagged"]
    for text in ("false alarms", "Can this be trusted?"):
        assert page.get_by_text(text).first.bounding_box()["y"] < 800
    assert page.get_by_text("known at decision time?").bounding_box()["y"] < 400 or width < 400
    assert page.locator("output[name=alerts]").inner_text() == f"{flagged['rows']:,.0f}"
    page.locator("input[type=range]").press("ArrowLeft")
    pasted = model.with_policy(**tomllib.loads(page.locator(".slider pre").inner_text()))
    assert (
        pasted.policy().threshold
        == float(page.locator("output[name=score]").first.inner_text())
        < model.policy().threshold
    )
    page.locator("input[type=range]").press("Home")
    shown = [page.locator(f"output[name={name}]").inner_text() for name in ("alerts", "recall", "flagged")]
    assert shown == [f"{reported['labelled']:,}", "100%", "100%"]

    text = page.locator("body").inner_text()
    assert model.version in text and not re.search(r"\de[-+]\d\d\b", text.replace(model.version, ""))
    assert all(each["description"] in text for each in model.metrics["features"].values())
    page.evaluate("() => { window.print = () => {} }")
    page.get_by_role("button", name="Print the model card").click()
    page.emulate_media(media="print")
    printed = {
        "Version",
        "Data and period",
        "Labels",
        "What was left out, and why",
        "Validation method",
        "Results",
        "Policy",
        "Limits",
        "Features",
    }
    assert printed <= set(page.locator("h3:visible").all_inner_texts()) and not page.locator("h1").is_visible()


def test_the_report_of_drivers_has_losses_ranks_and_routes(visit, tmp_path):
    readings = askance.simulate("driving", 30_000)["train"]
    askance.train(readings, entity="TERMINALNO", label="Y").save(tmp_path)
    titles = set(visit(tmp_path / "report.html", 390).locator("h3").all_inner_texts())
    assert {
        "Lorenz curve",
        "Lift by decile",
        "Percentile ranks",
        "Routes of drivers with a loss",
        "Routes of the others",
    } <= titles


def test_the_profile_of_entities_scatters_logged_counts(visit, tmp_path):
    bids = askance.simulate("bids", 10_000)
    askance.profile(bids["bids"], labels=bids["train"], entity="bidder_id", label="outcome").save(tmp_path / "profile")
    assert "log10 " in visit(tmp_path / "profile.html", 390).get_by_label("Scatter matrix").text_content()


def test_markup_stays_text_and_card_numbers_stay_private(visit, tmp_path):
    card = "4000056655665556"  # No fraction is spelled like it, as 37/90 is like 4111…
    log = plain_log(3000).select(
        "at",
        "amount",
        "fraud",
        pl.when(pl.col("signal") > 1).then(pl.lit(LINK)).otherwise(pl.lit(MARKUP)).alias(MARKUP),
        (pl.col("signal") + np.random.default_rng(0).normal(size=3000)).alias(LINK),
        id=MARKUP + pl.col("id"),
        card=pl.when(pl.col("signal") > 1.8)
        .then(pl.lit(card))
        .otherwise("55555555555" + pl.col("card").str.slice(1).str.zfill(5)),
    )
    policy = {"block": {"card": card}, "rules": [{"when": f"card == '{card}'", "then": "review"}]}
    askance.train(log[:2400], label="fraud", id="id", keys="card", **policy, **QUICK).save(tmp_path / "model")
    model = askance.load(tmp_path / "model")
    results = {
        "profile": askance.profile(log, id="id"),
        "evaluation": model.evaluate(log),
        "monitoring": model.monitor(log),
    }
    for name, result in results.items():
        result.save(tmp_path / name)
    for path in tmp_path.rglob("*.html"):
        page = visit(path)
        assert page.locator("img, a").count() == 0
        assert path.stem == "evaluation" or MARKUP in page.locator("body").inner_text()

    scores = model.score(log, explain=True)
    assert (scores["decision"] == "block").equals(log["card"] == card)
    public = [
        path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file() and path.parent.name != "history"
    ]
    for text in (*public, scores.write_csv(), model.summary(), *(result.summary() for result in results.values())):
        assert card[:12] not in text
    assert askance.init(log, spec=tmp_path / "model/askance.toml").block == {"card": [card]}
