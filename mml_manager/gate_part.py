"""Joins a `Gate` to a scenario, in which each tick brings every request at once."""

from collections.abc import Sequence

from mml_core.geometry import Vector
from mml_core.graph import Part
from mml_core.records import ProtoObject, Request, Tick
from mml_manager.arbiter import Arbiter, ByModule
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.learning import Learning
from mml_manager.learners import Situation


class GatePart(Part):
    """Outputs the winner's name and its gaze target.

    `config` has one exclusive resource. Requests and the memory's sources come in the order of its
    modules, and hints in that of `hinted`. The gate's clock moves by one `period` for each
    decision, so nobody waits while the world starts again or a robot is stopped.
    """

    def __init__(self, config: Config, learning: Learning, hinted: Sequence[str]) -> None:
        self.learning = learning
        self._time = 0.0
        self.gate = Gate(config, lambda: self._time, advisers=learning.advisers)
        ((self._name, self._resource),) = self.gate.exclusive.items()
        self._resource.run_times = self.arbiter.run_times
        self._period = self._resource.config.step_seconds()
        self._modules, self._hinted = list(self._resource.modules), hinted
        learning.has_news = lambda: self._was_taught
        self._was_taught = False

    @property
    def arbiter(self) -> Arbiter:
        return self.learning.advisers[self._name].arbiter

    def step(
        self,
        tick: Tick,
        requests: Sequence[Request],
        hints: Sequence[float],
        memory: list[ProtoObject],
        reward: float,
        outcome: str | None,
    ) -> tuple[str | None, Vector | None]:
        self._was_taught |= bool(reward or outcome)
        if reward:
            self.gate.reward(reward)
        if outcome:
            self.gate.end_episode()
            self._resource.end_dwell()
            return None, None
        self._time += self._period
        winner = self.gate.step(self._name, *self._by_name(requests, hints, memory))
        return winner, None if winner is None else requests[self._modules.index(winner)].target

    def situation(
        self, requests: Sequence[Request], hints: Sequence[float], memory: list[ProtoObject]
    ) -> Situation:
        return self.arbiter.situation(*self._by_name(requests, hints, memory))

    def freeze(self) -> None:
        self.learning.forbid("Motion is not enabled, so nothing is learned or saved.")

    def close(self) -> None:
        self.learning.close()

    def _by_name(
        self, requests: Sequence[Request], hints: Sequence[float], memory: list[ProtoObject]
    ) -> tuple[ByModule, ByModule, ByModule]:
        """A module's context is 1 / (1 + age) of the freshest thing that it told memory."""
        oldest_first = sorted(memory, key=lambda thing: -thing.age)
        return (
            {
                name: r.activity
                for name, r in zip(self._modules, requests, strict=True)
                if r.activity
            },
            dict(zip(self._hinted, hints, strict=True)),
            {self._modules[thing.source]: 1 / (1 + thing.age) for thing in oldest_first},
        )
