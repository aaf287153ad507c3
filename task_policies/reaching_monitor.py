"""Judges reaching while interacting (thesis 4.2.4)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from mml_core.geometry import Camera, Vector
from mml_core.graph import Part
from mml_core.records import SUCCESS, Kind, Observation, Tick

TIME_LIMIT = 25
EYE_CONTACT = math.radians(8)
FAILURE_REWARD = -1.0
BORED, TIME_OUT = "bored", "time-out"


@dataclass(frozen=True)
class ReachingTask:
    base_rewards: Mapping[float, float]  # by hue; other objects do not count
    boredom_rates: tuple[float, ...]  # for each partner
    reach_radius: float


class ReachingMonitor(Part):
    """Outputs the reward, and the outcome when the epoch ends."""

    def __init__(self, task: ReachingTask) -> None:
        self.task = task
        self._steps = 0
        self._ignored_for = [0] * len(task.boredom_rates)

    def step(
        self, tick: Tick, scene: list[Observation], hand: Vector, camera: Camera
    ) -> tuple[float, str | None]:
        task = self.task
        if tick.starts_epoch:
            self._steps, self._ignored_for = 0, [0] * len(task.boredom_rates)
            return 0.0, None
        self._steps += 1
        partners = (thing for thing in scene if thing.kind == Kind.PERSON)
        self._ignored_for = [
            0 if camera.angle_to(partner.position) <= EYE_CONTACT else steps + 1
            for partner, steps in zip(partners, self._ignored_for, strict=True)
        ]
        if any(n * rate > 1 for n, rate in zip(self._ignored_for, task.boredom_rates, strict=True)):
            return FAILURE_REWARD, BORED
        if self._steps >= TIME_LIMIT:
            return FAILURE_REWARD, TIME_OUT
        touched = [
            (distance, task.base_rewards[thing.hue])
            for thing in scene
            if thing.hue in task.base_rewards
            and (distance := math.dist(hand, thing.position)) < task.reach_radius
        ]
        if touched:
            return min(touched)[1] + (TIME_LIMIT - self._steps) / TIME_LIMIT, SUCCESS  # Eq 4.9
        return 0.0, None
