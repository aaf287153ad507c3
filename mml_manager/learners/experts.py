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
    """Grants the module with the highest `urgency`, unless a deadline is near.

    A module's age is 1 in the step after its grant, and its slack is its deadline less its age. If
    for some k there are more than k modules with a slack of k or less, the least slack wins: that
    is the earliest-deadline-first rule.

    Args:
        modules: How many modules there are.
        rng: Not used.
        stakes: How much each module matters. One with a stake of 0 is never granted.
        deadlines: For each module, the most steps from one grant to the next, or 0 for no limit.

    Raises:
        MmlError: A list does not have one number from 0 for each module.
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
    """Whittle's index for restless bandits (Whittle 1988), where staleness has a linear cost.

    If a module of age a costs c(a) = stake · a in each step, and a grant resets its age, the index
    is the price at which granting it now and one step later are equally good:

        W(a) = a · c(a + 1) − Σ_{k=1…a} c(k) = stake · a (a + 1) / 2
    """

    def urgency(self, situation: Situation) -> Floats:
        return self.stakes * self.ages * (self.ages + 1) / 2


class SpragueBallard(Expert):
    """Attends to the task that expects to lose most from its uncertainty.

    The idea is that of Sprague, Ballard and Robinson, *Modeling Embodied Visual Behaviors* (2007).
    They compute the loss from each task's Q-function. This has none, and takes the standard
    deviation of a random walk since the last grant, √age, as the uncertainty:

        loss = stake · (hint + 0.05) · √age

    The loss is doubled while memory holds nothing from the module.
    """

    def urgency(self, situation: Situation) -> Floats:
        loss = self.stakes * np.sqrt(self.ages)
        if situation.hints is not None:
            loss *= situation.hints + LEAST_HINT
        return loss if situation.context is None else loss * (1 + (situation.context == 0))
