"""All the sweeps of one key in one compiled call, each resumed from its state. This is how live scoring runs them.

A key's arrays are all int64, and are viewed as float64 where a family wants that. A row of `records` has the time, the
inputs, the arrival, and the per-record memory of each sweep. A row of `slots` has the per-value memory of each.
"""

import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from askance.basics.durations import ALL_TIME, DAY, parse_window
from askance.basics.kernels import kernel
from askance.basics.matching import grouped
from askance.features.history.engine import FAMILIES, FAMILY_OF, reads
from askance.features.history.families import change, distinct, hours, moments, recency, travel, usual_share
from askance.features.history.families.window import sweep_reach
from askance.spec import Feature

Progress = tuple[int, np.ndarray]  # How many records are swept, and the state after them.
_REACH = -1  # In place of a family's number, which is its place in FAMILIES.
_HEAD = 8  # The fields of a step that come before its targets.
_MOST_STATS = max(len(family.stats) for family in FAMILIES)


class Sweeps:
    """This holds what to run for one key, and where in a row of features each result goes."""

    def __init__(self, places: Mapping[Feature, int]) -> None:
        self.inputs = list(dict.fromkeys((reads(f), f.of) for f in places if reads(f) != "times"))
        self.state_size, self.record_width, self.slot_width = 0, 2 + len(self.inputs), 0
        steps = []
        for window, features in grouped(places, lambda feature: parse_window(feature.window or "all")).items():
            targets = {feature.stat: places[feature] for feature in features}
            steps.append([_REACH, window, 0, self.state_size, 1, 0, 0, 1, targets.get("count", -1)])
            self.state_size += 1
            swept = (feature for feature in features if feature.stat != "count")
            for (family, of), members in grouped(swept, lambda f: (FAMILY_OF[f.stat], f.of)).items():
                targets = {feature.stat: places[feature] for feature in members}
                column = 0 if family.reads == "times" else 1 + self.inputs.index((family.reads, of))
                is_per_record = family.reads == "numbers"
                width = 0 if is_per_record and window == ALL_TIME else family.memory_width
                memory = self.record_width if is_per_record else self.slot_width
                head = FAMILIES.index(family), window, column, self.state_size, family.state_size, memory, width
                steps.append([*head, len(family.stats), *(targets.get(stat, -1) for stat in family.stats)])
                self.state_size += family.state_size
                self.record_width += width * is_per_record
                self.slot_width += width * (not is_per_record)
        self._steps = np.array([step + [-1] * (_HEAD + _MOST_STATS - len(step)) for step in steps])
        self.code_columns = [1 + place for place, (kind, _) in enumerate(self.inputs) if kind == "codes"]
        self.horizon = max([DAY, *(step[1] for step in steps if step[1] != ALL_TIME)])  # How late is cheap.
        self._counting = [
            (step[2], step[3], step[5]) for step in steps if step[0] != _REACH and FAMILIES[step[0]].reads == "codes"
        ]
        self._reach, self._out = np.empty(0, np.int64), np.empty((0, _MOST_STATS))

    def run(
        self, records: np.ndarray, done: int, size: int, state: np.ndarray, slots: np.ndarray, row: np.ndarray
    ) -> int:
        """Sweep the records from `done` up to `size`, and put the last one's features in `row`.

        Return how many of the newest records some window still holds.
        """
        if len(self._reach) < size:
            self._reach, self._out = np.empty(2 * size, np.int64), np.empty((2 * size, _MOST_STATS))
        return _resume(self._steps, records, done, size, state, slots, row, self._reach, self._out)

    def undo(self, records: np.ndarray, slots: np.ndarray, now: Progress, then: Progress) -> None:
        """Take the per-value memory back to an earlier state. A copy would cost as much as the key has values."""
        for column, first, memory in self._counting:
            windows = [(size - state[first], size) for size, state in (now, then)]
            distinct.undo(records[:, column], slots[:, memory], *windows)


def _compiled(edition: int) -> Callable:
    """This kernel does call those of other files. Numba's cache notices a change of `edition`, their checksum."""

    @kernel
    def resume(
        steps: np.ndarray,
        records: np.ndarray,
        done: int,
        size: int,
        state: np.ndarray,
        slots: np.ndarray,
        row: np.ndarray,
        reach: np.ndarray,
        out: np.ndarray,
    ) -> int:
        times, numbers = records[:, 0], records.view(np.float64)
        bounds = np.array([0, size])
        held = 0 * edition
        places = np.empty(_MOST_STATS, np.int64)
        for step in steps:
            family, window, column, first, length, memory, width, count = step[:_HEAD]
            own = state[first : first + length]
            targets = step[_HEAD : _HEAD + count]
            for stat in range(count):
                places[stat] = stat if targets[stat] >= 0 else -1
            at = places[:count]
            whole, per_slot = records[:, column], slots[:, memory : memory + width]
            if family == _REACH:
                sweep_reach(times, window, bounds, done, own, reach)
                out[size - 1, 0] = reach[size - 1]
                held = held if window == ALL_TIME else max(held, own[0])
            elif family in (0, 3, 4, 5):
                values, front = numbers[:, column], numbers[:, memory : memory + width]
                floats = own.view(np.float64)
                if family == 0:
                    moments.sweep((times, values, reach, window, bounds), (done, floats, front), at, out)
                elif family == 3:
                    change.sweep((times, values, reach, window, bounds), (done, floats, front), at, out)
                elif family == 4:
                    hours.sweep((times, values, reach, window, bounds), (done, floats, front), at, out)
                else:
                    travel.sweep((times, values, reach, window, bounds), (done, floats, front), at, out)
            elif family == 6:
                usual_share.sweep((times, whole, reach, window, bounds), (done, own, per_slot), at, out)
            elif family == 1:
                distinct.sweep((times, whole, reach, window, bounds), (done, own, per_slot), at, out)
            else:
                recency.sweep((times, whole, reach, window, bounds), (done, own, per_slot), at, out)
            for stat in range(count):
                if targets[stat] >= 0 and len(row):
                    row[targets[stat]] = out[size - 1, stat]
        return held

    return resume


_resume = _compiled(zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))))
