"""Scores short plans for the rover, in steps, and gives the first action of the best.

Places are complex numbers in the rover's frame. Arrays have a row for each plan.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mml_core.records import STEP_SECONDS, Drive, ProtoObject
from task_policies.navigation import STRIDES, TURNS

Floats = NDArray[np.float64]

HORIZON = 6
COLLISION_COST = 200.0
BLOCKED_COST = 12.0  # of ending where an obstacle stands between the rover and the target
COST_OF_LEAVING = 0.75  # for each metre, while the rover should only turn
LEAST_SIGMA = 0.03  # metres, for wheels that do not quite follow
SIGMA_GROWTH = 0.02  # metres a step, for what is not known to stand still

# The thesis's actions, except that the slowest stand still: creeping would be driving blind.
ACTIONS = [Drive(s / STEP_SECONDS, t / STEP_SECONDS) for s in (0.0, *STRIDES[1:]) for t in TURNS]
STOP, FULL_AHEAD, FULL_RIGHT, FULL_LEFT = 0, 6, 7, 8
_STEADY = [
    [first] * held + [then] * HORIZON
    for first, held, then in product(range(len(ACTIONS)), (1, 2, 4), (STOP, FULL_AHEAD))
]
# Out to one side and back.
_SWERVES = [
    [out] * held + [FULL_AHEAD] * past + [back] * held + [FULL_AHEAD] * HORIZON
    for out, held, past in product(range(len(ACTIONS)), (1, 2), (1, 2))
    if ACTIONS[out].turn_rate
    for back in [FULL_RIGHT if ACTIONS[out].turn_rate > 0 else FULL_LEFT]
]
PLANS = np.array([plan[:HORIZON] for plan in _STEADY + _SWERVES])
STEPS = np.arange(1, HORIZON + 1)
_STRIDES, _TURNS = (np.array(ACTIONS)[PLANS] * STEP_SECONDS).transpose(2, 0, 1)
_HEADINGS = _TURNS.cumsum(axis=1)
PATHS = (_STRIDES * np.exp(1j * (_HEADINGS - _TURNS / 2))).cumsum(axis=1)
UNTURN = np.exp(-1j * _HEADINGS)
LENGTHS = _STRIDES.sum(axis=1)
STANDING = (_STRIDES == 0).mean(axis=1)


class Obstacle(NamedTuple):
    places: NDArray[np.complex128]  # at each step up to the horizon
    sigmas: Floats
    radius: float

    @classmethod
    def seen_from(
        cls, thing: ProtoObject, here: complex, unturn: complex, radius: float
    ) -> "Obstacle":
        """`unturn` rotates the fixed frame's directions into the rover's."""
        place, velocity = complex(thing.x, thing.y) - here, complex(thing.vx, thing.vy)
        sigmas = LEAST_SIGMA + thing.sigma + (SIGMA_GROWTH if thing.moving else 0.0) * STEPS
        return cls(place * unturn + velocity * unturn * STEPS, sigmas, radius)

    def chances_on_paths(self) -> Floats:
        return self._chances(np.abs(PATHS - self.places), self.sigmas)

    def chances_beyond(self, ways: NDArray[np.complex128]) -> Floats:
        """Of meeting it, as it stands at the horizon, on straight `ways` from the plans' ends."""
        offsets = self.places[-1] - PATHS[:, -1]
        along = ((offsets * ways.conj()).real / (np.abs(ways) ** 2 + 1e-9)).clip(0, 1)
        return self._chances(np.abs(offsets - along * ways), self.sigmas[-1])

    def _chances(self, distances: Floats, sigmas: Floats) -> Floats:
        """A disc whose edge is about a normal tail, and which thins as sigma outgrows it."""
        tail = 1 - np.tanh((distances - self.radius) * (0.85 / sigmas))
        return tail * (np.minimum(1.0, (self.radius / sigmas) ** 2) / 2)


def best_to_face(direction: complex, obstacles: Sequence[Obstacle]) -> Drive:
    """Turns on the spot, unless something is about to hit the rover there."""
    costs = np.abs(np.angle(direction * UNTURN[:, :2])).sum(axis=1) + COST_OF_LEAVING * LENGTHS
    for obstacle in obstacles:
        costs += COLLISION_COST * obstacle.chances_on_paths().max(axis=1)
    return ACTIONS[PLANS[costs.argmin(), 0]]


def best_to_reach(
    target: complex, radius: float, obstacles: Sequence[Obstacle], stalled: int
) -> Drive:
    """The first action of the plan with the least cost, in steps (receding-horizon control).

        cost = steps until within `radius` of `target`
             + COLLISION_COST · Σ_obstacles max_steps p(collision)

    A plan that has not arrived by the horizon also costs the steps to turn and drive straight on,
    and `BLOCKED_COST` for the chance of an obstacle on that way. The more steps the rover has
    `stalled`, the more such a plan costs for standing.
    """
    offsets = target - PATHS
    distances = np.abs(offsets)
    short = np.minimum.accumulate(distances, axis=1) > radius
    steps_short = short.sum(axis=1)
    driven = steps_short[:, None] + 1 >= STEPS
    bearings = np.abs(np.angle(offsets[:, -1] * UNTURN[:, -1]))
    beyond = distances[:, -1] / STRIDES[-1] + bearings / TURNS[-1]
    costs = steps_short + distances[:, 0]  # the distance settles ties in favour of starting now
    beyond += stalled * STANDING
    for obstacle in obstacles:
        costs += COLLISION_COST * (obstacle.chances_on_paths() * driven).max(axis=1)
        beyond += BLOCKED_COST * obstacle.chances_beyond(offsets[:, -1])
    return ACTIONS[PLANS[(costs + short[:, -1] * beyond).argmin(), 0]]
