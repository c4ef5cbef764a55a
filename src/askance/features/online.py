"""The features of one event that need no other: values, expressions, and lookups in the frozen tables."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

import numpy as np

from askance.basics.columns import NO_TIME, Text
from askance.basics.matching import finder
from askance.expressions.functions import CLOCK_STEP
from askance.expressions.syntax import clock_columns, parse
from askance.expressions.table import sources
from askance.features.encodings import Encoding
from askance.schema.cells import Cell, cell_of, key_text, one_row
from askance.spec.feature import Feature
from askance.spec.spec import Spec


class Formulas:
    """Adds the values of expressions to an event's cells. Each remembers its latest inputs."""

    def __init__(self, names: Iterable[str], spec: Spec) -> None:
        self._formulas = [(name, _formula(name, spec)) for name in dict.fromkeys(names) if name not in spec.types]

    def add_to(self, cells: dict[str, Cell]) -> None:
        for name, formula in self._formulas:
            cells[name] = formula(cells)


def _formula(name: str, spec: Spec) -> Callable[[Mapping[str, Cell]], Cell]:
    """A time that is only read off the clock or the calendar is rounded down, so that it repeats."""
    read, expression = sources([name], spec.types, spec.derived), parse(spec.derived.get(name, name))
    rounded = clock_columns(expression) if set(expression.columns) == set(read) else set()
    steps = [(source, CLOCK_STEP * (source in rounded)) for source in read]

    @lru_cache(maxsize=20_000)
    def value(*inputs: Cell) -> Cell:
        return cell_of(one_row(dict(zip(read, inputs, strict=True)), read, spec)[name], 0)

    def rounded_down(cell: Cell, step: int) -> Cell:
        return cell if cell == NO_TIME else cell - cell % step

    return lambda cells: value(*[rounded_down(cells[n], step) if step else cells[n] for n, step in steps])


class RowFeatures:
    def __init__(self, places: Mapping[Feature, int], tables: Mapping[Feature, Encoding]) -> None:
        values = [feature for feature in places if feature.stat == "value"]
        frozen = [feature for feature in places if feature.stat != "value"]
        self._places = np.array([places[feature] for feature in (*values, *frozen)], np.int64)
        self._names, self._keys = [str(feature.of) for feature in values], list(dict.fromkeys(f.by for f in frozen))
        self._lookups = [(self._keys.index(f.by), f.of, _lookup(tables[f])) for f in frozen]

    def fill(self, cells: Mapping[str, Cell], time: int, row: np.ndarray) -> None:
        values = [cells[name] for name in self._names]
        texts = [key_text([cells[name] for name in key]) for key in self._keys]
        for key, of, look_up in self._lookups:
            values.append(look_up(texts[key], time) * (cells[of] if of else 1))
        row[self._places] = values


def _lookup(table: Encoding) -> Callable[[str | None, int], float]:
    """The table is worked out for all its values at once, for the blocks of time that events are in."""
    values, ends = table.tally.values, table.ends.tolist()
    find, everyone = finder(values), Text(np.arange(-1, len(values) + 1, dtype=np.int32), values)

    @lru_cache(maxsize=2)
    def in_block(block: int) -> np.ndarray:
        return table.of_values(everyone, np.full(len(everyone), block))

    def look_up(text: str | None, time: int) -> float:
        code = -1 if text is None else find(text)
        block = bisect_left(ends, time) if ends and time != NO_TIME else table.tally.blocks
        return in_block(block).item(-1 if code is None else code + 1)

    return look_up
