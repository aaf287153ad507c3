"""Schedulers that are told what each module is worth. They learn nothing."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt

from mml_core.arrays import checked_array
from mml_manager.learners.base import Floats, Learner, Situation
from mml_manager.learners.options import checked_options

LEAST_HINT = 0.05


class Expert(Learner):
    """`stakes` says how much each module matters; one with no stake is never granted.

    A module with a deadline above 0 must be granted that often. That comes before all else.
    """

    example_options: ClassVar = {"stakes": [1.0, 2.0, 0.5], "deadlines": [0, 0, 4]}

    @checked_options
    def __init__(
        self,
        modules: int,
        rng: np.random.Generator,
        stakes: Sequence[NonNegativeFloat],
        deadlines: Sequence[NonNegativeInt] | None = None,
    ) -> None:
        super().__init__(modules, rng)
        self.stakes = checked_array(stakes, modules)
        limits = checked_array(deadlines or [0] * modules, modules)
        self._deadlines = np.where(limits > 0, limits, np.inf)
        self.ages = np.ones(modules)

    @abstractmethod
    def urgency(self, situation: Situation) -> Floats: ...

    def choose(self, situation: Situation) -> int | None:
        eligible = (situation.activity > 0) & (self.stakes > 0)
        slack = np.where(eligible, self._deadlines - self.ages, np.inf)
        if (np.sort(slack) <= np.arange(self.modules)).any():
            return int(slack.argmin())
        return (
            int(np.where(eligible, self.urgency(situation), -1).argmax())
            if eligible.any()
            else None
        )

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if granted is not None:
            self.ages[granted] = 0
        self.ages += 1

    def end_episode(self) -> None:
        self.ages[:] = 1

    def add_module(self) -> None:
        super().add_module()
        self.stakes, self.ages = np.append(self.stakes, 0), np.append(self.ages, 1)
        self._deadlines = np.append(self._deadlines, np.inf)

    def worth(self) -> Floats:
        return self.stakes.copy()


class Whittle(Expert):
    """Whittle's index for a cost of stake × age in each step."""

    def urgency(self, situation: Situation) -> Floats:
        return self.stakes * self.ages * (self.ages + 1) / 2


class SpragueBallard(Expert):
    """Attends for the task that expects to lose most from uncertainty (Sprague and Ballard).

    The loss is the stake, times the policy's hint, times the spread of a random walk since the
    last grant. It is doubled while memory knows nothing from the module.
    """

    def urgency(self, situation: Situation) -> Floats:
        loss = self.stakes * np.sqrt(self.ages)
        if situation.hints is not None:
            loss *= situation.hints + LEAST_HINT
        return loss if situation.context is None else loss * (1 + (situation.context == 0))
