"""A time is read as the instant that its writer meant, or the run stops and names the column."""

import zoneinfo
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import DAY, START, event, findings, fitted, only, plain_log, training_data

import askance
from askance import AskanceError
from askance.basics.zones import localised, wall_clock, zone_named

AT = pl.col("at").dt
GERMAN = "Jan,Feb,Mär,Apr,Mai,Jun,Jul,Aug,Sep,Okt,Nov,Dez"
COUNTING = {"week": {"stat": "count", "by": ["card"], "window": "7d"}, **only("signal")}


def log(days=60):
    return plain_log(600, days=days).with_columns(AT.truncate("1m")).unique("at", keep="first", maintain_order=True)


def assert_read(written, truth, **settings):
    data = training_data(written, label="fraud", **settings)
    assert data.times.tolist() == sorted(truth["at"].dt.epoch("ns"))
    return data


def gaps(frame, time="at", **settings):
    return askance.history(frame, time=time, key="card", stats="seconds_since_last", **settings).to_series().to_list()


@pytest.mark.parametrize(
    "form",
    [
        "%y/%m/%d %H:%M",
        "%y-%-m-%-d %H:%M",
        "%d/%m/%y %H:%M",
        "%Y%m%d%H%M",
        "%y%m%d%H%M%S",
        "%Y%m%d%H%M%S%3f",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%dT%H%M%S",
        "%Y%m%d %H%M%S",
        "%Y-%m-%dt%H:%M:%Sz",
        "%F %T +0000 UTC",
        "%FT%T+00:00[Europe/London]",
    ],
)
def test_spellings_that_the_column_proves(form):
    assert_read(log().with_columns(AT.to_string(form)), log())


def test_one_day_with_a_short_year_is_asked_about():
    frame = {"at": ["24/01/15 10:00", "24/01/15 10:05"], "card": ["a", "a"]}
    with pytest.raises(AskanceError, match=r"'at' could have the year first or last.*--year-first"):
        gaps(frame)
    assert gaps(frame, year_first=True) == [None, 300]


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(
    "parts",
    [
        {"Year": AT.year(), "Month": AT.month(), "Day": AT.day(), "Time": AT.to_string("%H:%M")},
        {"year": AT.year(), "month": AT.to_string("%B"), "day": AT.day(), "hour": AT.hour(), "minute": AT.minute()},
    ],
)
def test_a_time_in_parts_in_batch_and_live(parts, stated):
    whole = log(500)
    apart = whole.with_columns(**parts).drop("at")
    settings = {"time": "+".join(parts)} if stated else {}
    assert assert_read(apart.sort("card"), whole, **settings).schema.keys == ["card"]
    model, new = fitted(apart[:-20], label="fraud", features=COUNTING, **settings), apart[-20:].drop("fraud")
    expected = fitted(whole[:-20], label="fraud", features=COUNTING).score(whole[-20:])["score"].to_list()
    assert model.score(new)["score"].to_list() == expected
    with model.live() as live:
        assert [live.score(row)["score"] for row in new.to_dicts()] == pytest.approx(expected)


def test_a_column_of_zones():
    frame = pl.DataFrame({"Date": ["2024-11-03"] * 2, "Time": ["01:50", "01:10"], "TimeZone": ["PDT", "PST"]})
    frame = frame.with_columns(card=pl.lit("a"))
    with pytest.raises(AskanceError, match=r"'TimeZone' holds 'PDT'.*--timezone"):
        gaps(frame, "Date+Time")
    assert gaps(frame, "Date+Time", timezone="America/Los_Angeles") == [None, 1200]
    assert gaps(frame.with_columns(TimeZone=pl.Series(["-07:00", "UTC-8"])), "Date+Time") == [None, 1200]


def test_the_order_of_rows_tells_the_times_zone_from_the_users():
    zones = pl.Series(np.random.default_rng(0).choice(["Asia/Tokyo", "America/Bogota"], len(log(2))))
    in_utc = log(2).with_columns(timezone=zones)
    assert assert_read(in_utc, log(2)).schema.time_parts == {}
    local = in_utc.with_columns(pl.col("at") + pl.duration(hours=pl.when(timezone="Asia/Tokyo").then(9).otherwise(-5)))
    assert assert_read(local, log(2)).schema.time_parts == {"zone": "timezone"}
    with pytest.raises(AskanceError, match=r"--time at\+timezone.*--keep timezone"):
        training_data(local.sort("amount"), label="fraud")


@pytest.mark.parametrize("order", [1, -1])
def test_a_log_keeps_its_order_through_the_repeated_hour(order):
    times = [f"2024-10-27 {clock}" for clock in ["00:40", "01:40", "02:40", "02:55", "02:05", "02:20", "03:05"]]
    found = gaps({"at": times[::order], "card": ["a"] * 7}, timezone="Europe/Berlin")
    assert found[::order] == [None, 3600, 3600, 900, 600, 900, 2700]


def test_live_reads_the_repeated_hour_by_when_an_event_arrives(monkeypatch):
    features = {"since": {"stat": "seconds_since_last", "by": ["card"]}, **only("signal")}
    model = fitted(log(), label="fraud", timezone="Europe/Berlin", features=features)
    with model.live() as live:
        for id, clock, utc in (("a", "02:55", (0, 55)), ("b", "02:05", (1, 5))):
            now = datetime(2024, 10, 27, *utc, tzinfo=UTC).timestamp()
            monkeypatch.setattr("time.time_ns", lambda now=now: int(now + 1) * 10**9)
            answer = live.score(event(id, at=f"2024-10-27 {clock}"), features=True)
    assert answer["features"]["since"] == 600


@pytest.mark.parametrize("name", ["America/Vancouver", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kathmandu"])
def test_columns_and_single_times_use_one_database(name):
    zoneinfo.reset_tzpath([])  # The machine's own rules, whatever they are, must not matter.
    zone = zone_named(name)
    zoneinfo.reset_tzpath()
    seconds = np.random.default_rng(0).permutation(np.arange(1_735_689_600, 1_830_000_000, 40_000))
    naive = [datetime(1970, 1, 1) + timedelta(seconds=second) for second in seconds.tolist()]
    assert (localised(seconds * 10**9, name) // 10**9).tolist() == [t.replace(tzinfo=zone).timestamp() for t in naive]
    offsets = [datetime.fromtimestamp(second, zone).utcoffset().total_seconds() for second in seconds.tolist()]
    assert (wall_clock(seconds * 10**9, name) - seconds).tolist() == offsets


@pytest.mark.parametrize("stated", [{}, {"time": "at"}])
@pytest.mark.parametrize(
    ("written", "option"),
    [
        (
            AT.to_string("%d %b %Y %H:%M").str.replace_many(["Mar", "May", "Oct", "Dec"], ["Mär", "Mai", "Okt", "Dez"]),
            {"month_names": GERMAN},
        ),
        (AT.offset_by("-8h").dt.to_string("%F %T PST"), {"timezone": "America/Los_Angeles"}),
        (AT.to_string("%d%m%Y%H%M"), {"time_format": "%d%m%Y%H%M"}),
        (AT.to_string("%H:%M on %Y_%j"), {"time_format": "%H:%M on %Y_%j"}),
    ],
)
def test_an_unreadable_time_stops_until_its_option_is_given(written, option, stated):
    frame = log(366).with_columns(written)
    with pytest.raises(AskanceError, match=f"'at'.*--{next(iter(option)).replace('_', '-')}"):
        training_data(frame, label="fraud", **stated)
    assert_read(frame, log(366), **option, **stated)


def test_times_that_say_pending_are_left_out():
    written = log().with_columns(
        at=pl.when(pl.int_range(pl.len()) >= 40).then(AT.to_string("%F %T")).otherwise(pl.lit("Pending"))
    )
    assert "40 values" in assert_read(written, log()[40:]).findings[0].message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"at": AT.to_string("%H:%M")}, "'at' holds times of day"),
        ({"at": pl.when(pl.int_range(pl.len()) % 3 > 0).then("at")}, "'at' may be the time, but is blank in 33%"),
        ({"at": None, "Time": (AT.epoch("s") - START).shuffle(0)}, "'Time' may be the time"),
    ],
)
def test_a_likely_time_never_gives_a_model_without_one_unasked(change, message):
    with pytest.raises(AskanceError, match=f"{message}.*--time ''"):
        training_data(log().with_columns(**change), label="fraud")
    assert training_data(log().with_columns(**change), label="fraud", time="").schema.time == ""


def test_a_counted_time_takes_its_unit_from_its_name_or_asks():
    days = log().with_columns(day=(AT.epoch("s") - START) // DAY).drop("at")
    assert training_data(days, label="fraud", time="day").schema.time_unit == "days"
    with pytest.raises(AskanceError, match=r"'step'.*--time-unit"):
        training_data(days.rename({"day": "step"}), label="fraud", time="step", label_delay="7d")


@pytest.mark.parametrize("year", [1970, 2004, 2023, 2052])
def test_one_stray_time_changes_nothing(year):
    clean = log().with_columns(known=pl.when(fraud=1).then(pl.col("at") + timedelta(days=5)))
    stray = clean.filter(fraud=1)[:1].with_columns(
        id=pl.lit("stray"), at=datetime(year, 1, 1), known=datetime(year, 1, 6)
    )
    settings = {"label": "fraud", "label_time": "known", "features": COUNTING}
    model, expected = (fitted(each, **settings) for each in (pl.concat([clean, stray.cast(clean.schema)]), clean))
    assert "stray-times" in findings(model)
    assert model.metrics["rows"] == expected.metrics["rows"]
    assert model.score([event("next")]).equals(expected.score([event("next")]))
    with pytest.raises(AskanceError, match="--allow-gap"):
        model.score([event("late", 180 * DAY)])


def test_one_early_row_does_not_hide_a_gap():
    model = fitted(log(), label="fraud", features=COUNTING)
    with pytest.raises(AskanceError, match="--allow-gap"):
        model.score([event("typo"), *(event(f"e{n}", 365 * DAY + 60 * n) for n in range(40))])


def test_a_remembered_stray_does_not_move_the_live_clock():
    frauds = {"frauds": {"stat": "fraud_count", "by": ["card"], "window": "7d"}, **only("signal")}
    model = fitted(
        log().with_columns(known=pl.col("at") + timedelta(hours=2)), label="fraud", label_time="known", features=frauds
    )
    model.score([event("fine"), event("typo", 28 * 365 * DAY)], remember=True)
    with model.live() as live:
        live.score(event("first", 10, card="x"))
        live.label("first", True)
        assert live.features(event("second", 20, card="x"))["frauds"] == 1


@pytest.mark.parametrize("settings", [{"keys": "card"}, {"entity": "card"}])
def test_the_order_of_rows_and_columns_does_not_change_the_model(settings):
    frame = log().with_columns(shop=pl.format("s{}", pl.int_range(pl.len()).shuffle(1) % 30))
    if "entity" in settings:
        frame = frame.with_columns(fraud=pl.col("card").str.ends_with("1") | pl.col("card").str.ends_with("7"))
    orders = frame, frame.reverse(), frame.sample(fraction=1, shuffle=True, seed=0).select(frame.columns[::-1])
    scores = [askance.train(each, label="fraud", parameters={"rounds": 10}, **settings).score(frame) for each in orders]
    assert scores[0].equals(scores[1])
    assert scores[0].equals(scores[2])
