"""The interface behind which every learner and baseline stands."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Situation(NamedTuple):
    """All that a learner knows at a decision. Each array has one row for each module."""

    activity: Floats  # 0 to 1; 0 does not ask
    hints: Floats | None = None  # 0 to 1: how much a policy wants the module
    context: Floats | None = None  # 0 to 1: how sure memory is of what the module last reported
    costs: Floats | None = None  # what one grant takes from a budget
    task: str | None = None  # what the robot is doing


class Learner(ABC):
    """Knows modules by number only. Keyword arguments of a subclass are its options."""

    example_options: ClassVar[dict[str, Any]] = {}  # for three modules; `check_learner` uses them

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        self.modules = modules
        self.rng = rng
        self.frozen = False  # while set, choose as before and change nothing that was learned

    @abstractmethod
    def choose(self, situation: Situation) -> int | None:
        """A module that asks; at least one does. It may be overruled, so assume nothing yet."""

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:  # noqa: B027
        """One step passed with this grant. `held` says that a run time left no choice."""

    def reward(self, value: float) -> None:  # noqa: B027
        """A finite reward arrived, after the last recorded step."""

    def end_episode(self) -> None:  # noqa: B027
        """Later rewards owe nothing to earlier grants."""

    def add_module(self) -> None:
        self.modules += 1

    def worth(self) -> Floats:
        """What each module is believed to be worth, in the learner's own units."""
        return np.zeros(self.modules)

    def reasons(self, names: Sequence[str]) -> list[str]:
        """What was learned, in sentences."""
        return []

    def state(self) -> dict[str, Any]:
        """What was learned, as JSON values."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """The inverse of `state`. Raises KeyError, TypeError or ValueError if it is damaged."""
