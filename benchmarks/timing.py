"""What the benchmarks share."""

import multiprocessing
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def best_of(turns: int, contenders: dict[str, Callable[[], object]], runs: int = 1) -> dict[str, list[float]]:
    """The fastest first run of a turn, the fastest second, and so on. Turns alternate, so noise hits all alike.

    A first run gets memory that the process has not touched lately, which a virtual machine is slow to provide.
    """
    seconds = {name: [float("inf")] * runs for name in contenders}
    for _ in range(turns):
        for name, contender in contenders.items():
            for run in range(runs):
                start = time.perf_counter()
                result = contender()
                seconds[name][run] = min(seconds[name][run], time.perf_counter() - start)
                del result
    return seconds


def report(title: str, seconds: dict[str, list[float]]) -> None:
    """Each contender's times, with their ratios to the first one's."""
    ours = next(iter(seconds.values()))
    for name, runs in seconds.items():
        cells = [f"{taken:8.3f} s ({taken / own:5.1f}x)" for taken, own in zip(runs, ours, strict=False)]
        print(f"{title:34}{name:26}" + "   then ".join(cells), flush=True)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float


def in_own_process(function: Callable, *arguments: object) -> None:
    """For writing large data, since a child's peak memory starts from its parent's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(function, arguments)


def run_askance(*words: str | Path) -> Run:
    """Run the command in a process of its own. Peak memory is the resident set, on Linux."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "askance", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, words[0] == "monitor"):  # An alarm is no failure.
        raise SystemExit(f"askance {words[0]} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)


@contextmanager
def server(*words: object) -> Iterator[int]:
    """The port goes after the words."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    child = subprocess.Popen([*map(str, words), str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while child.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.1)
        yield port
    finally:
        child.terminate()
        child.wait()
