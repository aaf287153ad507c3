"""The best scheduler that we could write from hints and context, without reward."""

import numpy as np

from mml_manager.learners import Learner, Situation


class HintedRoundRobin(Learner):
    """Grants the largest wait × weight. Of nine settings, the defaults did best in the contests.

    The modules that the policy has hinted at share the weight `hinted` by their present hints,
    and any other has 1. Another loses weight if its grants leave memory less sure than
    `enough_context`. All lose weight while memory is sure of them, and for a long run time.
    """

    def __init__(
        self,
        modules: int,
        rng: np.random.Generator,
        hinted: float = 2.0,
        least_hint: float = 0.03,
        context_power: float = 2.0,
        enough_context: float = 0.2,
        trials: float = 0.3,
        least_doubt: float = 0.5,
        slow_power: float = 4.0,
    ) -> None:
        super().__init__(modules, rng)
        self._hinted, self._least_hint, self._least_doubt = hinted, least_hint, least_doubt
        self._context_power, self._enough_context, self._trials = (
            context_power,
            enough_context,
            trials,
        )
        self._slow_power = slow_power
        self._waits = np.ones(modules)
        self._was_hinted = np.zeros(modules, dtype=bool)
        self._grants, self._steps, self._contexts = np.zeros((3, modules))
        self._last: int | None = None

    def choose(self, situation: Situation) -> int:
        run_times = (self._steps + 0.1) / (self._grants + 0.1)
        weights = run_times**-self._slow_power
        if situation.context is not None:
            informative = (self._contexts / self._enough_context + self._trials) / (
                self._grants + self._trials
            )
            weights *= np.where(self._was_hinted, 1, informative.clip(0, 1) ** self._context_power)
            weights *= 1 + self._least_doubt - situation.context
        if situation.hints is not None:
            wanted = (situation.hints + self._least_hint) * self._was_hinted
            wanted *= self._hinted / (wanted.sum() or 1.0)
            weights *= np.where(self._was_hinted, wanted, 1)
        return int(np.where(situation.activity > 0, self._waits * weights, -1).argmax())

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if self._last is not None and not held and situation.context is not None:
            self._contexts[self._last] += situation.context[self._last]
        if situation.hints is not None:
            self._was_hinted |= situation.hints > 0
        self._last = granted
        if granted is not None:
            self._grants[granted] += not held
            self._steps[granted] += 1
            self._waits[granted] = 0
        self._waits += 1

    def end_episode(self) -> None:
        self._last = None
