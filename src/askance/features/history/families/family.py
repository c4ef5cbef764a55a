"""The contract between the history engine and a family of statistics.

A family's `sweep` is one resumable function over records that are grouped by key and in time order within a key:

    sweep((times, values, reach, window, bounds), (done, state, memory), slots, out)

- Key k owns the records from `bounds[k]` up to `bounds[k + 1]`.
- `reach[i]` counts the earlier records of the key that lie in record i's window.
- The first key resumes from `state`, with its first `done` records already swept. Other keys start from zeros.
  On return, `state` belongs to the last key.
- `memory` is scratch for the key in hand. It has a row per record, counted from the key's first, or per slot.
- The statistic at position s of `stats` goes to `out[i, slots[s]]`, unless its slot is -1. It never depends on how
  the records were cut into calls.

Between calls, records that have left the window may be dropped, with their rows of per-record memory. `state` counts
back from the newest record, so it needs no change. The all-time window keeps no records at all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

SweepInput = tuple[np.ndarray, np.ndarray, np.ndarray, int, np.ndarray]
SweepProgress = tuple[int, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Family:
    stats: tuple[str, ...]
    sweep: Callable[..., None]
    reads: Literal["times", "numbers", "codes", "labels"]
    windowed: bool
    dtype: type  # Of `state` and `memory`.
    state_size: int
    memory_width: int = 0
    whole_numbers: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        return self.whole_numbers == self.stats
