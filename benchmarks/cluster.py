"""`--cluster local` on simulated card payments: its memory, how its time grows, and its cost beside a plain run.

usage: python benchmarks/cluster.py [FOLDER]
The local cluster is one process, so its peak memory is that of the whole job. A FOLDER keeps the data between runs.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from timing import in_own_process, run_askance

import askance

REGION = 5_300_000  # With its last week set aside to be scored, 5M payments remain.


def write_region(folder: Path, region: int) -> None:
    """Each region has cards and merchants of its own, over the same 120 days."""
    for name, table in askance.simulate("cards", REGION, seed=region).items():
        own = [
            f"r{region}" + pl.col(column) for column in ("payment_id", "card", "merchant") if column in table.columns
        ]
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, part in enumerate(table.with_columns(each.name.keep() for each in own).iter_slices(1_000_000)):
            part.write_parquet(folder / name / f"{region}-{number}.parquet")


def measure(folder: Path, regions: int, options: list[str]) -> None:
    for region in range(regions):
        if not (folder / "new_payments" / f"{region}-0.parquet").exists():
            in_own_process(write_region, folder, region)
    past, new, labels = (f"{folder / name}/[0-{regions - 1}]-*" for name in ("payments", "new_payments", "chargebacks"))
    model, scores = folder / "model", folder / "scores.parquet"
    for files, words in (
        (past, ["train", past, "--labels", labels, "--key", "card", "--key", "merchant", "--out", model]),
        (new, ["score", model, new, "--out", scores]),
        (past, ["score", model, past, "--out", scores]),
    ):
        rows, run = pl.scan_parquet(files).select(pl.len()).collect().item(), run_askance(*words, *options)
        print(f"{words[0]} {rows:,} rows {' '.join(options)}: {run.seconds:.0f} s, {run.peak_gb:.2f} GB", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for regions, options in ((1, []), (1, ["--cluster", "local"]), (10, ["--cluster", "local"])):
            measure(Path(sys.argv[1] if sys.argv[1:] else scratch), regions, options)


if __name__ == "__main__":
    main()
