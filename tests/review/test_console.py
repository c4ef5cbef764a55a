"""The console in real browsers, with two analysts at once: on one service with SQLite, and on two Redis replicas."""

import os
import re
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

import polars as pl
import pytest
from helpers import event, only, plain_log
from playwright.sync_api import expect
from servers import Proxy, Redis, Service, wait_for

import askance

CARD = "4000056655665556"
MARKUP = "</script><img src=x onerror=alert(1)>"
TOKEN = "a-token-for-the-tests"
NAMES = "first", "second"
LOG = plain_log().with_columns(device="d" + (pl.int_range(pl.len()) % 300).cast(str), country=pl.lit("pt"))
_amounts = count(1000, 1000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    features = only("signal") | {
        "card_count_1d": {"stat": "count", "by": ["card"], "window": "1d"},
        "frauds": {"stat": "fraud_count", "by": ["card"], "window": "all"},
    }
    rules = [{"name": "huge", "when": "amount > 1e9", "then": "block"}]
    settings = {"label": "fraud", "label_delay": "1d", "keys": ["card", "device"], "learner": "logistic"}
    askance.train(LOG, features=features, rules=rules, **settings).save(path := tmp_path_factory.mktemp("m") / "model")
    return path


@dataclass
class Team:
    services: list  # One for each analyst. On SQLite they are the same.
    pages: list
    folder: object
    state: object

    def flag(self, *ids, **fields):
        """Open cases that come before all earlier ones, in this order."""
        amounts = [next(_amounts) for _ in ids][::-1]
        own = ({"card": f"of-{id}", "signal": 6, "amount": amount} for id, amount in zip(ids, amounts, strict=True))
        self.services[0].post("/v1/score", [event(id, **(each | fields)) for id, each in zip(ids, own, strict=True)])

    def go(self, analyst, path):
        self.pages[analyst].goto(self.services[analyst].url + path)
        return self.pages[analyst]

    def labels(self, id):
        return [(each["meaning"], each["by"]) for each in askance.why(self.folder, id, state=self.state)["labels"]]


def at(page, heading):
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)
    page.wait_for_load_state()


def press(page, key):
    """Press a key once the page takes verdicts."""
    expect(page.locator("[data-verdict]:disabled")).to_have_count(0)
    page.keyboard.press(key)


@contextmanager
def browsing(browser, base, name=None, password=TOKEN, width=1280):
    """Any script error, dialog, refused resource or request to elsewhere fails the test."""
    trouble = []
    credentials = name and {"username": name, "password": password}
    with browser.new_context(http_credentials=credentials, viewport={"width": width, "height": 800}) as context:
        page = context.new_page()
        page.on("console", lambda what: "Failed to load" in what.text or trouble.append(what.text))
        for kind in ("pageerror", "dialog"):
            page.on(kind, lambda what: trouble.append(str(what)))
        page.on("request", lambda request: request.url.startswith(base) or trouble.append(request.url))
        yield page
    assert trouble == []


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(f"console-{name}")) for name in ("sqlite", "redis")],
)
def running(request, folder, tmp_path_factory):
    with ExitStack() as stack:
        state, replicas = tmp_path_factory.mktemp("state"), 1
        if request.param == "redis":
            stack.callback((server := Redis(state)).stop)
            state, replicas = server.url, 2
        started = [Service(folder, "--state", state, "--token", TOKEN) for _ in range(replicas)]
        for service in started:
            stack.enter_context(service).client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield [started[0], started[-1]], state


@pytest.fixture
def team(running, folder, browser):
    services, state = running
    with ExitStack() as stack:
        pages = [
            stack.enter_context(browsing(browser, each.url, name)) for each, name in zip(services, NAMES, strict=True)
        ]
        yield Team(services, pages, folder, state)
    for name in NAMES:
        services[0].client.post("/review/release", headers={"X-Forwarded-User": name})


def test_two_analysts_get_different_cases_and_nobody_overwrites_a_label_unasked(team):
    team.flag("a1", "a2", "a3")
    first, second = team.pages
    for analyst, case in enumerate(("a1", "a2")):
        team.go(analyst, "/review").keyboard.press("o")
        at(team.pages[analyst], case)
    expect(team.go(1, "/review/case?id=a1").locator("main")).to_contain_text("first has this case")
    press(second, "n")
    expect(second.get_by_role("alert")).to_contain_text("first is working on it")

    team.go(1, "/review/case?id=a1")
    first.get_by_label("Note").fill(f"Rang about {CARD}")
    first.keyboard.press("Escape")
    press(first, "f")
    at(first, "a3")
    press(second, "n")
    expect(second.get_by_role("alert")).to_contain_text("first has already set the label to fraud")
    assert team.labels("a1") == [("fraud", "first")]
    second.get_by_role("button", name="Record mine anyway").click()
    at(second, "a2")
    history = team.go(0, "/review/case?id=a1").locator(".history").inner_text()
    assert re.fullmatch(r"not fraud, by second at [-\d: ]+\nfraud, by first at [-\d: ]+: Rang about \*+5556", history)

    team.services[0].post("/v1/labels", {"id": "a2", "label": True})  # A chargeback, while the page is open.
    expect(second.get_by_role("alert")).to_contain_text("A program has just set the label: fraud")
    press(second, "n")
    expect(second.get_by_role("alert")).to_contain_text("a program has already set the label to fraud")
    assert team.labels("a2") == [("fraud", None)]


def test_a_double_press_gives_one_verdict_which_can_be_undone_and_a_case_can_be_skipped(team):
    team.flag("b1", "b2", "b3")
    page = team.go(0, "/review/next")
    at(page, "b1")
    page.keyboard.press("f")
    page.wait_for_timeout(200)
    page.keyboard.press("f")
    at(page, "b2")
    expect(page.get_by_role("status")).to_contain_text("Recorded b1 as fraud")
    assert (team.labels("b1"), team.labels("b2")) == ([("fraud", "first")], [])

    press(page, "u")
    at(page, "b1")
    expect(page.locator("main")).to_contain_text("Open case, held by you")
    assert team.labels("b1") == [("fraud", "first"), ("undone", "first")]
    assert "b1" not in askance.export(team.folder, state=team.state, only_labels=True)["id"]
    press(page, "s")
    at(page, "b2")
    at(team.go(1, "/review/next"), "b1")

    posts = []
    page.on("request", lambda request: "/verdict" in request.url and posts.append(request.post_data))
    page.evaluate(
        "for (const key of 'nfnf') document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
    )
    at(page, "b3")
    assert (len(posts), team.labels("b2")) == (1, [("not fraud", "first")])


def test_a_case_shows_why_and_its_keys_whole_past_and_the_drawing_leads_on(team):
    card = LOG.group_by("card").agg(pl.col("fraud").sum()).sort("fraud", "card")[-1, "card"]
    past = LOG.filter(card=card)
    team.services[1].post("/v1/score", [event(f"c{n}", n, card, device="d7", country="br") for n in (9, 3, 5)])
    team.services[1].post("/v1/score", past.drop("fraud").with_columns(pl.col("at").cast(str)).row(0, named=True))
    team.flag("c-case", card=card, device="d7", second=7)
    page = team.go(0, "/review/case?id=c-case")
    assert re.fullmatch(r"signal is 6 \(usually -?0[.\d]*\)", page.locator(".reasons li").first.inner_text())
    expect(page.locator("main")).to_contain_text(f"Model version {askance.load(team.folder).version}")
    timeline = page.locator(".timeline").first
    assert {"device", "country", "label"} <= set(timeline.locator("th").all_inner_texts())
    assert timeline.locator("td:last-child").all_inner_texts() == ["c9", "c-case", "c5", "c3", *past["id"][::-1]]
    assert timeline.locator("td.bad").count() == past["fraud"].sum() > 2

    page.locator(".links a.bad", has_text="device").last.click()
    device = page.get_by_role("heading", level=1).inner_text().removeprefix("device ")
    assert page.locator(".tile.bad strong").inner_text() == str(LOG.filter(device=device)["fraud"].sum())


def test_search_finds_any_event_or_key_and_text_stays_text_and_cards_stay_masked(team):
    team.services[1].post("/v1/score", [event(f"d{n}", n, CARD, device=MARKUP) for n in range(120)])
    team.flag(MARKUP, card=CARD, device=MARKUP, second=500, **{MARKUP: MARKUP})
    page = team.go(0, "/review")

    def search(text):
        page.keyboard.press("/")
        page.keyboard.type(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return page.locator("main")

    search("d17").get_by_role("link", name="event d17").click()
    expect(page.locator("main")).to_contain_text("121 events")
    expect(page.locator(".tiles")).to_contain_text("allow")
    assert page.locator(".reasons li").count()
    expect(search("t5")).to_contain_text("history")
    expect(search("no such thing")).to_contain_text("Nothing was found")
    search(CARD).get_by_role("link", name="card ***5556").click()
    at(page, "card ***5556")
    expect(page.locator(".paging")).to_contain_text("100 of 121 events")
    press(page, "]")
    expect(page.locator(".whole td:last-child")).to_have_text([f"d{n}" for n in range(20, -1, -1)])
    for path in (page.url.removeprefix(team.services[0].url), "/review", "/review/next", f"/review/search?q={CARD}"):
        assert CARD not in team.go(0, path).content()
        assert page.locator("img").count() == 0
        assert MARKUP in page.inner_text("main")
    for path in ("/reviw", "/review/case/x/y", "/review/case?id=none", "/review?queue=x", "/review/key?at=x"):
        team.go(0, path).get_by_role("link", name="Go to the queue").click()
        at(page, "Cases to review")


def test_a_keys_cases_are_decided_together_and_its_listing_applies_at_once(team):
    team.flag("e1", "e2", "e3", card="ring")
    at(team.go(1, "/review/case?id=e3"), "e3")
    page = team.go(0, "/review/key?column=card&value=ring")
    page.get_by_role("button", name="Fraud", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("Recorded 2 cases as fraud")
    assert [team.labels(id) for id in ("e1", "e2", "e3")] == [[("fraud", "first")]] * 2 + [[]]

    def decision(id, **fields):
        return team.services[1].post("/v1/score", event(id, card="Ring", **fields))["decision"]

    page.get_by_label("Why it is listed").fill("a ring")
    page.get_by_role("button", name="Block").click()
    expect(page.locator("main .notice")).to_contain_text("On the block list until")
    assert decision("e4") == "block"
    page.get_by_role("button", name="Allow").click()
    expect(page.locator(".history")).to_contain_text(re.compile("allow.*by first.*block.*by first.*a ring", re.S))
    assert decision("e5", signal=6, amount=2e9) == "allow"
    team.go(1, "/review/lists").get_by_role("button", name="Take off").click()
    expect(team.pages[1].locator("main")).to_contain_text("No key is listed")
    assert decision("e6", amount=2e9) == "block"
    rules = team.go(1, "/review/overview").locator("article", has_text="Rules and lists").locator("td.long")
    assert sorted(rules.all_inner_texts()) == [
        *(f"card on the analysts' {name} list" for name in ("allow", "block")),
        "rule huge",
    ]


def test_the_queue_pages_filters_stays_fresh_and_fits_a_phone(team):
    service, page = team.services[0], team.pages[0]
    service.post("/v1/score", [event(f"f{n}", card=f"f{n}", signal=6, amount=123456.7 + n) for n in range(162)])
    page.set_viewport_size({"width": 390, "height": 800})
    team.go(0, "/review").get_by_label("Amount from").fill("123456")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("Showing 1 to 50 of 162")
    for _ in range(3):
        with page.expect_navigation():
            press(page, "]")
    assert page.locator("td.name").count() == 12
    expect(page.locator("[data-name=amount]").last).to_have_text("123,456.70")
    assert page.evaluate(
        "[...document.querySelectorAll('td')].every((cell) => cell.getBoundingClientRect().right <= 390)"
    )
    page.evaluate("scrollTo(0, 500)")
    service.post("/v1/score", event("f-late", card="f-late", signal=6, amount=123456.1))
    expect(page.get_by_role("link", name="f-late")).to_be_attached()
    assert page.evaluate("scrollY") == 500
    page.context.set_offline(True)
    expect(page.get_by_role("status")).to_contain_text("stale")
    page.context.set_offline(False)
    for path in (
        "/review/next",
        "/review/key?column=card&value=f1",
        "/review/overview",
        "/review/search?q=f1",
        "/docs",
    ):
        assert team.go(0, path).evaluate("document.documentElement.scrollWidth") <= 390
    service.post("/v1/labels", [{"id": f"f{n}", "label": False} for n in (*range(162), "-late")])


def run_the_commands(page, url):
    page.goto(f"{url}/docs")
    assert "record=false" in page.inner_text("main") and '"decision"' in page.inner_text("main")
    variables = os.environ | {"ASKANCE_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}
    commands = page.locator("pre", has_text="curl").all_inner_texts()
    answers = [subprocess.check_output(command, shell=True, env=variables, text=True) for command in commands]
    assert ['"decision"' in answer for answer in answers[:2]] + answers[2:] == [True, True, '{"labelled":1}']


def test_the_commands_on_the_page_of_routes_run_as_they_stand(team):
    run_the_commands(team.pages[0], team.services[0].url)


def test_behind_a_proxy_the_name_comes_from_its_sign_in(team, browser, tmp_path):
    team.flag("g1", "g2")
    passwords = {"third": "one", "fourth": "two"}
    with Proxy(tmp_path, team.services[1].url, TOKEN, passwords) as proxy, ExitStack() as stack:
        pages = [stack.enter_context(browsing(browser, proxy.url, *pair)) for pair in passwords.items()]
        for page, case in zip(pages, ("g1", "g2"), strict=True):
            page.goto(f"{proxy.url}/")
            page.keyboard.press("o")
            at(page, case)
        for page, key in zip(pages, "fn", strict=True):
            press(page, key)
            expect(page.locator("#done")).to_be_visible()
            page.get_by_role("link", name="Overview").click()
            at(page, "Overview")
    assert team.labels("g1") + team.labels("g2") == [("fraud", "third"), ("not fraud", "fourth")]


def test_an_entitys_case_follows_its_score_and_opens_again_after_it_was_cleared(browser, state, tmp_path):
    start = 4_000_056_655_665_556  # Ticks that look like a card number.
    bids = plain_log(3000).select("id", "card", "signal", at=start - 3000 + pl.int_range(pl.len()))
    bids = bids.with_columns(bad=pl.col("signal").mean().over("card") > 0.4)
    features = {"signal": {"stat": "mean", "series": "value", "of": "signal"}}
    settings = {"entity": "card", "label": "bad", "time": "at", "time_unit": "ticks", "learner": "logistic"}
    askance.train(bids, features=features, **settings).save(tmp_path / "model")
    with Service(tmp_path / "model", "--state", state) as service, ExitStack() as stack:
        page, other = (stack.enter_context(browsing(browser, service.url)) for _ in range(2))

        def send(id, signal):
            return service.post("/v1/score", {"id": id, "at": start, "card": "bidder", "signal": signal})

        assert send("h1", 3)["decision"] == "review"
        assert (answer := send("h2", -3))["decision"] == "allow"
        page.goto(f"{service.url}/review")
        assert float(page.locator("[data-name=score]").inner_text()) == pytest.approx(answer["score"], rel=0.01)
        page.keyboard.press("o")
        at(page, "bidder")
        assert f"tick {start}" in page.inner_text(".fields") and "amount" not in page.inner_text("main")
        other.goto(f"{service.url}/review/next")  # Without a sign-in, each browser is an analyst.
        expect(other.locator("td.name")).to_contain_text("with browser")
        press(page, "n")
        expect(page.locator("main")).to_contain_text("Nothing is waiting")
        assert send("h3", 9)["decision"] == "review"
        page.goto(f"{service.url}/review/next")
        expect(page.locator(".history")).to_contain_text("not fraud")
        press(page, "f")
        at(page, "Cases to review")
        send("h4", 9)
        assert "Nothing is waiting" in service.client.get("/review").text
        run_the_commands(page, service.url)


def test_enter_records_a_loss_and_the_overview_has_it_beside_a_shadow(browser, tmp_path):
    claims = plain_log().with_columns(fraud=pl.col("fraud") * pl.col("amount"))
    askance.train(claims, label="fraud", features=only("signal"), learner="logistic").save(tmp_path / "model")
    (tmp_path / "strict.toml").write_text("[decisions]\nthreshold = 0\n")
    with (
        Service(tmp_path / "model", "--shadow", tmp_path / "strict.toml") as service,
        browsing(browser, service.url) as page,
    ):
        service.post("/v1/score", [event("claim", signal=6), event("plain")])
        page.goto(f"{service.url}/review/next")
        expect(page.get_by_label("Loss")).to_be_focused()
        page.keyboard.type("250.5\n")
        expect(page.locator("#done")).to_contain_text("Recorded claim as 250.5")
        wait_for(lambda: "on the same events" in service.client.get("/review/overview").text)
        page.goto(f"{service.url}/review/overview")
        assert page.locator(".tile strong").all_inner_texts() == ["2", "50%", "0", "-", "100%"]
        shadow, primary = page.locator("article", has_text="Shadows").locator("tr:has(td)").all_inner_texts()
        assert (shadow.split("\t")[1:4], primary.split("\t")[1:3]) == (["2", "100%", "50%"], ["2", "50%"])
