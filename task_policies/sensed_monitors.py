"""Monitors for a real robot, which has no ground truth: they judge from memory, or are told."""

import math

from mml_core.geometry import Camera, Vector
from mml_core.graph import Part
from mml_core.records import (
    SAME_HUE,
    SUCCESS,
    Kind,
    Observation,
    Odometry,
    ProtoObject,
    Tick,
    hue_difference,
)
from task_policies import navigation_monitor
from task_policies.navigation_monitor import NavigationTask, last_seen_at
from task_policies.reaching_monitor import FAILURE_REWARD, TIME_OUT, ReachingMonitor, ReachingTask

Judgement = tuple[float, str | None]  # the reward, and the outcome if the epoch ends

SURE_SHARE = 0.9  # of the pick-up radius, which leaves room for memory's error
OLDEST_TOUCHED = 9  # steps since the object was seen; an older sighting proves no touch
WANDER = 0.02  # metres that an unseen object may have moved, times the root of those steps


def _told(verdict: str) -> Judgement:
    return (1.0 if verdict == SUCCESS else FAILURE_REWARD), verdict


class SensedNavigationMonitor(Part):
    """Collisions are only ever told, by a bumper or an operator. Without `judges`, success too."""

    def __init__(self, task: NavigationTask, judges: bool) -> None:
        self._task, self._judges = task, judges
        self._steps = 0

    def step(
        self, tick: Tick, verdict: str | None, memory: list[ProtoObject], rover: Odometry
    ) -> Judgement:
        self._steps = 0 if tick.starts_epoch else self._steps + 1
        if verdict:
            return _told(verdict)
        targets = (seen for seen in memory if self._task.is_target(seen.hue))
        distances = (math.dist(last_seen_at(target), rover[:2]) for target in targets)
        if self._judges and any(d < SURE_SHARE * self._task.pickup_radius for d in distances):
            return 1.0, SUCCESS
        return 0.0, TIME_OUT if self._steps >= navigation_monitor.TIME_LIMIT else None


class SensedReachingMonitor(Part):
    """The simulation's monitor, shown what memory holds in place of the truth.

    Until a face has been found, the partner is taken to be at `seat`.
    """

    def __init__(self, task: ReachingTask, seat: Vector, judges: bool) -> None:
        self._monitor = ReachingMonitor(task)
        self._partner, self._judges = seat, judges

    def step(
        self,
        tick: Tick,
        verdict: str | None,
        memory: list[ProtoObject],
        hand: Vector,
        camera: Camera,
    ) -> Judgement:
        if verdict:
            return _told(verdict)
        if people := [thing for thing in memory if thing.kind == Kind.PERSON]:
            self._partner = min(people, key=lambda person: person.age).position
        radius = self._monitor.task.reach_radius
        objects = [
            Observation(*thing.position, Kind.OBJECT, hue)
            for thing in memory
            for hue in self._monitor.task.base_rewards
            if self._judges
            and thing.kind == Kind.OBJECT
            and thing.age <= OLDEST_TOUCHED
            and math.dist(hand, thing.position) + WANDER * math.sqrt(thing.age) < radius
            and hue_difference(thing.hue, hue) <= SAME_HUE
        ]
        scene = [*objects, Observation(*self._partner, Kind.PERSON)]
        return self._monitor.step(tick, scene, hand, camera)
