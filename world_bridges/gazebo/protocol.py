"""What the bridge and the server's process tell each other, over a private socket pair."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mml_core.records import Pixels

ROBOT = "robot"  # the model's name
Place = tuple[float, float, float, float]  # x, y, z and heading


class Start(NamedTuple):
    world_file: str
    tick: float  # seconds in one of the physics engine's steps
    step_seconds: float
    cameras: list[str]  # their topics
    joints: list[str]
    gui: bool
    scanners: Sequence[str] = ()  # their topics


class Scan(NamedTuple):
    """As in sensor_msgs/LaserScan."""

    angle_min: float
    angle_max: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: list[float]


class Motion(NamedTuple):
    """One step of robot time. Joints that it does not name are held still."""

    angles: Mapping[str, float] = {}  # to reach by the step's end, within the speed limit
    speeds: Mapping[str, float] = {}  # radians a second, for wheels
    places: Mapping[str, Place] = {}  # models that are put there at once
    jumps: bool = False  # the angles too are taken at once, as when an epoch starts


class Reading(NamedTuple):
    """What Gazebo measured at the end of a step."""

    angles: dict[str, float]
    place: Place  # of the robot
    frames: dict[str, Pixels]  # BGR, by camera
    scans: dict[str, Scan]
