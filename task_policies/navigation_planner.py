"""The default policy for the rover: find the target, look along the way, then drive round things.

Places are complex numbers. Unless called a spot, they are in the rover's frame.
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any

from mml_core.geometry import Camera
from mml_core.graph import Part
from mml_core.records import Observation, Odometry, ProtoObject, Tick
from task_policies.driving_plans import Obstacle, best_to_face, best_to_reach
from task_policies.lookout import Lookout
from task_policies.navigation import TURNS
from task_policies.navigation_monitor import NavigationTask, last_seen_at

PATIENCE = 6  # the most steps that it waits for a look along the way
FRESH = 8  # for how many steps such a look counts
AIM = 0.9  # the share of the pick-up radius at which a plan has arrived
WAY_WORTH_A_LOOK = 0.15  # metres; a shorter way is driven at once


class PlannedDriving(Part):
    """Learns nothing, and plans anew in each step from what memory predicts.

    `results` are the answers of the modules, and `hues` says what each of them looks for.
    Outputs: the command, then for each distinct hue a hint, from 0 to 1, that it needs a look.
    """

    def __init__(self, task: NavigationTask, hues: Sequence[float]) -> None:
        self._task = task
        self._hue_of_module = hues
        self._hues = list(dict.fromkeys(hues))
        self._start_epoch(0.0)

    def step(
        self,
        tick: Tick,
        memory: list[ProtoObject],
        rover: Odometry,
        camera: Camera,
        results: Sequence[list[Observation] | None],
        outcome: str | None,
    ) -> list[Any]:
        if outcome:
            return [None, *[0.0] * len(self._hues)]
        if tick.starts_epoch:
            self._start_epoch(rover.heading)
        self._note_looks(results, rover, camera)
        here, unturn = complex(rover.x, rover.y), cmath.exp(-1j * rover.heading)
        spot = self._target_spot(memory, here)
        obstacles = [
            Obstacle.seen_from(thing, here, unturn, self._task.collision_radius)
            for thing in memory
            if not self._task.is_target(thing.hue)
        ]
        if spot is None:
            hints = [float(self._task.is_target(hue)) for hue in self._hues]
            action = best_to_face(cmath.exp(1j * self._search_heading) * unturn, obstacles)
        else:
            hints = [self._need_to_look(hue, spot) for hue in self._hues]
            target = (spot - here) * unturn
            if self._waits_for(hints, abs(target)):
                action = best_to_face(target, obstacles)
            else:
                radius = AIM * self._task.pickup_radius
                action = best_to_reach(target, radius, obstacles, self._stalled)
                self._stalled += action.speed == 0
        return [action, *hints]

    def _start_epoch(self, heading: float) -> None:
        self._lookout = Lookout(self._hues)
        self._search_heading = heading
        self._patience = PATIENCE
        self._stalled = 0
        self._not_there: dict[int, int] = {}  # proto-objects by id, with their age

    def _note_looks(
        self, results: Sequence[list[Observation] | None], rover: Odometry, camera: Camera
    ) -> None:
        """The search turns on only after a look, so no rhythm of grants can leave a blind side."""
        answers = zip(self._hue_of_module, results, strict=True)
        hues = [hue for hue, result in answers if result is not None]
        self._lookout.step(hues, rover, camera.lens.view)
        if any(map(self._task.is_target, hues)):
            whole_turns = max(1, int(camera.lens.view / TURNS[-1] + 0.01))
            self._search_heading = rover.heading + whole_turns * TURNS[-1]

    def _target_spot(self, memory: list[ProtoObject], here: complex) -> complex | None:
        """Where a target was last seen, unless the rover has since been there in vain."""
        targets = (thing for thing in memory if self._task.is_target(thing.hue))
        for thing in sorted(targets, key=lambda thing: thing.age):
            spot = complex(*last_seen_at(thing))
            arrived = abs(spot - here) < AIM * self._task.pickup_radius / 2
            if arrived or thing.age > self._not_there.get(thing.id, math.inf):
                self._not_there[thing.id] = thing.age
            else:
                self._not_there.pop(thing.id, None)
                return spot
        return None

    def _need_to_look(self, hue: float, spot: complex) -> float:
        if self._task.is_target(hue):
            return 0.0
        return min(1.0, self._lookout.steps_since_seen(hue, spot) / FRESH)

    def _waits_for(self, needs: list[float], distance: float) -> bool:
        """Standing is a risk too, so it waits only once an epoch, and not for long."""
        worth_it = max(needs) == 1 and distance > self._task.pickup_radius + WAY_WORTH_A_LOOK
        self._patience = self._patience - 1 if worth_it else -1
        return self._patience >= 0
