"""The interface behind which every learner and baseline stands."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mml_core.errors import MmlError

Floats = NDArray[np.float64]
OTHER_TASKS = "(other tasks)"  # stands for all the tasks past the most that a learner keeps apart


class Situation(NamedTuple):
    """All that a learner knows at a decision. Each array has one row for each module."""

    activity: Floats  # 0 to 1; 0 does not ask
    hints: Floats | None = None  # 0 to 1: how much a policy wants the module
    context: Floats | None = None  # 0 to 1: how sure memory is of what the module last reported
    costs: Floats | None = None  # what one grant takes from a budget
    task: str | None = None  # what the robot is doing
    importance: Floats | None = None  # how much the user thinks that it matters now; 1 is usual


class Finding(NamedTuple):
    """One effect that reward has shown, with its uncertainty."""

    kind: str  # such as "grant", "staleness", "deadline", "order", "failure" or "success"
    modules: tuple[str, ...]  # empty if it holds for all modules
    task: str | None
    effect: float  # the posterior mean, in the unit that `sentence` names
    low: float  # the ends of a 95% credible interval
    high: float
    sentence: str


class Learner(ABC):
    """Chooses which module gets a resource, and learns from reward. `check_learner` tests one.

    It knows modules by number only. Further keyword arguments of a subclass are its options.

    Args:
        modules: How many modules there are, numbered from 0.
        rng: The source of all its random draws, so that a seed decides a run.
    """

    example_options: ClassVar[dict[str, Any]] = {}  # for three modules; `check_learner` uses them

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        self.modules = modules
        self.rng = rng
        self.frozen = False  # while set, choose as before and change nothing that was learned

    @abstractmethod
    def choose(self, situation: Situation) -> int | None:
        """Suggests a grant. A guarantee may overrule it, so assume nothing until `record`.

        Args:
            situation: What is known now. At least one module asks.

        Returns:
            The number of a module that asks, or None to leave the step unused.
        """

    def note_time(self, time: float) -> None:  # noqa: B027
        """The step that is recorded next began at this `time`, in seconds. Not all callers say."""

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:  # noqa: B027
        """One step has passed.

        Args:
            situation: What was known when it was decided.
            granted: The module that had the resource, whoever chose it, or None.
            held: Whether a module's run time left no choice.
        """

    def reward(self, value: float) -> None:  # noqa: B027
        """A reward arrived after the last recorded step. Its `value` is finite, of any scale."""

    def end_episode(self) -> None:  # noqa: B027
        """The episode is over. A reward that comes before the next `record` still belongs to it."""

    def add_module(self) -> None:
        """Makes room for one more module, which gets the next number. Call this from yours."""
        self.modules += 1

    def worth(self) -> Floats:
        """Returns what each module is believed to be worth, in the learner's own units."""
        return np.zeros(self.modules)

    def tasks(self) -> dict[str | None, int]:
        """Returns the steps of evidence in each task that it keeps apart. None is for no task."""
        return {}

    def findings(self, names: Sequence[str]) -> list[Finding]:
        """Returns the effects that reward has shown, and calls the modules by their `names`."""
        return []

    def reasons(self, names: Sequence[str]) -> list[str]:
        """Returns what was learned, in sentences that call the modules by their `names`."""
        return [finding.sentence for finding in self.findings(names)]

    def add_evidence(self, other: Self) -> None:
        """Adds what the learner `other` has seen of the same modules.

        Raises:
            MmlError: If this kind of learner cannot do that.
        """
        raise MmlError(f"The learner {type(self).__name__} cannot add up evidence")

    def state(self) -> dict[str, Any]:
        """Returns what was learned, as JSON values or arrays of finite numbers."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """The inverse of `state`. Raises KeyError, TypeError or ValueError if it is damaged."""
