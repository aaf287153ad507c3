"""The one interface to every world, and the part that steps it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from mml_core import topics
from mml_core.graph import Part, Topic
from mml_core.records import STEP_SECONDS, Tick

Signals = dict[Topic, Any]


class World(ABC):
    """Takes commands and gives senses, each keyed by its topic."""

    @abstractmethod
    def reset(self) -> Signals:
        """Starts the next epoch. Its layout depends on the seed and the epoch's number alone.

        Returns:
            A value for each sense, by its topic.
        """

    @abstractmethod
    def step(self, commands: Signals) -> Signals:
        """Lets one step of robot time pass, which is half a second.

        Args:
            commands: A value for each command, by its topic. None leaves that actuator still.

        Returns:
            A value for each sense at the end of the step, by its topic.
        """

    def close(self) -> None:  # noqa: B027 - embedded worlds have nothing to close
        """Stop whatever the world started."""


class WorldPart(Part):
    """Steps a world, and resets it after an outcome.

    Inputs: the outcome, the journal's count of epochs (which keeps the world from running ahead
    of it), and the commands. Outputs: the tick, then the senses.
    """

    def __init__(self, world: World, commands: Sequence[Topic], senses: Sequence[Topic]) -> None:
        self.world = world
        self._commands = commands
        self._outputs = [topics.TICK, *senses]
        self._ticks = 0

    def step(self, outcome: str | None, _epochs_done: float, commands: Sequence[Any]) -> list[Any]:
        starts_epoch = bool(outcome) or self._ticks == 0
        if starts_epoch:
            senses = self.world.reset()
        else:
            senses = self.world.step(dict(zip(self._commands, commands, strict=True)))
        senses[topics.TICK] = Tick(self._ticks * STEP_SECONDS, starts_epoch)
        self._ticks += 1
        return [senses[topic] for topic in self._outputs]

    def close(self) -> None:
        self.world.close()
