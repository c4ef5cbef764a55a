"""Every command, and its twins in Python and over HTTP, on simulated logs of awkward shapes.

usage: python benchmarks/commands.py ROWS [SHAPE ...] [--twins] [--operations] [--keep FOLDER]
Each prints seconds and peak GB. The model trains on ROWS events, and the other commands get a fifth as many new ones.
With --operations it times the commands around a service instead, whose log has up to 20,000 of the new events.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
import polars as pl
from timing import in_own_process, run_askance, server

import askance

SHAPES = ("wide", "text", "distinct", "hot", "unsorted")
ROLES = {"label": "fraud", "keys": "card", "label_delay": "2d"}


def write_log(folder: Path, rows: int, shape: str) -> None:
    """A shape may be several joined by +. With `distinct`, nearly every event has a card of its own."""
    random, total = np.random.default_rng(0), rows + rows // 5
    is_fraud = random.random(total) < max(0.01, 60 / rows)
    card = random.integers(0, total if "distinct" in shape else total // 30, total)
    card = np.where(random.random(total) < 0.5, 0, card) if "hot" in shape else card

    def words(prefix: str, numbers: np.ndarray) -> pl.Series:
        return prefix + pl.Series(numbers).cast(pl.String)

    columns = {
        "id": words("e", np.arange(total)),
        "at": pl.Series(1_735_689_600_000 + np.sort(random.integers(0, 90 * 86_400_000, total))).cast(
            pl.Datetime("ms")
        ),
        "card": words("c", card),
        "shop": words("s", random.zipf(1.3, total) % 5000),
        "amount": random.lognormal(3 + is_fraud, 1).round(2),
        "risk": random.normal(2 * is_fraud, 1).round(3),
        "fraud": is_fraud * 1,
    }
    if "wide" in shape:
        columns |= {f"x{n}": random.normal(is_fraud * (n < 5) * 0.5, 1).round(2) for n in range(200)}
    if "text" in shape:
        columns |= {
            f"t{n}": words("Some Words ", random.zipf(1.2 + 0.1 * is_fraud * (n < 3)) % 3 ** (2 + n % 10))
            for n in range(30)
        }
    frame = pl.DataFrame(columns)
    for name, part in (("past", frame[:rows]), ("new", frame[rows:])):
        (part.sample(fraction=1, shuffle=True, seed=0) if "unsorted" in shape else part).write_csv(
            folder / f"{name}.csv"
        )


def of_command(folder: Path, with_compare: bool) -> dict[str, str]:
    past, new, model = folder / "past.csv", folder / "new.csv", folder / "model"
    roles = ["--label", "fraud", "--key", "card", "--label-delay", "2d"]
    (folder / "askance.toml").unlink(missing_ok=True)
    lines = {
        "init": [past, *roles, "--out", folder / "askance.toml"],
        "profile": [past, *roles, "--out", folder / "profile"],
        "train": [past, *roles, "--out", model],
        **({"compare": [past, *roles, "--no-curves", "--out", folder / "comparison"]} if with_compare else {}),
        "score": [model, new, "--out", folder / "scores.csv"],
        "features": [model, new, "--out", folder / "features.parquet"],
        "evaluate": [model, new, "--out", folder / "evaluation"],
        "monitor": [model, new, "--out", folder / "monitoring"],
        "forget": [model, "--key", "card=c7"],
    }
    return timed(lines)


def timed(lines: dict[str, list]) -> dict[str, str]:
    runs = {name: run_askance(name.split()[0], *words) for name, words in lines.items()}
    return {name: f"{run.seconds:.1f} s, {run.peak_gb:.1f} GB" for name, run in runs.items()}


def fill_log(folder: Path) -> None:
    events = pl.read_csv(folder / "new.csv", n_rows=20_000, infer_schema_length=None).sort("at")
    with askance.load(folder / "model").live(folder / "model-state") as live:
        for part in events.iter_slices(1000):
            live.score(part.to_dicts())
    (folder / "id").write_text(events["id"][0])


def of_operations(folder: Path) -> dict[str, str]:
    past, new, model, other = folder / "past.csv", folder / "new.csv", folder / "model", folder / "other"
    run_askance("train", past, "--label", "fraud", "--key", "card", "--label-delay", "2d", "--out", model)
    shutil.copytree(model, other)
    with (other / "askance.toml").open("a") as spec:
        spec.write('\n[[rules]]\nwhen = "amount > 1000"\nthen = "review"\n')
    in_own_process(fill_log, folder)
    lines = {
        "rules": [model, past, "--out", folder / "rules.toml"],
        "evaluate --against": [model, new, "--against", other, "--out", folder / "evaluation"],
        "score to SQLite": [model, new, "--out", f"sqlite:///{folder}/scores.db#scores"],
        "why": [model, (folder / "id").read_text()],
        "export": [model, "--out", folder / "logged.csv"],
        "promote": [other, model, "--take-policy"],
        "rollback": [model],
    }
    return timed(lines)


def print_twins(folder: Path) -> None:
    """In a process that has its libraries and kernels loaded."""
    past, new, model = folder / "past.csv", folder / "new.csv", askance.load(folder / "model")
    events = pl.read_csv(new, n_rows=1000, infer_schema_length=None).sort("at").to_dicts()
    warm = askance.simulate("cards", 3000)
    askance.train(warm["payments"], labels=warm["chargebacks"]).live().score(warm["new_payments"].to_dicts())
    calls = {
        "init": lambda: askance.init(past, **ROLES),
        "profile": lambda: askance.profile(past, **ROLES),
        "train": lambda: askance.train(past, **ROLES),
        **{name: lambda name=name: getattr(model, name)(new) for name in ("score", "features", "evaluate", "monitor")},
        f"live, start and {len(events):,} events": lambda: model.live().score(events),
    }
    print("  Python:", " | ".join(f"{name} {seconds_of(call):.2f} s" for name, call in calls.items()))
    with tempfile.TemporaryDirectory() as state:
        start = time.perf_counter()
        with server(sys.executable, "-m", "askance", "serve", folder / "model", "--state", state, "--port") as port:
            ready, headers = time.perf_counter() - start, {"Content-Type": "application/json"}
            request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/score", json.dumps(events).encode(), headers)
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            taken = seconds_of(lambda: opener.open(request).read())
    print(f"  HTTP: start {ready:.1f} s | an array of {len(events):,} {taken:.2f} s", flush=True)


def seconds_of(call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", type=int)
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    parser.add_argument("--twins", action="store_true")
    parser.add_argument("--operations", action="store_true")
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    for shape in given.shapes:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := (given.keep or Path(scratch)) / f"{shape}-{given.rows}").mkdir(parents=True, exist_ok=True)
            in_own_process(write_log, folder, given.rows, shape)
            timings = of_operations(folder) if given.operations else of_command(folder, with_compare=given.twins)
            print(
                f"{given.rows:,} {shape}:", " | ".join(f"{name} {text}" for name, text in timings.items()), flush=True
            )
            if given.twins:
                in_own_process(print_twins, folder)


if __name__ == "__main__":
    main()
