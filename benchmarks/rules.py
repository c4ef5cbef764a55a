"""Suggested rules against the model with as many alerts, and against imodels' FIGS on the same features.

usage: python benchmarks/rules.py TASK...

A TASK is a folder with a task.json, whose "train" and "score" are arguments of those commands, and with the test rows'
answers.parquet, which has an id and `y`. FIGS is installed with `pip install imodels`.
"""

import json
import shlex
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
from imodels import FIGSClassifier
from timing import run_askance

import askance
from askance.decisions.backtest import share_within

ALERTS = 0.01


def arguments(line: str) -> tuple[str, dict]:
    words = shlex.split(line)
    return words[0], {"join": words[words.index("--join") + 1]} if "--join" in words else {}


def compare(task: Path, scratch: Path) -> None:
    lines = json.loads((task / "task.json").read_text())
    run_askance("train", *shlex.split(lines["train"]), "--out", scratch / "model")
    model, (train, options), (test, test_options) = (
        askance.load(scratch / "model"),
        *map(arguments, (lines["train"], lines["score"])),
    )
    scores = model.score(test, **test_options)
    id, answers = scores.columns[0], pl.read_parquet("answers.parquet")
    is_fraud = scores[id].cast(str).replace_strict(answers[:, 0].cast(str), answers["y"], default=None).to_numpy()
    judged = ~np.isnan(is_fraud)  # The others only bridge the gap after training.
    scores, is_fraud = scores.filter(judged), is_fraud[judged]

    def line(name: str, flags: np.ndarray, seconds: float) -> None:
        by_model = share_within(scores["score"].to_numpy(), np.ones(len(flags)), flags.sum()) @ is_fraud
        caught = f"{flags @ is_fraud:5.0f} frauds, the model {by_model:5.0f} ({flags @ is_fraud / by_model:4.0%})"
        print(
            f"{task.name:20}{name:16}{flags.sum():7,.0f} alerts ({flags.mean():.2%})   {caught}   {seconds:6.1f} s",
            flush=True,
        )

    start = time.perf_counter()
    rules = model.suggest_rules(train, alerts=ALERTS, **options).rules
    seconds = time.perf_counter() - start
    decisions = model.with_policy(rules=rules, decisions={"threshold": 1}).score(test, **test_options)["decision"]
    line(f"{len(rules)} rules", flags := (decisions != "allow").to_numpy()[judged] * 1.0, seconds)

    # FIGS gets the same readable features and earlier rows, and 30 splits for our 30 conditions at most.
    fitted = [
        name
        for name, feature in model.spec.features.items()
        if feature in model.feature_set.learnt and not feature.is_code
    ]
    past, new = (
        model.features(file, **own).drop(id, *fitted).to_numpy()
        for file, own in ((train, options), (test, test_options))
    )
    labels = (pl.read_parquet if train.endswith("parquet") else pl.read_csv)(train, columns=[model.spec.label])
    labels = labels.to_series().cast(str).str.to_lowercase().is_in(["yes", "true", "1"])
    past, labels = past[labels.is_not_null().to_numpy()], labels.drop_nulls().to_numpy()
    past, new, earlier = np.nan_to_num(past, nan=-1), np.nan_to_num(new, nan=-1), slice(len(labels) * 3 // 4)
    start = time.perf_counter()
    figs = FIGSClassifier(max_rules=30).fit(past[earlier], labels[earlier] * 1)
    seconds = time.perf_counter() - start
    line("FIGS", share_within(figs.predict_proba(new)[judged, 1], np.ones(len(flags)), flags.sum()), seconds)


if __name__ == "__main__":
    for folder in (Path(name).resolve() for name in sys.argv[1:]):
        with tempfile.TemporaryDirectory() as name, chdir(folder):
            compare(folder, Path(name))
