"""The arbiter as a part of a scenario: the exclusive resource of a robot, stepped by ticks."""

from collections.abc import Sequence
from pathlib import Path

from mml_core.files import Autosave
from mml_core.geometry import Vector
from mml_core.graph import Part
from mml_core.records import ProtoObject, Request, Tick
from mml_core.topics import GAZE
from mml_manager.arbiter import Arbiter, ByModule
from mml_manager.gate.config import Exclusive
from mml_manager.gate.exclusive import ExclusiveResource
from mml_manager.learners import Situation


class ArbiterPart(Part):
    """Outputs the winner's name and its gaze target.

    Requests and the memory's sources come in the order of `modules`, hints in that of `hinted`.
    """

    def __init__(
        self, arbiter: Arbiter, modules: Sequence[str], hinted: Sequence[str], save_to: Path | None
    ) -> None:
        self.arbiter = arbiter
        keys = Exclusive(output=GAZE.name, max_wait_factor=arbiter.max_wait_factor)
        self._gaze = ExclusiveResource(keys, arbiter)
        self._gaze.run_times = arbiter.run_times
        self._modules = modules
        self._hinted = hinted
        self._save_to = save_to
        self._autosave = Autosave(self._save)
        self._was_taught = False

    def step(
        self,
        tick: Tick,
        requests: Sequence[Request],
        hints: Sequence[float],
        memory: list[ProtoObject],
        reward: float,
        outcome: str | None,
    ) -> tuple[str | None, Vector | None]:
        if reward:
            self.arbiter.reward(reward)
        if outcome:
            self.arbiter.end_episode()
        if reward or outcome:
            self._was_taught = True
            self._autosave.if_due()
        if outcome:
            self._gaze.skip_step(tick.time)
            return None, None
        winner = self._gaze.decide(tick.time, *self._by_name(requests, hints, memory))
        return winner, None if winner is None else requests[self._modules.index(winner)].target

    def situation(
        self, requests: Sequence[Request], hints: Sequence[float], memory: list[ProtoObject]
    ) -> Situation:
        return self.arbiter.situation(*self._by_name(requests, hints, memory))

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

    def freeze(self) -> None:
        self.arbiter.learner.frozen, self._save_to = True, None

    def close(self) -> None:
        self._save()

    def _save(self) -> None:
        if self._save_to and self._was_taught:
            self.arbiter.save(self._save_to)
