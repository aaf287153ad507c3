"""Whether a laser scan leaves a base room to stop. It knows no ROS, and reads no clock."""

import cmath
import math
from typing import Any

import numpy as np

from mml_core.errors import MmlError
from mml_core.records import Drive, Odometry
from world_bridges.arena import STILL
from world_bridges.base.footprint import Footprint
from world_bridges.base.settings import BaseSettings

SECONDS_TO_REACT = 0.5  # the bound on every stop, and on the base's own command timeout
SLOWINGS = (1.0, 0.5, 0.25)
SWEEP_STEP = 0.02  # metres that any part of the base moves between two poses that are checked
ROUNDING = 1e-6
WIDEST_GAP = math.radians(10)  # between two readings; a leg at arm's length is as wide
PROBES = 15  # across the path
MOST_BEAMS = 20_000

IN_PATH = "something is in its path"
UNSEEN = "the scanner does not see where it would drive"
UNSEEN_TURN = "the scanner does not see where its corners would swing. See `may_turn_unseen`"


class Surroundings:
    """One LaserScan, in the base's frame at the time of that scan.

    As in REP 117, +inf is a clear beam, -inf is something too close to measure, and NaN is
    unknown. So is 0, which older drivers send for NaN. Other readings outside the scanner's range
    count as the infinity on their side.
    """

    def __init__(self, scan: Any, pose: Odometry, settings: BaseSettings) -> None:
        if not settings.footprint:
            raise MmlError("the base's size is not known. Set `footprint`")
        ranges = np.array(scan.ranges, float)
        nearest, farthest = scan.range_min, scan.range_max
        if not 1 < len(ranges) <= MOST_BEAMS:
            raise MmlError(f"a scan has {len(ranges)} readings, and must have 2 to {MOST_BEAMS}")
        if not (0 <= nearest < farthest and math.isfinite(scan.angle_min + scan.angle_increment)):
            raise MmlError("a scan's angles or its limits of range are not valid")
        self._settings, self._pose, self._body = settings, pose, Footprint(settings.footprint)
        self._nearest, self._farthest = nearest, farthest
        self._scanner = complex(*settings.scan_position or (0, 0))
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        bearings = math.radians(settings.scan_pan_degrees) + (
            -angles if settings.scan_upside_down else angles
        )
        is_invalid = np.isnan(ranges) | (ranges == 0)
        is_used = ~_within(bearings, settings.scan_ignores)
        if not (is_used & ~is_invalid).any() and not settings.scan_invalid_is_clear:
            raise MmlError("no reading is valid. Check the scanner, or set `scan_invalid_is_clear`")
        ranges[is_invalid] = math.inf
        self._seen = np.sort(
            bearings[is_used & (~is_invalid | settings.scan_invalid_is_clear)] % math.tau
        )
        beams = np.exp(1j * bearings)
        is_hit = is_used & (nearest <= ranges) & (ranges <= farthest) & np.isfinite(ranges)
        # What is too close to measure may be anywhere between the body and the nearest range.
        too_close = np.outer(beams[is_used & (ranges < nearest)], np.linspace(0, nearest, 9))
        too_close += self._scanner
        is_possible = self._body.gaps(too_close) > 0
        is_possible[:, -1] = True
        hits = self._scanner + ranges[is_hit] * beams[is_hit]
        self._points = np.concatenate([hits, too_close[is_possible]])
        if (inside := self._points[self._body.gaps(self._points) < 0]).size:
            bearing = 10 * round(np.angle(inside[0] - self._scanner, deg=True) / 10)
            raise MmlError(
                f"something is within its footprint, about {bearing}° to the left. "
                "If that is a part of the base, set `scan_ignores`"
            )

    def allowed(self, drive: Drive, pose: Odometry, moving: Drive) -> tuple[Drive, str | None]:
        """`drive` from `pose`, slowed along its arc until it can stop in time; or STILL, and why.

        `moving` is what the base does now, which it cannot leave off at once.
        """
        if drive == STILL:
            return STILL, None
        turn = cmath.exp(1j * (pose.heading - self._pose.heading))
        shift = complex(*pose[:2]) - complex(*self._pose[:2])
        shift *= cmath.exp(-1j * self._pose.heading)
        points = (self._points - shift) / turn
        if self._runs_into(points, moving, least_approach=SWEEP_STEP):  # less is odometry's noise
            return STILL, IN_PATH
        for share in SLOWINGS:
            slowed = Drive(share * drive.speed, share * drive.turn_rate)
            if self._runs_into(points, slowed, least_approach=0.0):
                hindrance = IN_PATH
            elif not self._sees(shift + turn * self._far_edge(slowed)):
                hindrance = UNSEEN
            elif not self._sees(shift + turn * self._swung_corners(slowed)):
                hindrance = UNSEEN_TURN
            else:
                return slowed, None
        return STILL, hindrance

    def _stopping_path(self, drive: Drive) -> tuple[np.ndarray, np.ndarray]:
        """Places and headings along the arc, for the distance v t + v² / 2a of the fastest part."""
        fastest = abs(drive.speed) + abs(drive.turn_rate) * self._body.radius
        seconds = SECONDS_TO_REACT + fastest / (2 * self._settings.deceleration)
        times = np.linspace(0, seconds, 2 + min(int(fastest * seconds / SWEEP_STEP), 200))
        half_turns = drive.turn_rate * times / 2
        chords = drive.speed * times * np.sinc(half_turns / math.pi)
        return chords * np.exp(1j * half_turns), np.exp(2j * half_turns)

    def _runs_into(self, points: np.ndarray, drive: Drive, least_approach: float) -> bool:
        """What is near already does not keep it from turning or backing away.

        Nothing may get within the scanner's nearest range either, where many drivers lose it.
        """
        places, headings = self._stopping_path(drive)
        body, clearance = self._body, self._settings.clearance
        reach = max(body.radius + clearance, abs(self._scanner) + self._nearest)
        near = points[abs(points) < abs(places).max() + 1.5 * reach]
        on_the_way = (near - places[:, None]) / headings[:, None]
        for room in (
            body.gaps(on_the_way) - clearance,
            abs(on_the_way - self._scanner) - self._nearest,
        ):
            if (room < np.minimum(room[0] - least_approach - ROUNDING, 0)).any():
                return True
        return False

    def _far_edge(self, drive: Drive) -> np.ndarray:
        """Points across the path, where its clearance ends. A turn on the spot has none."""
        if not drive.speed:
            return np.empty(0, complex)
        body, clearance = self._body, self._settings.clearance
        places, headings = self._stopping_path(drive)
        ahead = body.front + clearance if drive.speed > 0 else body.back - clearance
        return places[-1] + headings[-1] * (ahead + 1j * np.linspace(body.right, body.left, PROBES))

    def _swung_corners(self, drive: Drive) -> np.ndarray:
        """Where they leave the present footprint, in a turn about a point within the base."""
        body = self._body
        if self._settings.may_turn_unseen or abs(drive.speed) >= abs(drive.turn_rate) * body.radius:
            return np.empty(0, complex)
        places, headings = self._stopping_path(drive)
        corners = places[-1] + headings[-1] * body.corners
        return corners[body.gaps(corners) > ROUNDING]

    def _sees(self, points: np.ndarray) -> bool:
        """Whether each lies in range, and between two valid readings that are close together."""
        rays, seen = points - self._scanner, self._seen
        if not seen.size:
            return False
        around = np.concatenate([seen[-1:] - math.tau, seen, seen[:1] + math.tau])
        gaps = np.diff(around)[np.searchsorted(seen, np.angle(rays) % math.tau)]
        return bool((gaps <= WIDEST_GAP + ROUNDING).all() and (abs(rays) <= self._farthest).all())


def _within(bearings: np.ndarray, sectors: list[tuple[float, float]]) -> np.ndarray:
    """Each sector runs anticlockwise, from its first angle to its second, in degrees."""
    inside = np.zeros(len(bearings), bool)
    for start, end in sectors:
        inside |= (np.degrees(bearings) - start) % 360 <= (end - start) % 360
    return inside
