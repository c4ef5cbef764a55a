"""Graph features of simulated transfers with hubs, beside IBM's Graph Feature Preprocessor.

usage: python benchmarks/graph.py [ROWS]    (needs `pip install snapml`)

Both give fan-in, fan-out, counts and sums of both parties, and short cycles in time order, over one day.
"""

import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import askance
from askance.basics.columns import Text
from askance.events.log import Events
from askance.expressions.table import Table
from askance.features.graph.event_kind import GraphKind
from askance.features.kind import Scope
from askance.recipes.transfers import simulate_transfers
from askance.spec import Feature, Schema, named

DAY = 86_400
OF_A_PARTY = ("fan_in", "fan_out", "sent_count", "received_count", "sent_sum", "received_sum")
LIKE = [Feature(stat, (party,), window="1d") for stat in OF_A_PARTY for party in ("sender", "receiver")]
LIKE.append(Feature("cycle_length", window="1d"))
PEER = {"num_threads": 2, "time_window": DAY, "scatter-gather": False, "lc-cycle": False}
PEER |= {"vertex_stats": True, "vertex_stats_cols": [4], "vertex_stats_feats": [0, 1, 4], "vertex_stats_tw": DAY}
PEER |= {"fan": False, "degree": False, "temp-cycle": True, "temp-cycle_tw": DAY, "temp-cycle_bins": [2, 3, 4]}


def batch(rows: int, is_everything: bool) -> tuple[float, float]:
    """Return the seconds from coded columns to features, and the GB by which the process grew."""
    log = simulate_transfers(rows, 0)[0]
    schema = Schema(time="at", amount="amount", parties=["sender", "receiver"], label_delay="1d")
    features = GraphKind().for_rules("x_1d", schema) if is_everything else LIKE
    columns = {name: Text.of(log[name]) for name in schema.parties} | {"amount": log["amount"].to_numpy()}
    events = Events(Table(columns, rows), log["sent_at"].dt.epoch("ns").to_numpy())
    del log
    GraphKind().compute(features, {}, Scope(schema, events.take(np.arange(50), columns), np.arange(50)))
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before, start = peak_gb(), time.perf_counter()
    GraphKind().compute(features, {}, Scope(schema, events, np.arange(rows)))
    return time.perf_counter() - start, peak_gb() - before


def peak_gb() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6


def peer(log: pl.DataFrame, size: int, seconds: float) -> float:
    """Return its events a second, from when its window is full until the time or the log is used up."""
    from snapml import GraphFeaturePreprocessor

    accounts = pl.col("sender", "receiver").str.slice(1).cast(int)
    seconds_in = pl.col("sent_at").dt.epoch("s") - pl.col("sent_at").dt.epoch("s").min()
    edges = log.select(pl.int_range(pl.len()), accounts, seconds_in, "amount").cast(pl.Float64).to_numpy(order="c")
    graph = GraphFeaturePreprocessor()
    graph.set_params(PEER)
    done = first = int(np.searchsorted(edges[:, 3], DAY))
    graph.partial_fit(edges[:first])
    start = time.perf_counter()
    while done < len(edges) and time.perf_counter() < start + seconds:
        done += len(graph.transform(edges[done : done + size]))
    return (done - first) / (time.perf_counter() - start)


def live(log: pl.DataFrame, reports: pl.DataFrame) -> tuple[float, float]:
    """Return the events a second of the live features alone, and of whole answers with a log and a small model."""
    past, new = log[:-10_000], log[-10_000:].to_dicts()
    features = {name: vars(feature) for name, feature in named(LIKE, {}).items()}
    reports = reports.filter(pl.col("reported_at") <= past["sent_at"][-1])
    settings = {"features": features, "parameters": {"rounds": 10}, "decisions": {"fee": 0.01, "review": 1e9}}
    with askance.train(past, labels=reports, **settings).live() as scorer:
        scorer.score(new[0])
        follower, row = scorer.primary.follower, np.empty(len(LIKE))
        typed = [follower.reader.read(event) for event in new[5001:]]
        start = time.perf_counter()
        for event in new[1:5001]:
            scorer.score(event)
        middle = time.perf_counter()
        for arrival, event in enumerate(typed, follower.position + 1):
            follower.keyed[0].add(event.cells, event.time, arrival, row)
        return len(typed) / (time.perf_counter() - middle), 5000 / (middle - start)


def main(rows: int = 5_000_000) -> None:
    for is_everything in (True, False):
        for size in (rows // 10, rows):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, grown = pool.apply(batch, (size, is_everything))
            title = f"askance, {'every statistic' if is_everything else 'like features'}, {size:,}"
            print(f"{title:44}{size / seconds:12,.0f} a second{seconds:8.2f} s{grown:7.2f} GB", flush=True)
    log, reports = simulate_transfers(rows, 0)
    for size in (1, 128, 2048, 32_768):
        rate = peer(log, size, 8)
        print(f"{f'snapml, batches of {size:,}':44}{rate:12,.0f} a second{rows / seconds / rate:8.1f}x", flush=True)
    for title, rate in zip(("one event a call", "whole live answers"), live(log, reports), strict=True):
        print(f"{f'askance, {title}':44}{rate:12,.0f} a second")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
