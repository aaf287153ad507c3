"""A base's limits, and where its camera was when it took a frame."""

import math
from bisect import bisect
from collections import deque

from mml_core.geometry import BODY_TO_OPTICAL, Camera, Lens, compose, tilt_then_turn
from mml_core.records import STEP_SECONDS, Drive, Odometry
from world_bridges.arena import STILL
from world_bridges.base.settings import BaseSettings

SECONDS_KEPT = 2.0
SECONDS_OF_VELOCITY = 0.1


def limited(drive: Drive | None, pose: Odometry, start: Odometry, settings: BaseSettings) -> Drive:
    """The policy's stride over a step of the robot's length, slowed along its arc to the limits.

    Beyond `max_distance` from where the epoch started, a move that leads farther only turns.
    """
    if drive is None or not all(map(math.isfinite, drive)):
        return STILL
    slowing = max(
        settings.step_seconds / STEP_SECONDS,
        abs(drive.speed) / settings.max_speed,
        abs(drive.turn_rate) / settings.max_turn_rate,
    )
    x, y = pose.x - start.x, pose.y - start.y
    outward = drive.speed * (x * math.cos(pose.heading) + y * math.sin(pose.heading)) > 0
    fenced = outward and math.hypot(x, y) >= settings.max_distance
    return Drive(0.0 if fenced else drive.speed / slowing, drive.turn_rate / slowing)


def mounted_camera(pose: Odometry, lens: Lens, settings: BaseSettings) -> Camera:
    ahead, left, up = settings.camera_position
    cos, sin = math.cos(pose.heading), math.sin(pose.heading)
    position = pose.x + ahead * cos - left * sin, pose.y + ahead * sin + left * cos, up
    turn = tilt_then_turn(0.0, pose.heading + math.radians(settings.camera_pan_degrees))
    tilt = tilt_then_turn(-math.radians(settings.camera_tilt_degrees), 0.0)
    return Camera(lens, position, compose(compose(turn, tilt), BODY_TO_OPTICAL))


class Trail:
    """The last seconds of odometry, by the base's own clock."""

    def __init__(self) -> None:
        self.times: deque[float] = deque()
        self.poses: deque[Odometry] = deque()

    def add(self, time: float, pose: Odometry) -> None:
        if self.times and time <= self.times[-1]:  # the clock was set back
            self.times.clear()
            self.poses.clear()
        self.times.append(time)
        self.poses.append(pose)
        while time - self.times[0] > SECONDS_KEPT:
            self.times.popleft()
            self.poses.popleft()

    def velocity(self) -> Drive:
        """From the last poses, since some drivers leave the odometry's twist empty."""
        now, before = self.poses[-1], self.at(self.times[-1] - SECONDS_OF_VELOCITY)
        x, y = now.x - before.x, now.y - before.y
        ahead = x * math.cos(now.heading) + y * math.sin(now.heading)
        turn = math.remainder(now.heading - before.heading, math.tau)
        return Drive(ahead / SECONDS_OF_VELOCITY, turn / SECONDS_OF_VELOCITY)

    def at(self, time: float) -> Odometry:
        """Between the two nearest readings, or a little beyond the last."""
        if len(self.times) == 1:
            return self.poses[0]
        later = min(max(bisect(self.times, time), 1), len(self.times) - 1)
        a, b = self.poses[later - 1], self.poses[later]
        along = (time - self.times[later - 1]) / (self.times[later] - self.times[later - 1])
        along = min(max(along, 0.0), 2.0)
        turn = math.remainder(b.heading - a.heading, math.tau)
        return Odometry.at(
            a.x + along * (b.x - a.x), a.y + along * (b.y - a.y), a.heading + along * turn
        )
