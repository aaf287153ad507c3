"""Module Management Learning (Karaoguz 2012, section 3.2), repaired: docs/other-learners.md."""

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
    """Grants the module with the largest modulated activity.

    Module i has a weight w and asks with activity a. With k the module that has held the resource
    for d steps:

        m_i = w_i · y_i · a_i                                   (Eq 3.8)
        y_i = 1 − f_i for i = k, and f_i for the others         (Eq 3.9)
        f_i = 1 / (1 + exp(2 − d / τ[k, i]))                    (Eq 3.10, repaired)

    A reward r updates the last grants, where n counts the steps back:

        w ← max(0.05, w + α ρ γⁿ (r − w))                       (Eq 3.13, repaired)
        τ[earlier, later] ← clip(τ − β ρ r, 0.001, 1)           (Eq 3.14)
        r̄ ← r̄ + (r − r̄) / smoothing                             (Eq 3.15)
        ρ = exp(−regulation · max(0, r̄ + 1))                    (Eqs 3.16 and 3.17)

    The equations are those of Karaoguz, *Learning of Information Gathering in Modular Intelligent
    Systems* (2012), and the defaults are those of its Table 4.2.

    Args:
        modules: How many modules there are.
        rng: Draws the first time constants τ, and settles ties.
        alpha: The learning rate α of the weights, from 0 to 1.
        beta: The learning rate β of the time constants, from 0 to 1.
        gamma: The discount γ for each step back, from 0 to 1.
        history: How many of the last grants a reward credits.
        regulation: How much a high mean reward r̄ slows learning. 0 keeps the rates fixed.
        smoothing: Over about how many rewards r̄ is averaged.
        temperature: Above 0, the winner is drawn with probability ∝ exp(m / temperature)
            (Eq 3.12).

    Raises:
        MmlError: An option is out of its range.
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
        self._has_ended = False  # the last grants are kept for a reward that follows the end

    def _new_time_constants(self) -> Floats:
        return self.rng.uniform(*TIME_CONSTANT_LIMITS, (self.modules, self.modules))

    def release(self, steps_held: int, time_constants: Floats) -> Floats:
        """f of Eq 3.10."""
        return 1 / (1 + np.exp(2 - steps_held / time_constants))

    def weight_change(self, weight: float, discount: float, reward: float) -> float:
        """What α multiplies in Eq 3.13."""
        return discount * (reward - weight)

    def choose(self, situation: Situation) -> int:
        modulated = self.weights * situation.activity
        if self._recent and not self._has_ended:
            active = self._recent[-1]
            release = self.release(self._steps_held, self.time_constants[active])
            release[active] = 1 - release[active]
            modulated *= release
        asking = situation.activity.nonzero()[0]
        return int(asking[softmax_choice(modulated[asking].tolist(), self._temperature, self.rng)])

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if self._has_ended:
            self._recent.clear()
            self._has_ended = False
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
            change = self._alpha * pace * self.weight_change(weight, self._gamma**steps_back, value)
            self.weights[module] = max(LEAST_WEIGHT, weight + change)
        for transition in pairwise(self._recent):
            sooner = self.time_constants[transition] - self._beta * pace * value
            self.time_constants[transition] = clamp(sooner, *TIME_CONSTANT_LIMITS)

    def end_episode(self) -> None:
        self._has_ended = True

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
