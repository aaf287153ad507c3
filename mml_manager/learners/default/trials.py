"""Short experiments, without which a fixed cycle of grants would never show what else pays."""

from collections import deque

import numpy as np

from mml_manager.learners.base import Floats

HOLDS = (2, 3, 4, 5, 6, 8)
LONGEST_SHUFFLE = 8
MEAN_LENGTH = 5


class Trials:
    """A queue of grants. `share` is the part of all decisions that it is to take."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._to_hold: list[int] = []
        self.queue: deque[int] = deque()
        self.share = 0.0

    def advance(self, activity: Floats, weights: Floats) -> None:
        if self.queue:
            self.queue.popleft()
        chance = self.share / (self.share + MEAN_LENGTH * (1 - self.share))
        if not self.queue and self._rng.random() < chance:
            self._begin((activity > 0) & (self._rng.random(len(weights)) * weights.max() < weights))

    def _begin(self, eligible: Floats) -> None:
        order = self._rng.permutation(eligible.nonzero()[0]).tolist()
        if not order:
            return
        if self._rng.random() < 0.5:
            self.queue.extend(order[:LONGEST_SHUFFLE])
            return
        self._to_hold = [module for module in self._to_hold if eligible[module]] or order
        self.queue.extend([self._to_hold.pop()] * HOLDS[self._rng.integers(len(HOLDS))])

    def repeat(self, grants: list[int]) -> None:
        """Do again what was just followed by a rare reward, to tell luck from cause."""
        self.queue = deque(grants * 2)
