"""Trips worked out on paper. A hundredth of a degree along a meridian is 1.11195 km."""

import numpy as np
import polars as pl
import pytest
from helpers import instants, profiles_of, schema_of

import askance
from askance.events.entities import Roster
from askance.spec.feature import Feature

STEP = 1.11195


def drive(series, stat, minutes, timezone="UTC", unit="km/h", **readings):
    """One driver, in reverse order, beside another whose rows must not matter."""
    own = pl.DataFrame(
        {"driver": "a", "at": instants(np.array(minutes) * 60).dt.replace_time_zone("UTC"), **readings}, strict=False
    )
    frame = pl.concat(
        [own.unique("at", keep="first", maintain_order=True).reverse(), own, own.with_columns(driver=pl.lit("b"))]
    )
    trips = {**{name: name for name in readings}, "speed_unit": unit}
    schema = schema_of(entity="driver", time="at", id="", keys=[], trips=trips, timezone=timezone)
    feature = Feature(stat, series=series)
    return profiles_of(frame, schema, [feature], Roster.bare([]), 1)[feature].item()


def test_distance_runs_within_trips_and_not_between_them():
    track = {"minutes": [0, 1, 2, 60, 61], "latitude": [10, 10.01, 10.03, 10.5, 10.49], "longitude": [20] * 5}
    assert drive("trip_km", "count", **track) == 2
    assert drive("trip_km", "sum", **track) == pytest.approx(4 * STEP, 1e-4)
    assert drive("trip_minutes", "max", **track) == 2
    assert drive("speed_kmh", "max", **track) == pytest.approx(120 * STEP, 1e-4)


def test_longitude_shrinks_towards_the_pole_and_wraps_at_the_date_line():
    assert drive("trip_km", "sum", [0, 1], latitude=[60, 60], longitude=[179.99, -179.99]) == pytest.approx(STEP, 1e-4)


@pytest.mark.parametrize(
    ("latitudes", "longitudes", "steps"),
    [
        ([10, 10.01, 45, 10.03, 10.04], [20] * 5, 4),
        ([10, 10.01, 0, 10.03, 10.04], [20, 20, 0, 20, 20], 4),
        ([10, 10.01, 999, 10.03, 10.04], [20] * 5, 4),
        ([45, 10.01, 10.02, 10.03, 10.04], [20] * 5, 3),
        ([10, 10.01, 45, 45.01, 45.02], [20] * 5, 3),
    ],
    ids=["spike", "null island", "sentinel", "bad first fix", "lasting jump"],
)
def test_impossible_positions_add_no_distance(latitudes, longitudes, steps):
    assert drive("trip_km", "sum", range(5), latitude=latitudes, longitude=longitudes) == pytest.approx(
        steps * STEP, 1e-4
    )


def test_headings_wrap_and_turns_do_not_cancel():
    assert drive("turn", "sum", range(4), heading=[359, 1, 359, 89]) == 2 + 2 + 90
    assert drive("turn", "sum", range(4), heading=[180, -1, 180, 170]) == 10
    assert drive("harsh_turn", "sum", range(4), heading=[0, 90, 180, 190], speed=[50, 50, 10, 50]) == 1


def test_speeds_are_cleaned_and_converted():
    track = {"minutes": range(6), "speed": [0, 15, 35, -1, 20, 5], "unit": "m/s"}
    assert drive("speed_kmh", "mean", **track) == pytest.approx(15 * 3.6)
    assert drive("speeding", "mean", **track) == 1 / 5
    assert drive("harsh_acceleration", "sum", **track) == 2
    assert drive("harsh_braking", "sum", **track) == 1
    assert drive("acceleration", "min", **track) == pytest.approx(-15 / 60)


def test_climb_and_phone_use():
    assert drive("climb", "sum", range(5), height=[100, 130, 110, 115, -9999]) == 35
    assert drive("phone_use", "mean", range(4), phone=[0, 1, 1, 0]) == 0.5


def test_night_and_rush_hour_follow_the_specs_zone():
    track = {"minutes": [0, 60, 120, 900], "speed": [9] * 4}
    assert (drive("night", "mean", **track), drive("rush_hour", "mean", **track)) == (0.75, 0)
    assert [drive(part, "mean", timezone="Asia/Shanghai", **track) for part in ("night", "rush_hour")] == [0.25, 0.25]


def test_standing_for_ten_minutes_breaks_a_long_drive():
    def speeds(standing):
        return [60] * 100 + [0] * standing + [60] * (100 - standing)

    assert drive("stint_minutes", "max", range(200), speed=speeds(5)) == 199
    assert drive("long_drive", "sum", range(200), speed=speeds(5)) == 1
    assert drive("stint_minutes", "max", range(200), speed=speeds(15)) == 100
    assert drive("long_drive", "sum", range(200), speed=speeds(15)) == 0


@pytest.mark.parametrize(("factor", "unit"), [(1, "m/s"), (3.6, "km/h"), (2.237, "mph")])
def test_readings_and_their_unit_are_recognised(factor, unit):
    readings = askance.simulate("driving", 20_000)["train"].with_columns(pl.col("SPEED") * factor)
    trips = askance.init(readings, entity="TERMINALNO", label="Y").trips
    assert list(trips.readings().values()) == ["LATITUDE", "LONGITUDE", "SPEED", "DIRECTION", "HEIGHT"]
    assert trips.speed_unit == unit
