"""Module Management Learning (Karaoguz 2012, section 3.2), with the repairs in docs/learning.md."""

import math
from collections import deque
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat

from mml_core.arrays import checked_array
from mml_core.geometry import clamp
from mml_core.sampling import softmax_choice
from mml_manager.learners.base import Floats, Learner, Situation
from mml_manager.learners.options import checked_options

LEAST_WEIGHT = 0.05
TIME_CONSTANT_LIMITS = (0.001, 1.0)
LEAST_REWARD = -1.0

Rate = Annotated[float, Field(ge=0, le=1)]


class ModuleManagement(Learner):
    """The module with the largest m = w · y · a wins.

    With k the module that has held the resource for d steps, f = sigmoid(d / τ[k, i] − 2), and
    y = 1 − f for k itself (self inhibition) and f for the others (lateral inhibition). A reward r
    updates the last `history` grants, n steps back:

        w ← max(0.05, w + α γⁿ (r − w))        τ[earlier, later] ← τ − β r

    Regulation scales α and β by exp(−`regulation` · (r̄ + 1)), where r̄ is the smoothed reward.
    A `temperature` above zero draws the winner by softmax. The defaults are those of Table 4.2.
    """

    @checked_options
    def __init__(
        self,
        modules: int,
        rng: np.random.Generator,
        alpha: Rate = 0.05,
        beta: Rate = 0.05,
        gamma: Rate = 1.0,
        history: Annotated[int, Field(ge=1, le=10**6)] = 10,
        regulation: NonNegativeFloat = 3.0,
        smoothing: Annotated[float, Field(ge=1)] = 100.0,
        temperature: NonNegativeFloat = 0.0,
    ) -> None:
        super().__init__(modules, rng)
        self._alpha, self._beta, self._gamma = alpha, beta, gamma
        self._regulation, self._smoothing, self._temperature = regulation, smoothing, temperature
        self.weights = np.ones(modules)
        self.time_constants = self._new_time_constants()
        self.mean_reward = 0.0
        self._recent: deque[int] = deque(maxlen=history)
        self._steps_held = 0

    def _new_time_constants(self) -> Floats:
        return self.rng.uniform(*TIME_CONSTANT_LIMITS, (self.modules, self.modules))

    def choose(self, situation: Situation) -> int:
        modulated = self.weights * situation.activity
        if self._recent:
            active = self._recent[-1]
            release = 1 / (1 + np.exp(2 - self._steps_held / self.time_constants[active]))
            release[active] = 1 - release[active]
            modulated *= release
        asking = situation.activity.nonzero()[0]
        return int(asking[softmax_choice(modulated[asking].tolist(), self._temperature, self.rng)])

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if granted is not None:
            stays = bool(self._recent) and self._recent[-1] == granted
            self._steps_held = self._steps_held + 1 if stays else 1
            self._recent.append(granted)

    def reward(self, value: float) -> None:
        if self.frozen or value == 0:
            return
        self.mean_reward += (value - self.mean_reward) / self._smoothing
        pace = math.exp(-self._regulation * max(0.0, self.mean_reward - LEAST_REWARD))
        for steps_back, module in enumerate(reversed(self._recent), start=1):
            weight = self.weights[module]
            change = self._alpha * pace * self._gamma**steps_back * (value - weight)
            self.weights[module] = max(LEAST_WEIGHT, weight + change)
        for transition in pairwise(self._recent):
            sooner = self.time_constants[transition] - self._beta * pace * value
            self.time_constants[transition] = clamp(sooner, *TIME_CONSTANT_LIMITS)

    def end_episode(self) -> None:
        self._recent.clear()

    def add_module(self) -> None:
        super().add_module()
        known, self.time_constants = self.time_constants, self._new_time_constants()
        self.time_constants[:-1, :-1] = known
        self.weights = np.append(self.weights, 1.0)

    def worth(self) -> Floats:
        return self.weights.copy()

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.weights.tolist(),
            "time_constants": self.time_constants.tolist(),
            "mean_reward": self.mean_reward,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.weights = checked_array(state["weights"], self.modules)
        stored = checked_array(state["time_constants"], self.modules, self.modules)
        self.time_constants = stored.clip(*TIME_CONSTANT_LIMITS)
        self.mean_reward = float(checked_array(state["mean_reward"]))
