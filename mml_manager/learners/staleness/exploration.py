"""Varies the grants, since a fixed cycle cannot tell one module's effect from another's."""

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.task import Task


class Exploration:
    """Jitters the turns, and now and then holds a module for a run. Each gets the same."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._steps = 0
        self.held: int | None = None
        self._to_hold: list[int] = []
        self._steps_left, self._credit, self._jitter = 0, 0.0, 0.0

    def jittered(self, turns: Floats) -> Floats:
        if self._jitter < 0.01:
            return turns
        return turns * self._rng.lognormal(0, self._jitter, len(turns))

    def paces(self, task: Task, modules: int) -> Floats | None:
        """Stretches each wait for a whole episode, to show causes that lie anywhere within one."""
        if self._rng.random() < min(4 * (task.headroom or 0) ** 3, 0.7):
            return self._rng.lognormal(0, task.jitter(modules), modules)
        return None

    def try_next(self, module: int) -> None:
        self._to_hold, self._credit, self._steps_left = [module, *self._to_hold], 1.0, 0

    def charge(self, regret: float) -> None:
        """Puts the next run off, if a step of this one loses over a standard deviation."""
        self._credit -= min(max(regret - 1, 0), 10) / hyper.LONGEST_ORDER

    def advance(self, task: Task, activity: Floats) -> None:
        """Runs get rarer as the history grows, and commoner effects are looked for first."""
        self._jitter, self._steps = task.jitter(len(activity)), max(self._steps + 1, task.steps)
        rate = min(self._steps / (1.5 * hyper.PATIENCE), 1) ** 3 / (task.steps + hyper.PATIENCE)
        if task.headroom is not None:
            rate = 2.7 / hyper.PATIENCE
        elif not task.posterior.spread and task.steps > hyper.PATIENCE / 4:
            rate = 2 / (task.steps + hyper.PATIENCE)
        self._credit += hyper.HOLDS * rate * task.explores
        self._steps_left -= 1
        if self._steps_left > 0:
            return
        self.held = None
        if self._credit >= 1:
            self._to_hold = self._to_hold or self._rng.permutation(len(activity)).tolist()
            self.held = next((m for m in self._to_hold if activity[m] > 0), self._to_hold[0])
            self._to_hold.remove(self.held)
            self._steps_left, self._credit = hyper.LONGEST_ORDER, 0.0
