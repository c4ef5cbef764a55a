"""Series from an entity's own events: its numbers, their changes, and its pace. Times are in seconds, or in ticks."""

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import parse_duration
from askance.features.history.families.window import sweep_reach
from askance.features.profiles.layout import Layout, Series
from askance.spec import Feature


def events(layout: Layout, feature: Feature) -> Series:
    return layout.series(np.ones(len(layout.rows)))


def value(layout: Layout, feature: Feature) -> Series:
    return layout.series(layout.activity.table.numbers(str(feature.of), layout.rows))


def change(layout: Layout, feature: Feature) -> Series:
    """Return each number minus the entity's last one."""
    numbers = value(layout, feature)
    if (blank := np.isnan(numbers.values)).any():
        numbers = numbers.where(~blank)
    return Series(numbers.values - numbers.earlier(), numbers.bounds)


def gap(layout: Layout, feature: Feature) -> Series:
    """Return the time since the entity's previous event. The sum of these is how long it has been active."""
    return layout.shared(_gaps)


def simultaneous(layout: Layout, feature: Feature) -> Series:
    gaps = layout.shared(_gaps)
    return Series(np.where(np.isnan(gaps.values), np.nan, gaps.values == 0), gaps.bounds)


def burst(layout: Layout, feature: Feature) -> Series:
    """Count the entity's events in the window that ends with each."""
    times = _times(layout)
    reach = np.empty(len(times.values), np.int32)
    sweep_reach(times.values, parse_duration(str(feature.window)), times.bounds, 0, np.zeros(1, np.int64), reach)
    return Series(reach + 1, times.bounds)


def spell_events(layout: Layout, feature: Feature) -> Series:
    """Count the events of each spell. A spell ends with a pause longer than the window."""
    starts, ends, bounds = _spells(layout, feature)
    return Series(ends - starts + 1, bounds)


def spell_length(layout: Layout, feature: Feature) -> Series:
    starts, ends, bounds = _spells(layout, feature)
    times = _times(layout).values
    return Series((times[ends] - times[starts]) / layout.unit, bounds)


def _times(layout: Layout) -> Series:
    times = layout.series(layout.times)
    return times.where(layout.times != NO_TIME) if layout.times.min(initial=0) == NO_TIME else times


def _gaps(layout: Layout) -> Series:
    times = _times(layout)
    before = times.earlier(NO_TIME)
    gaps = (times.values - before) / layout.unit  # Subtracted as integers, so 64-bit times stay exact.
    gaps[before == NO_TIME] = np.nan
    return Series(gaps, times.bounds)


def _spells(layout: Layout, feature: Feature) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    gaps = layout.shared(_gaps)
    starts = np.flatnonzero(~(gaps.values <= parse_duration(str(feature.window)) / layout.unit))
    return starts, np.append(starts, len(gaps.values))[1:] - 1, np.searchsorted(starts, gaps.bounds)


# The parts of a feature that each series needs.
_NEEDS: dict = {events: (), value: ("of",), change: ("of",), gap: (), simultaneous: ()}
_NEEDS |= dict.fromkeys([burst, spell_events, spell_length], ("window",))
SERIES = {function.__name__: (function, parts) for function, parts in _NEEDS.items()}
