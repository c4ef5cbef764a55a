"""A cleaned track: each entity's readings in time order, cut into trips."""

from dataclasses import dataclass

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import SECOND, parse_duration
from askance.basics.kernels import kernel
from askance.features.profiles.layout import Layout, Series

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

    def series(self, values: np.ndarray) -> Series:
        return Series(values, self.bounds)

    def reading(self, role: str, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
        """Return one kind of reading. A value outside the range is a device's way of saying that it has none."""
        name = getattr(self.layout.schema.trips, role)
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
        return _distances(self.reading("latitude", -90, 90), self.reading("longitude", -180, 360), self.seconds)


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
def _distances(latitudes: np.ndarray, longitudes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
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
