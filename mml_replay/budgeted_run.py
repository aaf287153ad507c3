"""Plays footage through budgeted resources, on the recording's clock."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from mml_analysis.moments import Claim
from mml_core import topics
from mml_core.graph import Carries, Node, Part, Topic
from mml_core.records import NO_REQUEST, Frame, Observation, Request, Tick
from mml_manager import Arbiter
from mml_manager.gate.gate import new_arbiter
from mml_replay.footage import Source, Step
from mml_replay.plans import Plan
from mml_replay.played_gate import PlayedGate
from mml_replay.replay import Played, Replay
from scene_memory.working_memory import WorkingMemory
from world_bridges.world import Signals

FRAMES_REMEMBERED = 20
SECONDS_OF_A_LONE_FRAME = 1.0
# The frame with what each module would see in it, and until when that is the latest.
STEP, NEXT_TIME = Topic("step", Carries.OBSERVATIONS), Topic("next_time", Carries.NUMBER)
ASKS = Request(1.0, None)


class _ScoredArbiter(Arbiter):
    earned = 0.0

    def reward(self, value: float) -> None:
        self.earned += value
        super().reward(value)


class _Modules(Part):
    """Runs the modules that a `Gate` grants; with no plan, all of them at once."""

    def __init__(self, sources: Mapping[Claim, Source], plan: Plan | None) -> None:
        self.seconds = self.busy_seconds = 0.0
        self.arbiters: dict[str, Any] = {}
        self._sources, self._gate = sources, None
        self._workers: dict[Claim, Any] = {}
        self._frame_before: Frame | None = None
        self._began: float | None = None
        if plan:
            config = plan.config
            self.arbiters = {r: new_arbiter(config, r, _ScoredArbiter) for r in config.resources}
            self._gate = PlayedGate(config, self.arbiters)
            self._workers = {c: config.resources[c.resource].modules[c.module] for c in sources}

    def step(self, tick: Tick, step: Step, next_time: float) -> list[Any]:
        looks = step.looks
        self._began = tick.time if self._began is None else self._began
        self.seconds = next_time - self._began
        offers = {
            claim: looks[source] for claim, source in self._sources.items() if source in looks
        }
        if self._gate:
            granted, ended = self._gate.play(
                offers, tick.time - self._began, self.seconds, self._frames(step)
            )
        else:
            granted, ended = [], [(claim.module, work()) for claim, work in offers.items()]
        self.busy_seconds += sum(look.seconds for _, look in ended)
        seen, reward = {name: look.seen for name, look in ended}, 0.0
        for claim, worker in self._workers.items():
            if self._gate and worker.tracked:
                now = (t.detection._replace(box=t.box) for t in self._gate.tracks(*claim))
                seen[claim.module] = [Observation(*d.position) for d in now if d.position]
        for arbiter in self.arbiters.values():
            reward, arbiter.earned = reward + arbiter.earned, 0.0
        return [
            " ".join(claim.module for claim in granted),
            reward,
            *(ASKS if claim in offers else NO_REQUEST for claim in self._sources),
            *(seen.get(claim.module) for claim in self._sources),
        ]

    def _frames(self, step: Step) -> dict[str, Frame]:
        """A recorded answer is offered with the first frame after it, but is of the one before."""
        before, self._frame_before = self._frame_before, step.frame
        return {
            worker.input: frame
            for claim, worker in self._workers.items()
            if (source := self._sources[claim]) in step.viewers
            and (frame := step.frame if isinstance(source, str) else before)
        }


def _signals(steps: Iterable[Step], _wanted: object) -> Iterator[Signals]:
    """A step lasts from its frame to the next. The last is as long as the one before."""
    lasts = SECONDS_OF_A_LONE_FRAME
    for step, following in pairwise(chain(steps, [None])):
        assert step
        lasts = following.time - step.time if following else lasts
        tick = Tick(step.time, False)
        yield {
            topics.TICK: tick,
            topics.FRAME: step.frame,
            STEP: step,
            NEXT_TIME: step.time + lasts,
        }


class FootageRun(Replay):
    """The modules of a plan under its budgets; with no plan, every one on every frame."""

    def __init__(
        self,
        steps: Iterable[Step],
        sources: Mapping[Claim, Source],
        radius: float,
        plan: Plan | None = None,
    ) -> None:
        memory = plan and plan.config.reward.memory
        self.radius, self._plan = memory.radius if memory else radius, plan
        self.modules = _Modules(sources, plan)
        senses = [topics.TICK, STEP, NEXT_TIME]
        requests = [topics.request_of(claim.module) for claim in sources]
        seen = [topics.observations_of(claim.module) for claim in sources]
        remember = partial(WorkingMemory, FRAMES_REMEMBERED, self.radius)
        graph = [
            Node("camera", Played, [], senses),
            Node(
                "modules",
                lambda: self.modules,
                senses,
                [topics.GRANT, topics.REWARD, *requests, *seen],
            ),
            Node("memory", remember, [topics.TICK, seen], [topics.MEMORY]),
        ]
        super().__init__(partial(_signals, steps), graph, ("modules", "memory"), list(sources))

    def cores(self) -> float | None:
        return self.modules.busy_seconds / self.modules.seconds if self.modules.seconds else None

    def save(self, folder: Path) -> None:
        for resource, arbiter in self.modules.arbiters.items():
            if arbiter.modules:
                arbiter.save(folder / f"strategy-{resource}.json")

    def verdict(self) -> str:
        if not self._plan:
            return f"Running every module on every frame takes {self.cores() or 0:.3g} cores."
        config, left_out = self._plan.config, self._plan.left_out
        resources: Any = config.resources
        budgets = ", ".join(f"{name} {each.budget:g}" for name, each in resources.items())
        return (
            f"Replayed {self.steps} frames through {len(self.claims)} modules, with learner "
            f"{config.learner} and budget {budgets}. They used {self.cores() or 0:.3g} cores."
            + (f" Not applied: {', '.join(left_out)}." if left_out else "")
        )
