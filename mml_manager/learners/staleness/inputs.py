"""The clocks of the modules, and what the regression reads from a situation."""

import numpy as np

from mml_manager.learners.base import Situation
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import terms
from mml_manager.learners.staleness.history import NOBODY, Levels


class Inputs:
    def __init__(self, modules: int) -> None:
        self.ages = np.arange(modules, 0, -1)  # as after a round of round robin
        self.recent: tuple[int, ...] = ()  # the latest grants of this episode
        self.run = 0  # how many of them went to one module

    def levels(self, situation: Situation) -> Levels:
        """By input and module."""
        levels = np.zeros((len(terms.INPUTS), len(self.ages)), np.uint8)
        levels[terms.AGE] = terms.LEVEL_OF_AGE.take(self.ages, mode="clip")
        levels[terms.ACTIVITY] = situation.activity * (terms.LEVELS - 1) + 0.5
        if situation.hints is not None:
            levels[terms.HINT] = situation.hints * (terms.LEVELS - 1) + 0.5
        if (sure := situation.context) is not None:
            ages = np.where(sure > 0, 1 / (sure + 1e-6) + 0.5, self.ages).astype(int)
            levels[terms.OBSERVATION_AGE] = terms.LEVEL_OF_AGE.take(ages, mode="clip")
        return levels

    def advance(self, granted: int) -> None:
        if granted != NOBODY:
            self.ages[granted] = 0
        self.ages += 1
        self.run = self.run + 1 if self.recent[-1:] == (granted,) else 1
        self.recent = (*self.recent[1 - hyper.LONGEST_ORDER :], granted)
