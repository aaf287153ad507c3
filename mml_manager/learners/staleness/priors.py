"""How much each module is thought to matter before reward has spoken."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mml_manager.learners.base import Floats, Situation


class Priors:
    def __init__(self, modules: int, importance: Sequence[float] | None) -> None:
        self._importance = np.ones(modules) if importance is None else np.array(importance)

    def observe(self, situation: Situation, granted: int | None, held: bool) -> None:
        """One step passed with this grant."""

    def weights(self, situation: Situation) -> Floats:
        return self._importance

    def add_module(self) -> None:
        self._importance = np.append(self._importance, 1.0)

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """The inverse of `state`."""
