"""How a service's ordinary events fare beside hard work, and how fast it catches up with a log. The data is simulated.

usage: python benchmarks/mixed_load.py [load] [shadow] [catch_up] [growth]
"""

import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack
from datetime import timedelta
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_of, report, server

import askance
from askance.stores.log import Entry
from askance.stores.opening import open_store
from askance.stores.snapshot import discard_snapshots

MILLION = 1_000_000
RATE, SECONDS, TURNS = 200, 30, 2  # Ordinary events a second, for so long, so many times.
NOTHING_FLAGGED = {"fee": 0, "review": 1e12}
HEAD = "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


class Client:
    """A pool of connections. No request waits for another, so a stall counts against every request that it hits."""

    def __init__(self, port: int) -> None:
        self.port, self.idle, self.statuses = port, [], Counter()

    async def send(self, path: str, body: object = None) -> float:
        content = b"" if body is None else json.dumps(body, default=str).encode()
        self.idle = [each for each in self.idle if each[2] > time.monotonic() - 2]
        reader, writer, *_ = self.idle.pop() if self.idle else await asyncio.open_connection("127.0.0.1", self.port)
        start = time.perf_counter()
        writer.write((HEAD % ("GET" if body is None else "POST", path, len(content))).encode() + content)
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        self.statuses[path, int(head.split()[1])] += 1
        self.idle.append((reader, writer, time.monotonic()))
        return time.perf_counter() - start


async def paced(send: Callable[[], Awaitable[float]], rate: float, until: Callable[[], bool]) -> list[float]:
    tasks, random = [], np.random.default_rng(0)
    while not until():
        tasks.append(asyncio.ensure_future(send()))
        await asyncio.sleep(random.exponential(1 / rate))
    return await asyncio.gather(*tasks)


def repeated(events: pl.DataFrame, rows: int, name: str) -> pl.DataFrame:
    """So many events, with new ids, spread evenly over the same period."""
    start, span = events["paid_at"].min(), events["paid_at"].max() - events["paid_at"].min()
    place = pl.int_range(pl.len())
    at = start + pl.duration(milliseconds=place * int(span.total_seconds() * 1000) // rows)
    return events[np.arange(rows) % len(events)].with_columns(payment_id=name + place.cast(str), paid_at=at)


def load(model: askance.Model, new: pl.DataFrame, folder: Path) -> None:
    """The quiet service and the loaded one take turns, on the same ordinary events."""
    model.save(folder / "quiet")
    first, later = new[:2000], new[2000:]
    loaded = model.with_policy(block={"card": [f"listed{number}" for number in range(MILLION)]})
    hot = repeated(first, MILLION, "hot").with_columns(card=pl.lit("hot"), merchant=pl.lit("hot"))
    loaded.features(hot, remember=True, trust_input=True)
    loaded.save(folder / "loaded")
    waits: dict[str, list[float]] = {"quiet": [], "loaded": [], "reload": [], "export": []}
    rows, statuses, ids = later.to_dicts(), Counter(), count()

    async def turn(name: str, port: int, events: Iterator[dict]) -> None:
        client, latest, random = Client(port), [rows[0]], np.random.default_rng(1)
        end = time.monotonic() + SECONDS

        def ordinary() -> Awaitable[float]:
            latest.append(next(events))
            return client.send("/v1/score", latest[-1])

        def other(late: timedelta = timedelta(), **fields: str) -> dict:
            return (
                rows[random.integers(len(rows))]
                | fields
                | {"payment_id": f"x{next(ids)}", "paid_at": latest[-1]["paid_at"] - late}
            )

        def on_hot_key() -> Awaitable[float]:
            return client.send(
                "/v1/score", other(timedelta(minutes=2 * (random.random() < 0.05)), card="hot", merchant="hot")
            )

        def label() -> Awaitable[float]:
            known = latest[max(1, len(latest) - 500)]["payment_id"] if len(latest) > 600 else "hot5"
            return client.send(
                "/v1/labels", {"id": random.choice([known, f"hot{random.integers(MILLION)}"]), "label": True}
            )

        async def long_jobs() -> None:
            await asyncio.sleep(3)
            waits["export"].append(await client.send("/review/export.csv"))
            waits["reload"].append(await client.send("/v1/reload", {}))

        jobs = asyncio.ensure_future(long_jobs() if name == "loaded" else asyncio.sleep(0))
        work = [(ordinary, RATE)]
        if name == "loaded":
            late = lambda: client.send("/v1/score", other(timedelta(hours=random.exponential(6))))  # noqa: E731
            array = lambda: client.send("/v1/score", [other() for _ in range(1000)])  # noqa: E731
            work += [(on_hot_key, RATE / 10), (late, RATE / 20), (label, RATE / 20), (array, 0.15)]
        found = await asyncio.gather(*(paced(*each, lambda: time.monotonic() > end and jobs.done()) for each in work))
        await jobs
        waits[name] += found[0]
        statuses.update(client.statuses)

    def endless() -> Iterator[dict]:
        for number in count():
            at = rows[0]["paid_at"] + timedelta(seconds=5 * number)
            yield rows[number % len(rows)] | {"payment_id": f"o{number}", "paid_at": at}

    with ExitStack() as stack:
        serve = sys.executable, "-m", "askance", "serve"
        services = [
            (name, stack.enter_context(server(*serve, folder / name, "--port")), endless())
            for name in ("quiet", "loaded")
        ]
        for _ in range(TURNS):
            for service in services:
                asyncio.run(turn(*service))
    quiet = np.quantile(waits["quiet"], 0.99)
    for name in ("quiet", "loaded"):
        median, p99, worst = np.quantile(waits[name], [0.5, 0.99, 1]) * 1000
        times = f"median {median:5.2f} ms   p99 {p99:5.2f} ms ({p99 / 1000 / quiet:.1f}x)   worst {worst:4.0f} ms"
        print(f"{name:8}{len(waits[name]):7,} ordinary events   {times}")
    print(f"export {max(waits['export']):.1f} s, reload {max(waits['reload']):.1f} s; answers: {dict(statuses)}")


def shadow(model: askance.Model, new: pl.DataFrame, folder: Path) -> None:
    """A service alone and one with a shadow take short turns, on the same events."""
    model.save(folder / "model")
    model.save(folder / "other")
    rows = repeated(new, 40_000, "s").to_dicts()
    serve = sys.executable, "-m", "askance", "serve", folder / "model", "--state"
    options = {"alone": [], "with a shadow": ["--shadow", folder / "other"]}

    async def turn(port: int, events: Iterator[dict]) -> list[float]:
        client, end = Client(port), time.monotonic() + 5
        return await paced(lambda: client.send("/v1/score", next(events)), 2 * RATE, lambda: time.monotonic() > end)

    with ExitStack() as stack:
        ports = {
            name: stack.enter_context(server(*serve, folder / name, *own, "--port")) for name, own in options.items()
        }
        events, waits = {name: iter(rows) for name in ports}, {name: [] for name in ports}
        for number in range(11):
            for name, port in ports.items():
                waits[name] += asyncio.run(turn(port, events[name])) * bool(number)  # The first turn warms up.
    alone = np.quantile(waits["alone"], 0.99) * 1000
    for name, own in waits.items():
        median, p99 = np.quantile(own, [0.5, 0.99]) * 1000
        print(f"{name:15}{len(own):7,} events   median {median:5.2f} ms   p99 {p99:5.2f} ms ({p99 / alone:.2f}x)")
    scores = askance.export(folder / "model", state=folder / "with a shadow").select("^askance_.*score$")
    print(
        f"The shadow gave the primary's score to {(scores[:, 0] == scores[:, 1]).sum():,} of {scores.height:,} events."
    )


def catch_up(model: askance.Model, new: pl.DataFrame, folder: Path) -> None:
    """A start without a snapshot, beside scoring the same events from a CSV file, with no reasons to write."""
    model = model.with_policy(decisions=NOTHING_FLAGGED)
    events = repeated(new, MILLION, "e").with_columns(pl.col("paid_at").dt.strftime("%F %T%.3f"))
    events.write_csv(folder / "events.csv")
    store, now = open_store(folder / "state"), time.time_ns()
    for part in events.iter_slices(50_000):
        bodies = part.write_ndjson().encode().splitlines()
        store.append([Entry("event", id, body, now) for id, body in zip(part["payment_id"], bodies, strict=True)])
    store.close()

    def start() -> None:
        discard_snapshots(folder / "state")
        model.live(folder / "state").close()

    contenders = {"batch scoring": lambda: model.score(folder / "events.csv"), "catching up": start}
    report("1M logged events", best_of(2, contenders))


def growth(model: askance.Model, new: pl.DataFrame, folder: Path) -> None:
    """The cost of one answer, for a list, a key and an entity of two sizes."""
    model = model.with_policy(decisions=NOTHING_FLAGGED)  # So reasons do not count.
    last = new.row(-1, named=True) | {"card": "hot", "merchant": "hot"}
    per_card = pl.col("amount").max().over("card")
    labelled = new.with_columns(bad=per_card > per_card.quantile(0.8))
    entities = askance.train(labelled, label="bad", entity="card", keys=[], id="payment_id", learner="logistic")

    def cost(own: askance.Model, late: timedelta = timedelta()) -> float:
        with own.live() as live:
            stamps = []
            for number in range(221):
                live.score(last | {"payment_id": f"g{number}", "paid_at": last["paid_at"] - late * (number % 2)})
                stamps.append(time.perf_counter())
            return (stamps[-1] - stamps[20]) / 200

    def busy(own: askance.Model, size: int) -> askance.Model:
        own, seconds = own.with_policy(), pl.duration(seconds=30 * (size - pl.int_range(size)))
        past = repeated(new, size, "b").with_columns(
            card=pl.lit("hot"), merchant=pl.lit("hot"), paid_at=last["paid_at"] - seconds
        )
        own.features(past, remember=True, allow_gap=True, trust_input=True)
        return own

    cases = {
        "a block list": lambda size: cost(model.with_policy(block={"card": list(map(str, range(size)))})),
        "a key": lambda size: cost(busy(model, size)),
        "a key, half an hour late": lambda size: cost(busy(model, size), timedelta(minutes=30)),
        "an entity": lambda size: cost(busy(entities, size)),
    }
    for title, case in cases.items():
        small, large = case(1000) * 1000, case(MILLION) * 1000
        print(f"{title:26} of 1,000: {small:6.2f} ms   of 1M: {large:6.2f} ms ({large / small:.1f}x)")


def main() -> None:
    tables = askance.simulate("cards", 200_000)
    model = askance.train(
        tables["payments"], labels=tables["chargebacks"], keys=["card", "merchant"], learner="boosting"
    )
    for part in sys.argv[1:] or ["load", "shadow", "catch_up", "growth"]:
        with tempfile.TemporaryDirectory() as name:
            globals()[part](model, tables["new_payments"], Path(name))


if __name__ == "__main__":
    main()
