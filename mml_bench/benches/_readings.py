"""Other ways to read the thesis's rule. Each changes one thing in `mml`."""

import numpy as np

from mml_manager.learners.base import Floats, Situation
from mml_manager.learners.mml import ModuleManagement


class PrintedInhibition(ModuleManagement):
    """Eq 3.10 as printed: f = sigmoid(τ d)."""

    def release(self, steps_held: int, time_constants: Floats) -> Floats:
        return 1 / (1 + np.exp(-steps_held * time_constants))


class PrintedWeights(ModuleManagement):
    """Eq 3.13 as printed: w ← w + α (r + γⁿ w)."""

    def weight_change(self, weight: float, discount: float, reward: float) -> float:
        return reward + discount * weight


class DecayingWeights(ModuleManagement):
    """Eq 3.13 with its second sign turned: w ← w + α (r − γⁿ w)."""

    def weight_change(self, weight: float, discount: float, reward: float) -> float:
        return reward - discount * weight


class HebbianWeights(ModuleManagement):
    """The prose's "Hebbian way", with a discount for recency: w ← w + α γⁿ r."""

    def weight_change(self, weight: float, discount: float, reward: float) -> float:
        return discount * reward


class CountingSelections(ModuleManagement):
    """The history lists selections, so a grant that is held stands in it once."""

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        super().record(situation, granted, held)
        if held and len(self._recent) > 1:
            self._recent.pop()
