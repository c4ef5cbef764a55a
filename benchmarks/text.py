"""Training on simulated URLs beside a scikit-learn pipeline, and what a text column adds to a live event.

usage: python benchmarks/text.py [ROWS]
"""

import sys
import time

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline, make_union
from timing import best_of, report

import askance
from askance.features.text.grams import SHAPES


def simulated_urls(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    syllables = [first + second for first in "bcdfghklmnprstvz" for second in "aeiou"]
    words = np.array(["".join(random.choice(syllables, random.integers(2, 5))) for _ in range(30_000)])
    is_bad = random.random(rows) < 0.1
    parts = (len(words) * random.random((4, rows)) ** 3).astype(int)
    parts[2] = np.where(random.random(rows) < np.where(is_bad, 0.7, 0.01), random.integers(9000, 9300, rows), parts[2])
    pieces = zip(
        *words[parts], random.choice(["com", "org", "net"], rows), random.integers(0, 10**5, rows), strict=True
    )
    return pl.DataFrame({"url": ["https://{0}.{1}.{4}/{2}/{3}?id={5}".format(*each) for each in pieces], "bad": is_bad})


def training(past: pl.DataFrame, new: pl.DataFrame) -> None:
    terms = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, min_df=2)
    peer = make_pipeline(make_union(terms, letters), LogisticRegression(C=10, max_iter=300))
    models = [askance.train(past[:3000], label="bad")]  # It loads the kernels.
    contenders = {
        "askance": lambda: models.append(askance.train(past, label="bad")),
        "scikit-learn": lambda: peer.fit(past["url"], past["bad"]),
    }
    report(f"{len(past):,} URLs", best_of(1, contenders))
    found = models[-1].score(new)["score"], peer.decision_function(new["url"])
    print(
        "Average precision, as a check that both have learnt:",
        [round(average_precision_score(new["bad"], each), 3) for each in found],
    )


def live(past: pl.DataFrame, new: pl.DataFrame, title: str) -> None:
    """Two models of one tree take turns. Both get and log the text, and one reads it."""
    past, events = (
        frame.with_columns(noise=np.random.default_rng(0).random(len(frame))) for frame in (past, new.drop("bad"))
    )
    plain = {"noise": {"stat": "value", "of": "noise"}}
    text = {stat: {"stat": stat, "of": "url"} for stat in ("text_score", *SHAPES)}
    settings = {"label": "bad", "parameters": {"rounds": 1, "leaves": 2}, "decisions": {"fee": 0.01, "review": 1e9}}
    scorers = [askance.train(past, features=own, **settings).live() for own in (plain, plain | text)]
    micros: list[list[float]] = [[], []]
    for event in events.to_dicts():
        for scorer, own in zip(scorers, micros, strict=True):
            start = time.perf_counter()
            scorer.score(event)
            own.append((time.perf_counter() - start) * 1e6)
    without, reading = np.median(micros, axis=1)
    print(
        f"A live event with {title}: {without:.0f} us without reading it, {reading:.0f} with ({reading - without:+.0f})"
    )


if __name__ == "__main__":
    urls = simulated_urls(int(sys.argv[1] if sys.argv[1:] else 500_000) + 10_000)
    training(urls[:-10_000], urls[-10_000:])
    live(urls[:-10_000], urls[-10_000:], "a URL")
    long = urls[:12_000].with_columns(
        url=pl.concat_str([pl.col("url").shuffle(seed) for seed in range(16)], separator=" ")
    )
    live(long[:10_000], long[10_000:], "800 characters")
