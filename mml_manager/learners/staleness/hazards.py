"""The likelihood of the ends of episodes. So far it holds only the prior, round robin."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mml_manager.learners.base import Finding, Floats, Situation


class Hazards:
    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        self._ages = np.arange(modules, 0, -1.0)
        self.stake = 0.0  # reward that one unit of `index` stands for

    def step(self, situation: Situation, granted: int | None, held: bool, frozen: bool) -> None:
        if granted is not None:
            self._ages[granted] = 0
        self._ages += 1

    def reward(self, value: float) -> None:
        """A reward arrived."""

    def end_episode(self, frozen: bool) -> None:
        """The episode ended."""

    def index(self, situation: Situation, prior: Floats) -> Floats:
        """About 1 for an average module that has waited one round."""
        return prior * (self._ages / len(prior)) ** 2

    def findings(self, names: Sequence[str]) -> list[Finding]:
        return []

    def add_module(self) -> None:
        self._ages = np.append(self._ages, 0.0)

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """The inverse of `state`."""
