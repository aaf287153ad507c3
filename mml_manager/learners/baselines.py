"""Ways of sharing a resource that learn nothing."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from mml_core.arrays import checked_array
from mml_core.sampling import softmax_choice
from mml_manager.learners.base import Learner, Situation
from mml_manager.learners.options import checked_options


class Random(Learner):
    """Any module that asks, in proportion to `frequencies` if they are given."""

    @checked_options
    def __init__(
        self,
        modules: int,
        rng: np.random.Generator,
        frequencies: Sequence[NonNegativeFloat] | None = None,
    ) -> None:
        super().__init__(modules, rng)
        self._log_frequencies = None
        if frequencies is not None:
            self._log_frequencies = np.log(checked_array(frequencies, modules) + 1e-9)

    def choose(self, situation: Situation) -> int:
        asking = situation.activity.nonzero()[0]
        if self._log_frequencies is None:
            return int(asking[int(self.rng.random() * len(asking))])
        return int(asking[softmax_choice(self._log_frequencies[asking].tolist(), 1.0, self.rng)])

    def add_module(self) -> None:
        super().add_module()
        if (known := self._log_frequencies) is not None:
            self._log_frequencies = np.append(known, np.log(np.exp(known).mean()))


class RoundRobin(Learner):
    """A queue: the first module in it that asks is granted, and goes to the back.

    Unlike a pointer that goes round, it does not starve a module that asks only now and then.
    """

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self._queue = list(range(modules))

    def choose(self, situation: Situation) -> int:
        return next(module for module in self._queue if situation.activity[module] > 0)

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if granted is not None:
            self._queue.remove(granted)
            self._queue.append(granted)

    def add_module(self) -> None:
        self._queue.append(self.modules)
        super().add_module()


class FixedSchedule(Learner):
    """Goes round `schedule` from its start in each episode, and skips modules that do not ask."""

    example_options: ClassVar = {"schedule": [0, 1, 0, 2]}

    @checked_options
    def __init__(self, modules: int, rng: np.random.Generator, schedule: Sequence[int]) -> None:
        super().__init__(modules, rng)
        if not schedule or not all(0 <= module < modules for module in schedule):
            raise ValueError(f"a schedule lists module numbers from 0 to {modules - 1}")
        self._schedule = list(schedule)
        self._next = 0

    def _due(self, situation: Situation) -> int | None:
        length = len(self._schedule)
        places = (place % length for place in range(self._next, self._next + length))
        return next((p for p in places if situation.activity[self._schedule[p]] > 0), None)

    def choose(self, situation: Situation) -> int | None:
        place = self._due(situation)
        return None if place is None else self._schedule[place]

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if not held and (place := self._due(situation)) is not None:
            self._next = place + 1

    def end_episode(self) -> None:
        self._next = 0
