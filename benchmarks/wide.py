"""Time and peak memory of `askance train` on a wide simulated CSV: 590,540 rows by 434 columns.

usage: python benchmarks/wide.py
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import in_own_process, run_askance

import askance

ROWS, COLUMNS = 590_540, 434


def write_wide(path: Path, rows: int = ROWS, columns: int = COLUMNS) -> None:
    """Card payments, padded with counts, decimals and categories that are blank in four cells of ten."""
    random = np.random.default_rng(0)
    tables = askance.simulate("cards", int(rows * 1.1))
    frame = tables["payments"][:rows]
    frame = frame.with_columns(
        fraud=pl.col("payment_id").is_in(tables["chargebacks"]["payment_id"].implode()).cast(int)
    )
    padding = []
    for number in range(columns - frame.width):
        if number % 14 == 0:
            values = "kind_" + pl.Series(random.zipf(1.6, rows) % 500).cast(pl.String)
        elif number % 4 == 0:
            values = pl.Series(random.lognormal(3, 1.5, rows).round(4))
        else:
            values = pl.Series(random.poisson(0.8 + 0.2 * frame["fraud"].to_numpy() * (number < 40)).astype(float))
        padding.append(values.set(pl.Series(random.random(rows) < 0.4), None).alias(f"x{number}"))
    frame.hstack(padding).write_csv(path)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wide.csv"
        in_own_process(write_wide, path)
        print(f"{ROWS:,} rows by {COLUMNS} columns, {path.stat().st_size / 1e6:.0f} MB")
        model = Path(folder) / "model"
        run = run_askance("train", path, "--label", "fraud", "--label-delay", "7d", "--out", model)
        print(f"train {run.seconds:.1f} s, {run.peak_gb:.2f} GB")
        run = run_askance("score", model, path, "--out", Path(folder) / "scores.csv")
        print(f"score {run.seconds:.1f} s, {run.peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
