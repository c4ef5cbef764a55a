"""The live scorer beside LightGBM on a pandas row, in process and over HTTP, on simulated card payments.

usage: python benchmarks/live.py [process] [hot] [http]  |  python benchmarks/live.py memory
`http` also measures Redis, if redis-server is installed.
"""

import asyncio
import json
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import psutil
from timing import server
from usual_service import one_booster

import askance
from askance.features.history.candidates import history_features
from askance.spec.feature import named

ROWS, CONNECTIONS = 400_000, 8


def timed(call, items) -> np.ndarray:
    """Microseconds per item."""
    stamps = [time.perf_counter()]
    for item in items:
        call(item)
        stamps.append(time.perf_counter())
    return np.diff(stamps) * 1e6


def show(title: str, micros: np.ndarray) -> None:
    median, p99 = np.quantile(micros, [0.5, 0.99])
    print(f"{title:52} mean {micros.mean():7.0f} us   median {median:7.0f}   p99 {p99:7.0f}")


def made_late(events: list[dict], by: timedelta) -> list[dict]:
    return [
        {**event, "payment_id": f"{event['payment_id']}-{by}", "paid_at": event["paid_at"] - by} for event in events
    ]


def process(model: askance.Model, events: list[dict], _: Path) -> None:
    """The contenders take turns, a thousand events at a time."""
    booster, blend = one_booster(model), [lightgbm.Booster(model_str=text) for text in model.learner.texts]
    features = model.features(events)[list(model.spec.features)].to_numpy().astype(float)
    rows = [pd.DataFrame(row[None], columns=list(model.spec.features)) for row in features[:: len(features) // 1000]]
    is_allowed, (ours, one, bare, three) = (model.score(events)["decision"] == "allow").to_numpy(), ([], [], [], [])
    unnamed = [pd.DataFrame(row.to_numpy()) for row in rows[:100]]
    with model.live() as live:
        live.score(events[0], record=False, explain=True)
        for start in range(0, len(events), 1000):
            ours.append(timed(live.score, events[start : start + 1000]))
            one.append(timed(lambda row: booster.predict(row, num_threads=1), rows[:100]))
            bare.append(timed(lambda row: booster.predict(row, num_threads=1), unnamed))
            three.append(timed(lambda row: [each.predict(row, num_threads=1) for each in blend], rows[:100]))
        micros, is_warm = np.concatenate(ours), np.arange(len(events)) >= 0.75 * len(events)
        print(len(model.spec.features), "features,", booster.num_trees(), "trees")
        show("askance: allowed, from a cold start", micros[is_allowed])
        show("askance: allowed, the last quarter", micros[is_allowed & is_warm])
        show("askance: flagged, with reasons", micros[~is_allowed])
        show("askance: three days late", timed(live.score, made_late(events[-1000:], timedelta(days=3))))
    show("LightGBM: the same trees in one predict", np.concatenate(one))
    show("LightGBM: the same, on a frame without column names", np.concatenate(bare))
    show("LightGBM: one predict for each of the blend's three", np.concatenate(three))


def hot(model: askance.Model, events: list[dict], _: Path) -> None:
    """One card pays one merchant 100,000 times in a day. Nothing is flagged, so that reasons do not count."""
    start, step = events[0]["paid_at"], timedelta(milliseconds=800)
    busy = [
        {**events[0], "payment_id": f"h{n}", "paid_at": start + n * step, "amount": 1.0 + n % 997}
        for n in range(103_000)
    ]
    quiet = [{**events[1 + n % 50], "payment_id": f"q{n}", "paid_at": busy[-1]["paid_at"]} for n in range(1000)]
    with model.with_policy(decisions={"fee": 0, "review": 1e12}).live() as live:
        timed(live.score, busy[:100_000] + quiet[:100])
        show("a key with 100,000 events in its window", timed(live.score, busy[100_000:]))
        show("a quiet key", timed(live.score, quiet[100:]))
        show("the busy key, 5 seconds late", timed(live.score, made_late(busy[-100:], timedelta(seconds=5))))
        show("the busy key, 6 hours late", timed(live.score, made_late(busy[-20:], timedelta(hours=6))))


def memory() -> None:
    """The same week again and again, each time a week later, until 1M events lie past the longest window."""
    tables, stats = askance.simulate("cards", 100_000), ["count", "mean", "fraud_rate"]
    earlier = pl.selectors.datetime() - timedelta(weeks=500)  # Events ahead of the clock would stay out of history.
    tables = {name: table.with_columns(earlier) for name, table in tables.items()}
    features = named(history_features([("card",), ("merchant",)], ["1h", "7d"], stats, ["amount"]), {})
    settings = {"features": features, "parameters": {"rounds": 20}, "decisions": {"false_positive_rate": 0}}
    model, events = askance.train(tables["payments"], labels=tables["chargebacks"], **settings), tables["new_payments"]
    with tempfile.TemporaryDirectory() as folder, model.live(folder) as live:
        for week in range(weeks := 1_000_000 // len(events) + 5):
            later = events.with_columns(pl.col("payment_id") + f"-{week}", pl.col("paid_at") + timedelta(weeks=week))
            for part in later.iter_slices(200):
                live.score(part.to_dicts())
            if week % 20 == 4 or week == weeks - 1:
                sent, rss = (week + 1) * len(events), psutil.Process().memory_info().rss
                disk = sum(file.stat().st_size for file in Path(folder).iterdir()) / sent
                print(f"{sent:9,} events: {rss / 1e6:.0f} MB, and {disk:.0f} bytes each on disk", flush=True)


async def send(ports: list[int], events: list[dict], connections: int) -> tuple[float, np.ndarray]:
    bodies, waits = iter([json.dumps(event, default=str).encode() for event in events]), []
    head = (
        b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
    )

    async def client(port: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in bodies:
            sent = time.perf_counter()
            writer.write(head % (len(body), body))
            answer = await reader.readuntil(b"\r\n\r\n")
            assert answer.startswith(b"HTTP/1.1 200"), answer
            await reader.readexactly(int(answer.split(b"content-length: ")[1].split()[0]))
            waits.append(time.perf_counter() - sent)
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(client(ports[number % len(ports)]) for number in range(connections)))
    return time.perf_counter() - start, np.array(waits)


def http(model: askance.Model, events: list[dict], folder: Path) -> None:
    """The services take turns. The first half of the events warms them up."""
    is_allowed = model.score(events)["decision"] == "allow"
    allowed, flagged = (pl.DataFrame(events).filter(side).to_dicts() for side in (is_allowed, ~is_allowed))
    rows = model.features(events[:1000])[list(model.spec.features)].cast(pl.Float64).fill_null(0).to_dicts()
    serve = sys.executable, "-m", "askance", "serve", folder / "model", "--state"
    with ExitStack() as stack:
        services = {"askance, SQLite": [stack.enter_context(server(*serve, folder / "state", "--port"))]}
        usual = Path(__file__).with_name("usual_service.py")
        services["usual stack"] = [stack.enter_context(server(sys.executable, usual, folder / "model"))]
        if shutil.which("redis-server"):
            port = stack.enter_context(
                server("redis-server", "--bind", "127.0.0.1", "--appendonly", "yes", "--dir", folder, "--port")
            )
            for count in (1, 2):
                address = f"redis://127.0.0.1:{port}/{count}"
                services[f"askance, Redis, {count} replica(s)"] = [
                    stack.enter_context(server(*serve, address, "--port")) for _ in range(count)
                ]
        results: dict[str, list] = {}
        for start in range(0, len(allowed) - 1000, 1000):
            is_warm, connections = start > len(allowed) / 2, 1 if start % 3000 == 0 else CONNECTIONS
            for name, ports in services.items():
                if is_warm or name != "usual stack" or not start:
                    result = asyncio.run(
                        send(ports, rows if name == "usual stack" else allowed[start : start + 1000], connections)
                    )
                    results.setdefault(f"{name}, {connections} connection(s)", []).extend([result] * is_warm)
        now, ports = events[-1]["paid_at"], services["askance, SQLite"]
        results["askance, SQLite, flagged"] = [
            asyncio.run(send(ports, [{**e, "paid_at": now} for e in flagged], CONNECTIONS))
        ]
        results["askance, SQLite, late"] = [
            asyncio.run(send(ports, made_late(allowed[-1000:], timedelta(days=3)), CONNECTIONS))
        ]
    for name, turns in results.items():
        waits = np.concatenate([waits for _, waits in turns]) * 1000
        median, p99 = np.quantile(waits, [0.5, 0.99])
        rate = len(waits) / sum(seconds for seconds, _ in turns)
        print(f"{name:52} {rate:6.0f} a second   median {median:6.2f} ms   p99 {p99:6.2f} ms")


def main() -> None:
    if sys.argv[1:] == ["memory"]:
        return memory()
    tables = askance.simulate("cards", ROWS)
    model = askance.train(
        tables["payments"], labels=tables["chargebacks"], keys=["card", "merchant"], learner="boosting"
    )
    with tempfile.TemporaryDirectory() as name:
        model.save(Path(name, "model"))
        for part in sys.argv[1:] or ["process", "hot", "http"]:
            globals()[part](model, tables["new_payments"].to_dicts(), Path(name))
    return None


if __name__ == "__main__":
    main()
