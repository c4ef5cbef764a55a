"""From PostgreSQL to typed columns, beside `pandas.read_sql`. The data is simulated.

usage: python benchmarks/sql.py postgresql://HOST/DATABASE [ROWS]

It replaces the table `askance_benchmark` there. The peer needs `pip install sqlalchemy psycopg2-binary`.
"""

import multiprocessing
import sys
import time
from pathlib import Path

TABLE = "askance_benchmark"


def fill(address: str, rows: int) -> None:
    import askance

    askance.write(
        askance.simulate("cards", rows * 107 // 100)["payments"][:rows], f"{address}#{TABLE}", if_exists="replace"
    )


def measured(name: str, address: str) -> tuple[float, float, int]:
    """The seconds without imports, the process's peak in GB, and the rows."""
    if name == "pandas.read_sql":
        import pandas as pd
        import sqlalchemy

        start = time.perf_counter()
        rows = len(
            pd.read_sql(f"SELECT * FROM {TABLE}", sqlalchemy.create_engine(address.replace(":", "+psycopg2:", 1)))
        )
    else:
        from askance.events.batch import training_batch
        from askance.sources.inputs import sources_of
        from askance.sources.table import read_table
        from askance.spec import Schema

        start, schema = time.perf_counter(), Schema()
        rows = training_batch(read_table(sources_of(f"{address}#{TABLE}"), schema), schema).events.table.rows
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return time.perf_counter() - start, int(peak.split()[1]) / 1e6, rows


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.apply(fill, (sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 5_000_000))
        for name in ("askance", "pandas.read_sql") * 2:
            print(
                "{:18}{:6.1f} s{:6.2f} GB{:12,} rows".format(name, *pool.apply(measured, (name, sys.argv[1]))),
                flush=True,
            )
