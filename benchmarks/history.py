"""48 history features on simulated events: askance beside Polars, DuckDB and pandas.

Two keys; 1h, 1d, 7d and 30d; count, sum, mean, std, max and distinct. Every contender returns the frame's row order.
pandas has no rolling distinct count over time, so it computes 40.

usage: python benchmarks/history.py [CASE ...] [--all-peers]
"""

import argparse

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from timing import best_of, report

import askance

KEYS = {"card": "shop", "shop": "card"}  # Each key, and the column whose distinct values it counts.
WINDOWS = {"1h": "1 hour", "1d": "1 day", "7d": "7 days", "30d": "30 days"}
STATS = ["count", "sum", "mean", "std", "max"]
ROWS = 1_750_000


def events(
    rows: int = ROWS, cards: int = 5000, shops: int = 10_000, text: bool = False, hot: float = 0
) -> pl.DataFrame:
    """Half a year, without ties, on which the tools disagree."""
    random = np.random.default_rng(0)
    micros = np.sort(random.integers(0, 183 * 86_400 * 10**6, rows)) + np.arange(rows) + 1_700_000_000 * 10**6
    frame = pl.DataFrame(
        {
            "time": pl.Series(micros).cast(pl.Datetime("us")),
            "card": np.where(random.random(rows) < hot, 0, random.integers(0, cards, rows)),
            "shop": random.integers(0, shops, rows),
            "amount": random.lognormal(3.5, 1, rows).round(2),
        }
    )
    return frame.with_columns(pl.format(f"{key}_{{}}_7f3a9c", key).alias(key) for key in KEYS) if text else frame


def with_askance(frame: pl.DataFrame) -> pl.DataFrame:
    parts = [
        askance.history(
            frame, time="time", key=key, windows=[*WINDOWS], values=["amount"], stats=STATS, distinct=[other]
        )
        for key, other in KEYS.items()
    ]
    return parts[0].hstack(parts[1])


def with_polars(frame: pl.DataFrame) -> pl.DataFrame:
    """Sorting by key once lets every window line up with it, which is faster than joining each one back."""
    columns: list[pl.Series] = []
    for key, other in KEYS.items():
        by_key = frame.with_row_index("row").sort(key, maintain_order=True)
        back = by_key["row"].arg_sort()
        for window in WINDOWS:
            rolled = by_key.rolling("time", period=window, group_by=key, closed="left").agg(
                pl.len().alias(f"{key}_count_{window}"),
                *(getattr(pl.col("amount"), stat)().alias(f"{key}_amount_{stat}_{window}") for stat in STATS[1:]),
                pl.col(other).n_unique().alias(f"{key}_{other}_distinct_{window}"),
            )
            columns += rolled.drop(key, "time")[back].get_columns()
    return pl.DataFrame(columns)


def with_duckdb(frame: pl.DataFrame) -> pl.DataFrame:
    columns, windows = [], []
    for key, other in KEYS.items():
        for window, interval in WINDOWS.items():
            span = f"RANGE BETWEEN INTERVAL {interval} PRECEDING AND CURRENT ROW EXCLUDE CURRENT ROW"
            windows.append(f"{key}_{window} AS (PARTITION BY {key} ORDER BY time {span})")
            calls = [
                "count(*)",
                "sum(amount)",
                "avg(amount)",
                "stddev(amount)",
                "max(amount)",
                f"count(DISTINCT {other})",
            ]
            columns += [f"{call} OVER {key}_{window} AS c{len(columns) + n}" for n, call in enumerate(calls)]
    return duckdb.sql(f"SELECT {', '.join(columns)} FROM frame WINDOW {', '.join(windows)} ORDER BY time").pl()


def with_pandas(frame: pd.DataFrame) -> pd.DataFrame:
    parts = []
    for key in KEYS:
        by_key = frame.sort_values(key, kind="stable")
        for window in WINDOWS:
            rolling = by_key.groupby(key).rolling(window.replace("d", "D"), on="time", closed="left")["amount"]
            parts.append(rolling.agg(STATS).set_axis(by_key.index).sort_index())
    return pd.concat(parts, axis=1)


def check_agreement(frame: pl.DataFrame) -> None:
    ours, theirs = with_askance(frame), with_polars(frame)
    assert ours.width == theirs.width == 48
    for name in ours.columns:
        np.testing.assert_allclose(ours[name].fill_null(0), theirs[name].fill_null(0), 1e-6, 1e-3, err_msg=name)


CASES = {
    "usual": events,
    "text-keys": lambda: events(text=True),
    "many-keys": lambda: events(cards=1_000_000),
    "small": lambda: events(10_000, 30, 60),
    "hot-key": lambda: events(hot=0.5),
    "hot-key-2x": lambda: events(2 * ROWS, hot=0.5),
    "10x": lambda: events(10 * ROWS, 50_000, 100_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES])
    parser.add_argument("--all-peers", action="store_true", help="run DuckDB and pandas on the usual case too")
    options = parser.parse_args()
    check_agreement(events(100_000, 300, 600))
    for case in options.cases:
        frame = CASES[case]()
        contenders = {"askance": lambda frame=frame: with_askance(frame)}
        if not case.startswith("hot-key"):  # Polars' distinct count is quadratic in a key's window.
            contenders["polars"] = lambda frame=frame: with_polars(frame)
        seconds = best_of(1 if case == "10x" else 4, contenders, runs=2)
        if case == "usual" and options.all_peers:
            table = frame.to_pandas()
            seconds |= best_of(1, {"duckdb": lambda f=frame: with_duckdb(f), "pandas": lambda t=table: with_pandas(t)})
        report(f"{case}, {frame.height:,} rows", seconds)


if __name__ == "__main__":
    main()
