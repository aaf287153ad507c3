"""The navigation scene as every simulator shares it: its layout, and how balls and rover move."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from mml_core.geometry import BODY_TO_OPTICAL, Camera, Lens, compose, tilt_then_turn
from mml_core.records import STEP_SECONDS, Drive, Kind, Observation, Odometry
from mml_core.sampling import stream

BALL_RADIUS = 0.1  # targets and obstacles are balls that rest on the floor, at z = 0
CAMERA_HEIGHT = 0.6  # straight above the middle of the axle
CAMERA_TILT = math.radians(35)  # downwards
LONGEST_MOVE = 0.1  # of a moving ball, in metres a step along each axis
STILL = Drive(0.0, 0.0)

_MOUNT = compose(tilt_then_turn(-CAMERA_TILT, 0.0), BODY_TO_OPTICAL)


class Item(NamedTuple):
    hue: float
    moves: bool


@dataclass(frozen=True)
class ArenaSetup:
    lens: Lens
    half_width: float  # of the square around the origin where all starts, and the balls stay
    items: tuple[Item, ...]
    clearance: float  # the least distance between any two things when an epoch starts
    margin: float = 0.0  # how far the rover may leave that square


def rover_camera(pose: Odometry, lens: Lens) -> Camera:
    turn = (0.0, 0.0, math.sin(pose.heading / 2), math.cos(pose.heading / 2))
    return Camera(lens, (pose.x, pose.y, CAMERA_HEIGHT), compose(turn, _MOUNT))


def driven(pose: Odometry, drive: Drive) -> Odometry:
    """Where an ideal differential drive is after one step along its arc."""
    half_turn = drive.turn_rate * STEP_SECONDS / 2
    chord = drive.speed * STEP_SECONDS * (math.sin(half_turn) / half_turn if half_turn else 1.0)
    along = pose.heading + half_turn
    return Odometry.at(
        pose.x + chord * math.cos(along), pose.y + chord * math.sin(along), along + half_turn
    )


class Arena:
    """Balls move by the seed and the epoch alone, so every method meets the same epochs.

    Nothing is solid: the monitor judges contacts, and `fenced` keeps the rover in. A simulator
    with wheels of its own sends them `fenced(drive)`, calls `move_balls` and sets `rover`.
    """

    def __init__(self, setup: ArenaSetup, seed: int) -> None:
        self.setup = setup
        self.balls: list[Observation] = []  # in the order of `setup.items`; this is the truth
        self.rover = Odometry(0.0, 0.0, 0.0)
        self.epoch = -1
        self._seed = seed
        self._velocities: dict[int, tuple[float, float]] = {}

    def reset(self) -> None:
        self.epoch += 1
        setup, rng = self.setup, stream(self._seed, f"arena {self.epoch}")
        places: list[list[float]] = []
        while len(places) <= len(setup.items):
            place = rng.uniform(-setup.half_width, setup.half_width, 2).tolist()
            if all(math.dist(place, other) >= setup.clearance for other in places):
                places.append(place)
        x, y = places.pop()
        self.rover = Odometry.at(x, y, rng.uniform(-math.pi, math.pi))
        self.balls = [
            Observation(x, y, BALL_RADIUS, Kind.OBJECT, item.hue, 0.0, int(item.moves))
            for (x, y), item in zip(places, setup.items, strict=True)
        ]
        self._velocities = {
            number: tuple(rng.uniform(-LONGEST_MOVE, LONGEST_MOVE, 2).tolist())
            for number, item in enumerate(setup.items)
            if item.moves
        }

    def advance(self, drive: Drive | None) -> None:
        """One step with ideal wheels."""
        self.rover = driven(self.rover, self.fenced(drive))
        self.move_balls()

    def fenced(self, drive: Drive | None) -> Drive:
        """The command as the wheels get it: one that would leave the arena only turns."""
        drive = drive or STILL
        return Drive(0.0, drive.turn_rate) if self._leaves(driven(self.rover, drive)) else drive

    def move_balls(self) -> None:
        """Straight on, and back off the square's edges."""
        self.balls = balls = self.balls.copy()  # earlier frames may not be rendered yet
        edge = self.setup.half_width
        for number, (vx, vy) in self._velocities.items():
            x, y, *rest = balls[number]
            vx, vy = -vx if abs(x + vx) > edge else vx, -vy if abs(y + vy) > edge else vy
            self._velocities[number] = vx, vy
            balls[number] = Observation._make((x + vx, y + vy, *rest))

    def _leaves(self, ahead: Odometry) -> bool:
        """Real wheels may overshoot the edge, so a move that leads no farther out is allowed."""
        edge, (x, y, _) = self.setup.half_width + self.setup.margin, self.rover
        return abs(ahead.x) > max(edge, abs(x)) or abs(ahead.y) > max(edge, abs(y))
