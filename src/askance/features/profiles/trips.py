"""Driving: each entity's readings are cleaned and cut into trips, which give series per reading and per trip."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import SECOND, parse_duration
from askance.basics.kernels import kernel
from askance.expressions.syntax import quote
from askance.features.profiles.layout import Layout, Series
from askance.spec import Feature, Trips

_STANDING = 3  # km/h
_LONG_DRIVE = 2 * 3600
_BREAK = parse_duration("10m") / 1e9
FASTEST = 300  # km/h. A faster reading or jump is a fault of the device.
KMH_PER_UNIT = {"m/s": 3.6, "km/h": 1.0, "mph": 1.609344, "knots": 1.852}
_EARTH_KM = 6371.0088


@dataclass(frozen=True)
class Track:
    layout: Layout
    rows: np.ndarray  # The events that are left once repeats of a time and rows without one have gone.
    bounds: np.ndarray
    seconds: np.ndarray  # Since the reading before; NaN at the start of a trip.

    @classmethod
    def of(cls, layout: Layout) -> "Track":
        times, rows = layout.series(layout.times), layout.rows
        if not (kept := (times.values != times.earlier(NO_TIME)) & (times.values != NO_TIME)).all():
            times, rows = times.where(kept), rows[kept]
        before = times.earlier(NO_TIME)
        pause = parse_duration(layout.schema.trips.gap)  # type: ignore[union-attr]
        seconds = (times.values - before) / SECOND
        seconds[(before == NO_TIME) | (seconds > pause / SECOND)] = np.nan
        return cls(layout, rows, times.bounds, seconds)

    @property
    def settings(self) -> Trips:
        return cast(Trips, self.layout.schema.trips)

    def series(self, values: np.ndarray) -> Series:
        return Series(values, self.bounds)

    def flags(self, measure: np.ndarray, condition: np.ndarray) -> Series:
        return self.series(np.where(np.isnan(measure), np.nan, condition))

    def totals(self, values: np.ndarray, starts: np.ndarray) -> Series:
        totals = np.add.reduceat(np.nan_to_num(values), starts) if len(starts) else np.empty(0)
        return Series(totals, np.searchsorted(starts, self.bounds))

    def reading(self, role: str, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
        """Return one kind of reading. A value outside the range is a device's way of saying that it has none."""
        name = getattr(self.settings, role)
        if not name:
            return np.full(len(self.rows), np.nan)
        values = self.layout.activity.table.numbers(name, self.rows)
        values[(values < low) | (values > high)] = np.nan
        return values

    def step(self, values: np.ndarray) -> np.ndarray:
        """Return each reading minus the one before it in the same trip."""
        steps = np.diff(values, prepend=np.nan)
        steps[np.isnan(self.seconds)] = np.nan
        return steps

    def distances(self) -> np.ndarray:
        """Return the kilometres from the trip's last good position."""
        position = self.reading("latitude", -90, 90), self.reading("longitude", -180, 360)
        return _km_between_positions(*position, self.seconds)


def guess_speed_unit(track: Track) -> str:
    """Guess the unit by the distance that the positions cover or, without any, by how high the readings go."""
    readings = track.reading("speed", 0)
    covered = track.distances() / track.seconds * 3600
    moving = (readings > 0) & (covered > 10)
    if moving.sum() >= 20:
        factor = np.median(covered[moving] / readings[moving])
        return min(("m/s", "km/h", "mph"), key=lambda unit: abs(np.log(KMH_PER_UNIT[unit] / factor)))
    return "m/s" if (readings > 50).sum() < 0.001 * len(readings) else "km/h"


@kernel
def _km_between_positions(latitudes: np.ndarray, longitudes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """A position that is out of reach is dropped. If the next one agrees with it, the track goes on from there."""
    out = np.full(len(seconds), np.nan)
    good = stray = -1
    since_good = since_stray = 0.0
    for i in range(len(seconds)):
        if np.isnan(seconds[i]):
            good = stray = -1
        since_good, since_stray = since_good + seconds[i], since_stray + seconds[i]
        if np.isnan(latitudes[i] + longitudes[i]) or latitudes[i] == longitudes[i] == 0:
            continue
        if good >= 0:
            km = _great_circle(latitudes[good], longitudes[good], latitudes[i], longitudes[i])
            if km > FASTEST * since_good / 3600:
                km = _great_circle(latitudes[stray], longitudes[stray], latitudes[i], longitudes[i])
                if stray < 0 or km > FASTEST * since_stray / 3600:
                    stray, since_stray = i, 0.0
                    continue
            out[i] = km
        good, stray, since_good = i, -1, 0.0
    return out


@kernel
def _great_circle(latitude: float, longitude: float, next_latitude: float, next_longitude: float) -> float:
    north, east = np.sin(np.radians(next_latitude - latitude) / 2), np.sin(np.radians(next_longitude - longitude) / 2)
    haversine = north**2 + np.cos(np.radians(latitude)) * np.cos(np.radians(next_latitude)) * east**2
    return 2 * _EARTH_KM * np.arcsin(np.sqrt(min(haversine, 1.0)))


def _distances(layout: Layout) -> np.ndarray:
    track = layout.shared(Track.of)
    return track.distances() if track.settings.latitude else layout.shared(_speeds) * track.seconds / 3600


def _speeds(layout: Layout) -> np.ndarray:
    track = layout.shared(Track.of)
    settings = track.settings
    if not settings.speed:
        speeds = layout.shared(_distances) / track.seconds * 3600 if settings.latitude else track.reading("speed")
        return np.where(np.isnan(np.roll(speeds, 1)) & ~np.isnan(np.roll(track.seconds, 1)), np.nan, speeds)
    factor = KMH_PER_UNIT[settings.speed_unit or "km/h"]
    return track.reading("speed", 0, FASTEST / factor) * factor


def speed_kmh(track: Track) -> Series:
    return track.series(track.layout.shared(_speeds))


def speeding(track: Track) -> Series:
    speeds = track.layout.shared(_speeds)
    return track.flags(speeds, speeds > track.settings.speed_limit)


def acceleration(track: Track) -> Series:
    """Return the acceleration in m/s², which is negative when braking."""
    return track.series(track.step(track.layout.shared(_speeds)) / 3.6 / track.seconds)


def _harsh(track: Track, sign: int) -> Series:
    """Flag 3 m/s², or 36 km/h between readings too far apart to show that."""
    gained = track.step(track.layout.shared(_speeds)) * sign
    return track.flags(gained, gained >= np.minimum(3 * 3.6 * track.seconds, 36))


def turn(track: Track) -> Series:
    """Return the degrees turned either way, so that 359 to 1 is 2."""
    return track.series(180 - np.abs(np.abs(track.step(track.reading("heading", 0, 360))) - 180))


def harsh_turn(track: Track) -> Series:
    """Flag 25 degrees a second, or 75 between readings, unless slower than 30 km/h."""
    degrees = turn(track).values
    is_slow = track.layout.shared(_speeds) < 30
    return track.flags(degrees, (degrees >= np.minimum(25 * track.seconds, 75)) & ~is_slow)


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
    return track.flags(in_use, in_use > 0)


def trip_km(track: Track) -> Series:
    return track.totals(track.layout.shared(_distances), np.flatnonzero(np.isnan(track.seconds)))


def trip_minutes(track: Track) -> Series:
    return track.totals(track.seconds / 60, np.flatnonzero(np.isnan(track.seconds)))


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
    return track.totals(np.where(is_break, 0, track.seconds / 60), starts)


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
