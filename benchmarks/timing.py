"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


def best_of(repeats: int, contenders: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The fastest of several turns each. Turns alternate, so that a noisy spell hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, run in contenders.items():
            start = time.perf_counter()
            result = run()
            seconds[name].append(time.perf_counter() - start)
            del result
    return {name: min(turns) for name, turns in seconds.items()}


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float


def run_askance(*words: str | Path) -> Run:
    """Run the command in a process of its own. Peak memory is the resident set, on Linux."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "askance", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"askance {words[0]} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)
