"""Fixed shares of the turns, for robots that ship no learner."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveFloat

from mml_manager.learners.base import Floats, Learner, Situation
from mml_manager.learners.options import checked_options

MOST_CREDIT = 3.0  # turns, so that a guarantee that overrules it builds up no lasting debt


class Weighted(Learner):
    """Smooth weighted round robin: turns go in proportion to importance, evenly spaced.

    In each step every module that asks earns its share of one turn. The richest is granted, and
    pays one turn. It ignores reward.

    Args:
        modules: How many modules there are.
        rng: Not used.
        importance: Each module's weight. The situation's importance multiplies it.
    """

    @checked_options
    def __init__(
        self,
        modules: int,
        rng: np.random.Generator,
        importance: Sequence[PositiveFloat] = (),
    ) -> None:
        super().__init__(modules, rng)
        if len(importance) > modules:
            raise ValueError(f"importance has {len(importance)} numbers for {modules} modules")
        self._weights = np.array([*importance, *[1.0] * (modules - len(importance))])
        self._credit = np.zeros(modules)

    def choose(self, situation: Situation) -> int:
        return int(np.where(situation.activity > 0, self._earned(situation), -np.inf).argmax())

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        if granted is not None:
            self._credit = self._earned(situation)
            self._credit[granted] -= 1
            self._credit = self._credit.clip(-MOST_CREDIT, MOST_CREDIT)

    def add_module(self) -> None:
        super().add_module()
        self._weights, self._credit = np.append(self._weights, 1.0), np.append(self._credit, 0.0)

    def _earned(self, situation: Situation) -> Floats:
        weights = self._weights * (situation.activity > 0)
        if situation.importance is not None:
            weights = weights * situation.importance
        return self._credit + weights / (weights.sum() or 1.0)
