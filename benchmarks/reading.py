"""Reading and typing a clean, wide, simulated CSV, beside plain `polars.read_csv`.

usage: python benchmarks/reading.py
"""

import tempfile
from pathlib import Path

import polars as pl
from timing import best_of, report
from wide import write_wide

from askance import Spec
from askance.sources.inputs import Inputs
from askance.tasks.task import read_training_data


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wide.csv"
        write_wide(path, rows=470_000, columns=394)
        contenders = {
            "read_csv": lambda: pl.read_csv(path),
            "askance": lambda: read_training_data(Inputs.of(path), Spec.of({"label": "fraud"})),
        }
        report(f"{path.stat().st_size / 1e6:.0f} MB, 394 columns", best_of(3, contenders, runs=2))


if __name__ == "__main__":
    main()
