"""The best scheduler that we could write from hints and context, without reward."""

import numpy as np

from mml_manager.learners import Learner, Situation


class HintedRoundRobin(Learner):
    """Grants the largest wait × weight. The defaults won a random search on the three contests.

    A module that the policy has hinted at weighs `hinted` × (hint + `least_hint`), and any other
    1. That is multiplied by the share of its grants after which memory was surer, to the power
    `fruit_power`, and by memory's doubt; and divided by its run time to the power `slow_power`.
    """

    def __init__(
        self,
        modules: int,
        rng: np.random.Generator,
        hinted: float = 2.0,
        least_hint: float = 0.03,
        fruit_power: float = 2.0,
        enough_fruit: float = 0.2,
        trials: float = 0.3,
        least_doubt: float = 0.5,
        slow_power: float = 4.0,
        restarts: bool = False,
    ) -> None:
        super().__init__(modules, rng)
        self._hinted, self._least_hint, self._least_doubt = hinted, least_hint, least_doubt
        self._fruit_power, self._enough_fruit, self._trials = fruit_power, enough_fruit, trials
        self._slow_power, self._restarts = slow_power, restarts
        self._waits = np.ones(modules)
        self._was_hinted = np.zeros(modules, dtype=bool)
        self._grants, self._steps, self._fruit = np.zeros((3, modules))
        self._last: int | None = None

    def choose(self, situation: Situation) -> int:
        run_times = (self._steps + 0.1) / (self._grants + 0.1)
        weights = run_times**-self._slow_power
        if situation.context is not None:
            fruit = (self._fruit / self._enough_fruit + self._trials) / (
                self._grants + self._trials
            )
            weights *= np.where(self._was_hinted, 1, fruit.clip(0, 1) ** self._fruit_power)
            weights *= 1 + self._least_doubt - situation.context
        if situation.hints is not None:
            wanted = (situation.hints + self._least_hint) * self._was_hinted
            wanted *= self._hinted / (wanted.sum() or 1.0)
            weights *= np.where(self._was_hinted, wanted, 1)
        return int(np.where(situation.activity > 0, self._waits * weights, -1).argmax())

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if self._last is not None and not held and situation.context is not None:
            self._fruit[self._last] += situation.context[self._last]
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
        if self._restarts:
            self._waits[:] = 1
