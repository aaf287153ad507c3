import cmath
import math

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from sensor_msgs.msg import LaserScan

from mml_core.errors import MmlError
from mml_core.records import Drive, Odometry
from world_bridges.arena import STILL
from world_bridges.base.path import IN_PATH, UNSEEN, UNSEEN_TURN, Surroundings
from world_bridges.base.settings import BaseSettings

ORIGIN, AHEAD, BACK, TURN = Odometry(0.0, 0.0, 0.0), Drive(0.2, 0), Drive(-0.2, 0), Drive(0, 0.8)
LONG = [(0.4, 0.15), (0.4, -0.15), (-0.2, 0.15), (-0.2, -0.15)]


def base(**changes):
    known = {"camera_position": (0, 0, 0.6), "camera_tilt_degrees": 35, "footprint": 0.2}
    return BaseSettings(**known | changes)


def scan_of(posts=(), settings=None, view=360, at=0j, heading=0.0, radius=0.03, nearest=0.1):
    """What the scanner of a base at that place measures of round posts."""
    settings, angles = settings or base(), np.radians(np.arange(-view / 2, view / 2 + 0.5))
    pan, sign = math.radians(settings.scan_pan_degrees), -1 if settings.scan_upside_down else 1
    beams = np.exp(1j * (heading + pan + sign * angles))
    scanner = at + complex(*settings.scan_position or (0, 0)) * cmath.exp(1j * heading)
    ranges = np.full(len(beams), math.inf)
    for post in posts:
        seen = (post - scanner) / beams
        hits = (abs(seen.imag) < radius) & (seen.real > 0)
        depths = seen.real - np.sqrt(np.maximum(radius**2 - seen.imag**2, 0))
        ranges[hits] = np.minimum(ranges, depths)[hits]
    ranges[ranges < nearest] = -math.inf
    return LaserScan(
        angle_min=float(angles[0]),
        angle_increment=math.radians(1),
        range_min=nearest,
        range_max=8.0,
        ranges=ranges.tolist(),
    )


def allowed(drive, scan, settings=None, pose=ORIGIN, moving=STILL):
    return Surroundings(scan, ORIGIN, settings or base()).allowed(drive, pose, moving)


def with_readings(reading, degrees, **options):
    scan = scan_of(**options)
    for degree in degrees:
        scan.ranges[180 + degree] = reading
    return scan


@pytest.mark.parametrize(
    ("drive", "post", "share"),
    [
        (AHEAD, 0.5, 1),
        (AHEAD, 0.42, 0.5),
        (AHEAD, 0.33, 0),
        (AHEAD, 0.2 + 0.2j, 0),
        (AHEAD, 0.2 + 0.35j, 1),
        (AHEAD, -0.25, 1),
        (BACK, -0.33, 0),
        (BACK, 0.25, 1),
        (TURN, 0.25, 1),
        (Drive(0.2, 0.8), 0.2 + 0.33j, 0.5),
        (Drive(0.2, -0.8), 0.2 + 0.33j, 1),
    ],
)
def test_it_slows_and_stops_only_for_what_is_on_its_arc(drive, post, share):
    slowed = Drive(share * drive.speed, share * drive.turn_rate)
    assert allowed(drive, scan_of([post])) == (slowed, None if share else IN_PATH)


def test_a_long_body_does_not_swing_into_what_is_beside_it():
    long = base(footprint=LONG)
    scan = scan_of([0.35 + 0.27j])
    assert allowed(TURN, scan, long) == (STILL, IN_PATH)
    assert allowed(Drive(0, -0.8), scan, long) == (Drive(0, -0.8), None)


def test_it_stops_for_what_is_within_the_stopping_distance_of_its_present_speed():
    assert allowed(AHEAD, scan_of([0.8]), moving=Drive(0.6, 0)) == (STILL, IN_PATH)


def test_it_allows_for_the_way_that_it_has_come_since_the_scan():
    assert allowed(AHEAD, scan_of([0.6]), pose=Odometry(0.3, 0, 0))[0] == STILL
    assert allowed(AHEAD, scan_of([0.32j]), pose=Odometry(0, 0, math.pi / 2))[0] == STILL


def test_it_does_not_drive_where_the_scanner_does_not_see():
    scan = scan_of(view=180)
    assert allowed(BACK, scan) == (STILL, UNSEEN)
    assert allowed(AHEAD, scan) == (AHEAD, None)
    assert allowed(AHEAD, scan, base(scan_pan_degrees=180)) == (STILL, UNSEEN)
    assert allowed(AHEAD, scan_of(view=20)) == (STILL, UNSEEN)


def test_only_a_round_base_turns_with_its_back_unseen():
    scan = scan_of(view=180)
    assert allowed(TURN, scan) == (TURN, None)
    assert allowed(TURN, scan, base(footprint=LONG)) == (STILL, UNSEEN_TURN)
    assert allowed(TURN, scan, base(footprint=LONG, may_turn_unseen=True)) == (TURN, None)
    assert allowed(Drive(0.2, 0.2), scan, base(footprint=LONG)) == (Drive(0.2, 0.2), None)


@pytest.mark.parametrize("invalid", [math.nan, 0.0])
def test_invalid_readings_are_not_a_clear_way(invalid):
    blind = with_readings(invalid, range(-10, 10))
    assert allowed(AHEAD, blind) == (STILL, UNSEEN)
    assert allowed(BACK, blind) == (BACK, None)
    assert allowed(AHEAD, blind, base(scan_invalid_is_clear=True)) == (AHEAD, None)
    assert allowed(AHEAD, with_readings(invalid, range(-60, 60, 3))) == (AHEAD, None)
    with pytest.raises(MmlError, match="no reading is valid"):
        allowed(TURN, with_readings(invalid, range(-180, 181)))


@pytest.mark.parametrize("too_close", [-math.inf, 0.05])
def test_what_is_too_close_to_measure_is_in_the_way(too_close):
    scan = with_readings(too_close, [0], nearest=0.45)
    assert allowed(AHEAD, scan) == (STILL, IN_PATH)
    assert allowed(BACK, scan) == (BACK, None)
    with pytest.raises(MmlError, match="within its footprint"):
        allowed(AHEAD, with_readings(too_close, [0]))


def test_a_part_of_the_base_that_the_scanner_sees_can_be_left_out():
    mast = with_readings(0.15, [-180, -178, 178, 180])
    assert allowed(AHEAD, mast, base(scan_ignores=[(177, -177)])) == (AHEAD, None)
    assert allowed(BACK, mast, base(scan_ignores=[(150, 210)])) == (STILL, UNSEEN)


@pytest.mark.parametrize("footprint", [0, [(1, 1), (2, 1), (2, 2)], [(-1, 0), (0, 0), (1, 0)]])
def test_a_footprint_that_cannot_be_the_bases_is_refused(footprint):
    with pytest.raises(ValueError, match="footprint"):
        base(footprint=footprint)


@hypothesis.settings(max_examples=20)
@hypothesis.given(st.integers(0, 2**32))
def test_a_base_that_brakes_late_touches_no_post_however_its_scanner_is_mounted(seed):
    rng = np.random.default_rng(seed)
    settings = base(
        footprint=LONG,
        scan_position=tuple(rng.uniform(-0.1, 0.1, 2)),
        scan_pan_degrees=rng.uniform(-180, 180),
        scan_upside_down=bool(rng.integers(2)),
    )
    posts = rng.uniform(0.55, 1.2, 25) * np.exp(1j * rng.uniform(0, math.tau, 25))
    wanted = Drive(rng.uniform(-0.6, 0.6), rng.uniform(-1, 1))
    at, heading, velocity, orders = 0j, 0.0, np.zeros(2), [STILL] * 3
    for _ in range(30):  # steps of 0.1 s; each order takes effect three steps later
        pose = Odometry(at.real, at.imag, heading)
        surroundings = Surroundings(scan_of(posts, settings, 360, at, heading), pose, settings)
        orders.append(surroundings.allowed(wanted, pose, Drive(*velocity))[0])
        change = np.array(orders.pop(0)) - velocity
        velocity += change / max(1, (abs(change[0]) + 0.43 * abs(change[1])) / 0.05)
        at, heading = at + 0.1 * velocity[0] * cmath.exp(1j * heading), heading + 0.1 * velocity[1]
        seen = (posts - at) / cmath.exp(1j * heading)
        outside = np.maximum(abs(seen.real - 0.1) - 0.3, abs(seen.imag) - 0.15)
        assert outside.min() > 0.03
