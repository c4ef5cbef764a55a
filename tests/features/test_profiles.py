"""Profiles against SQL."""

import duckdb
import numpy as np
import polars as pl
from helpers import profiles_of, schema_of
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from askance.basics.columns import NO_TIME
from askance.events.entities import Roster
from askance.features.links import LinkKind
from askance.features.profiles.summaries import OF_COUNTS, OF_NUMBERS
from askance.spec.feature import Feature, named

ORIGIN = 9_700_000_000_000_001  # A float holds only even numbers here.
SUMMARIES = {
    "count": "count(x)",
    "sum": "coalesce(sum(x), 0)",
    "mean": "avg(x)",
    "std": "stddev(x)",
    "skew": "CASE WHEN min(x) < max(x) THEN skewness(x) * (count(x) - 2) / sqrt(count(x) * (count(x) - 1)) END",
    "min": "min(x)",
    "max": "max(x)",
    "p10": "quantile_cont(x, 0.1)",
    "median": "median(x)",
    "p90": "quantile_cont(x, 0.9)",
}
OWN = "OVER (PARTITION BY who ORDER BY t, n)"
SPELLS = "(SELECT *, sum(coalesce(gap > 3, true)::INT) OVER (PARTITION BY who ORDER BY t, n) AS spell FROM own)"
SERIES = {
    Feature("", series="events"): "SELECT who, 1 AS x FROM own",
    Feature("", of="v", series="value"): "SELECT who, v AS x FROM own",
    Feature("", of="v", series="change"): f"SELECT who, v - lag(v) {OWN} AS x FROM own WHERE v IS NOT NULL",
    Feature("", series="gap"): "SELECT who, gap AS x FROM own",
    Feature("", series="simultaneous"): "SELECT who, (gap = 0)::INT AS x FROM own",
    Feature("", window="5ticks", series="burst"): """SELECT who, (SELECT count(*) FROM own p
        WHERE p.who = e.who AND (p.t, p.n) <= (e.t, e.n) AND p.t >= e.t - 5) AS x FROM own e""",
    Feature("", window="3ticks", series="spell_events"): f"SELECT who, count(*) AS x FROM {SPELLS} GROUP BY who, spell",
    Feature(
        "", window="3ticks", series="spell_length"
    ): f"SELECT who, max(t) - min(t) AS x FROM {SPELLS} GROUP BY who, spell",
    Feature("", ("lot",), series="gap_by_anyone"): "SELECT who, lot_gap AS x FROM own WHERE lot IS NOT NULL",
    **{
        Feature(
            "", ("lot",), series=series
        ): f"SELECT who, {call} AS x FROM own WHERE lot IS NOT NULL GROUP BY who, lot"
        for series, call in {
            "own_events": "count(*)",
            "mean_gap_by_anyone": "avg(lot_gap)",
            "first_place": "max((lot_gap IS NULL)::INT)",
            "last_place": "max(coalesce(lot_next > cut, true)::INT)",
        }.items()
    },
}


def random_log(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(1, 150))

    def some(values):
        return pl.Series(random.choice(values, rows)).set(pl.Series(random.random(rows) < 0.15), None)

    events = pl.DataFrame(
        {
            "who": some([f"e{number}" for number in (0, 0, 0, *range(11))]).scatter(0, "e0"),
            "t": ORIGIN + random.integers(0, 60, rows),
            "v": some([0.0, 1.0, 1.0, 2.5, -7.0, 100.0, 31.0, 4.0]),
            "lot": some(list("abcde")),
            "ip": some([f"ip{number}" for number in (0, 0, 0, 0, *range(25))]),
        }
    )
    people = pl.DataFrame(
        {
            "who": [f"e{number}" for number in range(12)],
            "as_of": pl.Series(ORIGIN + random.integers(0, 60, 12)).set(
                pl.Series(random.random(12) < seed % 3 / 2), None
            ),
            "bad": pl.Series(random.integers(0, 2, 12)).set(pl.Series(random.random(12) < 0.3), None),
        }
    )
    return events, people


def profile(events, people, features):
    types = {"lot": "key", "ip": "key", "v": "number"}
    schema = schema_of(entity="who", time="t", time_unit="ticks", id="", keys=[], types=types)
    labels = people["bad"].cast(pl.Float32).to_numpy()
    roster = Roster(people["who"].to_list(), {}, people["as_of"].fill_null(NO_TIME).to_numpy(), labels)
    columns = profiles_of(events, schema, features, roster, 12)
    return pl.DataFrame({name: columns[feature] for name, feature in named(features, {}).items()}).fill_nan(None)


def database(events, people):
    sql = duckdb.connect()
    sql.register("events", events.with_row_index("n"))
    sql.register("people", people.with_row_index("place").with_columns(cut=pl.col("as_of").fill_null(2**62)))
    in_lot = "OVER (PARTITION BY lot ORDER BY t, n)"
    sql.execute(f"""CREATE TABLE own AS SELECT *, t - lag(t) {OWN} AS gap FROM
        (SELECT *, t - lag(t) {in_lot} AS lot_gap, lead(t) {in_lot} AS lot_next FROM events) JOIN people USING (who)
        WHERE t <= cut""")
    return sql


def assert_same(ours, theirs):
    assert_frame_equal(
        ours, theirs.cast(pl.Float64).rename(dict(zip(theirs.columns, ours.columns, strict=True))), abs_tol=1e-7
    )


@settings(max_examples=20)
@given(seed=st.integers(0, 10**6))
def test_every_summary_of_every_series_equals_sql(seed):
    events, people = random_log(seed)
    sql = database(events, people)
    for source, query in SERIES.items():
        features = [Feature(stat, source.by, source.of, source.window, source.series) for stat in OF_NUMBERS]
        calls = ", ".join(SUMMARIES[stat] for stat in OF_NUMBERS)
        series = f"SELECT who, x::DOUBLE AS x FROM ({query})"
        theirs = sql.sql(f"SELECT {calls} FROM people LEFT JOIN ({series}) USING (who) GROUP BY place ORDER BY place")
        assert_same(profile(events, people, features), theirs.pl())


@given(seed=st.integers(0, 10**6))
def test_categories_are_filled_within_an_entity_and_equal_sql(seed):
    events, people = random_log(seed)
    features = [Feature(stat, of="ip", series="values") for stat in (*OF_COUNTS, "missing_share")]
    features.append(Feature("share", of="ip", series="values", at="ip0"))
    theirs = database(events, people).sql(f"""
        WITH filled AS (SELECT who, ip AS given, coalesce(last_value(ip IGNORE NULLS) {OWN},
                first_value(ip IGNORE NULLS) OVER (PARTITION BY who ORDER BY t, n
                    ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)) AS ip FROM own),
            counted AS (SELECT *, count(ip) OVER (PARTITION BY who, ip) AS uses FROM filled)
        SELECT count(DISTINCT ip), CASE WHEN count(ip) > 0 THEN entropy(ip) END, max(uses) / nullif(count(ip), 0),
            avg((given IS NULL)::INT) FILTER (uses IS NOT NULL), count(*) FILTER (ip = 'ip0') / nullif(count(uses), 0)
        FROM people LEFT JOIN counted USING (who) GROUP BY place ORDER BY place""")
    assert_same(profile(events, people, features), theirs.pl())


@given(seed=st.integers(0, 10**6))
def test_links_equal_sql(seed):
    events, people = random_log(seed)
    theirs = database(events, people).sql("""
        WITH met AS (SELECT own.who, own.ip, other.who AS other,
                CASE WHEN coalesce(p.as_of, 0) <= own.cut THEN p.bad END AS bad
            FROM own LEFT JOIN events other ON other.ip = own.ip AND other.who != own.who AND other.t <= own.cut
            LEFT JOIN people p ON p.who = other.who)
        SELECT count(DISTINCT other),
            count(DISTINCT ip) FILTER (other IS NOT NULL) / nullif(count(DISTINCT ip), 0),
            count(DISTINCT other) FILTER (met.bad = 1) / nullif(count(DISTINCT other) FILTER (met.bad IS NOT NULL), 0),
            count(DISTINCT ip) FILTER (met.bad = 1) / nullif(count(DISTINCT ip), 0)
        FROM people LEFT JOIN met USING (who) GROUP BY place ORDER BY place""")
    assert_same(
        profile(events, people, [Feature(stat, of="ip", series="links") for stat in LinkKind.sentences]), theirs.pl()
    )
