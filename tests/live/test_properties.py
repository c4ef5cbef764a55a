"""Live scoring against batch scoring, feature by feature."""

import numpy as np
import polars as pl
import pytest
from helpers import START, schema_of
from hypothesis import given, settings
from hypothesis import strategies as st

import askance
from askance.basics.errors import AskanceError
from askance.features.history.candidates import history_features
from askance.features.history.engine import STATS
from askance.schema.cells import cell_of, cell_reader
from askance.schema.column_types import read_column
from askance.sources.table import RawTable
from askance.spec.feature import named

END = 400
SCHEMA = {"id": pl.String, "at": pl.Int64, "card": pl.String, "shop": pl.String, "amount": pl.Float64}
events = st.lists(
    st.fixed_dictionaries(
        {
            "wait": st.sampled_from([0, 0, 1, 2, 7, 45]),
            "card": st.sampled_from(["c0", "c1", "new", None]),
            "shop": st.sampled_from(["s0", "S0", "other", None]),
            "amount": st.sampled_from([None, 0.0, 1.0, 2.5, 1e9]),
            "labels": st.lists(st.tuples(st.integers(0, 40), st.booleans(), st.integers(0, 30)), max_size=1),
        }
    ),
    min_size=1,
    max_size=25,
)


@pytest.fixture(scope="module")
def everything():
    """A model with every history statistic, on a plain, a composite and a derived key, and every frozen one."""
    random, rows = np.random.default_rng(0), 400
    log = pl.DataFrame(
        {
            "id": [f"t{number}" for number in range(rows)],
            "at": START + np.sort(random.integers(0, END, rows)),
            "card": [f"c{number}" for number in random.integers(0, 5, rows)],
            "shop": [f"s{number}" for number in random.integers(0, 3, rows)],
            "amount": random.integers(1, 4, rows) * 1.0,
            "fraud": random.random(rows) < 0.3,
        }
    )
    keys = [("card",), ("card", "amount"), ("left(shop, 1)",)]
    features = named(history_features(keys, ["3s", "40s", "all"], STATS, ["amount"], ["shop", "amount"]), {})
    features |= {stat: {"stat": stat, "by": ["card", "shop"]} for stat in ("category", "frequency", "label_rate")}
    features["norm"] = {"stat": "norm_ratio", "by": ["card"], "of": "amount"}
    features |= {
        f"value{n}": {"stat": "value", "of": of} for n, of in enumerate(["hour(at)", "log(amount)", "length(shop)"])
    }
    return askance.train(
        log.with_columns(known=pl.col("at") + 5),
        label="fraud",
        id="id",
        time="at",
        keys=["card"],
        label_time="known",
        label_delay="10s",
        features=features,
        learner="logistic",
    )


def frame_of(rows):
    return pl.DataFrame([{name: row[name] for name in SCHEMA} for row in rows], SCHEMA)


def batch_features(model, rows, labels=()):
    labels = pl.DataFrame(list(labels), {"id": pl.String, "fraud": pl.Boolean, "known": pl.Int64}) if labels else None
    table = model.features(frame_of(rows), labels=labels, allow_gap=True, trust_input=True)
    return table.select(*model.spec.features).cast(pl.Float64).to_numpy().astype(np.float32)


def live_features(live, row, **options):
    answer = live.score({name: row[name] for name in SCHEMA}, features=True, **options)
    return np.array(list(answer["features"].values()), np.float32)


@settings(max_examples=25)
@given(events, st.integers(0, 25))
def test_in_order_with_ties_missing_keys_labels_and_a_restart(everything, tmp_path_factory, steps, restart):
    folder, rows, labels, found, time = tmp_path_factory.mktemp("state"), [], [], [], START + END
    live = everything.live(folder)
    for number, step in enumerate(steps):
        if number == restart:
            live.close()
            live = everything.live(folder)
        time += step["wait"]
        rows.append({**step, "id": f"n{number}", "at": time})
        tried = live_features(live, rows[-1], record=False)
        found.append(live_features(live, rows[-1]))
        np.testing.assert_array_equal(tried, found[-1])
        for back, is_fraud, later in step["labels"]:  # About a live event, or one of the model's own.
            about = f"n{number - back}" if back <= number else f"t{400 - back}"
            labels.append({"id": about, "fraud": is_fraud, "known": time + 1 + later})
            live.label(*labels[-1].values())
    live.close()
    np.testing.assert_array_equal(found, batch_features(everything, rows, labels))


@pytest.mark.parametrize("seed", range(2))
def test_a_late_event_sees_what_came_before_its_time_on_a_busy_key(everything, seed):
    random, rows, checked = np.random.default_rng(seed), [], 0
    with everything.live() as live:
        for number in range(1200):
            late = random.choice([0, 2, 8, 90, 600], p=[0.85, 0.06, 0.06, 0.02, 0.01])
            shop, amount = f"s{random.integers(40)}", float(random.integers(1, 3))
            rows.append(
                {
                    "id": f"n{number}",
                    "at": START + END + number // 4 - late,
                    "card": "c0",
                    "shop": shop,
                    "amount": amount,
                }
            )
            found = live_features(live, rows[-1])
            if number % 151 == 0 or (late and number > 600 and random.random() < 0.2):
                np.testing.assert_array_equal(found, batch_features(everything, rows)[-1])
                checked += bool(late)
    assert checked > 8


def test_events_that_the_model_holds_keep_their_place(everything):
    past = everything.history
    rows = [
        {"id": past.ids[n], "at": int(past.times[n]), **{c: cell_of(v, n) for c, v in past.columns.items()}}
        for n in (0, 200, 399)
    ]
    rows.append({"id": "n", "at": START + END, "card": "c0", "shop": "s0", "amount": 1.0})
    with everything.live() as live:
        np.testing.assert_array_equal([live_features(live, row) for row in rows], batch_features(everything, rows))


def test_a_quiet_key_keeps_only_its_windows_however_long_it_lives(everything):
    with everything.live() as live:
        for number in range(500):
            live.score({"id": number, "at": START + END + 600 * number, "card": "quiet", "shop": "s0", "amount": 1.0})
        assert max(len(value.stream.records) for value in live.primary.follower.keyed[0].quiet.values()) < 80


def test_memory_follows_the_windows_and_not_the_log(everything):
    with everything.live() as live:
        for number in range(3000):
            card = "busy" if number % 2 else f"once{number}"
            live.score({"id": number, "at": START + END + number, "card": card, "shop": "s0", "amount": 1.0})
            if number == 2000:  # An absurd time must not evict the others, nor keep them.
                live.score({"id": "odd", "at": START + 10**7, "card": "odd", "shop": None, "amount": 1.0})
        cached = live.primary.follower.keyed[0].quiet
        assert 10 < len(cached) < 300
        for number in range(3000):  # A busy key also keeps what a late event needs, which is a day at most.
            live.score(
                {"id": f"b{number}", "at": START + 9000 + 600 * number, "card": "busy", "shop": "s0", "amount": 1.0}
            )
        assert len(*[value.stream.records for value in live.primary.follower.keyed[0].busy.values()]) < 1500


SPELLINGS = {
    "number": [
        1,
        -0.5,
        True,
        "12.50",
        "1e3",
        " 7 ",
        "$1,234.50",
        "1.234,50",
        "NA",
        "",
        "-999",
        -999,
        1e39,
        10**30,
        "(3)",
    ],
    "category": [
        "Visa ",
        "\uff36ISA",
        "Straße",
        "545.0",
        545.0,
        0.5,
        870,
        "0870",
        True,
        "null",
        "NA",
        "a\0b",
        "-999",
        10**18,
    ],
    "key": ["aB ", "e\u0301", 1.0, "N/A"],
    "time": [
        *(
            "2024-03-31 02:30",
            "2024-10-27T02:30:00",
            "2024-01-02",
            "2024-01-02T03:04:05.678+05:30",
            "2024-01-02T03:04:05Z",
        ),
        *(
            1704067200,
            1704067200.123456,
            "1704067200123",
            1.560050740123e12,
            1704067200123456789,
            20240131235959,
            45292.5,
        ),
        *(
            "02/01/2024 3:04",
            "03/01/2024 23:59",
            "4 Jan 2024 3:04 pm",
            "5 Feb 2024 12:00 am",
            "2024-01-02T03:04:05.123456789Z",
        ),
        *("9999-12-31", "0001-01-01", 0, -1, 1e300, "null"),
    ],
}


@pytest.mark.parametrize("missing", [[], ["-999"]])
@pytest.mark.parametrize("kind", SPELLINGS)
def test_one_value_is_typed_as_its_column_would_be(kind, missing):
    schema = schema_of(timezone="Europe/Paris", day_first=True, missing=missing)
    read = cell_reader("x", kind, schema)
    for value in SPELLINGS[kind]:
        raw = RawTable("file", {"x": pl.Series([value])}, 1, str)
        try:
            found = read(value)
        except AskanceError:
            assert missing and value in ("9999-12-31", "0001-01-01")
            continue
        np.testing.assert_equal(found, cell_of(read_column(raw, "x", kind, schema), 0), repr(value))
