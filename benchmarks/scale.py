"""Time and peak memory of training and scoring on simulated card payments of growing size.

usage: python benchmarks/scale.py [ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

from timing import in_own_process, run_askance

from askance.recipes.demos import write_demo_files


def main() -> None:
    for rows in map(int, sys.argv[1:] or [1000, 1_000_000, 10_000_000]):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            in_own_process(write_demo_files, "cards", rows, folder)
            model, roles = (
                folder / "model",
                ["--labels", folder / "chargebacks.csv", "--key", "card", "--key", "merchant"],
            )
            for words in (
                ["train", folder / "payments.csv", *roles, "--out", model],
                ["score", model, folder / "new_payments.csv", "--out", folder / "scores.csv"],
            ):
                run = run_askance(*words)
                print(f"{rows:,} rows: {words[0]} {run.seconds:.1f} s, {run.peak_gb:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
