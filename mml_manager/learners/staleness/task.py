"""What the regression knows of one task, and when that is due to be revised."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.fitting import Posterior
from mml_manager.learners.staleness.terms import Effects

SHORTEST_INTERVAL = 8  # steps between fits, and between draws
EVERY_TASK = -1


@dataclass
class Task:
    number: int  # in the log
    steps: int = 0  # of the log that are its own
    posterior: Posterior = field(default_factory=Posterior)
    inherited: Effects = field(default_factory=dict)  # from steps that the log has dropped
    headroom: float | None = None  # if all reward is terminal: 1 while all go worst, 0 if best
    unfitted: int = 0  # steps since the last fit began
    explores: bool = True  # false during an episode in which nothing is tried out
    grants: Any = None  # by module, and last the steps without one
    allowance: Any = None  # the grants at which a fit is due
    is_due: bool = False

    def allow(self) -> None:
        """A module that gets many more grants than before may soon prove the posterior wrong."""
        self.allowance = (1 + 2 * hyper.REFIT_GROWTH) * self.grants + SHORTEST_INTERVAL
        self.is_due = False

    def begin_episode(self, rng: np.random.Generator) -> None:
        self.explores = self.headroom is None or rng.random() < 0.7 * self.headroom**2

    def optimism(self) -> Floats:
        """The standard error of what each module's grant earns."""
        return self.posterior.error * np.sqrt(self.steps / (self.grants[:-1] + 1))

    def jitter(self, modules: int) -> float:
        """The standard deviation of the logarithm of an age. A fixed cycle would tell nothing."""
        first = min(hyper.JITTER / max(modules, 1), 0.5)
        if self.headroom is not None:
            return 2 * first
        return first * (300 / (self.steps + 300)) ** 0.2
