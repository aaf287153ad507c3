"""Ways of sharing a resource that learn nothing."""

from collections.abc import Sequence

import numpy as np

from mml_core.sampling import softmax_choice
from mml_manager.learners.base import Learner, Situation


class Random(Learner):
    """Any module that asks, in proportion to `frequencies` if they are given."""

    def __init__(
        self, modules: int, rng: np.random.Generator, frequencies: Sequence[float] | None = None
    ) -> None:
        super().__init__(modules, rng)
        self._log_frequencies = None if frequencies is None else np.log(np.add(frequencies, 1e-9))

    def choose(self, situation: Situation) -> int:
        asking = situation.activity.nonzero()[0]
        if self._log_frequencies is None:
            return int(asking[int(self.rng.random() * len(asking))])
        return int(asking[softmax_choice(self._log_frequencies[asking].tolist(), 1.0, self.rng)])


class RoundRobin(Learner):
    """The next module in turn that asks."""

    _last = -1

    def choose(self, situation: Situation) -> int:
        asking = situation.activity.nonzero()[0]
        return int(asking[asking.searchsorted(self._last, side="right") % len(asking)])

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if granted is not None:
            self._last = granted


class FixedSchedule(Learner):
    """Goes round `schedule` from its start in each episode, and skips modules that do not ask."""

    def __init__(self, modules: int, rng: np.random.Generator, schedule: Sequence[int]) -> None:
        super().__init__(modules, rng)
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
