"""The default policy for the rover: find the target, look along the way, then drive round things.

Places are complex numbers. Unless called a spot, they are in the rover's frame.
"""

import cmath
import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mml_core.geometry import Camera
from mml_core.graph import Part
from mml_core.records import STEP_SECONDS, Drive, Observation, Odometry, ProtoObject, Tick
from task_policies.lookout import Lookout
from task_policies.navigation import STRIDES, TURNS
from task_policies.navigation_monitor import NavigationTask

Costs = NDArray[np.float64]  # in steps, one for each plan

HORIZON = 6
COLLISION_COST = 200.0
COST_OF_LEAVING = 0.75  # for each metre, while the rover should only turn
LEAST_SIGMA = 0.03  # metres, for wheels that do not quite follow
SIGMA_GROWTH = 0.02  # metres a step, for what is not known to stand still
PATIENCE = 6  # the most steps that it waits for a look along the way
FRESH = 8  # for how many steps such a look counts
AIM = 0.9  # the share of the pick-up radius at which a plan has arrived
WAY_WORTH_A_LOOK = 0.15  # metres; a shorter way is driven at once

# The thesis's actions, except that the slowest stand still: creeping would be driving blind.
ACTIONS = [Drive(s / STEP_SECONDS, t / STEP_SECONDS) for s in (0.0, *STRIDES[1:]) for t in TURNS]
STOP, FULL_AHEAD = 0, 6
PLANS = np.array(
    [
        [first] * held + [then] * (HORIZON - held)
        for first, held, then in product(range(len(ACTIONS)), (1, 2, 4), (STOP, FULL_AHEAD))
    ]
)
STEPS = np.arange(1, HORIZON + 1)
_STRIDES, _TURNS = (np.array(ACTIONS)[PLANS] * STEP_SECONDS).transpose(2, 0, 1)
_HEADINGS = _TURNS.cumsum(axis=1)
PATHS = (_STRIDES * np.exp(1j * (_HEADINGS - _TURNS / 2))).cumsum(axis=1)
UNTURN = np.exp(-1j * _HEADINGS)
LENGTHS = _STRIDES.sum(axis=1)


class PlannedDriving(Part):
    """Scores every plan against what memory predicts, and takes the first action of the best.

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
        under_way: Any = True
        if spot is None:
            hints = [float(self._task.is_target(hue)) for hue in self._hues]
            costs = _facing_costs(cmath.exp(1j * self._search_heading) * unturn)
        else:
            hints = [self._need_to_look(hue, spot) for hue in self._hues]
            target = (spot - here) * unturn
            if self._waits_for(hints, abs(target)):
                costs = _facing_costs(target)
            else:
                costs, under_way = _arrival_costs(target, AIM * self._task.pickup_radius)
        for thing in memory:
            if not self._task.is_target(thing.hue):
                chances = _collision_chances(thing, here, unturn, self._task.collision_radius)
                costs += COLLISION_COST * (chances * under_way).max(axis=1)
        return [ACTIONS[PLANS[costs.argmin(), 0]], *hints]

    def _start_epoch(self, heading: float) -> None:
        self._lookout = Lookout(self._hues)
        self._search_heading = heading
        self._patience = PATIENCE
        self._not_there: dict[int, int] = {}  # proto-objects by id, with their age

    def _note_looks(
        self, results: Sequence[list[Observation] | None], rover: Odometry, camera: Camera
    ) -> None:
        """The search turns on only after a look, so no rhythm of grants can leave a blind side."""
        answers = zip(self._hue_of_module, results, strict=True)
        hues = [hue for hue, result in answers if result is not None]
        view = 2 * math.atan(camera.lens.width / 2 / camera.lens.fx)
        self._lookout.step(hues, rover, view)
        if any(map(self._task.is_target, hues)):
            whole_turns = max(1, int(view / TURNS[-1] + 0.01))
            self._search_heading = rover.heading + whole_turns * TURNS[-1]

    def _target_spot(self, memory: list[ProtoObject], here: complex) -> complex | None:
        """Where a target was last seen, unless the rover has since been there in vain."""
        targets = (thing for thing in memory if self._task.is_target(thing.hue))
        for thing in sorted(targets, key=lambda thing: thing.age):
            # Targets stand still, so the velocity that memory has applied is noise.
            spot = complex(thing.x - thing.age * thing.vx, thing.y - thing.age * thing.vy)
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


def _facing_costs(direction: complex) -> Costs:
    return np.abs(np.angle(direction * UNTURN[:, :2])).sum(axis=1) + COST_OF_LEAVING * LENGTHS


def _arrival_costs(target: complex, radius: float) -> tuple[Costs, NDArray[np.bool_]]:
    """The steps until each plan arrives, and which of its steps are driven before it has."""
    offsets = target - PATHS
    distances = np.abs(offsets)
    short = np.minimum.accumulate(distances, axis=1) > radius
    bearings = np.abs(np.angle(offsets[:, -1] * UNTURN[:, -1]))
    beyond_horizon = distances[:, -1] / STRIDES[-1] + bearings / TURNS[-1]
    steps_short = short.sum(axis=1)
    # The first distance settles ties in favour of starting now.
    costs = steps_short + short[:, -1] * beyond_horizon + distances[:, 0]
    return costs, steps_short[:, None] + 1 >= STEPS


def _collision_chances(
    thing: ProtoObject, here: complex, unturn: complex, radius: float
) -> NDArray[np.float64]:
    """At each step of each plan: a soft disc, which thins as the uncertainty outgrows it."""
    place, velocity = (complex(thing.x, thing.y) - here) * unturn, complex(thing.vx, thing.vy)
    sigmas = LEAST_SIGMA + thing.sigma + (SIGMA_GROWTH if thing.moving else 0.0) * STEPS
    gaps = np.abs(PATHS - (place + velocity * unturn * STEPS)) - radius
    normal_tail = (1 - np.tanh(gaps * (0.85 / sigmas))) / 2
    return normal_tail * np.minimum(1.0, (radius / sigmas) ** 2)
