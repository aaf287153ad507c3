"""A working memory that knows how fast things move, and how unsure it is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mml_core.records import UNKNOWN, Kind, Observation, ProtoObject, Tick
from scene_memory.working_memory import WorkingMemory

LEAST_SIGMA = 1e-4


class Spread(NamedTuple):
    """The covariance of position and velocity, which is the same along x and y."""

    position: float
    cross: float
    velocity: float


class KalmanMemory(WorkingMemory):
    """A constant-velocity Kalman filter (Kalman 1960) for each proto-object, in the plane.

    Along each axis the state is x = (position, velocity), with the covariance P. An observation z
    has the standard deviation σ. In each step:

        predict:  x ← F x,  P ← F P Fᵀ + diag(wander², acceleration²),  F = [[1, 1], [0, 1]]
        correct:  K = P Hᵀ / (H P Hᵀ + σ²),  x ← x + K (z − H x),  P ← P − K H P,  H = [1, 0]

    What a module reports as still stays where it is, and its observations are averaged.

    Args:
        max_age: For how many steps a proto-object is kept without an observation.
        gate: The most metres between an observation and the proto-object that it updates.
        wander: The standard deviation of a step's jump in position, in metres.
        acceleration: That of a step's change in velocity, in metres a step.
        speed: That of the velocity of something new, in metres a step.
    """

    def __init__(
        self,
        max_age: int,
        gate: float,
        wander: float = 0.02,
        acceleration: float = 0.002,
        speed: float = 0.01,
    ) -> None:
        super().__init__(max_age, gate)
        self._wander, self._acceleration, self._speed = wander**2, acceleration**2, speed**2
        self._spreads: dict[int, Spread] = {}

    def step(
        self, tick: Tick, sources: Sequence[list[Observation] | None]
    ) -> tuple[list[ProtoObject]]:
        """Takes the `tick` and the `sources` as `WorkingMemory` does. Returns the proto-objects."""
        self._spreads = {known.id: self._spreads[known.id] for known in self.objects}
        return super().step(tick, sources)

    def predicted(self, known: ProtoObject) -> ProtoObject:
        x, y, z, kind, hue, sigma, moving, number, age, source, vx, vy = known
        if moving == 0 and kind == Kind.OBJECT:
            return ProtoObject(x, y, z, kind, hue, sigma, moving, number, age + 1, source)
        position, cross, velocity = self._spreads[number]
        position += 2 * cross + velocity + self._wander
        self._spreads[number] = Spread(position, cross + velocity, velocity + self._acceleration)
        sigma = math.sqrt(position)
        return ProtoObject(
            x + vx, y + vy, z, kind, hue, sigma, moving, number, age + 1, source, vx, vy
        )

    def corrected(self, known: ProtoObject, seen: Observation, source: int) -> ProtoObject:
        position, cross, velocity = self._spreads[known.id]
        total = position + max(seen.sigma, LEAST_SIGMA) ** 2
        gain, velocity_gain = position / total, cross / total
        spread = Spread(position * (1 - gain), cross * (1 - gain), velocity - cross * velocity_gain)
        self._spreads[known.id] = spread
        dx, dy = seen.x - known.x, seen.y - known.y
        moving = known.moving if seen.moving == UNKNOWN else seen.moving
        x, y, z = known.x + gain * dx, known.y + gain * dy, known.z + gain * (seen.z - known.z)
        vx, vy = known.vx + velocity_gain * dx, known.vy + velocity_gain * dy
        sigma, speeds = math.sqrt(spread.position), (vx, vy) if moving else (0.0, 0.0)
        return ProtoObject(
            x, y, z, seen.kind, seen.hue, sigma, moving, known.id, 0, source, *speeds
        )

    def created(self, seen: Observation, source: int) -> ProtoObject:
        new = super().created(seen, source)
        self._spreads[new.id] = Spread(max(seen.sigma, LEAST_SIGMA) ** 2, 0.0, self._speed)
        return new
