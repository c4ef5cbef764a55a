"""Series of driving: per reading (flags, whose mean is a share) and per trip."""

from collections.abc import Callable

import numpy as np

from askance.basics.durations import parse_duration
from askance.expressions.syntax import quote
from askance.features.profiles.layout import Layout, Series
from askance.features.profiles.track import FASTEST, KMH_PER_UNIT, Track
from askance.spec.feature import Feature
from askance.spec.roles import Trips

_STANDING = 3  # km/h
_LONG_DRIVE = 2 * 3600
_BREAK = parse_duration("10m") / 1e9


def _settings(track: Track) -> Trips:
    assert track.layout.schema.trips is not None
    return track.layout.schema.trips


def _distances(layout: Layout) -> np.ndarray:
    track = layout.shared(Track.of)
    return track.distances() if _settings(track).latitude else layout.shared(_speeds) * track.seconds / 3600


def _speeds(layout: Layout) -> np.ndarray:
    track = layout.shared(Track.of)
    settings = _settings(track)
    if not settings.speed:
        speeds = layout.shared(_distances) / track.seconds * 3600 if settings.latitude else track.reading("speed")
        return np.where(np.isnan(np.roll(speeds, 1)) & ~np.isnan(np.roll(track.seconds, 1)), np.nan, speeds)
    factor = KMH_PER_UNIT[settings.speed_unit or "km/h"]
    return track.reading("speed", 0, FASTEST / factor) * factor


def _flag(track: Track, measure: np.ndarray, condition: np.ndarray) -> Series:
    return track.series(np.where(np.isnan(measure), np.nan, condition))


def speed_kmh(track: Track) -> Series:
    return track.series(track.layout.shared(_speeds))


def speeding(track: Track) -> Series:
    speeds = track.layout.shared(_speeds)
    return _flag(track, speeds, speeds > _settings(track).speed_limit)


def acceleration(track: Track) -> Series:
    """Return the acceleration in m/s², which is negative when braking."""
    return track.series(track.step(track.layout.shared(_speeds)) / 3.6 / track.seconds)


def _harsh(track: Track, sign: int) -> Series:
    """Flag 3 m/s², or 36 km/h between readings too far apart to show that."""
    gained = track.step(track.layout.shared(_speeds)) * sign
    return _flag(track, gained, gained >= np.minimum(3 * 3.6 * track.seconds, 36))


def turn(track: Track) -> Series:
    """Return the degrees turned either way, so that 359 to 1 is 2."""
    return track.series(180 - np.abs(np.abs(track.step(track.reading("heading", 0, 360))) - 180))


def harsh_turn(track: Track) -> Series:
    """Flag 25 degrees a second, or 75 between readings, unless slower than 30 km/h."""
    degrees = turn(track).values
    is_slow = track.layout.shared(_speeds) < 30
    return _flag(track, degrees, (degrees >= np.minimum(25 * track.seconds, 75)) & ~is_slow)


def height(track: Track) -> Series:
    return track.series(track.reading("height", -500, 30_000))


def climb(track: Track) -> Series:
    """Return the height gained. A rise steeper than 20 a second is a fault of the device."""
    rise = track.step(height(track).values)
    return track.series(np.where(np.abs(rise) <= 20 * track.seconds, np.maximum(rise, 0), np.nan))


def _at_hours(track: Track, hours: list[int]) -> Series:
    clock = track.layout.activity.table.numbers(f"hour({quote(str(track.layout.schema.time))})", track.rows)
    return track.series(np.isin(np.arange(24), hours)[clock.astype(np.uint8)])


def phone_use(track: Track) -> Series:
    in_use = track.reading("phone", 0)
    return _flag(track, in_use, in_use > 0)


def _totals(track: Track, values: np.ndarray, starts: np.ndarray) -> Series:
    totals = np.add.reduceat(np.nan_to_num(values), starts) if len(starts) else np.empty(0)
    return Series(totals, np.searchsorted(starts, track.bounds))


def trip_km(track: Track) -> Series:
    return _totals(track, track.layout.shared(_distances), np.flatnonzero(np.isnan(track.seconds)))


def trip_minutes(track: Track) -> Series:
    return _totals(track, track.seconds / 60, np.flatnonzero(np.isnan(track.seconds)))


def stint_minutes(track: Track) -> Series:
    """Measure driving without a break. Standing for ten minutes is a break, as is the end of a trip."""
    stands = track.layout.shared(_speeds) < _STANDING
    stands &= np.roll(stands, 1) & ~np.isnan(track.seconds)
    stops = np.flatnonzero(np.diff(stands, prepend=False))
    is_break = np.zeros(len(stands), bool)
    if len(stops):
        lengths = np.add.reduceat(np.nan_to_num(track.seconds), stops)
        is_break[stops[0] :] = np.repeat(stands[stops] & (lengths >= _BREAK), np.diff(stops, append=len(stands)))
    starts = np.flatnonzero(np.isnan(track.seconds) | (np.roll(is_break, 1) & ~is_break))
    return _totals(track, np.where(is_break, 0, track.seconds / 60), starts)


def long_drive(track: Track) -> Series:
    stints = stint_minutes(track)
    return Series(stints.values > _LONG_DRIVE / 60, stints.bounds)


def _on_track(function: Callable[[Track], Series]) -> Callable[[Layout, Feature], Series]:
    return lambda layout, feature: function(layout.shared(Track.of))


_FUNCTIONS: dict[str, Callable[[Track], Series]] = {
    **{f.__name__: f for f in (speed_kmh, speeding, acceleration, turn, harsh_turn, height, climb, phone_use)},
    **{f.__name__: f for f in (trip_km, trip_minutes, stint_minutes, long_drive)},
    "harsh_acceleration": lambda track: _harsh(track, 1),
    "harsh_braking": lambda track: _harsh(track, -1),
    "night": lambda track: _at_hours(track, [22, 23, 0, 1, 2, 3, 4]),
    "rush_hour": lambda track: _at_hours(track, [7, 8, 17, 18]),
}
SERIES = {name: (_on_track(function), ()) for name, function in _FUNCTIONS.items()}
