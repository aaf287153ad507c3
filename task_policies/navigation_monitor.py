"""Judges collecting a target among obstacles (thesis 5.1.4)."""

import math
from dataclasses import dataclass

from mml_core.geometry import clamp
from mml_core.graph import Part
from mml_core.records import (
    COLLISION,
    SAME_HUE,
    SUCCESS,
    Observation,
    Odometry,
    ProtoObject,
    Tick,
    hue_difference,
)
from task_policies.reaching_monitor import TIME_OUT

TIME_LIMIT = 400


@dataclass(frozen=True)
class NavigationTask:
    """Whatever has another hue than the target is an obstacle. Radii are between centres."""

    target_hue: float
    pickup_radius: float
    collision_radius: float

    def is_target(self, hue: float) -> bool:
        return hue_difference(hue, self.target_hue) <= SAME_HUE


class NavigationMonitor(Part):
    """Outputs the reward, and the outcome when the epoch ends.

    A contact at any time during a step counts, and a collision outweighs a pick-up.
    """

    def __init__(self, task: NavigationTask) -> None:
        self.task = task
        self._steps = 0
        self._offsets: list[tuple[float, float]] = []
        self._contacts: list[tuple[float, str]] = []

    def step(
        self, tick: Tick, scene: list[Observation], rover: Odometry
    ) -> tuple[float, str | None]:
        task, (x, y, _) = self.task, rover
        before, self._offsets = self._offsets, [(ball.x - x, ball.y - y) for ball in scene]
        if tick.starts_epoch:
            self._steps = 0
            self._contacts = [
                (task.pickup_radius, SUCCESS)
                if task.is_target(ball.hue)
                else (task.collision_radius, COLLISION)
                for ball in scene
            ]
            return 0.0, None
        self._steps += 1
        outcome = TIME_OUT if self._steps >= TIME_LIMIT else None
        for start, end, (radius, contact) in zip(
            before, self._offsets, self._contacts, strict=True
        ):
            if closest_approach(*start, *end) < radius:
                if contact == COLLISION:
                    return -1.0, COLLISION
                outcome = SUCCESS
        return float(outcome == SUCCESS), outcome


def last_seen_at(target: ProtoObject) -> tuple[float, float]:
    """Targets stand still, so the velocity that memory has applied is noise."""
    return target.x - target.age * target.vx, target.y - target.age * target.vy


def closest_approach(x0: float, y0: float, x1: float, y1: float) -> float:
    """The distance from the origin to the line between two points."""
    dx, dy = x1 - x0, y1 - y0
    along = clamp(-(x0 * dx + y0 * dy) / (dx * dx + dy * dy or 1.0), 0.0, 1.0)
    return math.hypot(x0 + along * dx, y0 + along * dy)
