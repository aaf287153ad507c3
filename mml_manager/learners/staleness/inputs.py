"""The clocks of the modules, and what the regression reads from a situation."""

import numpy as np

from mml_manager.learners.base import Situation
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import terms
from mml_manager.learners.staleness.history import NOBODY, Levels


class Inputs:
    def __init__(self, modules: int) -> None:
        # The ages and the expected ages, as they are after some rounds of round robin.
        self.ages = np.arange(modules, 0, -1) + np.array([[0], [modules / (1 / hyper.MISS - 1)]])
        self.deliveries = np.ones(modules)  # the chance that a grant renews the observation
        self.recent: tuple[int, ...] = ()  # the latest grants of this episode
        self.run = 0  # how many of them went to one module
        self._observed = 0  # the level of the last winner's observation, before its grant
        self._cached: tuple[Situation, Levels] | None = None

    def levels(self, situation: Situation) -> Levels:
        """By input and module."""
        if self._cached and self._cached[0] is situation:
            return self._cached[1]
        levels = np.zeros((len(terms.INPUTS), len(self.deliveries)), np.uint8)
        levels[:2] = terms.LEVEL_OF_AGE.take(self.ages.astype(int), mode="clip")
        levels[terms.ACTIVITY] = situation.activity * (terms.LEVELS - 1) + 0.5
        if situation.hints is not None:
            levels[terms.HINT] = situation.hints * (terms.LEVELS - 1) + 0.5
        if (sure := situation.context) is not None:
            ages = np.where(sure > 0, 1 / (sure + 1e-6) + 0.5, self.ages[0]).astype(int)
            levels[terms.OBSERVATION_AGE] = terms.LEVEL_OF_AGE.take(ages, mode="clip")
        self._cached = situation, levels
        return levels

    def advance(self, situation: Situation, granted: int, frozen: bool) -> None:
        observed = self.levels(situation)[terms.OBSERVATION_AGE]
        if self._observed > 1 and self.recent and not frozen:
            last = self.recent[-1]
            renewed = float(observed[last] < self._observed)
            self.deliveries[last] += (renewed - self.deliveries[last]) / 100
        self._observed, self._cached = 0, None
        if granted != NOBODY:
            self._observed = int(observed[granted])
            self.ages[0, granted] = 0
            self.ages[1, granted] *= hyper.MISS
        self.ages += 1
        self.run = self.run + 1 if self.recent[-1:] == (granted,) else 1
        self.recent = (*self.recent[1 - hyper.LONGEST_ORDER :], granted)

    def add_module(self) -> None:
        self.ages = np.pad(self.ages, [(0, 0), (0, 1)], constant_values=1)
        self.deliveries, self._cached = np.append(self.deliveries, 1.0), None
