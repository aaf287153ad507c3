"""What parts tell each other. Positions are in metres, in the one fixed frame."""

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mml_core.geometry import Vector, clamp

T = TypeVar("T")
Pixels = NDArray[np.uint8]

STEP_SECONDS = 0.5
SUCCESS, COLLISION = "success", "collision"
NO_HUE = -1.0
SAME_HUE = 12.0  # degrees
UNKNOWN = -1
HALF_TURN = 3.141592653  # π, rounded down as headings are rounded


class Tick(NamedTuple):
    time: float
    starts_epoch: bool


class Frame:
    """One BGR image. It is rendered or decoded only if somebody reads its pixels."""

    def __init__(self, source: Callable[[], Pixels]) -> None:
        self._source = source
        self._derived: dict[Callable[[Pixels], Any], Any] = {}

    @cached_property
    def pixels(self) -> Pixels:
        return self._source()

    def derived(self, transform: Callable[[Pixels], T]) -> T:
        """`transform(pixels)`, computed once for all the modules that share this frame."""
        if transform not in self._derived:
            self._derived[transform] = transform(self.pixels)
        return self._derived[transform]


class Request(NamedTuple):
    """How much a module asks for the resource, from 0 to 1, and for a gaze where, in metres."""

    activity: float
    target: Vector | None = None


NO_REQUEST = Request(0.0)


class Kind(IntEnum):
    OBJECT = 0
    PERSON = 1
    HAND = 2


class Observation(NamedTuple):
    """One sighting of one thing. In simulation the ground truth is a list of these too."""

    x: float
    y: float
    z: float
    kind: int = Kind.OBJECT
    hue: float = NO_HUE  # degrees
    sigma: float = 0.0  # standard deviation of the position
    moving: int = UNKNOWN  # 0 or 1, from a module that can tell

    @property
    def position(self) -> Vector:
        return self.x, self.y, self.z


class ProtoObject(NamedTuple):
    """What memory believes about one thing."""

    x: float
    y: float
    z: float
    kind: int
    hue: float
    sigma: float
    moving: int
    id: int
    age: int  # steps since it was last observed
    source: int  # which of the memory's inputs last observed it
    vx: float = 0.0  # metres a step
    vy: float = 0.0

    @property
    def position(self) -> Vector:
        return self.x, self.y, self.z


def hue_difference(a: float, b: float) -> float:
    """In degrees. `NO_HUE` is near no colour, though as a number it lies beside red."""
    return abs((a - b + 180) % 360 - 180) if (a == NO_HUE) == (b == NO_HUE) else math.inf


class Drive(NamedTuple):
    speed: float  # metres a second
    turn_rate: float  # radians a second, to the left


class Odometry(NamedTuple):
    """A base's pose: metres in the fixed frame, and radians to the left of the x axis."""

    x: float
    y: float
    heading: float

    @classmethod
    def at(cls, x: float, y: float, heading: float) -> "Odometry":
        """With the heading within ±π and rounded, so that it survives a ROS message exactly."""
        return cls(x, y, clamp(round(math.remainder(heading, math.tau), 9), -HALF_TURN, HALF_TURN))


class EpochResult(NamedTuple):
    epoch: int
    outcome: str
    reward: float
    steps: int
    grants: dict[str, int]


def percent(epochs: Sequence[EpochResult], outcome: str = SUCCESS) -> float:
    return 100 * sum(result.outcome == outcome for result in epochs) / max(1, len(epochs))
