"""Simulated GPS readings, in the schema of Ping An's telematics contest. No evidence of accuracy."""

import numpy as np
import polars as pl

_START = 1_467_331_200 - 8 * 3600  # Midnight in Beijing, 2016-07-01.
_ROWS_PER_TRIP = 20
_TRIPS_PER_DRIVER = 12


def simulate_driving(rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a reading a minute for drivers with a loss `Y`, then for drivers without that column.

    The rows are unordered, with repeats, stray positions and -1 for bad readings. Losses are likelier for those who
    drive fast and unevenly, at night, or on the phone.
    """
    random = np.random.default_rng(seed)
    trips = rows // _ROWS_PER_TRIP
    drivers = max(trips // _TRIPS_PER_DRIVER, 40)
    haste, nightly, chatty = random.normal(0, 1, drivers), random.beta(1, 6, drivers), random.beta(1, 12, drivers)
    owner = np.sort(random.integers(0, drivers, trips))
    trip = np.sort(random.integers(0, trips, rows))
    driver = owner[trip]
    first = np.searchsorted(trip, np.arange(trips))[trip]

    def along_trip(steps: np.ndarray) -> np.ndarray:
        totals = np.cumsum(steps)
        return totals - totals[first]

    hour = np.where(random.random(trips) < nightly[owner], random.uniform(22, 29, trips), random.uniform(7, 20, trips))
    minute = (random.integers(0, 180, trips) * 1440 + hour * 60).astype(np.int64)[trip] + np.arange(rows) - first
    cruise = random.lognormal(2.3 + 0.15 * haste[owner], 0.45)[trip]
    speed = np.clip(cruise + random.normal(0, 1, rows) * 3 * np.exp(0.3 * haste[driver]), 0, 55)
    heading = (random.uniform(0, 360, trips)[trip] + along_trip(random.laplace(0, 20, rows))) % 360
    north, east = (speed * 60 / 111_195 * part(np.radians(heading)) for part in (np.cos, np.sin))
    latitude = random.uniform(22, 42, drivers)[driver] + along_trip(north)
    longitude = random.uniform(102, 121, drivers)[driver] + along_trip(east / np.cos(np.radians(latitude)))
    risk = 1 / (1 + np.exp(2.9 - 0.9 * haste - 3 * nightly - 5 * chatty))
    loss = np.where(random.random(drivers) < risk, random.lognormal(0, 0.9, drivers), 0)
    is_bad = random.random(rows) < 0.01
    columns = {
        "TERMINALNO": driver + 1,
        "TIME": _START + minute * 60,
        "TRIP_ID": trip - np.searchsorted(owner, owner)[trip] + 1,
        "LONGITUDE": (longitude + 3 * (random.random(rows) < 0.001)).round(6),
        "LATITUDE": latitude.round(6),
        "DIRECTION": np.where(is_bad, -1, heading.astype(np.int64)),
        "HEIGHT": (random.exponential(200, drivers)[driver] + along_trip(random.normal(0, 4, rows))).round(2),
        "SPEED": np.where(is_bad, -1, speed.round(2)),
        "CALLSTATE": np.where(random.random(rows) < chatty[driver], random.integers(1, 4, rows), driver % 2 * 4),
        "Y": loss.round(5)[driver],
    }
    order = random.permutation(rows)
    order[: rows // 200] = order[rows - rows // 200 :]
    frame = pl.DataFrame(columns)[order]
    is_past = pl.col("TERMINALNO") <= 0.8 * drivers
    return frame.filter(is_past), frame.filter(~is_past).drop("Y")
