"""Joins the priors and the two likelihoods into one index."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from mml_manager.learners.base import Learner, Situation
from mml_manager.learners.options import checked_options
from mml_manager.learners.staleness.findings import Finding
from mml_manager.learners.staleness.hazards import Hazards
from mml_manager.learners.staleness.hyperparameters import MOST_TASKS
from mml_manager.learners.staleness.priors import Priors

OTHER_TASKS = "(other tasks)"


class StalenessLearner(Learner):
    """Grants the asking module with the highest index. docs/learning.md gives the equations."""

    @checked_options
    def __init__(
        self,
        modules: int,
        rng: np.random.Generator,
        importance: Sequence[PositiveFloat] | None = None,
        use_hints: bool = True,
        use_context: bool = True,
        use_library: bool = True,
    ) -> None:
        super().__init__(modules, rng)
        self._use_hints, self._use_context = use_hints, use_context
        self.priors = Priors(modules, importance)
        self.hazards = Hazards(modules, rng)
        self._tasks: set[str | None] = set()

    def choose(self, situation: Situation) -> int:
        situation = self._as_heard(situation)
        index = self.hazards.index(situation, self.priors.weights(situation))
        return int(np.where(situation.activity > 0, index, -np.inf).argmax())

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        situation = self._as_heard(situation)
        self._tasks.add(situation.task)
        self.priors.observe(situation, granted, held)
        self.hazards.step(situation, granted, held, self.frozen)

    def reward(self, value: float) -> None:
        if not self.frozen:
            self.hazards.reward(value)

    def end_episode(self) -> None:
        self.hazards.end_episode(self.frozen)

    def add_module(self) -> None:
        super().add_module()
        self.priors.add_module()
        self.hazards.add_module()

    def findings(self, names: Sequence[str]) -> list[Finding]:
        return self.hazards.findings(names)

    def reasons(self, names: Sequence[str]) -> list[str]:
        return [finding.sentence for finding in self.findings(names)]

    def state(self) -> dict[str, Any]:
        return {"priors": self.priors.state(), "hazards": self.hazards.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.priors.restore(state["priors"])
        self.hazards.restore(state["hazards"])

    def _as_heard(self, situation: Situation) -> Situation:
        """Without what the options switch off, and with a bounded number of tasks."""
        task = situation.task
        if task not in self._tasks and len(self._tasks) >= MOST_TASKS:
            task = OTHER_TASKS
        return Situation(
            situation.activity,
            situation.hints if self._use_hints else None,
            situation.context if self._use_context else None,
            situation.costs,
            task,
        )
