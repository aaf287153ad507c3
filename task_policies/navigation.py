"""The thesis's policies for the rover (5.1.3 and 5.2). All choose among the same nine actions."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from operator import add

import numpy as np

from mml_core.geometry import Camera
from mml_core.records import STEP_SECONDS, Drive, Odometry, ProtoObject, Tick
from mml_core.sampling import softmax_choice
from task_policies.lookout import bearing_of
from task_policies.navigation_monitor import NavigationTask
from task_policies.policy import Policy
from task_policies.q_table import QTable, State, discretise

STRIDES = (0.02, 0.1, 0.2)  # metres a step
TURNS = (0.0, -math.pi / 4, math.pi / 4)  # radians a step
ACTIONS = [Drive(s / STEP_SECONDS, t / STEP_SECONDS) for s in STRIDES for t in TURNS]
TEMPERATURE = 0.01
LEVELS = 10
FARTHEST = 2.5  # metres; whatever is farther is at the last level of distance
NOTHING_KNOWN = (0, 0, 0)


class RandomDriving(Policy):
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def step(self, *_: object) -> tuple[Drive]:
        return (ACTIONS[int(self._rng.random() * len(ACTIONS))],)


class QLearningDriving(Policy):
    """Modular Q-learning: each Q-function sees its own state, and learns from the whole reward.

        p(a) ∝ exp(Σ_i Q_i(s_i, a) / TEMPERATURE)

    This is Eq 3.7 of Karaoguz 2012, with a softmax in place of the maximum, for exploration.
    """

    def __init__(self, functions: Sequence[str], rng: np.random.Generator) -> None:
        self._tables = {name: QTable(len(ACTIONS)) for name in functions}
        self._rng = rng
        self._states: Sequence[State] = ()
        self._action = 0

    def tables(self) -> dict[str, QTable]:
        return self._tables

    @abstractmethod
    def states(self, memory: list[ProtoObject], rover: Odometry, camera: Camera) -> Sequence[State]:
        """One for each Q-function."""

    def step(
        self,
        tick: Tick,
        memory: list[ProtoObject],
        rover: Odometry,
        camera: Camera,
        reward: float,
        outcome: str | None,
    ) -> tuple[Drive | None]:
        before, states = self._states, self.states(memory, rover, camera)
        values: list[float] = []
        for number, table in enumerate(self._tables.values()):
            if before and not self.frozen:
                following = None if outcome else states[number]
                table.update(before[number], self._action, reward, following)
            row = table.values(states[number])
            values = list(map(add, values, row)) if values else row
        if outcome:
            self._states = ()
            return (None,)
        self._states, self._action = states, softmax_choice(values, TEMPERATURE, self._rng)
        return (ACTIONS[self._action],)


class ModularDriving(QLearningDriving):
    """One Q-function sees the nearest target's distance, bearing and motion; one the obstacle's."""

    def __init__(self, task: NavigationTask, rng: np.random.Generator) -> None:
        super().__init__(("target", "obstacle"), rng)
        self._task = task

    def states(self, memory: list[ProtoObject], rover: Odometry, camera: Camera) -> Sequence[State]:
        x, y, _ = rover
        nearest: dict[bool, tuple[float, ProtoObject]] = {}
        for thing in memory:
            role = self._task.is_target(thing.hue)
            distance = math.hypot(thing.x - x, thing.y - y)
            if role not in nearest or distance < nearest[role][0]:
                nearest[role] = distance, thing
        states = [NOTHING_KNOWN, NOTHING_KNOWN]
        for is_target, (distance, thing) in nearest.items():
            states[not is_target] = (
                discretise(distance, 0.0, FARTHEST, LEVELS),
                discretise(bearing_of(thing.x, thing.y, rover), -math.pi, math.pi, LEVELS),
                int(thing.moving == 1),
            )
        return states


class NonModularDriving(QLearningDriving):
    """One Q-function of the image column in which each hue is seen now, or 0 where it is not."""

    def __init__(self, hues: Sequence[float], rng: np.random.Generator) -> None:
        super().__init__(("whole",), rng)
        self._hues = hues

    def states(self, memory: list[ProtoObject], rover: Odometry, camera: Camera) -> Sequence[State]:
        columns = dict.fromkeys(self._hues, 0)
        for thing in memory:
            if thing.age == 0 and (pixel := camera.project(thing.position)):
                columns[thing.hue] = 1 + int(pixel[0] + 0.25)  # centres are whole or half pixels
        return [tuple(columns.values())]
