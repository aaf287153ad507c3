"""The reaching scene as every simulator shares it: its layout, and how objects and hand move."""

import math
from dataclasses import dataclass

from mml_core.geometry import Lens, Vector, clamp
from mml_core.icub import LEFT_SHOULDER
from mml_core.records import Kind, Observation
from mml_core.sampling import stream

TABLE_HEIGHT = 0.68
TABLE_AHEAD = (0.16, 0.66)
TABLE_SIDEWAYS = (-0.4, 0.4)
OBJECT_RADIUS = 0.025
OBJECT_HEIGHT = TABLE_HEIGHT + OBJECT_RADIUS
LONGEST_MOVE = 0.05
FACE_RADIUS = 0.07
HAND_HEIGHT = TABLE_HEIGHT + 0.07
ARM_REACH = (0.25, 0.33)  # from shoulder to palm; the elbow does not fold any further
HOME_GAZE: Vector = (0.38, 0.0, OBJECT_HEIGHT)


@dataclass(frozen=True)
class TabletopSetup:
    lens: Lens
    hues: tuple[float, ...]
    move_chances: tuple[float, ...]  # for each object, in each step
    ahead: tuple[float, float]  # where objects may be
    sideways: tuple[float, float]
    partners: tuple[Vector, ...]
    hand_home: Vector
    hand_speeds: tuple[float, float]  # metres a step, ahead and sideways


class Tabletop:
    """Objects move by the seed and the epoch alone, so every method meets the same epochs."""

    def __init__(self, setup: TabletopSetup, seed: int) -> None:
        self.setup = setup
        self.objects: list[Vector] = []
        self.hand = setup.hand_home
        self.epoch = -1
        self._seed = seed

    def reset(self) -> None:
        self.epoch += 1
        self._rng = stream(self._seed, f"tabletop {self.epoch}")
        (near, far), (right, left) = self.setup.ahead, self.setup.sideways
        self.objects = [
            (near + u * (far - near), right + v * (left - right), OBJECT_HEIGHT)
            for u, v in self._rng.random((len(self.setup.hues), 2)).tolist()
        ]
        self.hand = self.setup.hand_home

    def advance(self, hand_target: Vector | None) -> None:
        setup = self.setup
        draws = self._rng.random((len(self.objects), 3)).tolist()
        self.objects = [
            (
                clamp(x + (2 * u - 1) * LONGEST_MOVE, *setup.ahead),
                clamp(y + (2 * v - 1) * LONGEST_MOVE, *setup.sideways),
                z,
            )
            if roll < chance
            else (x, y, z)
            for (x, y, z), chance, (roll, u, v) in zip(
                self.objects, setup.move_chances, draws, strict=True
            )
        ]
        if hand_target is not None:
            self.hand = self._hand_towards(hand_target)

    def truth(self) -> list[Observation]:
        objects = zip(self.objects, self.setup.hues, strict=True)
        return [
            *(Observation(*position, Kind.OBJECT, hue) for position, hue in objects),
            *(Observation(*position, Kind.PERSON) for position in self.setup.partners),
        ]

    def _hand_towards(self, target: Vector) -> Vector:
        """One step at limited speed, a little above the table and within the arm's reach."""
        (x, y, z), (ahead, sideways) = self.hand, self.setup.hand_speeds
        x += clamp(target[0] - x, -ahead, ahead) - LEFT_SHOULDER[0]
        y += clamp(target[1] - y, -sideways, sideways) - LEFT_SHOULDER[1]
        least, most = (math.sqrt(reach**2 - (z - LEFT_SHOULDER[2]) ** 2) for reach in ARM_REACH)
        distance = math.hypot(x, y)
        scale = clamp(distance, least, most) / distance
        return LEFT_SHOULDER[0] + scale * x, LEFT_SHOULDER[1] + scale * y, z
