"""The console's pages with 1M events of history and 100,000 open cases, and scoring beside them. The data is simulated.

usage: python benchmarks/console.py [STATE]
"""

import asyncio
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from mixed_load import MILLION, RATE, Client, paced, repeated
from timing import server

import askance
from askance.stores.log import Case, Entry
from askance.stores.opening import open_store

LOGGED, OPEN = 500_000, 100_000
PAGES_A_SECOND = 5  # Twenty analysts who each open a page every four seconds.


def fill(state: str, events: pl.DataFrame, answer: dict) -> None:
    """Log answered events, of which every fifth is flagged."""
    store, now = open_store(state), time.time_ns()
    for part in events.iter_slices(500):
        bodies = part.write_ndjson().encode().splitlines()
        with store.together():
            entries = [Entry("event", id, body, now) for id, body in zip(part["payment_id"], bodies, strict=True)]
            store.append(entries)
            for number, (entry, amount) in enumerate(zip(entries, part["amount"], strict=True)):
                case = None if number % (LOGGED // OPEN) else Case(entry.id, entry.id, "review", amount)
                own = answer | {"id": entry.id} | ({"decision": "review"} if case else {"reasons": None})
                store.settle(entry, json.dumps(own).encode(), case)
    store.close()


async def beside(port: int, events: Iterator[dict], pages: Iterator[str] | None) -> list[float]:
    client, end = Client(port), time.monotonic() + 5
    work = [(lambda: client.send("/v1/score", next(events)), RATE)]
    work += [(lambda: client.send(next(pages)), PAGES_A_SECOND)] if pages else []
    return (await asyncio.gather(*(paced(*each, lambda: time.monotonic() > end) for each in work)))[0]


def main(folder: Path) -> None:
    tables = askance.simulate("cards", 200_000)
    model = askance.train(
        tables["payments"], labels=tables["chargebacks"], keys=["card", "merchant"], learner="boosting"
    )
    first, second, third = (part for part in tables["new_payments"].iter_slices(tables["new_payments"].height // 3 + 1))
    model.features(repeated(first, MILLION - model.history.rows, "h"), remember=True, trust_input=True)
    model.save(folder / "model")
    logged, state = repeated(second, LOGGED, "e"), sys.argv[1] if sys.argv[1:] else str(folder / "state")
    with model.live() as live:
        fill(state, logged, live.score(second.row(0, named=True), explain=True) | {"decision": "allow"})
    card, busiest = logged["card"][0], logged["merchant"].mode()[0]
    pages = {
        "the queue": "/review",
        "its last page": "/review?page=2000",
        "a filter": "/review?amount=50&order=oldest",
        "a case": "/review/case?id=e0",
        "a case of the busiest merchant": f"/review/case?id={logged.filter(merchant=busiest)['payment_id'][0]}",
        "a card": f"/review/key?column=card&value={card}",
        "the busiest merchant": f"/review/key?column=merchant&value={busiest}",
        "a search for an id": "/review/search?q=h77",
        "a search for a card": f"/review/search?q={card}",
        "the overview": "/review/overview?period=month",
        "the lists": "/review/lists",
    }
    with server(sys.executable, "-m", "askance", "serve", folder / "model", "--state", state, "--port") as port:
        client, start = (
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False),
            time.monotonic(),
        )
        while "still reading" in client.get("/review").text:
            time.sleep(1)
        print(f"Indexing {LOGGED:,} logged events, once: {time.monotonic() - start:.0f} s")
        assert f"({OPEN:,})" in client.get("/review").text
        for title, path in pages.items():
            times = [client.get(path).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(20)]
            print(f"{title:32} median {np.median(times):4.0f} ms   worst {max(times):4.0f} ms")
        events, waits = iter(repeated(third, 20_000, "s").to_dicts()), {"alone": [], "beside pages": []}
        asyncio.run(beside(port, events, None))
        for _ in range(4):
            for name, paths in zip(waits, (None, cycle(pages.values())), strict=True):
                waits[name] += asyncio.run(beside(port, events, paths))
    for name, own in waits.items():
        print("Scoring {:14} median {:5.2f} ms   p99 {:5.2f} ms".format(name, *np.quantile(own, [0.5, 0.99]) * 1000))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
