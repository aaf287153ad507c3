"""Joins the priors and the two likelihoods into one index."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import PositiveFloat

from mml_manager.learners.base import Finding, Floats, Learner, Situation
from mml_manager.learners.options import checked_options
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import stored
from mml_manager.learners.staleness.exploration import Exploration
from mml_manager.learners.staleness.findings import findings
from mml_manager.learners.staleness.hazards import Hazards
from mml_manager.learners.staleness.priors import Priors
from mml_manager.learners.staleness.regression import Regression

HOPELESS = 0.85  # the headroom from which exploration starts from round robin
URGENT = 3**2  # the index of a wait of three rounds, from which an episode comes before exploration


class StalenessLearner(Learner):
    """Grants the asking module with the highest index. docs/learning.md gives the equations.

    Args:
        importance: For each module, how much it is thought to matter before reward has spoken.
        use_hints: Whether hints count.
        use_context: Whether context counts.
        use_library: Whether the effects from before a change are tried again after it.
    """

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
        self.hazards = Hazards(modules)
        self.regression = Regression(modules, rng, use_library)
        self._exploration = Exploration(rng)
        self._has_ended = False
        self._paces: Floats | None = None  # by which each wait is stretched in this episode

    def choose(self, situation: Situation) -> int:
        if self._has_ended:  # decided now, since the episode's reward may come after its end
            self._has_ended, last = False, self.regression.task
            if last.headroom and not self.frozen and self.hazards.is_unexplained():
                self._paces = self._exploration.paces(last, self.modules)
        situation = self._as_heard(situation)
        earned = self.regression.index(situation, self.frozen)
        task = self.regression.task
        explores = task.explores and not self.frozen
        prior = self.priors.weights(situation)
        staleness = self.hazards.index(situation, prior)
        overruns = self.hazards.overruns(situation, prior)
        if explores and (task.headroom or 0) > HOPELESS:
            staleness = (self.regression.inputs.ages / self.modules) ** 2
        index = np.sqrt((staleness if overruns is None else staleness - overruns).clip(0))
        if explores:
            index = self._exploration.jittered(index)
        if self._paces is not None and not self.frozen:
            index *= self._paces
        costs = situation.costs
        if costs is not None and self.regression.is_rewarded and (dearest := costs.max()):
            costs = np.maximum(costs / dearest, 1e-3)
            index /= np.sqrt(costs / costs.mean())
        else:
            costs = None
        if earned is None and self.hazards.stake and task.headroom is None and task.posterior.error:
            earned = np.zeros(self.modules)  # rare events are weighed against the noise
        if earned is not None:
            # Terminal reward that the regression explains must not count twice.
            left = 1.0 if task.headroom is None else task.posterior.unexplained**2
            earned += left * self.hazards.stake * staleness
            if overruns is not None:  # which the regression knows nothing of
                earned -= self.hazards.stake * overruns
            index *= hyper.DOUBT * task.posterior.error + 1e-300
            if explores:
                earned += task.optimism()
            index += earned if costs is None else earned * costs.mean() / costs
        best = int(np.where(situation.activity > 0, index, -np.inf).argmax())
        held, at_stake = self._exploration.held, self.hazards.stake * (staleness[best] - URGENT)
        is_urgent = at_stake > (task.posterior.spread if task.headroom is None else 0)
        if not explores or held is None or not situation.activity[held] or is_urgent:
            return best
        if earned is not None and (spread := task.posterior.spread):
            self._exploration.charge((index[best] - index[held]) / spread)
        return held

    def note_time(self, time: float) -> None:
        if not self.frozen:
            self.hazards.note_time(time)

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        situation = self._as_heard(situation)
        if not self.frozen:
            self.priors.observe(situation, granted, held)
        self.hazards.step(situation, granted, self.frozen)
        self.regression.step(situation, granted, self.frozen)
        task = self.regression.task
        is_judged = self.regression.is_rewarded or task.steps >= hyper.PATIENCE
        if is_judged and granted is not None and not held:
            self._exploration.advance(task, situation.activity)

    def reward(self, value: float) -> None:
        if not self.frozen:
            self.hazards.reward(value)
            if excess := self.regression.reward(value):
                self.hazards.shock(excess)

    def end_episode(self) -> None:
        self.hazards.end_episode(self.frozen)
        self.regression.end_episode(self.frozen, self._paces is not None)
        self._paces, self._has_ended = None, True

    def add_module(self) -> None:
        super().add_module()
        self._paces = None
        self.priors.add_module()
        self.hazards.add_module()
        self.regression.add_module()
        if self.regression.task.posterior.effects:  # or it would wait long behind what is known
            self._exploration.try_next(self.modules - 1)

    def add_evidence(self, other: Self) -> None:
        self.priors.add(other.priors)
        self.regression.add(other.regression)
        self.hazards.add(other.hazards, self.regression.name_for)

    def worth(self) -> Floats:
        return self.regression.worth() + self.hazards.worth()

    def findings(self, names: Sequence[str]) -> list[Finding]:
        tasks = self.regression.tasks.items()
        found = [each for name, task in tasks for each in findings(task.posterior, name, names)]
        return found + self.hazards.findings(names)

    def reasons(self, names: Sequence[str]) -> list[str]:
        found = super().reasons(names) + self.hazards.inherited(names)
        return found or ["Reward has not yet shown that any grant matters"]

    def tasks(self) -> dict[str | None, int]:
        return {name: task.steps for name, task in self.regression.tasks.items()}

    def state(self) -> dict[str, Any]:
        return {
            "priors": self.priors.state(),
            "hazards": self.hazards.state(),
            "regression": stored.state(self.regression),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.priors.restore(state["priors"])
        self.hazards.restore(state["hazards"])
        stored.restore(self.regression, state.get("regression", {}))
        self.regression.inputs.ages = self.hazards.ages + 1

    def _as_heard(self, situation: Situation) -> Situation:
        """Without what the options switch off, and with a bounded number of tasks."""
        if (task := self.regression.name_for(situation.task, self.frozen)) != situation.task:
            situation = situation._replace(task=task)
        if not self._use_hints:
            situation = situation._replace(hints=None)
        return situation if self._use_context else situation._replace(context=None)
