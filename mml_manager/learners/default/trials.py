"""Short experiments, without which a fixed cycle of grants would never show what else pays."""

from collections import deque

import numpy as np

from mml_manager.learners.base import Floats

HOLDS = (6, 10, 4, 6, 12, 3)  # steps, for each round through the modules
LONGEST_SHUFFLE = 8
STRETCH = 10
MEAN_LENGTH = 8
FREE = -1  # in the queue: this decision is left to the plan


class Trials:
    """A queue of grants. `share` is the part of all decisions that it is to take.

    With a share of 1 nothing is known yet, and all modules get the same in each round.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._to_hold: list[int] = []
        self.rounds = 0  # of holds, begun
        self.favourite: int | None = None  # what seems to pay may pay more with a companion
        self.queue: deque[int] = deque()
        self.share = 0.0
        self._credit = 0.0  # keeps repeats within the share

    def advance(self, activity: Floats, weights: Floats) -> None:
        self._credit += self.share
        if self.queue:
            self.queue.popleft()
        if self.queue:
            return
        chance = self.share / (self.share + MEAN_LENGTH * (1 - self.share))
        if self._rng.random() < chance:
            eligible = (activity > 0) & (self._rng.random(len(weights)) < weights)
            order = self._rng.permutation(eligible.nonzero()[0])
            if self.share == 1:
                self._begin_round(order)
            elif len(order):
                self._begin(order.tolist(), weights)

    def set_share(self, share: float) -> None:
        if self.share == 1 > share and len(self.queue) > 2 * STRETCH:
            self.queue.clear()
        self.share = share

    def _begin_round(self, order: np.ndarray) -> None:
        holds = self._rng.random() < 0.1
        self.queue.extend(order.repeat(self._rng.choice(HOLDS) if holds else 1).tolist())

    def _begin(self, order: list[int], weights: Floats) -> None:
        """A shuffle, a few modules among themselves, one in every other step, or one held."""
        kind = self._rng.random()
        if kind < 0.3:
            self.queue.extend(order[:LONGEST_SHUFFLE])
        elif kind < 0.5:
            few = order[: self._rng.integers(2, 4)]
            if self.favourite in order[len(few) :] and self._rng.random() < 0.5:
                few[-1] = self.favourite
            self.queue.extend((few * STRETCH)[:STRETCH])
        elif kind < 0.6:
            self.queue.extend([order[0], FREE] * STRETCH)
        else:
            self._to_hold = [module for module in self._to_hold if weights[module] > 0.5]
            eligible = set(order)
            if not (due := [module for module in self._to_hold if module in eligible]):
                self.rounds += not self._to_hold or self._rng.random() < 0.2
                due = self._to_hold = order
            self.queue.extend([due[-1]] * HOLDS[(self.rounds - 1) % len(HOLDS)])
            self._to_hold.remove(due[-1])

    def repeat(self, grants: list[int]) -> None:
        """Do again what was just followed by a rare reward, to tell luck from cause."""
        if self._credit >= 0:
            self.queue = deque(grants * 2)
            self._credit = -len(self.queue)
