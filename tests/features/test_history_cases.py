"""Worked cases of the rules of time and labels."""

import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import DAY, instants, plain_log
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError
from askance.basics.columns import Text
from askance.basics.durations import SECOND
from askance.events.labels.log import LabelLog
from askance.events.log import Events
from askance.expressions.table import Table
from askance.features.history.engine import compute_history
from askance.spec.feature import Feature


def one_card(times, stat, window="1h", amounts=None):
    frame = {"at": times, "card": ["c"] * len(times), "amount": amounts or [1] * len(times)}
    return (
        askance.history(frame, time="at", key="card", windows=window, values="amount", stats=stat).to_series().to_list()
    )


def test_tied_rows_see_those_before_them_in_the_file():
    times = ["2024-01-01 10:00", *["2024-01-01 10:05"] * 3]
    assert one_card(times, "sum", amounts=[1, 2, 4, 8]) == [0, 1, 3, 7]


def test_a_file_sorted_newest_first_keeps_its_row_order():
    log = plain_log().unique("at", maintain_order=True)
    settings = {"time": "at", "key": "card", "values": "amount", "windows": ["7d", "all"], "distinct": "signal"}
    assert_frame_equal(askance.history(log.reverse(), **settings), askance.history(log, **settings).reverse())


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kolkata"])
def test_a_clock_change_is_an_hour_in_any_machine_zone(zone, monkeypatch):
    with monkeypatch.context() as machine:
        machine.setenv("TZ", zone)
        time.tzset()
        gaps = one_card(["2024-11-03T01:30:00-04:00", "2024-11-03T01:30:00-05:00"], "seconds_since_last")
    time.tzset()
    assert gaps == [None, 3600]


def test_a_huge_value_leaves_no_trace_in_the_spread():
    times = instants([0, 3000, 3100, 3200, 3300, 4000])
    assert one_card(times, "std", amounts=[954000000, 0.6225, 0, 1.14, 0, 5])[-1] == pytest.approx(0.5509098, abs=1e-7)
    assert one_card(times, "std", amounts=[954000000, 0.1, 0.1, 0.1, 0.1, 5])[-1] == 0


def test_a_hot_key_with_a_full_window_is_counted_exactly():
    """A sweep that looked at each window anew would take hours here."""
    rows = 400_000
    frame = pl.DataFrame({"at": instants(np.arange(rows)), "card": np.zeros(rows, int), "v": np.arange(rows) % 1000})
    last = askance.history(frame, time="at", key="card", windows="2d", values="v", stats=["count", "max"], distinct="v")
    assert last.row(-1) == (2 * DAY, 999, 1000)


def test_missing_keys_and_times_have_no_history_and_give_none():
    frame = {"at": ["2024-01-01", "2024-01-01", None, "2024-01-02", "2024-01-02"], "card": [None, "a", "a", None, "a"]}
    assert askance.history(frame, time="at", key="card", windows="all").to_series().to_list() == [0, 0, 0, 0, 1]


def test_a_composite_key_counts_repeats_of_an_amount():
    frame = {"at": instants(range(4)), "card": list("aaba"), "amount": [5.0, 6.0, 5.0, 5.0]}
    assert askance.history(frame, time="at", key="card+amount", windows="1h")["card_amount_count_1h"].to_list() == [
        0,
        0,
        0,
        1,
    ]


def test_a_fraud_counts_from_when_it_is_known():
    frame = {"at": instants(np.array([1, 5, 9]) * DAY), "shop": ["s"] * 3, "fraud": [1, 0, 0]}
    known = askance.history(
        frame, time="at", key="shop", windows="all", stats="fraud_count", label="fraud", label_delay="7d"
    )
    assert known.to_series().to_list() == [0, 0, 1]


def test_no_event_sees_its_own_label_even_without_a_delay():
    frame = {"at": instants([0, 0, 1]), "shop": ["s"] * 3, "fraud": [1, 1, 1]}
    known = askance.history(
        frame, time="at", key="shop", windows="all", stats="fraud_count", label="fraud", label_delay="0s"
    )
    assert known.to_series().to_list() == [0, 0, 2]


def test_a_correction_counts_from_its_own_time():
    times = np.array([0, 1, 15, 25, 35]) * SECOND
    labels = LabelLog(np.array([0, 1, 1]), np.array([10, 20, 30]) * SECOND, np.array([True, True, False]))
    events = Events(Table({"k": Text(np.zeros(5, np.int32), ["a"])}, 5), times, labels, 100 * SECOND)
    count, since = Feature("fraud_count", ("k",), window="all"), Feature("seconds_since_fraud", ("k",))
    results = compute_history(events, [count, since])
    assert results[count].tolist() == [0, 0, 1, 2, 1]
    assert results[since][2:].tolist() == [5, 5, 25]


def test_a_pandas_frame_gives_the_same_and_is_left_as_it_was():
    log = plain_log(300)
    frame = log.to_pandas()
    untouched = frame.copy()
    settings = {"time": "at", "key": "card", "values": "amount"}
    assert_frame_equal(askance.history(frame, **settings), askance.history(log, **settings))
    pd.testing.assert_frame_equal(frame, untouched)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": "crad"}, "Did you mean 'card'"),
        ({"stats": ["avg"]}, "not a history statistic"),
        ({"stats": ["sum"]}, "values="),
        ({"windows": ["an hour"]}, "not a length of time"),
        ({"stats": ["fraud_rate"]}, "label_delay"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(AskanceError, match=message):
        askance.history(plain_log(100), **{"time": "at", "key": "card", **change})
