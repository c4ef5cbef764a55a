"""Entity profiles on simulated data of the contests' size.

usage: python benchmarks/profiles.py [pandas] [featuretools] [bids] [gps] [--featuretools-python PYTHON]

pandas        the same statistics from the same frame, text columns and all
featuretools  its default features, then statistics like ours, in an environment of its own (it needs pandas below 2.3)
bids, gps     from CSV files to scores through the command, with peak memory
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import best_of, in_own_process, report, run_askance

import askance
from askance.events.batch import training_batch
from askance.events.entities import Activity, Roster
from askance.features.feature_set import FeatureSet
from askance.features.kind import Scope
from askance.recipes.bids import FULL_SIZE
from askance.recipes.demos import write_demo_files
from askance.sources.inputs import sources_of
from askance.sources.table import read_table
from askance.spec.feature import Feature, named
from askance.spec.schema import Schema
from askance.tasks.task import Task

TEXT = ["auction", "merchandise", "device", "country", "ip", "url"]
SPREAD = ["mean", "std", "min", "median", "max"]
SPEC = askance.Spec.of(
    {"entity": "bidder_id", "time": "time", "id": "", "keys": [], "types": dict.fromkeys(TEXT, "key")}
)
FEATURES = named(
    [
        Feature("count", series="events"),
        *(Feature(stat, of=name, series="values") for name in TEXT for stat in ("distinct", "entropy", "top_share")),
        *(Feature(stat, series="gap") for stat in SPREAD),
        *(Feature(stat, ("auction",), series=series) for series in ("own_events", "gap_by_anyone") for stat in SPREAD),
    ],
    {},
)
FEATURETOOLS = """
import sys, time, warnings, featuretools, pandas
warnings.simplefilter("ignore")
bids = pandas.read_parquet(sys.argv[1])
start = time.perf_counter()
bids["time"] = pandas.to_datetime(bids["time"])
types = dict.fromkeys(bids.select_dtypes("object"), "Categorical")
timed = {"time_index": "time"} if sys.argv[2] == "alike" else {}
tables = featuretools.EntitySet().add_dataframe(bids, "bids", index="bid_id", logical_types=types, **timed)
tables.normalize_dataframe("bids", "bidders", "bidder_id", make_time_index=False)
asked = {}
if sys.argv[2] == "alike":  # Its nearest to ours. It has no statistics per bidder and auction without a third table.
    tables.normalize_dataframe("bids", "auctions", "auction", make_time_index=False)
    asked = {
        "agg_primitives": ["count", "num_unique", "entropy", "mode", "mean", "std", "min", "median", "max"],
        "trans_primitives": [],
        "groupby_trans_primitives": ["time_since_previous"],
        "ignore_dataframes": ["auctions"],
    }
table = featuretools.dfs(entityset=tables, target_dataframe_name="bidders", **asked)[0]
print(time.perf_counter() - start, table.shape[1])
"""


def with_askance(bids: pl.DataFrame) -> pd.DataFrame:
    schema = Schema.stated_in(SPEC)
    batch = training_batch(read_table(sources_of(bids.drop("bid_id")), schema), schema)
    activity = Activity.of_roster(batch.events.table, batch.events.times, Roster.bare([]), batch.schema)
    scope = Scope(batch.schema, activity, np.arange(len(activity.roster.names)), np.float64)
    columns = FeatureSet(Task.of(batch.schema), FEATURES).run(scope)
    return pd.DataFrame({name: columns[feature] for name, feature in FEATURES.items()}, activity.roster.names)


def with_pandas(bids: pd.DataFrame) -> pd.DataFrame:
    """Coding the text once as categories is faster than grouping by it again and again."""
    coded = {name: pd.factorize(bids[name]) for name in ["bidder_id", *TEXT]}
    bids = pd.DataFrame({name: codes for name, (codes, _) in coded.items()}).assign(time=bids["time"])
    bids = bids.sort_values("time", kind="stable").assign(country=lambda b: b["country"].where(b["country"] >= 0))
    bids["country"] = bids.groupby("bidder_id")["country"].ffill()
    bids["country"] = bids.groupby("bidder_id")["country"].bfill()
    bids["gap"], bids["others"] = (bids.groupby(key)["time"].diff() for key in ("bidder_id", "auction"))
    own = bids.groupby("bidder_id")
    parts = [own.size().rename("events_count")]
    parts += [own["gap"].agg(SPREAD).add_prefix("gap_"), own["others"].agg(SPREAD).add_prefix("auction_gap_by_anyone_")]
    for name in TEXT:
        counts = bids.groupby(["bidder_id", name], sort=False).size()
        share = counts / counts.groupby(level=0).transform("sum")
        table = pd.DataFrame({"share": share, "bits": -share * np.log2(share)}).groupby(level=0)
        stats = table.agg(distinct=("share", "size"), entropy=("bits", "sum"), top_share=("share", "max"))
        parts.append(stats.add_prefix(f"{name}_"))
        if name == "auction":
            parts.append(counts.groupby(level=0).agg(SPREAD).add_prefix("auction_own_events_"))
    return pd.concat(parts, axis=1).rename(index=dict(enumerate(coded["bidder_id"][1])))


def compare(peers: list[str], python: str, folder: Path) -> None:
    small = askance.simulate("bids", 100_000)["bids"]
    ours = with_askance(small)
    pd.testing.assert_frame_equal(
        ours,
        with_pandas(small.to_pandas()).loc[ours.index, ours.columns],
        check_dtype=False,
        check_names=False,
        rtol=1e-4,
    )
    askance.simulate("bids", FULL_SIZE)["bids"].write_parquet(folder / "bids.parquet")
    bids = pl.read_parquet(folder / "bids.parquet")
    print(bids.select(pl.all().n_unique()).row(0, named=True))
    contenders = {"askance": lambda: with_askance(bids)}
    if "pandas" in peers:
        table = pd.read_parquet(folder / "bids.parquet")
        contenders["pandas"] = lambda: with_pandas(table)
    seconds = best_of(2, contenders)
    for kind in ("default", "alike") if "featuretools" in peers else ():
        taken, width = subprocess.check_output([python, "-c", FEATURETOOLS, folder / "bids.parquet", kind]).split()
        seconds[f"featuretools, {int(width)} {kind}"] = [float(taken)]
    report(f"{len(FEATURES)} statistics, {FULL_SIZE:,} bids", seconds)


def end_to_end(name: str, rows: int, folder: Path) -> None:
    in_own_process(write_demo_files, name, rows, folder)
    train, test, bids, model = (folder / file for file in ("train.csv", "test.csv", "bids.csv", "model"))
    if name == "bids":
        learn, ask = (
            [bids, "--entity", "bidder_id", "--labels", train, "--label", "outcome"],
            [bids, "--entities", test],
        )
    else:
        learn, ask = [train, "--entity", "TERMINALNO", "--label", "Y"], [test]
    for words in (["train", *learn, "--out", model], ["score", model, *ask, "--out", folder / "scores.csv"]):
        run = run_askance(*words)
        print(f"{name}, {rows:,} rows: {words[0]} {run.seconds:.1f} s, {run.peak_gb:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["bids", "gps", "pandas"])
    parser.add_argument("--featuretools-python", default=sys.executable)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "bids" in options.cases:
            end_to_end("bids", FULL_SIZE, Path(folder) / "bids")
        if "gps" in options.cases:
            end_to_end("driving", 20_000_000, Path(folder) / "gps")
        if {"pandas", "featuretools"} & set(options.cases):
            compare(options.cases, options.featuretools_python, Path(folder))


if __name__ == "__main__":
    main()
