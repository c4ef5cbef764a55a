"""Every history statistic against SQL, and against itself when cut up or extended."""

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import instants
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import askance
from askance.basics.columns import Text
from askance.basics.durations import ALL_TIME, SECOND
from askance.events.labels.log import LabelLog
from askance.events.log import Events
from askance.expressions.table import Table
from askance.features.history.engine import FAMILIES, STATS, compute_history
from askance.features.history.families import travel
from askance.features.history.families.frauds import timeline_of
from askance.features.history.families.window import sweep_reach
from askance.spec.feature import Feature

DELAY = 4
WINDOWS = {"0s": 0, "3s": 3, "10s": 10, "all": 10**6}

logs = st.lists(
    st.fixed_dictionaries(
        {
            "t": st.integers(0, 30),
            "k": st.sampled_from(["a", "a", "a", "b", None]),
            "v": st.sampled_from([None, 0.0, 1.0, 1.0, 0.1, -7.25, 33.33, 954_000_000.0]),
            "shop": st.sampled_from(["x", "y", "z", None]),
            "fraud": st.sampled_from([0, 1, 1, None]),
            "wait": st.integers(1, 12),
        }
    ),
    min_size=1,
    max_size=40,
)


def frame_of(log):
    types = {"t": pl.Int64, "k": pl.String, "v": pl.Float64, "shop": pl.String, "fraud": pl.Int8, "wait": pl.Int64}
    anchor = {"t": 99, "k": "anchor", "v": 1.0, "shop": "x", "fraud": 1, "wait": 1}  # So that some row is a fraud.
    frame = pl.DataFrame([anchor, *log], types).with_row_index("n")
    return frame.with_columns(at=instants(frame["t"]), known=instants(frame["t"] + frame["wait"]))


def every_statistic(frame):
    stats = [stat for stat in STATS if stat not in travel.FAMILY.stats]  # Those need positions.
    labels = {"label": "fraud", "label_time": "known", "label_delay": f"{DELAY}s"}
    return askance.history(
        frame, time="at", key="k", windows=[*WINDOWS], values="v", distinct="shop", stats=stats, **labels
    )


def oracle(frame):
    before = "FROM frame p WHERE p.k = e.k AND (p.t, p.n) < (e.t, e.n)"
    reported = "FROM frame p WHERE p.k = e.k AND p.fraud = 1 AND p.t + p.wait <= e.t"
    good_by = f"g.k = e.k AND g.t + {DELAY} <= e.t AND NOT (coalesce(g.fraud, 0) = 1 AND g.wait <= {DELAY})"
    columns = {
        "k_seconds_since_first": f"e.t - (SELECT min(t) {before})",
        "k_seconds_since_last": f"e.t - (SELECT max(t) {before})",
        "k_seconds_since_second_last": f"e.t - (SELECT list(t ORDER BY t DESC)[2] {before})",
        "k_v_change": f"e.v - (SELECT first(v ORDER BY t DESC, n DESC) {before} AND v IS NOT NULL)",
        "k_v_hour_fit": f"(SELECT avg(cos((e.v - p.v) * pi() / 12)) {before})",
        "k_seconds_since_fraud": f"e.t - (SELECT max(t + wait) {reported})",
        "k_fraud_streak": f"""(SELECT count(*) {reported} AND NOT EXISTS (
            SELECT 1 FROM frame g WHERE {good_by} AND (g.t + {DELAY}, g.t, g.n) >= (p.t + p.wait, p.t, p.n)))""",
    }
    for name, length in WINDOWS.items():
        window = f"{before} AND p.t >= e.t - {length}"
        frauds = f"(SELECT count(*) {reported} AND p.t + p.wait >= e.t - {length})"
        matured = f"(SELECT count(*) FROM frame p WHERE p.k = e.k AND p.t + {DELAY} BETWEEN e.t - {length} AND e.t)"
        calls = {"sum": "coalesce(fsum(v), 0)", "mean": "avg(v)", "std": "stddev(v)", "min": "min(v)", "max": "max(v)"}
        columns |= {f"k_v_{stat}_{name}": f"(SELECT {call} {window})" for stat, call in calls.items()}
        columns |= {
            f"k_count_{name}": f"(SELECT count(*) {window})",
            f"k_shop_distinct_{name}": f"(SELECT count(DISTINCT shop) {window})",
            f"k_shop_usual_share_{name}": f"(SELECT avg((p.shop = e.shop)::INT) {window})",
            f"k_v_ratio_{name}": f"e.v / nullif(k_v_mean_{name}, 0)",
            f"k_v_zscore_{name}": f"(e.v - k_v_mean_{name}) / nullif(k_v_std_{name}, 0)",
            f"k_fraud_count_{name}": frauds,
            f"k_fraud_rate_{name}": f"{frauds} / nullif({matured}, 0)",
        }
    later = [name for name in columns if "ratio" in name or "zscore" in name]
    inner = ", ".join(f"{sql} AS {name}" for name, sql in columns.items() if name not in later)
    outer = ", ".join(f"{columns[name]} AS {name}" for name in later)
    return duckdb.sql(f"SELECT * EXCLUDE (n, v), {outer} FROM (SELECT n, v, {inner} FROM frame e) e ORDER BY n").pl()


@settings(max_examples=12)
@given(st.lists(logs, min_size=20, max_size=20))
def test_every_statistic_equals_sql(several):
    """Several logs side by side, on keys of their own, share one query."""
    log = [{**row, "k": row["k"] and f"{row['k']}{number}"} for number, log in enumerate(several) for row in log]
    frame = frame_of(log)
    ours, theirs = every_statistic(frame), oracle(frame)
    assert_frame_equal(
        ours.cast(pl.Float64), theirs.cast(pl.Float64), check_column_order=False, rel_tol=1e-6, abs_tol=1e-6
    )


@given(logs, logs)
def test_later_rows_change_nothing_earlier(log, more):
    last = max(row["t"] for row in log)
    longer = frame_of([*log, *({**row, "t": row["t"] + last} for row in more)])
    assert_frame_equal(every_statistic(longer)[: len(log) + 1], every_statistic(frame_of(log)), check_exact=True)


@given(logs, st.data())
def test_a_label_changes_nothing_before_it_is_known(log, data):
    row = data.draw(st.integers(0, len(log) - 1))
    as_fraud, as_good = (frame_of([*log[:row], {**log[row], "fraud": label}, *log[row + 1 :]]) for label in (1, 0))
    unaware = as_fraud["t"] < log[row]["t"] + log[row]["wait"]
    assert unaware[row + 1]
    assert_frame_equal(
        every_statistic(as_fraud).filter(unaware), every_statistic(as_good).filter(unaware), check_exact=True
    )


def sweep_in_chunks(family, times, values, window, cuts):
    """One key, fed as the cluster or the live scorer would: records that have left the window are dropped."""
    window = window if family.windowed else ALL_TIME
    state, reach_state = np.zeros(family.state_size, family.dtype), np.zeros(1, np.int64)
    memory = np.zeros((len(times) * 2, family.memory_width), family.dtype)
    reach, slots = np.zeros(len(times), np.int32), np.arange(len(family.stats))
    out = np.zeros((len(times), len(family.stats)), np.int32 if family.is_whole else np.float64)
    for start, stop in zip([0, *cuts], [*cuts, len(times)], strict=True):
        first = start if window == ALL_TIME else start - int(reach_state[0])
        part, bounds = slice(first, stop), np.array([0, stop - first])
        sweep_reach(times[part], window, bounds, start - first, reach_state, reach[part])
        own = memory[first:] if family.reads == "numbers" else memory
        family.sweep(
            (times[part], values[part], reach[part], window, bounds), (start - first, state, own), slots, out[part]
        )
    return out


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.stats[0])
@given(seed=st.integers(0, 10**6), window=st.sampled_from(["0s", "3s", "40s", "all"]))
def test_any_chunking_gives_identical_bits(family, seed, window):
    random = np.random.default_rng(seed)
    times = np.sort(random.integers(0, 200, 150)) * SECOND
    amounts = np.where(random.random(150) < 0.15, np.nan, random.lognormal(0, 6, 150))
    shops = pl.Series(random.integers(0, 9, 150))
    codes = shops.replace(shops.unique(maintain_order=True), range(shops.n_unique())).to_numpy().astype(np.int32)
    about = random.integers(0, 150, 120)
    labels = LabelLog(about, times[about] + random.integers(1, 30, 120) * SECOND, random.random(120) < 0.6)
    columns = {"k": Text(np.zeros(150, np.int32), ["a"]), "numbers": amounts, "codes": Text(codes, list("abcdefghi"))}
    events = Events(Table(columns, 150), times, labels, 5 * SECOND)
    of = family.reads if family.reads in columns else None
    features = [Feature(stat, ("k",), of, window if family.windowed else None) for stat in family.stats]
    whole = compute_history(events, features)

    values, is_event = {"numbers": amounts, "codes": codes}.get(family.reads, times), slice(None)
    if family.reads == "labels":
        order = timeline_of(events).order
        times, values, is_event = (
            timeline_of(events).times[order],
            timeline_of(events).values[order],
            order >= len(order) - 150,
        )
    length = ALL_TIME if window == "all" else int(window[:-1]) * SECOND
    for cuts in (list(range(1, len(times))), sorted(random.integers(0, len(times), 5))):
        chunked = sweep_in_chunks(family, times, values, length, cuts)[is_event]
        for column, feature in zip(chunked.T, features, strict=True):
            np.testing.assert_array_equal(column, whole[feature])


def test_threads_give_what_one_key_at_a_time_gives():
    random = np.random.default_rng(0)
    rows = 50_000
    keys = np.where(random.random(rows) < 0.5, 0, random.integers(1, 4, rows))
    frame = pl.DataFrame({"at": instants(random.integers(0, 10**5, rows)), "k": keys, "v": random.lognormal(size=rows)})

    def features(part):
        return askance.history(part, time="at", key="k", windows="1h", values="v", stats=["std", "max"], distinct="v")

    together = features(frame)
    for key in range(4):
        assert_frame_equal(together.filter(keys == key), features(frame.filter(keys == key)), check_exact=True)
