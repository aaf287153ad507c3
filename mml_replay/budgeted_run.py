"""Plays footage through budgeted resources, on the recording's clock."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from mml_analysis.moments import Claim, Moment
from mml_core.records import Observation, Tick
from mml_manager import Arbiter
from mml_manager.gate.gate import new_arbiter
from mml_replay.footage import Look, Source, Step
from mml_replay.plans import Plan
from mml_replay.played_gate import PlayedGate
from mml_replay.replay import Replay
from scene_memory.working_memory import WorkingMemory

FRAMES_REMEMBERED = 20
SECONDS_OF_A_LONE_FRAME = 1.0


class _FootageRun(Replay):
    """A step lasts from its frame to the next. Its memory is that at its end."""

    def __init__(self, steps: Iterable[Step], sources: Mapping[str, Source], radius: float) -> None:
        self.sources, self.radius = list(sources), radius
        self.frames = 0
        self.seconds = self.busy_seconds = 0.0
        self._steps, self._source_of = steps, sources
        self._reports: list[list[Observation] | None] = []
        self._place_of = {name: place for place, name in enumerate(sources)}

    @abstractmethod
    def _play(self, step: Step, start: float, end: float) -> Moment:
        """Runs modules, and passes what they saw to `_report`."""

    def _report(self, name: str, look: Look) -> None:
        self._reports[self._place_of[name]] = look.seen
        self.busy_seconds += look.seconds

    def moments(self) -> Iterator[Moment]:
        memory, lasts = WorkingMemory(FRAMES_REMEMBERED, self.radius), SECONDS_OF_A_LONE_FRAME
        for step, following in pairwise(chain(self._steps, [None])):
            assert step
            if self.frames == 0:
                self.began = step.time
            start = step.time - self.began
            lasts = following.time - step.time if following else lasts
            self.frames, self.seconds = self.frames + 1, start + lasts
            self._reports = [None] * len(self.sources)
            moment = self._play(step, start, self.seconds)
            (remembered,) = memory.step(Tick(start, False), self._reports)
            yield moment._replace(memory=remembered, frame=step.frame)

    def cores(self) -> float | None:
        return self.busy_seconds / self.seconds if self.seconds else None


class Unbudgeted(_FootageRun):
    """Every module on every frame, at once: what there was to see."""

    claims = ()

    def _play(self, step: Step, start: float, end: float) -> Moment:
        for name, source in self._source_of.items():
            if source in step.looks:
                self._report(name, step.looks[source]())
        return Moment(start, (), ())

    def verdict(self) -> str:
        return f"Running every module on every frame takes {self.cores() or 0:.3g} cores."


class _ScoredArbiter(Arbiter):
    earned = 0.0

    def reward(self, value: float) -> None:
        self.earned += value
        super().reward(value)


class BudgetedRun(_FootageRun):
    reward_is = "How much each look corrected what its module saw before."

    def __init__(self, steps: Iterable[Step], plan: Plan, radius: float) -> None:
        config = plan.config
        memory = config.reward.memory
        super().__init__(steps, plan.sources, memory.radius if memory else radius)
        self._plan = plan
        self.claims = [Claim(r, m) for r, each in config.resources.items() for m in each.modules]
        self._arbiters: dict[str, Any] = {
            r: new_arbiter(config, r, _ScoredArbiter) for r in config.resources
        }
        self._gate = PlayedGate(config, self._arbiters)

    def _play(self, step: Step, start: float, end: float) -> Moment:
        offers = {
            claim: step.looks[source]
            for claim in self.claims
            if (source := self._source_of[claim.module]) in step.looks
        }
        granted, ended = self._gate.play(offers, start, end)
        for name, look in ended:
            self._report(name, look)
        reward = 0.0
        for arbiter in self._arbiters.values():
            reward, arbiter.earned = reward + arbiter.earned, 0.0
        return Moment(start, list(offers), granted, reward=reward)

    def save(self, folder: Path) -> None:
        for resource, arbiter in self._arbiters.items():
            if arbiter.modules:
                arbiter.save(folder / f"strategy-{resource}.json")

    def verdict(self) -> str:
        config, left_out = self._plan.config, self._plan.left_out
        budgets = ", ".join(
            f"{n} {each.config.budget:g}" for n, each in self._gate.budgeted.items()
        )
        return (
            f"Replayed {self.frames} frames through {len(self.sources)} modules, with learner "
            f"{config.learner} and budget {budgets}. They used {self.cores() or 0:.3g} cores."
            + (f" Not applied: {', '.join(left_out)}." if left_out else "")
        )
