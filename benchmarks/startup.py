"""How long the command takes on next to no work, beside importing the libraries that it stands on.

usage: python benchmarks/startup.py
LightGBM also loads pandas and scikit-learn where it finds them, so run this without extras too.
"""

import subprocess
import sys
import tempfile
from functools import partial

from timing import best_of, report

import askance


def python(*words: str) -> partial:
    return partial(subprocess.run, [sys.executable, *words], capture_output=True, check=True)


def main() -> None:
    contenders = {
        "import Typer, Rich": python("-c", "import typer, rich"),
        "askance": python("-m", "askance", "--help"),
    }
    report("--help", best_of(10, contenders))
    tables = askance.simulate("cards", 20_000)
    with tempfile.TemporaryDirectory() as folder:
        askance.train(tables["payments"], labels=tables["chargebacks"]).save(f"{folder}/model")
        tables["new_payments"][:1000].write_csv(f"{folder}/new.csv")
        contenders = {
            "import the three": python("-c", "import polars, numba, lightgbm"),
            "askance": python("-m", "askance", "score", f"{folder}/model", f"{folder}/new.csv", "--out", "-"),
        }
        report("score 1,000 rows", best_of(10, contenders))


if __name__ == "__main__":
    main()
