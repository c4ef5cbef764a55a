"""Time zones. Every conversion uses the `tzdata` package, so batch, live and each worker agree on any machine."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np

from askance.basics.columns import NO_TIME, factorize
from askance.basics.durations import DAY, HOUR, MINUTE, SECOND
from askance.basics.errors import AskanceError

CLOCK_STEP = 15 * MINUTE  # Zones differ by quarter hours, and change on them.
_EPOCH = datetime(1970, 1, 1)


@cache
def zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="utf-8").split())


@cache
def zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    if name not in zone_names():
        raise AskanceError(f"'{name}' is not a time zone. Use an IANA name, such as 'Europe/Paris'.")
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, name)


@cache
def abbreviations(timezone: str) -> dict[str, str]:
    """Return the offset of each abbreviation that this zone uses. Without a zone, CST or IST could mean several.

    >>> abbreviations("America/Los_Angeles")["PDT"]
    '-0700'
    """
    days = [datetime(year, month, 1, tzinfo=zone_named(timezone)) for year in (2015, 2025) for month in (1, 7)]
    own = {name: f"{day:%z}" for day in days if (name := f"{day:%Z}").isalpha()}
    return own | dict.fromkeys(("UTC", "GMT", "Z"), "+0000")


def wall_clock(times: np.ndarray, timezone: str) -> np.ndarray:
    """Return whole seconds since 1970 as the zone's clocks show them, with NaN for a missing time."""
    zone = zone_named(timezone)
    offsets = 0 if zone is UTC else _offsets(times, lambda time: time.replace(tzinfo=UTC).astimezone(zone))
    return np.where(times == NO_TIME, np.nan, (times + offsets) // SECOND)


def localised(local: np.ndarray, timezone: str) -> np.ndarray:
    """Convert a zone's wall-clock times to instants. The order of the rows settles the hour that autumn repeats."""
    if (zone := zone_named(timezone)) is UTC:
        return local
    first, second = (_offsets(local, lambda time, n=fold: time.replace(tzinfo=zone, fold=n)) for fold in (0, 1))  # type: ignore[misc]
    if (is_repeated := first > second).any():
        first = np.where(_after_the_change(local, is_repeated), second, first)
    return np.where(local == NO_TIME, NO_TIME, local - first)


def _offsets(times: np.ndarray, in_zone: Callable[[datetime], datetime]) -> np.ndarray:
    """Look each time's offset up by its day or, on a day when the clocks change, by its quarter hour."""

    def at(instants: np.ndarray) -> np.ndarray:
        naive = (_EPOCH + timedelta(seconds=second) for second in (instants // SECOND).tolist())
        return np.array([in_zone(time).utcoffset() for time in naive], "timedelta64[ns]").view(np.int64)

    times = np.where(times == NO_TIME, 0, times)
    codes, firsts = factorize(times // DAY)
    starts = times[firsts] // DAY * DAY
    offsets = at(starts)
    changing = np.flatnonzero((offsets != at(starts + DAY - SECOND))[codes])
    offsets = offsets[codes]
    quarters, places = np.unique(times[changing] // CLOCK_STEP * CLOCK_STEP, return_inverse=True)
    offsets[changing] = at(quarters)[places]
    return offsets


def _after_the_change(local: np.ndarray, is_repeated: np.ndarray) -> np.ndarray:
    """Mark the rows of the repeated hour that follow a step back, in a log that is otherwise in time order."""
    is_later = np.zeros(len(local), bool)
    rows = np.flatnonzero(local != NO_TIME)
    steps = np.diff(local[rows])
    is_inside = is_repeated[rows[1:]] & is_repeated[rows[:-1]]
    others = steps[~is_inside]
    if (others < 0).sum() > (others > 0).sum():  # The newest come first.
        return _after_the_change(local[::-1], is_repeated[::-1])[::-1]
    if (others < 0).sum() > 0.25 * len(others):
        return is_later
    jitter = others[others > -HOUR].min(initial=0)
    inside = np.flatnonzero(is_inside)
    for run in np.split(inside, np.flatnonzero(np.diff(inside) > 1) + 1) if len(inside) else []:
        if -2 * HOUR < steps[back := run[steps[run].argmin()]] < jitter:
            is_later[rows[back + 1 : run[-1] + 2]] = True
    return is_later
